"""The one view of a plan and of its result. The interfaces only lay it out.

What is lost comes first everywhere. All text in a view is safe to print.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, cast

from backtrail import os_path
from backtrail.text.catalogue import _, counted
from backtrail.text.causes.capture import CaptureCause
from backtrail.text.display import file_count, listed, one_line, plain, some
from backtrail.text.entries import kind_name, mode_change, withheld_tag
from backtrail.text.message import translated

if TYPE_CHECKING:
    from backtrail.record.model import PathReason
    from backtrail.rewind.model import Hunk, Plan, PlannedFile, Restore, Result, Rollback, Subject

_IDS_LISTED = 4


class Row(NamedTuple):
    name: str
    remark: str = ""
    file: PlannedFile | None = None


class Section(NamedTuple):
    topic: Literal["lost", "subjects", "changes", "at stake", "notes"]
    """The rows of "changes" and "at stake" may have files. "at stake" needs the user's decision."""
    title: str
    tone: Literal["text", "warning", "error"]
    rows: list[Row]

    @property
    def files(self) -> list[PlannedFile]:
        return [row.file for row in self.rows if row.file]


def plan_sections(plan: Plan, root: Path) -> list[Section]:
    """Those that have something to say, in the order in which they are to be shown."""
    subjects = [Row(_id_of(s), one_line(s.text) or kind_name(s.kind)) for s in plan.subjects]
    renames = [Row(plain(f"{rename.path} → {rename.to}")) for rename in plan.renames]
    clear = [file for file in plan.files if not (file.conflict or file.unnamed or file.renamed)]
    unnamed = [file for file in plan.files if file.unnamed and not file.conflict]
    sections = [
        _lost(plan),
        Section("subjects", headline(plan), "text", subjects),
        Section("changes", _("To be moved back:"), "text", renames),
        Section("changes", "", "text", _file_rows(clear)),
        Section("changes", _("In git:"), "text", _lines(plan.git)),
        Section("at stake", unnamed_warning(), "warning", _file_rows(unnamed)),
        Section("at stake", _("Conflicts:"), "error", _file_rows(plan.conflicts)),
        running_section(plan),
        _skipped(plan.missing),
        _uncovered(plan, root),
        Section("notes", _("Kept:"), "text", _rows(plan.kept)),
        Section("notes", _("Kept in git:"), "warning", _lines(plan.git_kept)),
        Section("notes", "", "warning", _lines(plan.remarks)),
    ]
    return [section for section in sections if section.rows or section.topic == "subjects"]


def result_sections(result: Result) -> list[Section]:
    """What is still pending, with the causes."""
    failed = _("Could not be written, and still pending:")
    sections = [_skipped(result.skipped), Section("notes", failed, "error", _rows(result.failed))]
    return [section for section in sections if section.rows]


def running_section(plan: Plan) -> Section:
    rows = []
    for command in plan.running:
        remark = _("process {pid}") if command.can_stop else _("perhaps, as process {pid}")
        rows.append(Row(one_line(command.command, 60), remark.format(pid=command.pid)))
    return Section("notes", _("Still running, and may change files later:"), "warning", rows)


def stop_question(plan: Plan) -> str:
    """Empty if there is nothing to stop."""
    count = sum(command.can_stop for command in plan.running)
    question = counted("Stop {count:,} command first?", "Stop {count:,} commands first?", count)
    return question if count else ""


def _rows(notes: Iterable[PathReason]) -> list[Row]:
    return [Row(plain(note.path), plain(translated(note.reason))) for note in notes]


def _lines(texts: Iterable[str]) -> list[Row]:
    return [Row(plain(translated(text))) for text in texts]


def _file_rows(files: Iterable[PlannedFile]) -> list[Row]:
    return [Row(plain(file.path), file_remark(file), file) for file in files]


def _lost(plan: Plan) -> Section:
    title = _("Lost, and cannot be brought back:")
    if {note.reason for note in plan.lost} == {CaptureCause.TOUCHED_UNCOPIED()}:
        title = _("Perhaps overwritten, with no copy to compare or bring back:")
    return Section("lost", title, "error", _rows(plan.lost))


def _skipped(notes: Iterable[PathReason]) -> Section:
    return Section("notes", _("Skipped, and still pending:"), "warning", _rows(notes))


def _uncovered(plan: Plan, root: Path) -> Section:
    lost = {note.path for note in plan.lost}
    left = (n for n in plan.uncovered if n.path not in lost and os_path.lexists(root / n.path))
    return Section("notes", _("Not covered, so left as they are:"), "warning", _rows(left))


def unnamed_warning() -> str:
    return _("Changed during a long command that did not name them, so perhaps by you:")


def file_remark(file: PlannedFile) -> str:
    if not file.conflict:
        return _("merged, keeping later edits") if file.merged else ""
    cause = plain(translated(file.conflict))
    return cause if file.forceable else _("{cause}; cannot be forced").format(cause=cause)


def _id_of(subject: Subject) -> str:
    if subject.workspace:
        return _("{id} in {path}").format(id=subject.id, path=plain(subject.workspace))
    return str(subject.id)


def _subjects(plan: Plan) -> str:
    ids = list(map(_id_of, plan.subjects))
    kind, count = plan.subjects[0].kind if ids else "turn", len(ids)
    if count > _IDS_LISTED and kind == "turn":
        span = {"first": ids[0], "last": ids[-1]}
        return counted("{count} turn, {first}", "{count} turns, {first} to {last}", count, **span)
    names = {
        "turn": counted("turn {ids}", "turns {ids}", count, ids=listed(ids)),
        "outside": counted("outside entry {ids}", "outside entries {ids}", count, ids=listed(ids)),
    }
    return names.get(kind) or _("{kind} {ids}").format(kind=kind_name(kind), ids=listed(ids))


