"""A session's work file by file and hunk by hunk. What is marked goes on to the preview."""

import asyncio
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import ClassVar

from msgspec.structs import replace
from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import ModalScreen

from backtrail.api import Workspace
from backtrail.errors import BacktrailError
from backtrail.rewind.model import Hunk, Rollback
from backtrail.text.catalogue import N_, _, counted
from backtrail.text.display import file_count, one_line, plain
from backtrail.text.message import translated
from backtrail.text.plans import hunk_author, hunk_title
from backtrail.ui.tui import tasks
from backtrail.ui.tui.dialogs import ConfirmDialog
from backtrail.ui.tui.diffs import Diff
from backtrail.ui.tui.files import LETTERS, without_lines
from backtrail.ui.tui.lines import (
    Key,
    Segments,
    badge,
    fit,
    key_hints,
    plus_minus,
    span,
    spread,
    tail_of,
)
from backtrail.ui.tui.palette import BLUE, BOLD, CURSOR, FAINT, GREEN, RED, RESTING_CURSOR
from backtrail.ui.tui.plan_screen import PlanScreen
from backtrail.ui.tui.widgets import Bar, Pager, ShortList


@dataclass
class _Choice:
    hunk: Hunk
    undo: bool = False


def _text_of(hunk: Hunk) -> bytes:
    remark = without_lines(hunk.file, hunk.patch, None).partition("\n")[0]
    return hunk.patch.hunks or f"@@\n\\ {remark}\n".encode()


class _Hunks(Diff):
    """One file's hunks, each under a line that says who wrote it and what will become of it."""

    def __init__(self, choices: Sequence[_Choice]) -> None:
        texts = [_text_of(choice.hunk) for choice in choices]
        super().__init__(b"".join(texts))
        self.choices = choices
        self.starts = [0, *accumulate(text.count(b"\n") for text in texts)]
        self.cursor = 0

    def line(self, index: int, width: int) -> Segments:
        number = bisect_right(self.starts, index) - 1
        choice, is_current = self.choices[number], number == self.cursor
        marker = Segment("▌" if is_current else " ", BLUE)
        if index != self.starts[number]:
            return [marker, *super().line(index, width - 1)]
        fate = Segment(_("UNDO"), RED + BOLD) if choice.undo else Segment(_("keep"), GREEN)
        heading = fit([fate, span(f"  {hunk_author(choice.hunk, width - 8)}", BOLD)], width - 1)
        return [marker, *Segment.apply_style(heading, CURSOR if is_current else RESTING_CURSOR)]


class _HunkPane(Pager):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "screen.step(-1)"),
        Binding("down,j", "screen.step(1)"),
    ]


