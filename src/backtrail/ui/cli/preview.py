"""Lays a plan and its result out for the terminal, and as JSON."""

from collections.abc import Iterator

import click

from backtrail.api import Workspace
from backtrail.record.model import PathReason
from backtrail.rewind.model import Plan, PlannedFile, Result
from backtrail.text.catalogue import _
from backtrail.text.display import one_line
from backtrail.text.entries import sample
from backtrail.text.plans import Section, file_remark, outcome, plan_sections, result_sections
from backtrail.ui.cli.files import diffstat
from backtrail.ui.cli.styles import COLOURS, dim

_FILES_SHOWN = 40
_NOTES_SHOWN = 10


def _lay_out(workspace: Workspace, section: Section, columns: int, whole: bool) -> Iterator[str]:
    if section.title:
        yield click.style(section.title, bold=True, fg=COLOURS.get(section.tone))
    if files := section.files:
        yield from diffstat(workspace, files, file_remark, None if whole else _FILES_SHOWN)
    else:
        shown = section.rows if whole else sample(section.rows, _NOTES_SHOWN, lambda row: row.name)
        for row in shown:
            if section.topic == "subjects":
                yield f"  {dim(row.name)} {one_line(row.remark, columns - 10)}"
            else:
                yield f"  {row.name}  {dim(row.remark)}" if row.remark else f"  {row.name}"
        if rest := len(section.rows) - len(shown):
            yield dim("  " + _("… and {count:,} more; --dry-run lists them all").format(count=rest))
    yield ""


def preview(workspace: Workspace, plan: Plan, columns: int, whole: bool) -> Iterator[str]:
    for section in plan_sections(plan, workspace.root):
        yield from _lay_out(workspace, section, columns, whole)


def summary(workspace: Workspace, result: Result, columns: int) -> Iterator[str]:
    # The preview has just listed the files whose content is missing.
    if result.failed or result.skipped != result.plan.missing:
        for section in result_sections(result):
            yield from _lay_out(workspace, section, columns, whole=False)
    yield click.style(outcome(result), fg="red") if result.plan.lost else outcome(result)


def plan_as_json(plan: Plan) -> dict[str, object]:
    return {
        "kind": plan.kind,
        "entries": [subject.id for subject in plan.subjects],
        "lost": plan.lost,
        "files": [_file_as_json(file) for file in plan.files],
        "renames": plan.renames,
        "conflicts": [PathReason(file.path, file.conflict or "") for file in plan.conflicts],
        "missing": plan.missing,
        "uncovered": plan.uncovered,
        "kept": plan.kept,
        "remarks": plan.remarks,
        "git": plan.git,
        "git_kept": plan.git_kept,
        "running": plan.running,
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
