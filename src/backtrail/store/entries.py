"""The timeline: its entries, their remarks, and the snapshots that they refer to."""

import time
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple, get_args

from backtrail.errors import NotFoundError
from backtrail.store.changes import PENDING
from backtrail.store.database import WorkspaceQueries
from backtrail.store.parameters import AMONG, among
from backtrail.text.causes.record import RecordCause
from backtrail.text.message import pack_message, unpack_message

RewindKind = Literal["rollback", "restore", "redo"]
EntryKind = Literal["turn", "save", "outside", RewindKind]
REWIND_KINDS: tuple[RewindKind, ...] = get_args(RewindKind)

IS_REWIND = f"kind IN {REWIND_KINDS}"
HAS_PENDING = (
    "(undone AND EXISTS (SELECT 1 FROM changes c WHERE c.workspace = entries.workspace"
    f" AND c.entry = entries.id AND NOT c.undone AND c.standing IN {tuple(map(int, PENDING))}))"
)
"""An entry with files that a rollback skipped."""
_LARGEST_ID = 2**63 - 1
_PAGE = 50


class EntryRow(NamedTuple):
    id: int
    kind: EntryKind
    session: str | None
    host: str | None
    time: float
    text: str
    before: int | None
    after: int | None
    open: bool
    undone: bool
    branch: bytes | None


