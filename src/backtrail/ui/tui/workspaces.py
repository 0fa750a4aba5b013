"""The screen of workspaces: open, pause, enable or remove one, and tidy the store."""

import asyncio
from pathlib import Path
from typing import ClassVar

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from backtrail.api import Workspace
from backtrail.text.catalogue import N_, _
from backtrail.text.display import from_home, padded
from backtrail.ui import upkeep
from backtrail.ui.tui import tasks
from backtrail.ui.tui.dialogs import ConfirmDialog
from backtrail.ui.tui.lines import Segments, badge, key_hints, tail_of
from backtrail.ui.tui.palette import BOLD, FAINT, TONES
from backtrail.ui.tui.widgets import Bar, ShortList
from backtrail.upkeep.model import WorkspaceInfo

_KEYS = [
    ("enter", N_("open")),
    ("p", N_("pause or resume")),
    ("d", N_("remove")),
    ("x", N_("free space")),
    ("esc", N_("back")),
]


class WorkspacesScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open"),
        Binding("p", "toggle_recording"),
        Binding("d", "remove"),
        Binding("x", "collect"),
        Binding("escape,q", "dismiss"),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._root, self._places = workspace.root, workspace.places
        self._keeper = workspace.keeper
        self._known: list[WorkspaceInfo] = []
        self._list = ShortList(self._draw)

    def compose(self) -> ComposeResult:
        yield Bar(lambda _width: [badge(_("workspaces"))], "header")
        yield Bar(lambda _width: [Segment(f"  {upkeep.table_heading()}", FAINT)], "tabs")
        yield self._list
        yield Bar(lambda width: key_hints(_KEYS, width))

    def on_mount(self) -> None:
        self._reload()

    @tasks.background("load")
    async def _reload(self) -> None:
        # Sizes take a walk through each history, so they follow.
        for sizes in (False, True):
            known = await asyncio.to_thread(
                self._keeper.workspaces, sizes=sizes, current=self._root
            )
            was, self._known = self._current, known
            rows = (
                row
                for row, info in enumerate(known)
                if (info.id == was.id if was else upkeep.is_at(info, self._root))
            )
            self._list.set_rows(len(known), next(rows, 0))

    @property
    def _current(self) -> WorkspaceInfo | None:
        return self._known[self._list.cursor] if self._known else None

    def _draw(self, index: int, width: int) -> Segments:
        info = self._known[index]
        state, tone = upkeep.state_of(info)
        left = [
            Segment(padded(state, upkeep.STATE_CELLS), TONES[tone]),
            Segment(f" {upkeep.table_figures(info)} ", FAINT),
        ]
        path = from_home(Path(info.path), self._places.user_home)
        shown = tail_of(path, width - Segment.get_line_length(left))
        return [*left, Segment(shown, BOLD if upkeep.is_at(info, self._root) else None)]

    def action_open(self) -> None:
        if (info := self._current) is None:
            return
        if info.missing:
            gone = _("That folder is gone.")
            tasks.tell(self, f"{gone} {upkeep.relink_hint(info.id)}", failed=True)
        elif upkeep.is_at(info, self._root):
            self.dismiss()
        else:
            self.app.exit(Path(info.path))

    @tasks.background("change")
    async def action_toggle_recording(self) -> None:
        if info := self._current:
            change = self._keeper.pause if info.recording else self._keeper.enable
            await asyncio.to_thread(change, info.id)
            self._reload()

    @tasks.background("change")
    async def action_remove(self) -> None:
        if (info := self._current) is None:
            return
        removal = await asyncio.to_thread(self._keeper.removal, info.id)
        question = "\n".join(upkeep.removal_question(removal))
        dialog = ConfirmDialog(_("Remove a workspace"), question, N_("remove"))
        if await self.app.push_screen_wait(dialog):
            tasks.tell(self, await asyncio.to_thread(upkeep.remove, self._keeper, removal))
            self._reload()

    @tasks.background("change")
    async def action_collect(self) -> None:
        question = _("Drop, in every workspace, the history that the settings no longer keep?")
        dialog = ConfirmDialog(_("Free space"), question, N_("free space"))
        if await self.app.push_screen_wait(dialog):
            tasks.tell(self, await asyncio.to_thread(upkeep.collect, self._keeper))
            self._reload()
