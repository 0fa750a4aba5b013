"""A plan as the lines of a dialog. They hold names and counts, and never a file's content."""

from collections.abc import Sequence

from backtrail.api import Workspace
from backtrail.hosts.conversation import some
from backtrail.hosts.plugins.protocol import Line, Tone
from backtrail.record.model import FileDiff, Patch
from backtrail.rewind.model import Plan, PlannedFile
from backtrail.text.display import count, one_line, plain

_FILES_SHOWN = 8
_SUBJECTS_SHOWN = 3
_MOST_COUNTED = 50
_NAME_WIDTH = 48


def _plus_minus(patches: Sequence[Patch]) -> str:
    amounts = {"+": sum(p.added for p in patches), "-": sum(p.removed for p in patches)}
    return " ".join(f"{sign}{amount:,}" for sign, amount in amounts.items() if amount)


def totals(workspace: Workspace, files: Sequence[FileDiff]) -> str:
    counted = files if len(files) <= _MOST_COUNTED else []
    patches = workspace.history.patches(counted, hunks=False)
    return f"{count(len(files), 'file')} {_plus_minus(patches)}".strip()


def _group(
    workspace: Workspace, title: str, files: Sequence[PlannedFile], tone: Tone
) -> list[Line]:
    shown = files[:_FILES_SHOWN]
    names = [plain(file.path) for file in shown]
    width = min(max(map(len, names), default=0), _NAME_WIDTH)
    lines = [Line("", tone), Line(title, tone)] if files else []
    patches = workspace.history.patches(shown, hunks=False)
    for file, name, patch in zip(shown, names, patches, strict=True):
        remark = plain(file.conflict or "") or "keeps later edits" * file.merged
        facts = filter(None, [patch.withheld or _plus_minus([patch]), remark])
        text = f"  {file.change[0].upper()} {name:<{width}}  {'  '.join(facts)}"
        lines.append(Line(text.rstrip(), tone))
    if len(files) > len(shown):
        lines.append(Line(f"  … and {len(files) - len(shown):,} more", "muted"))
    return lines


def at_stake(workspace: Workspace, plan: Plan) -> list[Line]:
    """The files in which someone else's work may be lost."""
    unnamed = [file for file in plan.files if file.unnamed and not file.conflict]
    title = "Changed during a long command that did not name them, so perhaps by you:"
    return [
        *_group(workspace, title, unnamed, "warning"),
        *_group(workspace, "Conflicts:", plan.conflicts, "error"),
    ]


def preview(workspace: Workspace, plan: Plan) -> list[Line]:
    lines = [
        Line(f"  {subject.id}  {one_line(subject.text, 70)}", "muted")
        for subject in plan.subjects[:_SUBJECTS_SHOWN]
        if subject.text
    ]
    clear = [file for file in plan.files if not (file.conflict or file.unnamed)]
    lines += _group(workspace, f"Changes {totals(workspace, clear)}:", clear, "text")
    lines += at_stake(workspace, plan)
    notes = {"Content missing": plan.missing, "Not covered": plan.uncovered, "Kept": plan.kept}
    closing = [
        *([] if plan.files else ["No file changes."]),
        *(f"{title}: {some([n.path for n in found])}" for title, found in notes.items() if found),
        *map(plain, plan.remarks[:_SUBJECTS_SHOWN]),
    ]
    return lines + [Line(text, "muted") for text in [""] * bool(closing) + closing]