class Entries(WorkspaceQueries):
    """Of one workspace. Lists are oldest first, unless their method says otherwise."""

    def _select(self, condition: str, *values: Any) -> list[EntryRow]:
        query = f"SELECT {', '.join(EntryRow._fields)} FROM entries WHERE workspace = ? AND "
        rows = self._database.rows(query + condition, self._workspace, *values)
        return list(map(EntryRow._make, rows))

    def _newest(self, condition: str, *values: Any) -> EntryRow | None:
        return next(iter(self._select(f"{condition} ORDER BY id DESC LIMIT 1", *values)), None)

    def _newest_first(self, condition: str, *values: Any) -> Iterator[EntryRow]:
        below, query = _LARGEST_ID, f"{condition} AND id < ? ORDER BY id DESC LIMIT {_PAGE}"
        while page := self._select(query, *values, below):
            yield from page
            below = page[-1].id

    def _update(self, id: int, assignments: str, *values: Any) -> None:
        query = f"UPDATE entries SET {assignments} WHERE workspace = ? AND id = ?"
        self._database.execute(query, *values, self._workspace, id)

    def get(self, id: int) -> EntryRow:
        if 0 < id <= _LARGEST_ID and (found := self._select("id = ?", id)):
            return found[0]
        raise NotFoundError(RecordCause.NO_ENTRY(entry=id))

    def all(self) -> list[EntryRow]:
        return self._select("1 ORDER BY id")

    def with_ids(self, ids: Iterable[int]) -> list[EntryRow]:
        return self._select(f"id {AMONG} ORDER BY id", among(ids))

    def turns_among(self, ids: Iterable[int]) -> list[EntryRow]:
        return [entry for entry in self.with_ids(ids) if entry.kind == "turn"]

    def latest(self) -> EntryRow | None:
        return self._newest("1")

    def last_id(self) -> int:
        query = "SELECT last_entry FROM workspaces WHERE id = ?"
        return int(self._database.value(query, self._workspace))

    def latest_turn(self, session: str) -> EntryRow | None:
        return self._newest("session = ? AND kind = 'turn'", session)

    def latest_turn_with_changes(self) -> EntryRow | None:
        return self._newest(
            "kind = 'turn' AND (EXISTS (SELECT 1 FROM changes c"
            " WHERE c.workspace = entries.workspace AND c.entry = entries.id)"
            " OR EXISTS (SELECT 1 FROM spans JOIN changes USING (workspace, entry)"
            " WHERE lead_workspace = entries.workspace AND lead_entry = entries.id))"
        )

    def bounded_by(self, snapshot: int, side: Literal["before", "after"]) -> list[EntryRow]:
        return self._select(f"{side} = ? ORDER BY id LIMIT 1", snapshot)

    def open_turns(self, session: str | None = None) -> list[EntryRow]:
        return sorted(self._select("open AND coalesce(+session = ?, 1)", session))

    def later_turns(self, turn: EntryRow) -> list[EntryRow]:
        """Of the same session."""
        condition = "session = ? AND kind = 'turn' AND id > ? ORDER BY id"
        return self._select(condition, turn.session, turn.id)

    def outside_after(self, id: int) -> list[EntryRow]:
        return self._select("kind = 'outside' AND id > ? ORDER BY id", id)

    def turns_in_effect(self, session: str | None) -> Iterator[EntryRow]:
        """Newest first."""
        whose = "session = ?" if session else "? IS NULL"
        return self._newest_first(f"kind = 'turn' AND NOT undone AND {whose}", session or None)

    def redoable(self, session: str | None) -> Iterator[EntryRow]:
        """The rollbacks and restores in effect, newest first."""
        condition = f"{IS_REWIND} AND kind != 'redo' AND NOT undone AND coalesce(session = ?, 1)"
        return self._newest_first(condition, session)

    def rewinds_since(self, snapshot: int) -> list[EntryRow]:
        """Newest first."""
        return self._select(f"{IS_REWIND} AND after > ? ORDER BY id DESC", snapshot)

    def pending(self, session: str | None = None) -> list[EntryRow]:
        """Those with files that a rollback skipped."""
        return self._select(f"{HAS_PENDING} AND coalesce(session = ?, 1) ORDER BY id", session)

    def wholly_after(self, snapshot: int, first: int) -> list[EntryRow]:
        """From entry `first` on, those that changed nothing up to `snapshot`. Never a save."""
        return self._select(
            "id >= ? AND kind != 'save' AND NOT EXISTS (SELECT 1 FROM changes c"
            " WHERE c.workspace = entries.workspace AND c.entry = entries.id AND c.snapshot <= ?)",
            first,
            snapshot,
        )

    def add(
        self,
        kind: EntryKind,
        text: str,
        before: int | None,
        after: int | None,
        session: str | None = None,
        host: str | None = None,
    ) -> int:
        query = (
            "UPDATE workspaces SET last_entry = last_entry + 1 WHERE id = ? RETURNING last_entry"
        )
        id: int = self._database.value(query, self._workspace)
        row = (id, kind, session, host, time.time(), text, before, after, kind == "turn")
        query = "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, NULL)"
        self._database.execute(query, self._workspace, *row)
        return id

    def delete(self, id: int) -> None:
        query = "DELETE FROM entries WHERE workspace = ? AND id = ?"
        self._database.execute(query, self._workspace, id)

    def start_at(self, id: int, snapshot: int | None) -> None:
        self._update(id, "before = ?, after = ?", snapshot, snapshot)

    def extend_to(self, id: int, snapshot: int) -> None:
        self._update(id, "after = max(coalesce(after, 0), ?)", snapshot)

    def close(self, id: int) -> None:
        self._update(id, "open = 0")

    def set_text(self, id: int, text: str) -> None:
        self._update(id, "text = ?", text)

    def set_branch(self, id: int, branch: bytes | None) -> None:
        """None is a detached HEAD."""
        self._update(id, "branch = ?", branch or b"")

    def add_remark(self, id: int, remark: str) -> None:
        query = "INSERT OR IGNORE INTO remarks VALUES (?, ?, ?)"
        self._database.execute(query, self._workspace, id, pack_message(remark))

    def remarks(self, ids: Iterable[int]) -> list[tuple[int, str]]:
        query = f"SELECT entry, text FROM remarks WHERE workspace = ? AND entry {AMONG}"
        rows = self._database.rows(query, self._workspace, among(ids))
        return [(entry, unpack_message(text)) for entry, text in rows]


class Snapshot(NamedTuple):
    id: int
    root: bytes


class Snapshots(WorkspaceQueries):
    def add(self, root: bytes) -> int:
        query = "INSERT INTO snapshots (workspace, root) VALUES (?, ?)"
        return self._database.insert(query, self._workspace, root)

    def add_head(self, root: bytes) -> int:
        """The new latest state of the workspace."""
        id = self.add(root)
        self._database.execute("UPDATE workspaces SET head = ? WHERE id = ?", id, self._workspace)
        return id

    def root_of(self, id: int) -> bytes:
        root: bytes | None = self._database.value("SELECT root FROM snapshots WHERE id = ?", id)
        if root is None:
            raise NotFoundError(RecordCause.SNAPSHOT_DROPPED())
        return root
