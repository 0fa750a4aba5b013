"""The lower half of the browser: the chosen row's files and diff, in one of four views."""

import asyncio
from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property, partial
from typing import TYPE_CHECKING

from rich.segment import Segment
from rich.style import Style
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content

from backtrail.api import Workspace
from backtrail.errors import NotFoundError
from backtrail.record.model import FileDiff
from backtrail.text.catalogue import N_, _
from backtrail.text.display import file_count
from backtrail.text.entries import kind_name
from backtrail.text.message import error_text
from backtrail.ui.tui import tasks
from backtrail.ui.tui.files import DiffPane, FileList, count_lines
from backtrail.ui.tui.lines import Segments, spread, totals, wrapped
from backtrail.ui.tui.palette import BADGE, BOLD, FAINT, GREEN, KEY
from backtrail.ui.tui.timeline import Position
from backtrail.ui.tui.widgets import Bar

if TYPE_CHECKING:
    from backtrail.ui.tui.comparison import ComparisonWithNow

_SETTLE_SECONDS = 0.3
_TICK = Segment("✓ ", GREEN + BOLD)


class Tab(IntEnum):
    CHANGES = 1
    SINCE_BEFORE = 2
    SINCE_AFTER = 3
    NOTE = 4


_TABS = dict(zip(Tab, (N_("Changes"), N_("Before→now"), N_("After→now"), N_("Note")), strict=True))


class Details(Vertical):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.files = FileList(workspace)
        self._diff = DiffPane(workspace)
        self._tabs = Bar(self._draw_tabs, "tabs")
        self._position: Position | None = None
        self._view = Tab.CHANGES
        self._since: Segments = []
        self._wanted_path = ""
        self._is_new = True
        """The files on show are still those of another row or view."""

    def compose(self) -> ComposeResult:
        yield self._tabs
        yield Horizontal(self.files, self._diff)

    @cached_property
    def _comparison(self) -> "ComparisonWithNow":
        # Not needed for the first screen.
        from backtrail.ui.tui.comparison import ComparisonWithNow

        return ComparisonWithNow(self._workspace)

    def _draw_tabs(self, width: int) -> Segments:
        tabs = [Segment(" ")]
        for view, title in _TABS.items():
            click = Style(meta={"key": str(view.value)})
            if view is self._view:
                style = Style(reverse=True) if self.app.no_color else BADGE
                tabs.append(Segment(f" {view.value} {_(title)} ", style))
            else:
                tabs += [Segment(f" {view.value}", KEY + click), Segment(f" {_(title)} ", click)]
        return spread(tabs, self._since, width)

    def show(self, position: Position | None, search: str = "") -> None:
        """The cursor starts on the first file that `search` finds."""
        if position != self._position:
            self.clear_ticks()
            self._position, self._since, self._wanted_path = position, [], search.lower()
            self._is_new = True
        self._load()

    def switch_to(self, view: Tab) -> None:
        self._view, self._is_new = view, True
        self.clear_ticks()
        self.files.display = view is not Tab.NOTE
        self._load()

    @tasks.background("details")
    async def _load(self) -> None:
        position, view = self._position, self._view
        self._tabs.refresh()
        if position is None:
            self._show_files([])
            self._diff.show_text("", lambda _width: [])
            return
        try:
            self._show_files(await self._files_of(position, view))
            if not self.files.files and view in (Tab.CHANGES, Tab.NOTE):
                await self._show_note(position)
            elif not self.files.files:
                self._say(_("The files are the same now as they were then."))
        except NotFoundError as error:
            self._show_files([])
            self._say(error_text(error))
        await asyncio.sleep(_SETTLE_SECONDS)
        await self._count_since(position)

    async def _files_of(self, position: Position, view: Tab) -> list[FileDiff]:
        if view is Tab.NOTE:
            return []
        if view is Tab.CHANGES:
            return await asyncio.to_thread(self._workspace.history.changes, *position)
        if self._is_new:
            self._show_files([])
            self._say(_("Comparing…"))
        return await self._comparison.since(*position, before=view is Tab.SINCE_BEFORE, exact=True)

    def _say(self, text: str) -> None:
        self._diff.show_text("", lambda width: wrapped(text, width, FAINT))

    def _show_files(self, files: Sequence[FileDiff]) -> None:
        found = (file for file in files if self._wanted_path in file.path.lower())
        current = (not self._is_new and self.files.current) or next(found, None)
        self._is_new = False
        self.files.show(files, current.path if current else None)
        self.files.border_title = Content(file_count(len(files)) if files else _("No files"))
        self._show_current()

    def _show_current(self) -> None:
        file = self.files.current
        if file:
            self._diff.show_file(file)
        deleted = file and file.change == "deleted"
        key = "s" if self._view is Tab.SINCE_AFTER else "b"
        hint = _("To bring it back: space, then {key}").format(key=key) if deleted else ""
        self._diff.border_subtitle = Content(hint)

    def on_row_list_moved(self) -> None:
        self._show_current()

    async def _show_note(self, position: Position) -> None:
        from backtrail.ui.tui.entry_facts import describe

        entry = await asyncio.to_thread(self._workspace.history.entry, position.entry, steps=True)
        note = await asyncio.to_thread(self._workspace.memory.note_at, position.entry)
        title = f"{kind_name(entry.kind).capitalize()} {entry.id}"
        self._diff.show_text(title, partial(describe, entry, position.step, note))

    async def _count_since(self, position: Position) -> None:
        try:
            files = await self._comparison.since(*position, before=False, exact=False)
        except NotFoundError:
            return
        lines = await asyncio.to_thread(count_lines, self._workspace, files)
        amount = totals(len(files), lines) if files else [Segment(_("no change"), FAINT)]
        self._since = [Segment(_("since: "), FAINT), *amount, Segment(" ")]
        self._tabs.refresh()

    @property
    def ticked(self) -> tuple[str, ...]:
        return tuple(self.files.marks)

    def toggle_tick(self) -> None:
        if not self._is_new and (file := self.files.current):
            if not self.files.marks.pop(file.path, None):
                self.files.marks[file.path] = _TICK
            self.files.refresh()

    def clear_ticks(self) -> None:
        self.files.marks.clear()
        self.files.refresh()
