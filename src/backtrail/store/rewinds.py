"""The journal of a rewind under way, and the `undone` flags that each rewind flipped."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from backtrail.store.database import WorkspaceQueries
from backtrail.store.parameters import AMONG, among


class UndoneFlag(NamedTuple):
    """The `undone` flag to give to a change or, with no change, to the entry itself."""

    entry: int
    change: int | None
    path: bytes | None
    undone: bool


class PartialUndo(NamedTuple):
    """A part of an entry that a rollback took back, and that no `undone` flag can stand for."""

    entry: int
    step: int | None = None
    """A whole step, with what it did to git."""
    change: int | None = None
    """A change to a file of which only some hunks went back."""
    by_change: int | None = None
    """The rollback's own change to that file."""
    touched: bool = True
    """False if none of those hunks was this entry's."""


class Rewinds(WorkspaceQueries):
    def add_journal(self, snapshot: int, data: bytes) -> None:
        query = "INSERT INTO journals VALUES (?, ?, ?)"
        self._database.execute(query, self._workspace, snapshot, data)

    def journal(self) -> bytes | None:
        query = "SELECT data FROM journals WHERE workspace = ?"
        data: bytes | None = self._database.value(query, self._workspace)
        return data

    def delete_journal(self) -> None:
        self._database.execute("DELETE FROM journals WHERE workspace = ?", self._workspace)

    def set_flags(self, rewind: int, flags: Iterable[UndoneFlag]) -> list[UndoneFlag]:
        """Returns those that changed anything, which are noted so that they can be put back."""
        wanted: dict[tuple[str, bool], dict[int, UndoneFlag]] = defaultdict(dict)
        for flag in {(flag.entry, flag.change): flag for flag in flags}.values():
            table, id = ("entries", flag.entry) if flag.change is None else ("changes", flag.change)
            wanted[table, flag.undone][id] = flag
        flipped = []
        for (table, undone), by_id in wanted.items():
            # The plus keeps SQLite from walking all of a workspace's changes.
            workspace = "workspace" if table == "entries" else "+workspace"
            query = (
                f"UPDATE {table} SET undone = ? WHERE {workspace} = ? AND id {AMONG}"
                " AND undone != ?1 RETURNING id"
            )
            ids = self._database.column(query, undone, self._workspace, among(by_id))
            flipped += [by_id[id] for id in ids]
        self._database.execute_many(
            "INSERT INTO flips VALUES (?, ?, ?, ?, ?)",
            ((self._workspace, rewind, flag.entry, flag.change, flag.undone) for flag in flipped),
        )
        return flipped

    def add_partial_undos(self, rewind: int, parts: Iterable[PartialUndo]) -> None:
        query = "INSERT INTO partial_undos VALUES (?, ?, ?, ?, ?, ?, ?)"
        self._database.execute_many(query, ((self._workspace, rewind, *part) for part in parts))

    def partial_undos(self, entries: Iterable[int]) -> list[tuple[int, PartialUndo]]:
        """Those of `entries` that are in effect, each with its rollback, oldest first."""
        query = (
            "SELECT p.rewind, p.entry, p.step, p.change, p.by_change, p.touched"
            " FROM partial_undos p"
            " CROSS JOIN entries e ON e.workspace = p.workspace AND e.id = p.rewind"
            " LEFT JOIN changes c ON c.id = p.by_change"
            f" WHERE p.workspace = ? AND p.entry {AMONG} AND NOT coalesce(c.undone, e.undone)"
            " ORDER BY p.rewind"
        )
        rows = self._database.rows(query, self._workspace, among(entries))
        return [(rewind, PartialUndo(*part)) for rewind, *part in rows]

    def links_of(self, rewind: int) -> list[tuple[int, int]]:
        """Each change of a rollback by hunk, with each change that it took back a part of."""
        query = "SELECT by_change, change FROM partial_undos WHERE workspace = ? AND rewind = ?"
        return self._database.rows(query, self._workspace, rewind)

    def flags_before(self, rewinds: Iterable[int]) -> list[UndoneFlag]:
        """The flags that put back what `rewinds` flipped. Given newest first, the oldest wins."""
        query = (
            "SELECT f.entry, f.change, c.path, f.undone FROM flips f"
            " LEFT JOIN changes c ON c.id = f.change WHERE f.workspace = ? AND f.rewind = ?"
        )
        return [
            UndoneFlag(entry, change, path, not undone)
            for rewind in rewinds
            for entry, change, path, undone in self._database.rows(query, self._workspace, rewind)
        ]

    def was_overtaken(self, rewind: int) -> bool:
        """Whether later moves through a conversation have flipped back all that it flipped."""
        flips, holding = self._database.row(
            "SELECT count(*), total(f.undone = coalesce(c.undone, e.undone, f.undone)) FROM flips f"
            " LEFT JOIN changes c ON c.id = f.change"
            " LEFT JOIN entries e ON e.workspace = f.workspace AND e.id = f.entry"
            " WHERE f.workspace = ? AND f.rewind = ?",
            self._workspace,
            rewind,
        )
        return bool(flips and not holding)
