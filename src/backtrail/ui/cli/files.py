"""Lists of changed files, with their diffstat."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import click

from backtrail.api import Workspace
from backtrail.history.patches import QUICK_FILES
from backtrail.record.model import ChangeKind, FileDiff, Patch
from backtrail.text.catalogue import _
from backtrail.text.display import and_more, cells, file_count, listed, padded, plain
from backtrail.text.entries import mode_change, sample, withheld_tag
from backtrail.ui.cli.styles import dim

File = TypeVar("File", bound=FileDiff)

_LETTERS = {"added": ("A", "green"), "modified": ("M", "yellow"), "deleted": ("D", "red")}
_BAR_CELLS = 20
_NAME_CELLS = 56


def letter(change: ChangeKind) -> str:
    text, colour = _LETTERS[change]
    return click.style(text, fg=colour)


def count_lines(workspace: Workspace, files: Sequence[FileDiff]) -> list[Patch]:
    # A count gives nothing of a private file away.
    return workspace.history.patches(files, private=True, hunks=False)


def plus_minus(patches: Sequence[Patch]) -> str:
    added, removed = sum(p.added for p in patches), sum(p.removed for p in patches)
    pieces = [click.style(f"+{added:,}", fg="green")] if added else []
    return " ".join(pieces + ([click.style(f"-{removed:,}", fg="red")] if removed else []))


def totals(
    workspace: Workspace, files: Sequence[FileDiff], patches: Sequence[Patch] | None = None
) -> str:
    """Such as "3 files +10 -2"."""
    if patches is None:
        patches = count_lines(workspace, files) if len(files) <= QUICK_FILES else []
    return f"{file_count(len(files))} {plus_minus(patches)}".strip()


def diffstat(
    workspace: Workspace,
    files: Sequence[File],
    remark: Callable[[File], str] = lambda file: "",
    most: int | None = None,
) -> list[str]:
    """A line for each file, up to `most`, and one for the total."""
    shown = files if most is None else sample(files, most)
    patches = count_lines(workspace, shown)
    names = [plain(file.path) for file in shown]
    width = min(max(map(cells, names), default=0), _NAME_CELLS)
    largest = max((patch.added + patch.removed for patch in patches), default=0)
    scale = min(1, _BAR_CELLS / largest) if largest else 0
    lines = []
    for file, name, patch in zip(shown, names, patches, strict=True):
        bar = "".join(
            click.style(sign * max(round(amount * scale), 1), fg=colour)
            for sign, amount, colour in (("+", patch.added, "green"), ("-", patch.removed, "red"))
            if amount
        )
        total = patch.added + patch.removed
        amount = (
            f"{total:>{len(str(largest))}} {bar}" if total else dim(_without_lines(file, patch))
        )
        notes = listed([_("private") if file.private else "", remark(file)])
        line = f"  {letter(file.change)} {padded(name, width)}  {amount}"
        lines.append(f"{line}  {dim(notes)}" if notes else line)
    if len(files) > len(shown):
        lines.append(dim(f"  {and_more(len(files) - len(shown))}"))
    if len(files) > 1:
        lines.append("  " + totals(workspace, files, patches if len(shown) == len(files) else None))
    return lines


def _without_lines(file: FileDiff, patch: Patch) -> str:
    otherwise = _("folder") if file.path.endswith("/") else _("empty")
    return withheld_tag(patch.withheld) or mode_change(file) or otherwise
