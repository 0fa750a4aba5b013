"""Shows what going back would do, has each conflict decided, and then does exactly that."""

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
from backtrail.rewind.model import OnConflict, PathReason, Plan, PlannedFile, Request, Result
from backtrail.text.display import count, one_line
from backtrail.text.plans import headline, outcome
from backtrail.ui.tui import tasks
from backtrail.ui.tui.dialogs import Ask, Notice
from backtrail.ui.tui.files import DiffPane, FileList
from backtrail.ui.tui.palette import BADGE, BOLD, FAINT, GREEN, RED, YELLOW
from backtrail.ui.tui.text import Key, Line, key_hints, span, spread, wrapped
from backtrail.ui.tui.widgets import Bar, Pager

_LISTED = 200
_SUBJECTS = 4
_SIDES = ("Now (skip keeps this)", "If forced")
_NO_CONFLICT = Segment("      ")
_UNDECIDED = Segment("?     ", RED + BOLD)
_DECIDED = {False: Segment("skip  ", GREEN), True: Segment("force ", RED)}
_UNNAMED = "Changed during a long command that did not name it: check that it is not yours."


class Preview(ModalScreen[bool]):
    """Its result is whether anything was done. No conflict starts out decided."""

    AUTO_FOCUS = "#files"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "apply"),
        Binding("escape,n,q,ctrl+c", "cancel"),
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
        tasks.start(self, "plan", self._make_plan)

    async def _make_plan(self) -> None:
        try:
            plan = await asyncio.to_thread(self._workspace.rewinder.plan, self._request)
        except BacktrailError as error:
            # The user may have left already.
            if self.is_active:
                tasks.tell(self, str(error), failed=True)
                self.dismiss(False)
        else:
            self._show(plan)

    def _show(self, plan: Plan) -> None:
        self._plan, self._forced = plan, {}
        # Two sides need the whole width.
        self.set_class(bool(plan.conflicts), "with-conflicts")
        self._summary.show(lambda width: _summarise(self._plan or plan, width))
        self._files.marks = dict.fromkeys(
            (f.path for f in plan.files if plan.conflicts), _NO_CONFLICT
        )
        self._files.marks |= {
            file.path: Segment("check ", YELLOW) for file in plan.files if file.unnamed
        }
        self._files.marks |= {file.path: _UNDECIDED for file in plan.conflicts}
        self._files.show(sorted(plan.files, key=lambda file: (not file.conflict, not file.unnamed)))
        self._files.border_title = Content(count(len(plan.files), "file"))
        self.on_menu_moved()

    @property
    def _current(self) -> PlannedFile | None:
        return file if isinstance(file := self._files.current, PlannedFile) else None

    def _undecided(self) -> list[PlannedFile]:
        return [f for f in self._plan.conflicts if f.path not in self._forced] if self._plan else []

    def on_menu_moved(self) -> None:
        if file := self._current:
            self._diff.show_file(file, _SIDES if file.conflict else None)
        self.query(Bar).refresh()

    def _draw_header(self, width: int) -> Line:
        title = headline(self._plan) if self._plan else "Working out what would change…"
        left = len(self._undecided())
        state = f"{count(left, 'conflict')} to decide " if left else "Applying… " * self._applying
        badge = Segment(" preview ", BADGE)
        return spread([badge, span(f" {title}", BOLD)], [Segment(state, RED + BOLD)], width)

    def _draw_remark(self, _: int) -> Line:
        if (file := self._current) is None:
            return []
        if file.conflict:
            return [
                span(
                    f" Conflict: {file.conflict}{'; cannot be forced' * (not file.forceable)}", RED
                )
            ]
        if file.unnamed:
            return [Segment(f" {_UNNAMED}", YELLOW)]
        return [Segment(" Merged, keeping later edits.", GREEN)] * file.merged

    def _keys(self) -> list[Key]:
        plan = self._plan
        ready = plan and plan.changes_timeline and not self._undecided()
        keys = [("y", "go ahead")] * bool(ready)
        if plan and plan.conflicts:
            keys += [("s", "skip"), ("f", "force"), ("S", "skip all"), ("F", "force all")]
        return [*keys, ("m", "say why"), ("tab", "pane"), ("esc", "cancel")]

    def _decide(self, files: Sequence[PlannedFile], force: bool) -> None:
        for file in files:
            self._forced[file.path] = forced = force and file.forceable
            self._files.marks[file.path] = _DECIDED[forced]
        undecided = next(iter(self._undecided()), self._current)
        self._files.show(self._files.files, undecided.path if undecided else None)
        self.on_menu_moved()

    def action_decide(self, force: bool) -> None:
        if (file := self._current) and file.conflict:
            self._decide([file], force)

    def action_decide_all(self, force: bool) -> None:
        self._decide(self._plan.conflicts if self._plan else [], force)

    def action_give_reason(self) -> None:
        def note(reason: str | None) -> None:
            if self._plan and reason is not None:
                self._plan = replace(self._plan, request=replace(self._plan.request, reason=reason))
                self._summary.lay_out_again()

        if self._plan:
            question = "The agent will remember why this was taken back."
            self.app.push_screen(Ask("Why?", question, self._plan.request.reason), note)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self._applying

    def action_cancel(self) -> None:
        self.dismiss(False)

    def action_apply(self) -> None:
        if self._undecided():
            tasks.tell(self, "Decide each conflict first: s skips it, f forces it.")
        elif (plan := self._plan) and plan.changes_timeline:
            self._applying = True
            self.query(Bar).refresh()
            tasks.start(self, "plan", lambda: self._apply(plan))

    async def _apply(self, plan: Plan) -> None:
        others: OnConflict = "skip" if plan.conflicts else "abort"
        forced = [path for path, force in self._forced.items() if force]
        try:
            result = await asyncio.to_thread(self._workspace.rewinder.apply, plan, others, forced)
        finally:
            self._applying = False
        if result.aborted:
            tasks.tell(self, "Files changed after the preview, so nothing was done. Look again.")
            self._request = plan.request
            await self._make_plan()
            return
        if result.failed or any(
            note.path not in self._forced or self._forced[note.path] for note in result.skipped
        ):
            await self.app.push_screen_wait(
                Notice("Not everything was done", partial(_left, result))
            )
        can_redo = result.entry and plan.kind != "redo"
        tasks.tell(self, outcome(result) + " Press u to take that back." * bool(can_redo))
        self.dismiss(True)


