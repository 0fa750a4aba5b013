"""Finds what needs each of a workspace's copies of data, and drops copies safely."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from backtrail.errors import DamagedObjectError
from backtrail.store import workspaces
from backtrail.store.copies import DataFile
from backtrail.store.copy_retention import CopyRetention, CopyRow, FiledChange
from backtrail.store.database import Database
from backtrail.store.entries import REWIND_KINDS
from backtrail.store.nodes import Kind, Node
from backtrail.store.objects import Objects
from backtrail.store.steps import Steps
from backtrail.store.trees import Trees

_ROWS_AT_ONCE = 2000


@dataclass(slots=True)
class Need:
    """With none of these set, only changes by nobody's turn need the copy."""

    in_use: bool = False
    """By a running step."""
    present: bool = False
    by_history: bool = False
    """By a turn, a rewind or a save, or as the last version of a file that was deleted."""
    replaced: float = 0
    """When the file last lost this content."""
    rewound: float = 0
    """When a rewind last took this content away."""

    @property
    def is_old_version(self) -> bool:
        return not (self.in_use or self.present or self.by_history)


class CopyNeeds:
    """It reads without the workspace's lock, and catches up under it before anything is dropped."""

    def __init__(self, database: Database, workspace: int) -> None:
        self.workspace = workspace
        self.queries = CopyRetention(database, workspace)
        self.rows = {row.fingerprint: row for row in self.queries.all()}
        self.present: list[DataFile] = []
        self._database = database
        self._trees = Trees(Objects(database))
        self._needs: dict[bytes, Need] = {}
        self._followed: set[bytes] = set()
        self._last_change = 0
        self._head = -1
        if self.rows:
            self._catch_up()

    def of(self, row: CopyRow) -> Need | None:
        return self._needs.get(row.fingerprint)

    def copies(self) -> list[CopyRow]:
        return [row for row in self.rows.values() if row.node]

    def _along(self, node: Node | None) -> list[Need]:
        """The needs of a data node's row, and of those that it leads to."""
        found: dict[bytes, Need] = {}
        row = self.rows.get(node.digest) if node and node.kind is Kind.DATA else None
        while row and row.fingerprint not in found:
            found[row.fingerprint] = self._needs.setdefault(row.fingerprint, Need())
            row = self.rows.get(row.same_as) if row.same_as else None
        return list(found.values())

    def _catch_up(self) -> None:
        if (head := workspaces.head_of(self._database, self.workspace)) != self._head:
            self._head, self.present = head, self.queries.present()
            for need in (need for file in self.present for need in self._along(file.node)):
                need.present = True
        deleted: dict[bytes, Node | None] = {}
        for change in self.queries.changes_after(self._last_change):
            self._last_change = change.id
            self._note(change)
            deleted.pop(change.path, None)
            if change.after is None:
                deleted[change.path] = change.before
        for node in deleted.values():
            self._keep_for_history(node)
        for root in self.queries.whole_roots():
            self._keep_tree(root)
        for step in Steps(self._database, self.workspace).running():
            # It holds only what had no copy when it began.
            nodes = [*step.seen.values(), *(file.node for file in self.present)]
            for need in (need for node in nodes for need in self._along(node)):
                need.in_use = True

    def _note(self, change: FiledChange) -> None:
        before, after = self._along(change.before), self._along(change.after)
        for need in before + after:
            need.by_history |= change.kind != "outside"
        for need in before:
            need.replaced = change.time
            if change.kind in REWIND_KINDS:
                need.rewound = change.time

    def _keep_for_history(self, node: Node | None) -> None:
        for need in self._along(node):
            need.by_history = True

    def _keep_tree(self, root: bytes) -> None:
        pending = [root]
        while pending:
            if (tree := pending.pop()) in self._followed:
                continue
            self._followed.add(tree)
            with suppress(DamagedObjectError):
                for node in self._trees.children(tree):
                    if node.kind is Kind.FOLDER:
                        pending.append(node.digest)
                    elif node.kind is Kind.DATA:
                        self._keep_for_history(node)

    def delete_unneeded(self, may_go: Callable[[CopyRow], bool]) -> None:
        def is_going(row: CopyRow) -> bool:
            return self.of(row) is None and may_go(row)

        self._change(self.rows.values(), is_going, self.queries.delete)

    def drop(self, rows: Iterable[CopyRow], cause: str, may_go: Callable[[Need], bool]) -> int:
        """Drop the content of those that `may_go` still allows, and leave `cause` in its place."""

        def is_going(row: CopyRow) -> bool:
            need = self.of(row) or Need()
            return not need.in_use and may_go(need)

        def drop_rows(going: list[CopyRow]) -> None:
            self.queries.drop(going, cause)
            for row in going:
                self.rows[row.fingerprint] = row._replace(node=None, time=time.time())
            fingerprints = {row.fingerprint for row in going}
            if uncopied := [file.path for file in self.present if file.node.digest in fingerprints]:
                self.queries.set_uncopied(uncopied)
                # A service remembers which files it need not hold.
                workspaces.reload(self._database, self.workspace)

        return self._change(rows, is_going, drop_rows)

    def _change(
        self,
        rows: Iterable[CopyRow],
        is_going: Callable[[CopyRow], bool],
        change: Callable[[list[CopyRow]], None],
    ) -> int:
        database, candidates, changed = self._database, list(filter(is_going, rows)), 0
        for start in range(0, len(candidates), _ROWS_AT_ONCE):
            with workspaces.locked(database, self.workspace):
                self._catch_up()
                going = list(filter(is_going, candidates[start : start + _ROWS_AT_ONCE]))
                with database.transaction():
                    change(going)
            changed += len(going)
            database.give_way()
        return changed
