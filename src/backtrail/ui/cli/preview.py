"""Shows a plan before it is applied, and its result afterwards."""

from collections.abc import Iterator, Sequence

import click

from backtrail.api import Workspace
from backtrail.rewind.model import PathReason, Plan, PlannedFile, Result
from backtrail.text.display import count, one_line, plain
from backtrail.text.plans import headline, outcome
from backtrail.ui.cli.files import diffstat, dim

_FILES_SHOWN = 40
_NOTES_SHOWN = 10
_SUBJECTS_SHOWN = 8


def _heading(text: str, colour: str | None = None) -> str:
    return "\n" + click.style(text, bold=True, fg=colour)


def _remark(file: PlannedFile) -> str:
    if file.conflict:
        return plain(file.conflict) + ("" if file.forceable else "; cannot be forced")
    return "merged, keeping later edits" if file.merged else ""


def preview(workspace: Workspace, plan: Plan, columns: int, whole: bool) -> Iterator[str]:
    yield click.style(headline(plan), bold=True)
    for subject in plan.subjects[:_SUBJECTS_SHOWN]:
        if subject.text:
            yield f"  {dim(str(subject.id))} {one_line(subject.text, columns - 10)}"
    clear = [file for file in plan.files if not file.conflict]
    groups = (
        ("", None, [file for file in clear if not file.unnamed]),
        (
            "Changed during a long command that did not name them; check that they are not yours:",
            "yellow",
            [file for file in clear if file.unnamed],
        ),
        ("Conflicts:", "red", plan.conflicts),
    )
    for title, colour, files in groups:
        if files:
            yield _heading(title, colour) if title else ""
            yield from diffstat(workspace, files, _remark, None if whole else _FILES_SHOWN)
    yield from _notes("Skipped:", plan.missing, "yellow", whole)
    yield from _notes("Not covered, so left as they are:", plan.uncovered, "yellow", whole)
    yield from _notes("Kept:", plan.kept, None, whole)
    if plan.remarks:
        yield ""
        yield from map(plain, plan.remarks)
    yield ""


def _notes(
    title: str, notes: Sequence[PathReason], colour: str | None, whole: bool
) -> Iterator[str]:
    shown = notes if whole else notes[:_NOTES_SHOWN]
    if shown:
        yield _heading(title, colour)
    for note in shown:
        yield f"  {plain(note.path)}  {dim(plain(note.reason))}"
    if len(notes) > len(shown):
        yield dim(f"  … and {count(len(notes) - len(shown), 'other')}; --dry-run lists them all")


def summary(result: Result) -> Iterator[str]:
    unforeseen = [note for note in result.skipped if note not in result.plan.missing]
    notes = [
        *_notes("Skipped, and still pending:", unforeseen, "yellow", whole=False),
        *_notes("Could not be written, and still pending:", result.failed, "red", whole=False),
    ]
    if notes:
        yield notes[0].removeprefix("\n")
        yield from notes[1:]
        yield ""
    yield outcome(result)


def plan_as_json(plan: Plan) -> dict[str, object]:
    return {
        "kind": plan.kind,
        "entries": [subject.id for subject in plan.subjects],
        "files": [_file_as_json(file) for file in plan.files],
        "conflicts": [PathReason(file.path, file.conflict or "") for file in plan.conflicts],
        "missing": plan.missing,
        "uncovered": plan.uncovered,
        "kept": plan.kept,
        "remarks": plan.remarks,
    }


def result_as_json(result: Result) -> dict[str, object]:
    return plan_as_json(result.plan) | {
        "id": result.entry,
        "aborted": result.aborted,
        "changed": [_file_as_json(file) for file in result.changed],
        "skipped": result.skipped,
        "failed": result.failed,
    }


def _file_as_json(file: PlannedFile) -> dict[str, object]:
    fields = ("path", "change", "private", "merged", "unnamed", "conflict")
    return {name: getattr(file, name) for name in fields}
