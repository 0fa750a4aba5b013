"""The memory screen: list, search, show, correct, forget and pin."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Input, TextArea

from backtrail.api import Workspace
from backtrail.memory.model import Excerpt, Match, MemoryItem
from backtrail.text.catalogue import N_, _
from backtrail.text.display import ago, one_line, padded, plain
from backtrail.ui import memory
from backtrail.ui.tui import tasks
from backtrail.ui.tui.dialogs import ConfirmDialog, Dialog
from backtrail.ui.tui.lines import Segments, badge, key_hints, span, spread, wrapped
from backtrail.ui.tui.palette import BLUE, BOLD, CYAN, FAINT, STRUCK, YELLOW
from backtrail.ui.tui.widgets import Bar, Pager, RowList

_PAGE = 200
_KIND_CELLS = 10
_KEYS = [
    ("/", N_("search")),
    ("e", N_("edit")),
    ("d", N_("forget")),
    ("p", N_("pin this")),
    ("n", N_("new pin")),
    ("esc", N_("back")),
    ("tab", N_("pane")),
]
_COLOURS = {"user": BLUE, "agent": CYAN, "tool": FAINT}
Save = Callable[[str], str]
"""Stores a text, and says what it did."""


class _Editor(Dialog[str]):
    """It stays open when the text is refused, so that nothing typed is lost."""

    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save('ctrl+s')"),
        Binding("ctrl+g", "save('ctrl+g')"),
    ]

    def __init__(self, title: str, text: str, ways: dict[str, tuple[str, Save]]) -> None:
        """`ways` has a label and an action for each key."""
        self._area, self._ways = TextArea(plain(text, keep="\n\t"), compact=True), ways
        keys = [(key, label) for key, (label, _save) in ways.items()]
        super().__init__(title, [*keys, ("esc", N_("cancel"))], self._area)

    async def action_save(self, key: str) -> None:
        if key in self._ways:
            with tasks.reporting(self):
                self.dismiss(await asyncio.to_thread(self._ways[key][1], self._area.text))


class _Records(RowList):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("records")
        self._workspace = workspace
        self.items: list[Match | MemoryItem] = []
        self._has_older = False

    async def load(self, query: str, cursor: int) -> None:
        if query:
            found = await asyncio.to_thread(self._workspace.memory.recall, query, limit=_PAGE)
            self.items, self.empty_text = list(found), _("Nothing matches.")
        else:
            latest = await asyncio.to_thread(memory.page, self._workspace, _PAGE)
            self.items = list(latest)
            self.empty_text = _("Nothing is remembered. `backtrail import` reads earlier sessions.")
        self._has_older = not query and len(self.items) >= _PAGE
        while self._has_older and len(self.items) <= cursor:
            await self._load_older()
        self.set_rows(len(self.items), cursor)

    async def _load_older(self) -> None:
        items = self.items
        older = await asyncio.to_thread(memory.page, self._workspace, _PAGE, items[-1].id)
        if items is self.items:
            self.items, self._has_older = [*items, *older], len(older) == _PAGE

    async def fetch_more(self) -> bool:
        if not self._has_older or self.in_view().stop < len(self.items) - _PAGE // 2:
            return False
        await self._load_older()
        self.set_length(len(self.items))
        return True

    def draw(self, index: int, width: int) -> Segments:
        if index >= len(self.items):
            return []
        item = self.items[index]
        colour = YELLOW if item.kind == "pin" else _COLOURS[item.origin]
        left = [
            Segment(f"{item.id:>5} ", FAINT),
            Segment(padded(_(memory.KIND_NAMES[item.kind]), _KIND_CELLS), colour),
            span(one_line(item.text, width), STRUCK if item.undone else None),
        ]
        return spread(left, [Segment(f" {ago(item.time)}", FAINT)], width)


def _describe(excerpt: Excerpt, width: int) -> list[Segments]:
    lines = wrapped(excerpt.item.text, width)
    for heading, others in ((_("Before it"), excerpt.before), (_("After it"), excerpt.after)):
        lines += [[], [Segment(f" {heading}", BOLD)]] if others else []
        for other in others:
            kind = padded(_(memory.KIND_NAMES[other.kind]), _KIND_CELLS)
            text = one_line(other.text, width - _KIND_CELLS - 1)
            lines.append([Segment(f" {kind}", _COLOURS[other.origin]), span(text, FAINT)])
    return lines


class MemoryScreen(Screen[None]):
    AUTO_FOCUS = "#records"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "search"),
        Binding("e", "edit"),
        Binding("d", "forget"),
        Binding("p", "pin(True)"),
        Binding("n", "pin(False)"),
        Binding("escape", "back"),
        Binding("q", "dismiss"),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._records, self._text = _Records(workspace), Pager("record")
        self._search_box = Input(compact=True, classes="search")

    def compose(self) -> ComposeResult:
        self._search_box.display = False
        yield Bar(lambda _width: [badge(_("memory"))], "header")
        yield self._records
        yield self._text
        yield self._search_box
        yield Bar(lambda width: key_hints(_KEYS, width))

    def on_mount(self) -> None:
        self._reload()

    @tasks.background("load")
    async def _reload(self, cursor: int = 0) -> None:
        await self._records.load(self._search_box.value.strip(), cursor)
        self.on_row_list_moved()

    async def _current(self) -> Excerpt | None:
        records, show = self._records, self._workspace.memory.show
        if records.cursor >= len(records.items):
            return None
        return await asyncio.to_thread(show, records.items[records.cursor].id)

    @tasks.background("show")
    async def on_row_list_moved(self) -> None:
        excerpt = await self._current()
        self._text.border_title = memory.standing(excerpt.item) if excerpt else ""
        self._text.show(partial(_describe, excerpt) if excerpt else lambda _width: ())

    def action_search(self) -> None:
        self._search_box.display = True
        self._search_box.focus()

    def on_input_changed(self) -> None:
        self._reload()

    def on_input_submitted(self) -> None:
        self._records.focus()

    def action_back(self) -> None:
        if self._search_box.display:
            self._search_box.value, self._search_box.display = "", False
            self._records.focus()
        else:
            self.dismiss()

    def _report(self, change: str | None) -> None:
        if change:
            tasks.tell(self, change)
            self._reload(self._records.cursor)

    @tasks.background("change")
    async def action_edit(self) -> None:
        if (excerpt := await self._current()) is None:
            return
        item = excerpt.item
        save = partial(memory.edit, self._workspace, item.id)
        if item.editable is None:
            self._report(await asyncio.to_thread(save, ""))  # It says why not.
            return
        title = _("Edit record {id}").format(id=item.id)
        editor = _Editor(title, item.editable, {"ctrl+s": (N_("save"), save)})
        self._report(await self.app.push_screen_wait(editor))

    @tasks.background("change")
    async def action_forget(self) -> None:
        if (excerpt := await self._current()) is None:
            return
        item = excerpt.item
        question, consequence = memory.forgetting_question(item.id)
        dialog = ConfirmDialog(question, f"{one_line(item.text)}\n\n{consequence}", N_("forget"))
        if await self.app.push_screen_wait(dialog):
            self._report(await asyncio.to_thread(memory.forget, self._workspace, item.id))

    @tasks.background("change")
    async def action_pin(self, from_record: bool) -> None:
        excerpt = await self._current() if from_record else None
        here = partial(memory.pin, self._workspace)
        ways: dict[str, tuple[str, Save]] = {
            "ctrl+s": (N_("pin for this project"), here),
            "ctrl+g": (N_("for all projects"), partial(here, everywhere=True)),
        }
        text = (excerpt.item.editable or excerpt.item.text) if excerpt else ""
        self._report(await self.app.push_screen_wait(_Editor(_("Pin a rule"), text, ways)))
