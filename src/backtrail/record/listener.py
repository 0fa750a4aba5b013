"""How the timeline reports to memory, which sits above it. Calls come inside its transaction."""

from typing import Protocol

from msgspec import Struct

from backtrail.record.model import FileChange
from backtrail.store.entries import EntryKind


class StepReport(Struct, frozen=True):
    session: str
    turn: int
    tool: str
    command: str
    """Redacted. Empty unless it was a shell step."""
    status: int | None
    output: str
    """Not redacted yet."""
    files: list[FileChange]
    is_private: bool = False
    """The output may show a private file."""


class RewindReport(Struct, frozen=True):
    entry: int
    kind: EntryKind
    session: str | None
    reason: str
    files: list[FileChange]
    undone: list[int]
    """The turns that it took out of effect."""
    redone: list[int]
    """The turns that it put back in effect."""


class Listener(Protocol):
    def session_forked(self, session: str, parent: str) -> None: ...

    def turn_begun(self, session: str, turn: int, prompt: str) -> None:
        """`prompt` is whole and redacted."""

    def step_ended(self, report: StepReport) -> None: ...

    def rewound(self, report: RewindReport) -> None: ...
