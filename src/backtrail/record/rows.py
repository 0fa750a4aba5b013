"""The timeline's tables, as records."""

import os
import time
from collections.abc import Iterable
from enum import IntEnum
from typing import Any, NamedTuple

import msgspec

from backtrail import paths
from backtrail.errors import NotFoundError
from backtrail.git.repository import Head
from backtrail.record.model import EntryKind, Transcript
from backtrail.store.database import Database
from backtrail.store.nodes import Node, bare, is_uncovered, pack_node, unpack_node
from backtrail.store.trees import Difference

_LARGEST_ID = 2**63 - 1


class Standing(IntEnum):
    OWNED = 0
    UNCERTAIN = 1
    """It may be the step's doing, or someone else's."""
    FROM_GIT = 2
    """A checkout or pull brought it in."""
    UNCOVERED = 3


HAS_PENDING = (
    "(undone AND EXISTS (SELECT 1 FROM changes c WHERE c.workspace = entries.workspace"
    f" AND c.entry = entries.id AND NOT c.undone AND c.standing <= {Standing.UNCERTAIN}))"
)
"""SQL for an entry with files that a rollback skipped."""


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


def as_change(
    difference: Difference, entry: int, step: int | None, snapshot: int, at: float
) -> Change:
    path, before, after = difference
    standing = Standing.UNCOVERED if is_uncovered(before) or is_uncovered(after) else Standing.OWNED
    return Change(0, entry, step, snapshot, path, bare(before), bare(after), at, standing)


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


class Step(msgspec.Struct, kw_only=True, omit_defaults=True):
    id: int = 0
    entry: int
    number: int = 0
    session: str
    tool: str
    key: str = ""
    agent: str = ""
    command: str = ""
    edits: bool = False
    """An edit tool, which owns its targets and nothing else."""
    targets: frozenset[bytes] = frozenset()
    """The paths that it names, and may write."""
    pins: frozenset[bytes] = frozenset()
    watched: dict[bytes, int] = {}
    """Targets that are not covered, with their change times."""
    is_prompt: bool = False
    """Its command is also its turn's text."""
    pid: int | None = None
    transcript: Transcript | None = None
    transcript_offset: int = 0
    started: float
    ended: float | None = None
    status: int | None = None
    before: int | None = None
    after: int | None = None
    partial: bool = False
    """Its snapshots hold only its targets."""
    late: bool = False
    """The host ran it before its snapshot was done."""
    head_before: Head | None = None
    head_after: Head | None = None
    nested_heads: dict[bytes, Head] = {}
    """Of nested repositories: all as it began; once it has ended, those that it changed."""

    def names(self, path: bytes) -> bool:
        return path in self.targets or any(f in self.targets for f in paths.ancestors(path))


_encode_step = msgspec.msgpack.Encoder().encode
_decode_step = msgspec.msgpack.Decoder(Step).decode


def _step_from(id: int, number: int, data: bytes) -> Step:
    step: Step = _decode_step(data)
    step.id, step.number = id, number
    return step


def storable(text: str) -> str:
    """SQLite takes no lone surrogates, which undecodable input leaves in a string."""
    return text if text.isascii() else text.encode(errors="replace").decode()