class ReviewScreen(ModalScreen[None]):
    """Everything starts out kept."""

    AUTO_FOCUS = "#hunks"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "decide_hunk(True)"),
        Binding("n", "decide_hunk(False)"),
        Binding("a", "decide_file(True)"),
        Binding("d", "decide_file(False)"),
        Binding("s", "split"),
        Binding("enter", "apply"),
        Binding("escape,q,ctrl+c", "leave"),
    ]

    def __init__(self, workspace: Workspace, session: str, title: str) -> None:
        super().__init__()
        self._workspace = workspace
        self._session = session
        self._title = title
        self._request = Rollback()
        self._by_file: list[list[_Choice]] = []
        self._shown = _Hunks([])
        self._files = ShortList(self._draw_file, "files")
        self._pane = _HunkPane("hunks")

    def compose(self) -> ComposeResult:
        yield Bar(self._draw_header, "header")
        yield self._files
        yield self._pane
        yield Bar(self._draw_remark, "remark")
        yield Bar(lambda width: key_hints(self._keys(), width))

    def on_mount(self) -> None:
        self.app.clear_notifications()
        self._files.empty_text = _("Comparing…")
        self._load()

    @tasks.background("review")
    async def _load(self) -> None:
        def read() -> list[Hunk]:
            rewinder = self._workspace.rewinder
            request = rewinder.plan(rewinder.whole_session(self._session)).request
            assert isinstance(request, Rollback)
            self._request = request
            return rewinder.hunks(request, private=True)

        try:
            hunks = await asyncio.to_thread(read)
            self._files.empty_text = _("This session has no changes in effect.")
        except BacktrailError as error:
            hunks, self._files.empty_text = [], plain(translated(error.message))
        by_path = groupby(hunks, key=lambda hunk: hunk.file.path)
        self._by_file = [list(map(_Choice, of_file)) for _path, of_file in by_path]
        self._files.border_title = Content(file_count(len(self._by_file)))
        self._files.set_rows(len(self._by_file), self._files.cursor)
        self._show(0)

    @property
    def _current(self) -> _Choice | None:
        return self._shown.choices[self._shown.cursor] if self._shown.choices else None

    @property
    def _marked(self) -> int:
        return sum(choice.undo for choices in self._by_file for choice in choices)

    def on_row_list_moved(self) -> None:
        self._show(0)

    def _show(self, number: int) -> None:
        """The file under the cursor, at one of its hunks."""
        choices = self._by_file[self._files.cursor] if self._by_file else []
        if choices is not self._shown.choices:
            self._shown = _Hunks(choices)
            self._pane.show(self._shown.unified)
            self._pane.border_title = Content(hunk_title(choices[0].hunk) if choices else "")
        if choices:
            self._shown.cursor = number = number % len(choices)
            start, end = self._shown.starts[number : number + 2]
            top = max(
                min(self._pane.scroll_offset.y, start), min(start, end - self._pane.size.height)
            )
            self._pane.scroll_to(y=top, animate=False, force=True)
            place = _("hunk {number} of {count}").format(number=number + 1, count=len(choices))
            self._pane.border_subtitle = Content(place)
        for widget in (self._pane, self._files, *self.query(Bar)):
            widget.refresh()

    def _go(self, by: int) -> None:
        """To the next hunk or the previous one, which may be in another file."""
        number, file = self._shown.cursor + by, self._files.cursor + by
        if 0 <= number < len(self._shown.choices):
            self._show(number)
        elif 0 <= file < len(self._by_file):
            self._files.set_rows(len(self._by_file), file)
            self._show(0 if by > 0 else -1)
        else:
            self._show(self._shown.cursor)

    def action_step(self, by: int) -> None:
        """A hunk that is taller than the pane is scrolled through first."""
        if not self._current:
            return
        top, height = self._pane.scroll_offset.y, self._pane.size.height
        start, end = self._shown.starts[self._shown.cursor : self._shown.cursor + 2]
        if hidden := max(end - top - height if by > 0 else top - start, 0):
            self._pane.action_move(by * min(hidden, max(height // 2, 1)))
        else:
            self._go(by)

    def action_decide_hunk(self, undo: bool) -> None:
        if current := self._current:
            current.undo = undo
            self._go(1)

    def action_decide_file(self, undo: bool) -> None:
        for number, choice in enumerate(self._shown.choices):
            choice.undo, self._shown.cursor = undo, number
        self._go(1)

    def action_split(self) -> None:
        if (current := self._current) and current.hunk.parts:
            at, choices = self._shown.cursor, list(self._shown.choices)
            choices[at : at + 1] = (_Choice(part, current.undo) for part in current.hunk.parts)
            self._by_file[self._files.cursor] = choices
            self._show(at)

    def action_apply(self) -> None:
        def afterwards(changed: bool | None) -> None:
            if changed:
                # The marks belong to hunks that are gone.
                self._by_file, self._files.empty_text = [], _("Comparing…")
                self._files.set_rows(0)
                self._show(0)
                self._load()

        if not self._marked:
            tasks.tell(self, _("Nothing is marked. y marks a hunk to be undone, and a its file."))
            return
        kept = (c.hunk for choices in self._by_file for c in choices if not c.undo)
        request = replace(self._request, keep=tuple(id for hunk in kept for id in hunk.ids))
        self.app.push_screen(PlanScreen(self._workspace, request), afterwards)

    def action_leave(self) -> None:
        def leave(is_sure: bool | None) -> None:
            if is_sure:
                self.dismiss()

        if self._marked:
            question = _("What you marked has not been undone yet.")
            self.app.push_screen(
                ConfirmDialog(_("Leave the review?"), question, N_("leave")), leave
            )
        else:
            self.dismiss()

    def _draw_header(self, width: int) -> Segments:
        marked = counted("{count:,} hunk to undo", "{count:,} hunks to undo", self._marked)
        state = [Segment(f" {marked} ", RED + BOLD)] if self._marked else []
        return spread(
            [badge(_("review")), span(f" {one_line(self._title, width)}", BOLD)], state, width
        )

    def _draw_file(self, index: int, width: int) -> Segments:
        choices = self._by_file[index]
        file, patches = choices[0].hunk.file, [choice.hunk.patch for choice in choices]
        right = plus_minus(sum(p.added for p in patches), sum(p.removed for p in patches))
        if marked := sum(choice.undo for choice in choices):
            fate = _("undo {marked} of {count}").format(marked=marked, count=len(choices))
            right = [Segment(f"{fate}  ", RED + BOLD), *right]
        letter = Segment("R", BLUE) if choices[0].hunk.renamed_from else LETTERS[file.change]
        name = tail_of(file.path, width - Segment.get_line_length(right) - 3)
        return spread([letter, Segment(f" {name}")], right, width)

    def _draw_remark(self, width: int) -> Segments:
        if (current := self._current) and (cause := current.hunk.conflict):
            return [span(" " + _("Conflict: {cause}").format(cause=translated(cause)), RED)]
        if current and (parts := len(current.hunk.parts)):
            return [Segment(" " + _("s splits this hunk into {count}.").format(count=parts), FAINT)]
        return []

    def _keys(self) -> list[Key]:
        keys = [
            ("y", N_("undo")),
            ("n", N_("keep")),
            ("a", N_("undo file")),
            ("d", N_("keep file")),
        ]
        keys += [("enter", N_("preview")), ("tab", N_("files"))]
        return [*(keys if self._current else []), ("esc", N_("back"))]
