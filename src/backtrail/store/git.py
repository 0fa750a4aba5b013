"""The history of a workspace's repositories: their states, and who changed them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from backtrail.store.blobs import BlobFormat
from backtrail.store.database import WorkspaceQueries
from backtrail.store.parameters import AMONG, among

NOW = 2**62
"""The end of a version that still holds."""


class Facts(Struct, kw_only=True, omit_defaults=True):
    """What was learned about a change at the time, and cannot be asked of git later."""

    time: float
    certain: bool = False
    """Whether it is known to be its entry's doing."""
    shared: bool = False
    """Another turn's command may as well have made it."""
    pushed: list[bytes] = []
    """The remote-tracking refs that it pushed to."""
    summary: list[bytes] = []
    """Packed messages."""
    losses: list[bytes] = []


class GitChange(NamedTuple):
    id: int
    entry: int
    step: int | None
    top: bytes
    before: int
    after: int
    facts: Facts


_FACTS = BlobFormat(Facts, version=1)
_SOURCES = BlobFormat(dict[bytes, bytes], version=1)


class GitHistory(WorkspaceQueries):
    def sources(self) -> dict[bytes, dict[bytes, bytes]]:
        """For each known repository, the stamps that its latest state was read at."""
        query = "SELECT top, sources FROM git_repositories WHERE workspace = ?"
        rows = self._database.rows(query, self._workspace)
        return {top: _SOURCES.unpack(sources) for top, sources in rows}

    def set_sources(self, top: bytes, sources: dict[bytes, bytes]) -> None:
        query = "INSERT OR REPLACE INTO git_repositories VALUES (?, ?, ?)"
        self._database.execute(query, self._workspace, top, _SOURCES.pack(sources))

    def forget_sources(self, top: bytes) -> None:
        query = "DELETE FROM git_repositories WHERE workspace = ? AND top = ?"
        self._database.execute(query, self._workspace, top)

    def add_moment(self) -> int:
        query = "INSERT INTO git_moments SELECT NULL, id, last_entry FROM workspaces WHERE id = ?"
        return self._database.insert(query, self._workspace)

    def latest_moment(self, entry: int | None = None) -> int:
        """The last one before anything later than `entry` began; 0 if there is none."""
        query = (
            "SELECT id FROM git_moments WHERE workspace = ? AND entry <= ?"
            " ORDER BY entry DESC, id DESC LIMIT 1"
        )
        return self._database.value(query, self._workspace, NOW if entry is None else entry) or 0

    def last_moment_with(self, top: bytes, up_to: int) -> int:
        """The last one that saw a repository at `top`; 0 if none did."""
        query = (
            "SELECT max(id) FROM git_moments WHERE workspace = ?1 AND id <= ?3 AND id < ("
            " SELECT max(until) FROM git_values WHERE workspace = ?1 AND top = ?2 AND since <= ?3)"
        )
        return self._database.value(query, self._workspace, top, up_to) or 0

    def tops(self) -> list[bytes]:
        """Of every repository that has been seen, also of those that are gone."""
        query = "SELECT DISTINCT top FROM git_values WHERE workspace = ? ORDER BY top"
        return self._database.column(query, self._workspace)

    def values(self, top: bytes, moment: int) -> dict[bytes, bytes]:
        query = (
            "SELECT name, value FROM git_values"
            " WHERE workspace = ?1 AND top = ?2 AND until > ?3 AND since <= ?3"
        )
        return dict(self._database.rows(query, self._workspace, top, moment))

    def set_values(self, top: bytes, moment: int, values: Mapping[bytes, bytes]) -> None:
        old = self.values(top, moment)
        self._database.execute_many(
            "UPDATE git_values SET until = ? WHERE workspace = ? AND top = ? AND until = ?"
            " AND name = ?",
            ((moment, self._workspace, top, NOW, name) for name, _ in old.items() - values.items()),
        )
        self._database.execute_many(
            "INSERT INTO git_values VALUES (?, ?, ?, ?, ?, ?)",
            ((self._workspace, top, *item, moment, NOW) for item in values.items() - old.items()),
        )

    def add_change(self, change: GitChange) -> None:
        query = "INSERT INTO git_changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)"
        self._database.execute(query, self._workspace, *change[1:-1], _FACTS.pack(change.facts))

    def delete_changes(self, changes: Iterable[GitChange]) -> None:
        self._database.execute_many(
            "DELETE FROM git_changes WHERE id = ?", ((change.id,) for change in changes)
        )

    def changes_of(self, entries: Iterable[int]) -> list[GitChange]:
        return self._changes(f"entry {AMONG}", among(entries))

    def changes_of_step(self, entry: int, step: int) -> list[GitChange]:
        return self._changes("entry = ? AND step = ?", entry, step)

    def changes_from(self, entry: int) -> list[GitChange]:
        return self._changes("entry >= ?", entry)

    def _changes(self, condition: str, *values: Any) -> list[GitChange]:
        """In the order in which they happened."""
        query = (
            "SELECT id, entry, step, top, before, after, data FROM git_changes"
            f" WHERE workspace = ? AND {condition}"
        )
        rows = self._database.rows(query, self._workspace, *values)
        changes = (GitChange._make((*row[:-1], _FACTS.unpack(row[-1]))) for row in rows)
        return sorted(changes, key=lambda change: change.after)

    def prune(self) -> None:
        """Drop the moments that no entry needs, and the versions that only those saw."""
        with self._database.transaction():
            # A deleted repository's last moment is kept as long as the entry that it fell in.
            lasts = among(self.last_moment_with(top, NOW - 1) for top in self.tops())
            self._database.execute(
                "DELETE FROM git_moments WHERE id IN ("
                " SELECT id FROM git_moments WHERE workspace = ?1"
                " EXCEPT SELECT max(id) FROM git_moments WHERE workspace = ?1"
                f" EXCEPT SELECT id FROM git_moments WHERE workspace = ?1 AND id {AMONG}"
                "  AND entry >= (SELECT min(id) FROM entries WHERE workspace = ?1)"
                " EXCEPT SELECT before FROM git_changes WHERE workspace = ?1"
                " EXCEPT SELECT after FROM git_changes WHERE workspace = ?1"
                " EXCEPT SELECT (SELECT m.id FROM git_moments m WHERE m.workspace = ?1"
                "  AND m.entry <= e.id ORDER BY m.entry DESC, m.id DESC LIMIT 1)"
                " FROM entries e WHERE workspace = ?1)",
                self._workspace,
                lasts,
            )
            for table in ("git_values", "git_files"):
                self._database.execute(
                    f"DELETE FROM {table} WHERE workspace = ?1 AND until < ?2 AND NOT EXISTS ("
                    " SELECT 1 FROM git_moments m"
                    " WHERE +m.workspace = ?1 AND m.id >= since AND m.id < until)",
                    self._workspace,
                    NOW,
                )