class Rows:
    """Writers are called inside a transaction. Conditions are SQL written in this package."""

    def __init__(self, database: Database, workspace: int) -> None:
        self.database = database
        self.workspace = workspace

    def _select(self, columns: str, table: str, condition: str, values: Iterable[Any]) -> list[Any]:
        query = f"SELECT {columns} FROM {table} WHERE workspace = ? AND {condition}"
        return self.database.rows(query, self.workspace, *values)

    def add_snapshot(self, root: bytes) -> int:
        query = "INSERT INTO snapshots (workspace, root) VALUES (?, ?)"
        return self.database.insert(query, self.workspace, root)

    def root_of(self, snapshot: int) -> bytes:
        root: bytes = self.database.value("SELECT root FROM snapshots WHERE id = ?", snapshot)
        return root

    def entries(self, condition: str, *values: Any) -> list[EntryRow]:
        columns = ", ".join(EntryRow._fields)
        return list(map(EntryRow._make, self._select(columns, "entries", condition, values)))

    def entry(self, id: int) -> EntryRow:
        found = self.entries("id = ?", id) if 0 < id <= _LARGEST_ID else []
        if not found:
            raise NotFoundError(f"There is no entry {id}.", "`backtrail log` lists the entries.")
        return found[0]

    def latest_turn(self, session: str) -> EntryRow | None:
        found = self.entries("session = ? AND kind = 'turn' ORDER BY id DESC LIMIT 1", session)
        return found[0] if found else None

    def add_entry(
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
        id: int = self.database.value(query, self.workspace)
        row = (id, kind, session, host, time.time(), text, before, after, kind == "turn")
        query = "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, NULL)"
        self.database.execute(query, self.workspace, *row)
        return id

    def update_entry(self, id: int, assignments: str, *values: Any) -> None:
        query = f"UPDATE entries SET {assignments} WHERE workspace = ? AND id = ?"
        self.database.execute(query, *values, self.workspace, id)

    def note_branch(self, entry: int, head: Head | None) -> None:
        if head:
            self.update_entry(entry, "branch = ?", head.branch or b"")

    def steps(self, condition: str, *values: Any) -> list[Step]:
        rows = self._select("id, number, data", "steps", condition, values)
        return [_step_from(*row) for row in rows]

    def steps_with_ids(self, ids: Iterable[int]) -> list[Step]:
        query = f"SELECT id, number, data FROM steps WHERE id {AMONG}"
        return [_step_from(*row) for row in self.database.rows(query, among(ids))]

    def open_steps(self) -> list[Step]:
        return sorted(self.steps("open"), key=lambda step: step.id)

    def add_step(self, step: Step) -> None:
        query = (
            "INSERT INTO steps (workspace, entry, number, before, open, data)"
            " SELECT ?1, ?2, coalesce(max(number), 0) + 1, ?3, 1, ?4"
            " FROM steps WHERE workspace = ?1 AND entry = ?2 RETURNING id, number"
        )
        step.id, step.number = self.database.row(
            query, self.workspace, step.entry, step.before, _encode_step(step)
        )

    def save_step(self, step: Step) -> None:
        query = "UPDATE steps SET after = ?, open = ?, data = ? WHERE id = ?"
        self.database.execute(query, step.after, step.ended is None, _encode_step(step), step.id)

    def changes(self, condition: str, *values: Any) -> list[Change]:
        """In the order in which they happened."""
        rows = self._select(", ".join(Change._fields), "changes", condition, values)
        rows.sort(key=lambda row: (row[3], row[0]))
        return [
            Change(id, entry, step, snapshot, path, unpack_node(a), unpack_node(b), at, how, undone)
            for id, entry, step, snapshot, path, a, b, at, how, undone in rows
        ]

    def add_changes(self, changes: Iterable[Change]) -> None:
        self.database.execute_many(
            "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
            (
                (self.workspace, entry, step, snapshot, path, pack_node(a), pack_node(b), at, how)
                for _, entry, step, snapshot, path, a, b, at, how, _ in changes
            ),
        )

    def set_standing(self, changes: Iterable[Change], standing: Standing) -> None:
        self.database.execute_many(
            "UPDATE changes SET standing = ? WHERE id = ? AND standing != ?",
            ((standing, change.id, Standing.UNCOVERED) for change in changes),
        )

    def shared_among(self, changes: Iterable[Change]) -> set[int]:
        """The ids of those that are also filed, beyond `changes`, under an overlapping step."""
        query = (
            "SELECT a.id FROM changes a CROSS JOIN changes b USING (workspace, path, snapshot)"
            f" WHERE a.id {AMONG} AND b.step != a.step AND b.id NOT {AMONG}"
        )
        ids = among(change.id for change in changes if change.step)
        return set(self.database.column(query, ids, ids))

    def add_remark(self, entry: int, text: str) -> None:
        query = "INSERT OR IGNORE INTO remarks VALUES (?, ?, ?)"
        self.database.execute(query, self.workspace, entry, os.fsencode(text))

    def remarks(self, condition: str, *values: Any) -> list[tuple[int, str]]:
        rows = self._select("entry, text", "remarks", condition, values)
        return [(entry, os.fsdecode(text)) for entry, text in rows]


def among(ids: Iterable[int | str]) -> str:
    """The parameter for `IN (SELECT value FROM json_each(?))`, which takes any number of ids."""
    return msgspec.json.encode(list(ids)).decode()


AMONG = "IN (SELECT value FROM json_each(?))"
