"""A plan as the lines of a dialog. They hold names and counts, and never a file's content."""

from collections.abc import Iterator, Sequence

from backtrail.api import Workspace
from backtrail.hosts.plugins.protocol import Line
from backtrail.record.model import FileDiff, Patch
from backtrail.rewind.model import Plan
from backtrail.text.catalogue import _
from backtrail.text.display import and_more, cells, file_count, one_line, padded
from backtrail.text.entries import sample, withheld_tag
from backtrail.text.plans import Section, headline, plan_sections

_FILES_SHOWN = 8
_NOTES_SHOWN = 3
_MOST_COUNTED = 50
_NAME_CELLS = 48
_PROMPT_CELLS = 70


def _plus_minus(patches: Sequence[Patch]) -> str:
    amounts = {"+": sum(p.added for p in patches), "-": sum(p.removed for p in patches)}
    return " ".join(f"{sign}{amount:,}" for sign, amount in amounts.items() if amount)


def totals(workspace: Workspace, files: Sequence[FileDiff]) -> str:
    counted = files if len(files) <= _MOST_COUNTED else []
    patches = workspace.history.patches(counted, hunks=False)
    return f"{file_count(len(files))} {_plus_minus(patches)}".strip()


def _lay_out(workspace: Workspace, section: Section) -> Iterator[Line]:
    title, tone = section.title, section.tone
    if section.topic == "changes" and section.files:
        title = _("Changes {totals}:").format(totals=totals(workspace, section.files))
    yield Line("", tone)
    # The subjects' title is the dialog's own.
    if title and section.topic != "subjects":
        yield Line(title, tone)
    most = _NOTES_SHOWN if section.topic in ("subjects", "notes") else _FILES_SHOWN
    shown = sample(section.rows, most, lambda row: row.name)
    width = min(max((cells(row.name) for row in shown), default=0), _NAME_CELLS)
    for name, remark, file in shown:
        if section.topic == "subjects":
            yield Line(f"  {name}  {one_line(remark, _PROMPT_CELLS)}", "muted")
        elif file:
            [patch] = workspace.history.patches([file], hunks=False)
            amount = withheld_tag(patch.withheld) or _plus_minus([patch])
            facts = "  ".join(filter(None, [amount, remark]))
            yield Line(f"  {file.change[0].upper()} {padded(name, width)}  {facts}".rstrip(), tone)
        else:
            yield Line(f"  {name}  {remark}".rstrip(), tone)
    if rest := len(section.rows) - len(shown):
        yield Line(f"  {and_more(rest)}", "muted")


def title_of(plan: Plan, title: str = "") -> str:
    """It mentions a loss, since some hosts show a dialog's lines only after its choices."""
    title = title or headline(plan)
    return _("Something is lost. {title}").format(title=title) if plan.lost else title


def at_stake(workspace: Workspace, plan: Plan) -> list[Line]:
    """What is lost, and the files in which someone else's work may be."""
    sections = [s for s in plan_sections(plan, workspace.root) if s.topic in ("lost", "at stake")]
    return [line for section in sections for line in _lay_out(workspace, section)]


def preview(workspace: Workspace, plan: Plan) -> list[Line]:
    sections = plan_sections(plan, workspace.root)
    lines = [line for section in sections for line in _lay_out(workspace, section)]
    if not (plan.files or plan.renames or plan.git):
        lines += [Line("", "muted"), Line(_("No file changes."), "muted")]
    return lines[1:]
