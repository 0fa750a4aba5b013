"""Widgets that draw only the lines in view, so their cost does not grow with their content."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual import events, on
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from backtrail.ui.tui import palette, tasks
from backtrail.ui.tui.lines import Layout, Segments, fit

_SIDEWAYS_CELLS = 16


def _strip(line: Segments, width: int, style: Style) -> Strip:
    return Strip(Segment.adjust_line_length(line, width), width).apply_style(style)


class Bar(Widget):
    """One line."""

    def __init__(self, draw: Callable[[int], Segments], id: str | None = None) -> None:
        super().__init__(id=id)
        self._draw = draw

    def render_line(self, y: int) -> Strip:
        return _strip(self._draw(self.size.width), self.size.width, self.rich_style)

    def on_click(self, event: events.Click) -> None:
        if key := event.style.meta.get("key"):
            self.app.simulate_key(key)


class Pane(ScrollView, can_focus=True, inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)"),
        Binding("down,j", "move(1)"),
        Binding("pageup", "turn_page(-1)"),
        Binding("pagedown", "turn_page(1)"),
        Binding("home,g", "move(-1000000000)"),
        Binding("end,G", "move(1000000000)"),
    ]

    @property
    def cells(self) -> int:
        return self.scrollable_content_region.width

    def set_length(self, lines: int) -> None:
        self.virtual_size = Size(0, lines)
        self.refresh()

    def action_move(self, by: int) -> None:
        self.scroll_to(y=self.scroll_y + by, animate=False)

    def action_turn_page(self, direction: int) -> None:
        self.action_move(direction * max(self.size.height - 1, 1))


class Pager(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h", "shift(-1)"),
        Binding("right,l", "shift(1)"),
    ]

    def __init__(self, id: str | None = None, lay_out: Layout = lambda _width: ()) -> None:
        super().__init__(id=id)
        self._lay_out = lay_out
        self._lines: Sequence[Segments] = ()
        self._shift = 0

    def show(self, lay_out: Layout, from_top: bool = True) -> None:
        self._lay_out, self._shift = lay_out, 0
        self.lay_out_again()
        if from_top:
            self.scroll_to(y=0, animate=False)

    def on_resize(self) -> None:
        self.lay_out_again()

    def lay_out_again(self) -> None:
        # One cell is left for the scroll bar.
        self._lines = self._lay_out(self.size.width - 1) if self.size.width else ()
        self.set_length(len(self._lines))

    def action_shift(self, direction: int) -> None:
        self._shift = max(self._shift + direction * _SIDEWAYS_CELLS, 0)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index = y + self.scroll_offset.y
        line = self._lines[index] if index < len(self._lines) else []
        return _strip(list(Strip(line).crop(self._shift)), self.cells, self.rich_style)


class RowList(Pane):
    """Rows with a cursor. A subclass draws them, and may fetch what they need as they show."""

    class Moved(Message):
        def __init__(self, rows: "RowList") -> None:
            super().__init__()
            self.rows = rows

        @property
        def control(self) -> "RowList":
            return self.rows

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.cursor = 0
        self.empty_text = ""
        self._filling = False

    def draw(self, index: int, width: int) -> Segments:
        raise NotImplementedError

    async def fetch_more(self) -> bool:
        """Fetch something that the rows in view lack. False if they lack nothing."""
        return False

    def fill(self) -> None:
        if not self._filling:
            self._filling = True
            self._fetch_all()

    @tasks.background("fill")
    async def _fetch_all(self) -> None:
        try:
            while await self.fetch_more():
                self.refresh()
        finally:
            self._filling = False

    def in_view(self) -> range:
        top = self.scroll_offset.y
        return range(top, min(top + self.size.height, self.virtual_size.height))

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.fill()

    def on_resize(self) -> None:
        self._reveal_cursor()
        self.fill()

    def set_rows(self, count: int, cursor: int = 0) -> None:
        self.set_length(count)
        self.cursor = max(min(cursor, count - 1), 0)
        self._reveal_cursor()
        self.fill()

    def _reveal_cursor(self) -> None:
        if self.size.height:
            row = Region(0, self.cursor, 1, 1)
            self.scroll_to_region(row, animate=False, force=True, immediate=True, x_axis=False)

    def action_move(self, by: int) -> None:
        was = self.cursor
        self.set_rows(self.virtual_size.height, was + by)
        if self.cursor != was:
            self.post_message(self.Moved(self))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and (row := offset.y + self.scroll_offset.y) in self.in_view():
            self.action_move(row - self.cursor)

    @on(events.Focus)
    @on(events.Blur)
    def _redraw_cursor(self) -> None:
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index, width, style = y + self.scroll_offset.y, self.cells, self.rich_style
        if index >= self.virtual_size.height:
            text = "" if index else f" {self.empty_text}"
            return _strip([Segment(text, palette.FAINT)], width, style)
        if index == self.cursor and self.has_focus:
            style += palette.CURSOR_WITHOUT_COLOUR if self.app.no_color else palette.CURSOR
        elif index == self.cursor:
            style += palette.RESTING_CURSOR
        marker = Segment("▌" if index == self.cursor else " ", palette.BLUE)
        return _strip([marker, *fit(self.draw(index, width - 2), width - 2)], width, style)


class ShortList(RowList):
    """A list whose rows are all at hand."""

    def __init__(self, draw: Callable[[int, int], Segments], id: str | None = None) -> None:
        super().__init__(id)
        self._draw = draw

    def draw(self, index: int, width: int) -> Segments:
        return self._draw(index, width)
