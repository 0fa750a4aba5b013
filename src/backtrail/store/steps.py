"""A turn's steps: one for each tool call that may write."""

import os
from collections.abc import Iterable
from typing import Any, Literal

import msgspec
from msgspec import Struct

from backtrail import paths
from backtrail.store.blobs import BlobFormat
from backtrail.store.database import Database, WorkspaceQueries
from backtrail.store.nodes import Node
from backtrail.store.parameters import AMONG, among
from backtrail.text.causes.record import RecordCause

WrittenBy = Literal["caller", "children", "anyone"]


class Head(msgspec.Struct, frozen=True, array_like=True):
    branch: bytes | None
    """None while detached."""
    commit: str
    reflog_position: int
    """Marks the end of its reflog."""

    def __str__(self) -> str:
        commit = self.commit[:8] or "no commit"
        return f"{os.fsdecode(self.branch)} ({commit})" if self.branch else commit


class Transcript(Struct, frozen=True):
    """Where a host notes the end of a step that it will never report.

    The patterns are searched for in each line that the host appends after the step begins.
    """

    path: bytes
    interrupted: bytes
    time: bytes = rb'"timestamp":\s*"([^"]+)"'
    """Its group is the line's time, in ISO 8601."""
    denied: bytes | None = None
    started: bytes | None = None
    """The line that says when the tool began to run, if it may have waited for permission."""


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
    confined: bool = False
    """A command that runs in another workspace. Here it owns only what it names."""
    is_part: bool = False
    """Its session began in another workspace, which keeps the session's memory."""
    ceded: tuple[bytes, ...] = ()
    """The roots of the other workspaces that record it."""
    targets: frozenset[bytes] = frozenset()
    """The paths that it names, and may write."""
    written: frozenset[bytes] = frozenset()
    """Those of `targets` that its command is known to write or delete."""
    writer: WrittenBy = "caller"
    has_hooks: bool = False
    are_hooks_settled: bool = False
    tops: dict[bytes, int] = {}
    """While it runs: named paths that no snapshot holds, and how many names to look at below."""
    seen: dict[bytes, Node] = {}
    """While it runs: what was last seen at and below `tops`."""
    linked: frozenset[bytes] = frozenset()
    """The tops that it does not name. A change there is weighed like one to ignored data."""
    prints_private: bool = False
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
    """It began before the first snapshot was ready, so only its targets were looked at."""
    narrow: bool = False
    """Its first snapshot looked only at what it names."""
    late: bool = False
    """The host ran it before its snapshot was done."""
    unlisted: tuple[bytes, ...] = ()
    """The data folders that there was no time to list before it ran."""
    head_before: Head | None = None
    head_after: Head | None = None
    nested_heads: dict[bytes, Head] = {}
    """Of nested repositories: all as it began; once it has ended, those that it changed."""

    def warning(self) -> str:
        """Why it is not fully protected, if it is not."""
        if self.late:
            return RecordCause.LATE_STEP()
        if self.unlisted:
            return RecordCause.DATA_NOT_READY(paths=os.fsdecode(b", ".join(self.unlisted)))
        is_covered = self.confined or (self.is_part and self.edits)
        return RecordCause.PARTIAL_STEP() if self.partial and not is_covered else ""

    def names(self, path: bytes) -> bool:
        return path in self.targets or any(f in self.targets for f in paths.ancestors(path))


_STEP = BlobFormat(Step, version=1)


def _step_from(id: int, number: int, data: bytes) -> Step:
    step = _STEP.unpack(data)
    step.id, step.number = id, number
    return step


def running_anywhere(database: Database) -> list[Step]:
    """In all workspaces."""
    return [
        _step_from(*row) for row in database.rows("SELECT id, number, data FROM steps WHERE open")
    ]


class Steps(WorkspaceQueries):
    """Of one workspace. Lists are oldest first."""

    def _select(self, condition: str, *values: Any) -> list[Step]:
        query = f"SELECT id, number, data FROM steps WHERE {condition}"
        return [_step_from(*row) for row in sorted(self._database.rows(query, *values))]

    def all(self) -> list[Step]:
        return self._select("workspace = ?", self._workspace)

    def running(self) -> list[Step]:
        return self._select("workspace = ? AND open", self._workspace)

    def with_ids(self, ids: Iterable[int]) -> list[Step]:
        return self._select(f"id {AMONG}", among(ids))

    def of_entries(self, entries: Iterable[int]) -> list[Step]:
        return self._select(f"workspace = ? AND entry {AMONG}", self._workspace, among(entries))

    def overlapping(self, start: int, end: int) -> list[Step]:
        """Those that ran at some time between two snapshots."""
        condition = "workspace = ? AND before < ? AND coalesce(after > ?, 1)"
        return self._select(condition, self._workspace, end, start)

    def bounded_by(self, snapshot: int, side: Literal["before", "after"]) -> list[Step]:
        return self._select(f"workspace = ? AND {side} = ? LIMIT 1", self._workspace, snapshot)

    def any_in(self, entry: int) -> bool:
        query = "SELECT 1 FROM steps WHERE workspace = ? AND entry = ? LIMIT 1"
        return bool(self._database.value(query, self._workspace, entry))

    def add(self, step: Step) -> None:
        query = (
            "INSERT INTO steps (workspace, entry, number, before, open, data)"
            " SELECT ?1, ?2, coalesce(max(number), 0) + 1, ?3, 1, ?4"
            " FROM steps WHERE workspace = ?1 AND entry = ?2 RETURNING id, number"
        )
        step.id, step.number = self._database.row(
            query, self._workspace, step.entry, step.before, _STEP.pack(step)
        )

    def save(self, step: Step) -> None:
        query = "UPDATE steps SET after = ?, open = ?, data = ? WHERE id = ?"
        self._database.execute(query, step.after, step.ended is None, _STEP.pack(step), step.id)