def _summarise(plan: Plan, width: int) -> list[Line]:
    lines = [
        [
            Segment(f" {subject.id} ", FAINT),
            Segment(one_line(subject.text or subject.kind, width - 8)),
        ]
        for subject in plan.subjects[:_SUBJECTS]
    ]
    if len(plan.subjects) > _SUBJECTS:
        lines.append([Segment(f" … and {len(plan.subjects) - _SUBJECTS:,} more", FAINT)])
    if only := getattr(plan.request, "paths", ()):
        lines.append([Segment(f" Only the {count(len(only), 'ticked file')}.", YELLOW)])
    if not plan.changes_timeline:
        lines.append([Segment(" Nothing to do: no covered file would change.", YELLOW)])
    if plan.request.reason:
        lines += wrapped(f"Why: {plan.request.reason}", width)
    for remark in plan.remarks:
        lines += wrapped(remark, width, YELLOW)
    lines += _notes("Skipped", plan.missing, YELLOW) + _notes("Not covered", plan.uncovered, YELLOW)
    return lines + _notes("Kept", plan.kept, GREEN)


def _left(result: Result, width: int) -> list[Line]:
    notes = _notes("Skipped", result.skipped, YELLOW) + _notes("Failed", result.failed, RED)
    return wrapped(outcome(result), width) + notes


def _notes(title: str, notes: Sequence[PathReason], style: Style) -> list[Line]:
    lines = [
        [Segment(f" {title}: ", style), span(note.path), span(f"  {note.reason}", FAINT)]
        for note in notes[:_LISTED]
    ]
    more = [Segment(f" … and {len(notes) - _LISTED:,} more", FAINT)]
    return lines + [more] * (len(notes) > _LISTED)
