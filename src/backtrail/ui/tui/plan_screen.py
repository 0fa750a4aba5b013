"""Shows what a rewind would do, has each conflict decided, and then does exactly that."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from msgspec.structs import replace
from rich.segment import Segment
from rich.style import Style
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.screen import ModalScreen

from backtrail.api import Workspace
from backtrail.errors import BacktrailError
from backtrail.rewind.model import OnConflict, Plan, PlannedFile, Request, Result
from backtrail.text.catalogue import N_, _, counted
from backtrail.text.display import and_more, file_count, padded
from backtrail.text.message import error_text
from backtrail.text.plans import (
    Section,
    file_remark,
    headline,
    nothing_to_do,
    outcome,
    plan_sections,
    result_sections,
    running_section,
    stop_question,
    unnamed_warning,
)
from backtrail.ui.tui import tasks
from backtrail.ui.tui.dialogs import ConfirmDialog, InputDialog, MessageDialog
from backtrail.ui.tui.files import DiffPane, FileList
from backtrail.ui.tui.lines import Key, Segments, badge, fit, key_hints, span, spread, wrapped
from backtrail.ui.tui.palette import BOLD, FAINT, GREEN, RED, TONES, YELLOW
from backtrail.ui.tui.widgets import Bar, Pager

_LISTED = 200
_SUBJECTS = 4
_MARK_CELLS = 6


class PlanScreen(ModalScreen[bool]):
    """Its result is whether anything was done. No conflict starts out decided."""

    AUTO_FOCUS = "#files"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "apply"),
        Binding("escape,n,q,ctrl+c", "cancel"),
        Binding("K", "keep_conflicts"),
        Binding("s", "decide(False)"),
        Binding("f", "decide(True)"),
        Binding("S", "decide_all(False)"),
        Binding("F", "decide_all(True)"),
        Binding("m", "give_reason"),
    ]

    def __init__(self, workspace: Workspace, request: Request) -> None:
        super().__init__()
        self._workspace = workspace
        self._request = request
        self._plan: Plan | None = None
        self._forced: dict[str, bool] = {}
        self._applying = False
        self._summary = Pager("summary")
        self._files = FileList(workspace)
        self._diff = DiffPane(workspace)

    def compose(self) -> ComposeResult:
        yield Bar(self._draw_header, "header")
        yield self._summary
        yield Horizontal(self._files, self._diff)
        yield Bar(self._draw_remark, "remark")
        yield Bar(lambda width: key_hints(self._keys(), width))

    def on_mount(self) -> None:
        self.app.clear_notifications()
        self._make_plan()

    @tasks.background("plan")
    async def _make_plan(self) -> None:
        try:
            plan = await asyncio.to_thread(self._workspace.rewinder.plan, self._request)
        except BacktrailError as error:
            # The user may have left already.
            if self.is_active:
                tasks.tell(self, error_text(error), failed=True)
                self.dismiss(False)
        else:
            self._show(plan)

    def _show(self, plan: Plan) -> None:
        self._plan, self._forced = plan, {}
        # Two sides need the whole width.
        self.set_class(bool(plan.conflicts), "with-conflicts")
        self._summary.show(partial(self._summarise, plan_sections(plan, self._workspace.root)))
        marks = self._files.marks = {file.path: _mark("") for file in plan.files if plan.conflicts}
        marks |= {file.path: _mark(_("check"), YELLOW) for file in plan.files if file.unnamed}
        marks |= {file.path: _mark("?", RED + BOLD) for file in plan.conflicts}
        self._files.show(sorted(plan.files, key=lambda file: (not file.conflict, not file.unnamed)))
        self._files.border_title = Content(file_count(len(plan.files)))
        self.on_row_list_moved()

    @property
    def _current(self) -> PlannedFile | None:
        return file if isinstance(file := self._files.current, PlannedFile) else None

    def _undecided(self) -> list[PlannedFile]:
        return [f for f in self._plan.conflicts if f.path not in self._forced] if self._plan else []

    def on_row_list_moved(self) -> None:
        if file := self._current:
            sides = _("Now (if kept)"), _("If forced")
            self._diff.show_file(file, sides if file.conflict else None)
        self.query(Bar).refresh()

    def _summarise(self, sections: list[Section], width: int) -> list[Segments]:
        """All but the files, which have a pane of their own."""
        assert self._plan
        lines = _lay_out([section for section in sections if not section.files], width)
        if only := getattr(self._request, "paths", ()):
            ticked = counted(
                "Only {count:,} ticked file.", "Only {count:,} ticked files.", len(only)
            )
            lines += wrapped(ticked, width, YELLOW)
        if not self._plan.changes_timeline:
            lines += wrapped(nothing_to_do(self._plan), width, YELLOW)
        if reason := self._plan.request.reason:
            lines += wrapped(_("Why: {reason}").format(reason=reason), width)
        return lines

    def _draw_header(self, width: int) -> Segments:
        title = headline(self._plan) if self._plan else _("Working out what would change…")
        state = _("Applying…") if self._applying else ""
        if left := len(self._undecided()):
            state = counted("{count:,} conflict to decide", "{count:,} conflicts to decide", left)
        heading = [badge(_("preview")), span(f" {title}", BOLD)]
        return spread(heading, [Segment(f"{state} ", RED + BOLD)], width)

    def _draw_remark(self, _width: int) -> Segments:
        if (file := self._current) is None:
            return []
        if file.conflict:
            return [Segment(" " + _("Conflict: {cause}").format(cause=file_remark(file)), RED)]
        if file.unnamed:
            return [Segment(f" {unnamed_warning().rstrip(':：')}", YELLOW)]
        return [Segment(f" {file_remark(file)}", GREEN)]

    def _keys(self) -> list[Key]:
        plan = self._plan
        is_ready = plan and plan.changes_timeline and not self._undecided()
        keys = [("y", N_("go ahead"))] if is_ready else []
        if self._undecided():
            keys.append(("K", N_("keep these and undo the rest")))
        if plan and plan.conflicts:
            keys += [("s", N_("keep one")), ("f", N_("force one"))]
            keys += [("F", N_("force all")), ("S", N_("keep all"))]
        return [*keys, ("m", N_("say why")), ("tab", N_("pane")), ("esc", N_("cancel"))]

    def _decide(self, files: Sequence[PlannedFile], force: bool) -> None:
        for file in files:
            self._forced[file.path] = forced = force and file.forceable
            self._files.marks[file.path] = (
                _mark(_("force"), RED) if forced else _mark(_("keep"), GREEN)
            )
        undecided = next(iter(self._undecided()), self._current)
        self._files.show(self._files.files, undecided.path if undecided else None)
        self.on_row_list_moved()

    def action_decide(self, force: bool) -> None:
        if (file := self._current) and file.conflict:
            self._decide([file], force)

    def action_decide_all(self, force: bool) -> None:
        self._decide(self._plan.conflicts if self._plan else [], force)

    def action_keep_conflicts(self) -> None:
        if undecided := self._undecided():
            self._decide(undecided, force=False)
            self.action_apply()

    def action_give_reason(self) -> None:
        def note(reason: str | None) -> None:
            if self._plan and reason is not None:
                self._plan = replace(self._plan, request=replace(self._plan.request, reason=reason))
                self._summary.lay_out_again()

        if self._plan:
            question = _("The agent will remember why this was taken back.")
            self.app.push_screen(InputDialog(_("Why?"), question, self._plan.request.reason), note)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self._applying

    def action_cancel(self) -> None:
        self.dismiss(False)

    def action_apply(self) -> None:
        if self._undecided():
            tasks.tell(self, _("Decide each conflict first, or press K to keep them all."))
        elif (plan := self._plan) and plan.changes_timeline:
            self._applying = True
            self.query(Bar).refresh()
            self._apply(plan)

    @tasks.background("plan")
    async def _apply(self, plan: Plan) -> None:
        others: OnConflict = "skip" if plan.conflicts else "abort"
        forced = [path for path, force in self._forced.items() if force]
        try:
            if question := stop_question(plan):
                dialog = ConfirmDialog(running_section(plan).title, question, N_("stop"))
                if await self.app.push_screen_wait(dialog):
                    await asyncio.to_thread(self._workspace.recorder.stop_commands, plan.running)
            result = await asyncio.to_thread(self._workspace.rewinder.apply, plan, others, forced)
        finally:
            self._applying = False
            self.query(Bar).refresh()
        if result.aborted:
            tasks.tell(self, _("Files changed after the preview, so nothing was done. Look again."))
            self._request = plan.request
            self._make_plan()
            return
        # The user already knows of the conflicts that they chose to skip.
        is_unexpected = any(self._forced.get(note.path, True) for note in result.skipped)
        if result.plan.lost or result.failed or is_unexpected:
            title = _("Something is lost") if result.plan.lost else _("Not everything was done")
            await self.app.push_screen_wait(MessageDialog(title, partial(_what_is_left, result)))
        can_redo = result.entry and plan.kind != "redo"
        hint = _("Press u to take that back.") if can_redo else ""
        tasks.tell(self, f"{outcome(result)} {hint}".strip(), failed=bool(result.plan.lost))
        self.dismiss(True)


def _mark(text: str, style: Style | None = None) -> Segment:
    return Segment(padded(text, _MARK_CELLS), style)


def _what_is_left(result: Result, width: int) -> list[Segments]:
    return wrapped(outcome(result), width) + _lay_out(result_sections(result), width)


def _lay_out(sections: Sequence[Section], width: int) -> list[Segments]:
    lines: list[Segments] = []
    for section in sections:
        style, is_subjects = TONES.get(section.tone), section.topic == "subjects"
        shown = section.rows[: _SUBJECTS if is_subjects else _LISTED]
        if is_subjects:
            # Their title is in the header.
            lines += (fit([span(f" {r.name} ", FAINT), span(r.remark)], width) for r in shown)
        else:
            lines += wrapped(section.title, width, BOLD + style) if section.title else []
            for row in shown:
                lines += wrapped(f"{row.name}  {row.remark}", width, style, indent="   ")
        if rest := len(section.rows) - len(shown):
            lines.append([Segment(f" {and_more(rest)}", FAINT)])
    return lines
