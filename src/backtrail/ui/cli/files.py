"""Lists of changed files, with their diffstat."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import click

from backtrail.api import Workspace
from backtrail.record.model import ChangeKind, FileDiff, Patch
from backtrail.text.display import count, plain

File = TypeVar("File", bound=FileDiff)

_MOST_COUNTED = 200
"""Beyond this many files, counting lines would keep the user waiting."""
_LETTERS = {"added": ("A", "green"), "modified": ("M", "yellow"), "deleted": ("D", "red")}
_BAR_CELLS = 20
_NAME_CELLS = 56


def dim(text: str) -> str:
    return click.style(text, dim=True)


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
        patches = count_lines(workspace, files) if len(files) <= _MOST_COUNTED else []
    return f"{count(len(files), 'file')} {plus_minus(patches)}".strip()


def diffstat(
    workspace: Workspace,
    files: Sequence[File],
    remark: Callable[[File], str] = lambda _: "",
    most: int | None = None,
) -> list[str]:
    """A line for each file, up to `most`, and one for the total."""
    from rich.cells import cell_len

    shown = files[:most]
    counted = files if most is None or len(files) <= _MOST_COUNTED else shown
    patches = count_lines(workspace, counted)
    names = [plain(file.path) for file in shown]
    width = min(max(map(cell_len, names), default=0), _NAME_CELLS)
    largest = max((patch.added + patch.removed for patch in patches), default=0)
    scale = min(1, _BAR_CELLS / largest) if largest else 0
    lines = []
    for file, name, patch in zip(shown, names, patches, strict=False):
        bar = "".join(
            click.style(sign * max(round(amount * scale), 1), fg=colour)
            for sign, amount, colour in (("+", patch.added, "green"), ("-", patch.removed, "red"))
            if amount
        )
        total = patch.added + patch.removed
        amount = (
            f"{total:>{len(str(largest))}} {bar}" if total else dim(_without_lines(file, patch))
        )
        notes = ", ".join(filter(None, ["private" * file.private, remark(file)]))
        padding = " " * (width - cell_len(name))
        lines.append(
            f"  {letter(file.change)} {name}{padding}  {amount}  {notes and dim(notes)}".rstrip()
        )
    if len(files) > len(shown):
        lines.append(dim(f"  … and {len(files) - len(shown):,} more"))
    if len(files) > 1:
        lines.append("  " + totals(workspace, files, patches if counted is files else []))
    return lines


def _without_lines(file: FileDiff, patch: Patch) -> str:
    before, after = file.before, file.after
    if patch.withheld:
        return "not covered" if patch.withheld == "uncovered" else patch.withheld
    if before and after and before.kind is after.kind and before.mode != after.mode:
        return f"mode {before.mode:o} → {after.mode:o}"
    return "folder" if file.path.endswith("/") else "empty"
