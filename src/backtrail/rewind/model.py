"""What callers ask of a rewind, what it plans, and what came of it."""

from typing import Literal

from msgspec import Struct

from backtrail.record.model import FileDiff, Patch, PathReason, RunningCommand
from backtrail.store.entries import EntryKind

OnConflict = Literal["abort", "skip", "force"]


class HunkId(Struct, frozen=True, order=True):
    """One of a file's smallest hunks, or by default all that would happen to the file."""

    path: str
    number: int = 0
    of: int = 1
    basis: str = ""
    """Stands for the two versions whose hunks were counted."""


class Rollback(Struct, frozen=True, kw_only=True):
    """Undo a turn and its session's later turns, keeping what others did."""

    entry: int | None = None
    """By default the latest turn that changed files and is still in effect."""
    only: bool = False
    session: str | None = None
    paths: tuple[str, ...] = ()
    step: int | None = None
    """Undo this step of the turn, and nothing else."""
    exclude: tuple[str, ...] = ()
    """Files and folders that stay as they are."""
    keep: tuple[HunkId, ...] = ()
    """Hunks that stay, from `Rewinder.hunks`."""
    reason: str = ""
    asking_turn: int | None = None
    """The turn in which the agent asks for this, which is left aside."""
    newest: int | None = None
    """Turns after this one stay. A plan sets it, so that it never grows after it was shown."""
    files_only: bool = False
    """Leave git's state as it is."""
    workspace: int | None = None
    """Whose ids `entry` and `newest` are. A plan sets it for a turn of another workspace."""
    turns: tuple[int, ...] = ()
    """Exactly these later turns go too, if given: one workspace's share of a larger rollback."""


class Restore(Struct, frozen=True, kw_only=True):
    """Make the covered files as they were at an entry, whoever changed them."""

    entry: int
    before: bool = False
    step: int | None = None
    session: str | None = None
    paths: tuple[str, ...] = ()
    reason: str = ""
    asking_turn: int | None = None
    files_only: bool = False


class Redo(Struct, frozen=True, kw_only=True):
    """Take back the latest rollback or restore that is still in effect."""

    entry: int | None = None
    session: str | None = None
    reason: str = ""
    files_only: bool = False
    workspace: int | None = None
    """As in `Rollback`."""


class Follow(Struct, frozen=True, kw_only=True):
    """Move with a conversation: take some turns out of effect, and put others back."""

    leave: tuple[int, ...] = ()
    enter: tuple[int, ...] = ()
    session: str | None = None
    reason: str = ""


Request = Rollback | Restore | Redo | Follow


class PlannedFile(FileDiff, frozen=True):
    """From how it is now to how it will be; for a conflict, to how forcing would leave it."""

    merged: bool = False
    """It keeps someone's later edits."""
    conflict: str | None = None
    forceable: bool = True
    unnamed: bool = False
    """It changed during a long command that did not name it, so it may be someone else's."""
    renamed: bool = False
    """It is one end of a move in `Plan.renames`, and nothing else happens to its path."""


class Rename(Struct, frozen=True):
    """A move that is undone by moving back: what is at `path` goes to `to`."""

    path: str
    to: str


class Subject(Struct, frozen=True):
    """An entry that a plan undoes, redoes or goes back to."""

    id: int
    kind: EntryKind
    text: str
    workspace: str = ""
    """The root of the workspace whose id it has, if that is not the one asked."""


class Hunk(Struct, frozen=True):
    """A piece of work that can be kept or undone alone. It is shown as it was made."""

    ids: tuple[HunkId, ...]
    file: FileDiff
    """From how a whole rollback would leave the file, to how it is now."""
    patch: Patch
    turns: list[Subject]
    """Those that wrote it, the main one first."""
    conflict: str | None = None
    renamed_from: str | None = None
    parts: list["Hunk"] = []
    """The smaller hunks that it can be split into."""


class Plan(Struct, frozen=True):
    request: Request
    """With its defaults settled, so that applying it later means the same entries."""
    kind: EntryKind
    subjects: list[Subject]
    files: list[PlannedFile]
    missing: list[PathReason]
    """Files that are skipped because the store lacks their content."""
    uncovered: list[PathReason]
    kept: list[PathReason]
    """Others' changes, and git's, that stay."""
    remarks: list[str]
    changes_timeline: bool
    """False if it would do nothing at all, even to memory."""
    lost: list[PathReason] = []
    """What was destroyed or changed and cannot come back, with the cause. Also in `uncovered`."""
    renames: list[Rename] = []
    git: list[str] = []
    """What it does to git's state."""
    git_kept: list[str] = []
    """What of git's state stays, and why."""
    running: list[RunningCommand] = []
    """The turns' commands that may yet change files. `recorder.stop_commands` stops them."""

    @property
    def conflicts(self) -> list[PlannedFile]:
        return [file for file in self.files if file.conflict]

    @property
    def needs_confirmation(self) -> bool:
        """Whether a caller that would show no preview has to ask first."""
        return any(file.conflict or file.unnamed for file in self.files)


class Result(Struct, frozen=True):
    plan: Plan
    entry: int | None = None
    """The new entry, unless nothing was done."""
    aborted: bool = False
    """It had conflicts, or git had changed since the preview, and nothing was changed."""
    changed: list[PlannedFile] = []
    skipped: list[PathReason] = []
    """For a conflict or missing content. They stay pending."""
    failed: list[PathReason] = []
    """They could not be written, and stay pending."""
    git: list[str] = []
    """What was done to git's state."""

    @property
    def exit_code(self) -> int:
        if self.failed:
            return 1
        return 3 if self.aborted or self.skipped or self.plan.lost else 0
