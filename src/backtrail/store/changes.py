"""One row for each path that a snapshot found changed, filed under the change's owner."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any, NamedTuple

from backtrail.store.database import WorkspaceQueries
from backtrail.store.nodes import Node, bare, is_unwatched, pack_node, unpack_node
from backtrail.store.parameters import AMONG, among
from backtrail.store.trees import Difference


class Standing(IntEnum):
    OWNED = 0
    UNCERTAIN = 1
    """It may be the step's doing, or someone else's."""
    FROM_GIT = 2
    """A checkout or pull brought it in."""
    UNCOVERED = 3
    ARRIVED = 4
    """The file is older than the step, which moved it here from an unknown place."""
    WITH_GIT = 5
    """A checkout or pull may have had a hand in it, so it goes back only together with HEAD."""


PENDING = (Standing.OWNED, Standing.UNCERTAIN, Standing.WITH_GIT)
"""What a rollback that skipped it has yet to undo."""


class Change(NamedTuple):
    id: int
    entry: int
    step: int | None
    snapshot: int
    path: bytes
    before: Node | None
    after: Node | None
    time: float
    standing: int
    undone: bool = False
    origin: bytes | None = None
    """Where the file was moved from, in the same snapshot."""


def as_change(
    difference: Difference, entry: int, step: int | None, snapshot: int, at: float
) -> Change:
    path, before, after = difference
    standing = Standing.UNCOVERED if is_unwatched(before) or is_unwatched(after) else Standing.OWNED
    return Change(0, entry, step, snapshot, path, bare(before), bare(after), at, standing)


class Changes(WorkspaceQueries):
    """Of one workspace. Every list is in the order in which the changes happened."""

    def _select(self, condition: str, *values: Any) -> list[Change]:
        query = f"SELECT {', '.join(Change._fields)} FROM changes WHERE workspace = ? AND "
        rows = self._database.rows(query + condition, self._workspace, *values)
        rows.sort(key=lambda row: (row[3], row[0]))
        return [
            Change(id, entry, step, snapshot, path, unpack_node(a), unpack_node(b), *rest)
            for id, entry, step, snapshot, path, a, b, *rest in rows
        ]

    def of_entries(self, entries: Iterable[int], undone: bool | None = None) -> list[Change]:
        return self._select(f"entry {AMONG} AND coalesce(undone = ?, 1)", among(entries), undone)

    def of_step(self, entry: int, step: int) -> list[Change]:
        return self._select("entry = ? AND step = ?", entry, step)

    def of_path(self, path: bytes, before_snapshot: int = 2**62) -> list[Change]:
        return self._select("path = ? AND snapshot < ?", path, before_snapshot)

    def of_path_in(self, entry: int, path: bytes) -> list[Change]:
        return self._select("path = ? AND +entry = ?", path, entry)

    def between(self, start: int, end: int = 2**62) -> list[Change]:
        """From after one snapshot, up to and with another."""
        return self._select("snapshot > ? AND snapshot <= ?", start, end)

    def deleting(self, entry: int, snapshot: int, digest: bytes) -> list[Change]:
        """Those of one snapshot that deleted a file with that content."""
        condition = "entry = ? AND +snapshot = ? AND after IS NULL AND instr(before, ?)"
        return self._select(condition, entry, snapshot, digest)

    def outside_edit_times(self, path: bytes, since: float) -> list[float]:
        """When the last few outside edits of a file were found, newest first."""
        return self._database.column(
            "SELECT c.time FROM (SELECT * FROM changes WHERE workspace = ? AND path = ?"
            "  ORDER BY snapshot DESC LIMIT 8) c"
            " JOIN entries e ON e.workspace = c.workspace AND e.id = c.entry"
            " WHERE e.kind = 'outside' AND c.before IS NOT NULL AND c.time > ? ORDER BY 1 DESC",
            *(self._workspace, path, since),
        )

    def add(self, changes: Iterable[Change]) -> None:
        self._database.execute_many(
            "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?)",
            (
                (
                    self._workspace,
                    *c[1:5],
                    pack_node(c.before),
                    pack_node(c.after),
                    *c[7:9],
                    c.origin,
                )
                for c in changes
            ),
        )

    def delete(self, changes: Iterable[Change]) -> None:
        self._database.execute_many("DELETE FROM changes WHERE id = ?", ((c.id,) for c in changes))

    def set_standing(self, changes: Iterable[Change], standing: Standing) -> None:
        self._database.execute_many(
            "UPDATE changes SET standing = ? WHERE id = ? AND standing < ?",
            ((standing, change.id, Standing.UNCOVERED) for change in changes),
        )

    def shared_among(self, changes: Iterable[Change]) -> set[int]:
        """The ids of those that are also filed, beyond `changes`, under an overlapping step."""
        query = (
            "SELECT a.id FROM changes a CROSS JOIN changes b USING (workspace, path, snapshot)"
            f" WHERE a.id {AMONG} AND b.step != a.step AND b.id NOT {AMONG}"
        )
        ids = among(change.id for change in changes if change.step)
        return set(self._database.column(query, ids, ids))

    def live_sessions_that_changed(self, paths: Iterable[bytes]) -> set[str]:
        query = (
            "SELECT DISTINCT name FROM changes c"
            " CROSS JOIN entries e ON e.workspace = c.workspace AND e.id = c.entry"
            " CROSS JOIN sessions s ON s.workspace = c.workspace AND s.name = e.session"
            " WHERE c.workspace = ? AND path = ? AND kind = 'turn' AND NOT ended"
        )
        return {n for path in paths for n in self._database.column(query, self._workspace, path)}

    def latest_time(self) -> float:
        """When a file last changed, as far as the latest entries know."""
        latest = "SELECT time FROM changes WHERE workspace = ? ORDER BY entry DESC, step DESC"
        query = f"SELECT max(time) FROM ({latest} LIMIT 200)"
        return float(self._database.value(query, self._workspace) or 0)
