"""What callers tell the timeline, and what it reports. Paths are text, from `os.fsdecode`."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from backtrail.shell.model import Language
from backtrail.store.entries import EntryKind
from backtrail.store.nodes import Node
from backtrail.store.spans import EntryKey
from backtrail.store.steps import Transcript, WrittenBy

ChangeKind = Literal["added", "modified", "deleted"]

STANDING_SESSION = "default"
"""The session of whoever names none."""


class ToolCall(Struct, frozen=True, kw_only=True):
    """A tool call that may write. With `paths` it owns only those, else what evidence gives it."""

    tool: str
    key: str = ""
    """The host's id for the call, to find it again when it ends."""
    paths: tuple[str, ...] | None = None
    searches: bool = False
    """It may look through other folders for a path that does not exist."""
    command: str = ""
    """A shell line. What it names outside the workspace is protected too."""
    shell: Language = "bash"
    """The language of `command`."""
    cwd: str = ""
    """What relative paths start from; by default the workspace's root."""
    environment: dict[str, str] | None = None
    """The variables that the shell starts with, if they are known. They are not stored."""
    agent: str = ""
    """A sub-agent's id. Its steps may outlive the turn."""
    turn: int | None = None
    """By default the session's latest."""
    pid: int | None = None
    """A process whose death means that the end will never be reported."""
    writer: WrittenBy = "caller"
    """Who makes its changes: `pid` or its children, only those children, or anyone at all."""
    has_hooks: bool = False
    """`pid` may run the user's hooks after the tool. Their changes are then the step's."""
    transcript: Transcript | None = None
    deadline: float | None = None
    """When the host stops waiting and runs the tool regardless, in seconds since the epoch."""


class Outcome(Struct, frozen=True, kw_only=True):
    status: int | None = None
    output: str = ""
    denied: bool = False
    started: float | None = None
    """If it waited for permission: a time no later than when it began to run."""
    uncertain: bool = False
    """Someone else's command ran at the same time."""
    elsewhere: tuple["FileChange", ...] = ()
    """What it changed in other workspaces, by absolute path."""


class Hazard(Struct, frozen=True):
    """Something that a call is about to destroy, and that Backtrail could not bring back."""

    path: str
    cause: str
    size: int | None = None
    files: int | None = None
    is_wipe: bool = False
    """It is the home folder, a disk, or a folder above the workspace."""
    is_partial: bool = False
    """The count stopped early, so there is at least this much."""


class StepShare(Struct, frozen=True):
    """A step as it is recorded in a workspace other than its session's own."""

    root: str
    lead: EntryKey
    """Its turn in the session's own workspace."""
    confined: bool
    """It runs elsewhere, and only names paths here."""
    others: tuple[bytes, ...]
    """The roots of the other workspaces that record it."""


class Begun(Struct, frozen=True):
    turn: int
    step: int
    warning: str = ""
    """Why the step is not fully protected. The user should see it."""
    hazards: list[Hazard] = []
    parts: list[StepShare] = []
    endangered: list[str] = []
    """The roots of the other workspaces that it may delete."""


class RunningCommand(Struct, frozen=True):
    turn: int
    command: str
    pid: int
    can_stop: bool
    """False if the process only looks like the turn's."""


class FileChange(Struct, frozen=True):
    path: str
    """A folder, which is listed only when nothing inside it is, ends in "/"."""
    change: ChangeKind


class PathReason(Struct, frozen=True):
    path: str
    reason: str


class StepSummary(Struct, frozen=True):
    number: int
    tool: str
    text: str
    time: datetime
    status: int | None
    branch: str | None
    commit: str | None
    files: list[FileChange]
    undone: bool = False


class Entry(Struct, frozen=True):
    id: int
    kind: EntryKind
    session: str | None
    host: str | None
    time: datetime
    text: str
    files: list[FileChange]
    undone: bool = False
    running: bool = False
    pending: list[str] = []
    """Files that a rollback of this entry skipped."""
    uncovered: list[PathReason] = []
    remarks: list[str] = []
    steps: list[StepSummary] | None = None
    partly_undone: bool = False
    """Some of its steps, files or hunks were rolled back, and the rest is in effect."""
    git: list[str] = []
    """What it did to branches, tags, the stash, the index and the rest of git's state."""
    workspace: str | None = None
    """The root of the workspace whose id it has, if that is not the one asked."""


class Session(Struct, frozen=True):
    name: str
    host: str
    parent: str | None
    active: datetime
    ended: bool


class FileDiff(Struct, frozen=True):
    """One path in two states. None is "absent"."""

    path: str
    before: Node | None
    after: Node | None
    private: bool = False

    @property
    def change(self) -> ChangeKind:
        return change_kind(self.before, self.after)


class Patch(Struct, frozen=True):
    hunks: bytes = b""
    """In unified format, without the file's header."""
    added: int = 0
    removed: int = 0
    withheld: Literal["binary", "private", "too large", "uncovered", "data", "damaged"] | None = (
        None
    )
    """With "data", a version has no copy. It may still be on disk, or held."""


def change_kind(before: Node | None, after: Node | None) -> ChangeKind:
    return "added" if before is None else "deleted" if after is None else "modified"