def _moment(request: Restore) -> str:
    if request.step is None:
        moment = _("before entry {entry}") if request.before else _("after entry {entry}")
    elif request.before:
        moment = _("before step {step} of entry {entry}")
    else:
        moment = _("after step {step} of entry {entry}")
    return moment.format(entry=request.entry, step=request.step)


def _wordings(plan: Plan) -> tuple[str, str, str]:
    """The headline, the outcome, and what both call `what`."""
    request = plan.request
    # Told apart by their fields, since this package cannot import the classes.
    if hasattr(request, "leave"):
        done = _("Moved the files with the conversation: {facts}.")
        return _("Move the files with the conversation"), done, ""
    if hasattr(request, "before"):
        done = _("Restored to {what}: {facts}.")
        return _("Restore the files as they were {what}"), done, _moment(cast("Restore", request))
    if plan.kind == "redo":
        return _("Take back {what}"), _("Took back {what}: {facts}."), _subjects(plan)
    return _("Roll back {what}"), _("Rolled back {what}: {facts}."), _part(plan)


def _part(plan: Plan) -> str:
    request, what = cast("Rollback", plan.request), _subjects(plan)
    if request.step is not None:
        what = _("step {step} of {what}").format(step=request.step, what=what)
    return _("part of {what}").format(what=what) if request.keep or request.exclude else what


def hunk_title(hunk: Hunk) -> str:
    """The file's name, with what happened to it if its lines do not say."""
    file, withheld = hunk.file, withheld_tag(hunk.patch.withheld)
    name = f"{hunk.renamed_from} → {file.path}" if hunk.renamed_from else file.path
    change = {"added": _("new"), "deleted": _("deleted")}.get(file.change, "")
    return " · ".join(filter(None, [plain(name), change, mode_change(file), withheld]))


def hunk_author(hunk: Hunk, width: int) -> str:
    """The turn that wrote it, and that turn's prompt."""
    if not hunk.turns:
        return ""
    ids, first = [str(turn.id) for turn in hunk.turns[:_IDS_LISTED]], hunk.turns[0]
    name = counted("turn {ids}", "turns {ids}", len(ids), ids=listed(ids))
    if first.kind != "turn":
        name = _("{kind} {ids}").format(kind=kind_name(first.kind), ids=first.id)
    if hunk.conflict:
        name = _("{turn}, or later edits").format(turn=name)
    return one_line(f"{name}: {first.text}" if first.text else name, width)


def headline(plan: Plan) -> str:
    title, _done, what = _wordings(plan)
    return title.format(what=what)


def nothing_to_do(plan: Plan) -> str:
    if plan.lost:
        return _("Nothing else would change.")
    return _("Nothing to do: no covered file would change.")


def lost_line(plan: Plan) -> str:
    """What is lost and why, as one sentence. Empty if nothing is."""
    section = _lost(plan)
    paths = [_("{path} ({cause})").format(path=row.name, cause=row.remark) for row in section.rows]
    return _sentence(section.title, paths)


def _sentence(title: str, paths: list[str]) -> str:
    return _("{title} {paths}.").format(title=title, paths=some(paths)) if paths else ""


def outcome(result: Result) -> str:
    """What is lost, and then what was done."""
    return f"{lost_line(result.plan)} {_what_was_done(result)}".lstrip()


def _what_was_done(result: Result) -> str:
    plan, pending = result.plan, len(result.skipped) + len(result.failed)
    if result.aborted and not plan.conflicts:
        return _("Nothing was changed, because git has changed since the preview.")
    if result.aborted:
        return counted(
            "Nothing was changed, because of {count:,} conflict.",
            "Nothing was changed, because of {count:,} conflicts.",
            len(plan.conflicts),
        )
    if plan.lost and not (result.changed or plan.renames or result.git):
        return _("No file was changed.")
    if result.entry is None:
        return _("Nothing was changed.") if pending else nothing_to_do(plan)
    left = {note.path for note in (*result.skipped, *result.failed)}
    moved = sum(rename.path not in left and rename.to not in left for rename in plan.renames)
    merged, kept = sum(file.merged for file in result.changed), len(plan.kept)
    changed = sum(not file.renamed for file in result.changed)
    facts = [_("{files} changed").format(files=file_count(changed))] if changed or not moved else []
    if moved:
        facts.append(counted("{count:,} path moved back", "{count:,} paths moved back", moved))
    if result.git:
        facts.append(some([row.name for row in _lines(result.git)]))
    if merged:
        facts.append(_("later edits kept in {files}").format(files=file_count(merged)))
    if kept:
        facts.append(counted("{count:,} other path kept", "{count:,} other paths kept", kept))
    if pending:
        facts.append(_("{count:,} skipped").format(count=pending))
    _title, done, what = _wordings(plan)
    if plan.lost:
        done = _("Only the rest went back: {facts}.")
    return done.format(what=what, facts=listed(facts))


def result_line(result: Result, root: Path, *more: str) -> str:
    """All of a result in one line, for hosts that show no more, or that showed no preview."""
    sections = [
        *result_sections(result),
        _uncovered(result.plan, root),
        running_section(result.plan),
    ]
    left = [_sentence(section.title, [row.name for row in section.rows]) for section in sections]
    left.append(_sentence(_("Kept in git:"), [row.name for row in _lines(result.plan.git_kept)]))
    return " ".join(filter(None, [outcome(result), *left, *more]))
