"""The screen of workspaces: open, pause, enable or remove one, and tidy the store."""

import asyncio
from pathlib import Path
from typing import ClassVar

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from backtrail.api import Workspace
from backtrail.settings import SettingsFile
from backtrail.text.display import ago, count, size
from backtrail.ui.tui import tasks
from backtrail.ui.tui.dialogs import Confirm
from backtrail.ui.tui.palette import BADGE, BOLD, FAINT, GREEN, RED, YELLOW
from backtrail.ui.tui.text import Line, from_home, key_hints, tail_of
from backtrail.ui.tui.widgets import Bar, Choices
from backtrail.upkeep.keeper import Keeper
from backtrail.upkeep.model import WorkspaceInfo

_KEYS = [
    ("enter", "open"),
    ("p", "pause or resume"),
    ("d", "remove"),
    ("x", "free space"),
    ("esc", "back"),
]
_COLUMNS = "{:>8} {:>8} {:>8}  {:<11}"
_STATE_CELLS = 10


class Workspaces(Screen[None]):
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
        self._keeper = Keeper(workspace.places)
        self._known: list[WorkspaceInfo] = []
        self._menu = Choices(self._draw)

    def compose(self) -> ComposeResult:
        columns = _COLUMNS.format("Sessions", "Entries", "Size", "Active")
        yield Bar(lambda _: [Segment(" workspaces ", BADGE)], "header")
        yield Bar(lambda _: [Segment(f"  {'State':<{_STATE_CELLS}}{columns}Path", FAINT)], "tabs")
        yield self._menu
        yield Bar(lambda width: key_hints(_KEYS, width))

    def on_mount(self) -> None:
        self._reload()

    def _reload(self) -> None:
        async def load() -> None:
            # Sizes take a walk through each history, so they follow.
            for sizes in (False, True):
                known = await asyncio.to_thread(self._list, sizes)
                was, self._known = self._current, known
                rows = (
                    row
                    for row, info in enumerate(known)
                    if (info.id == was.id if was else info.path == str(self._root))
                )
                self._menu.set_rows(len(known), next(rows, 0))

        tasks.start(self, "load", load)

    def _list(self, sizes: bool) -> list[WorkspaceInfo]:
        known = self._keeper.workspaces(sizes=sizes)
        is_listed = any(info.path == str(self._root) and not info.missing for info in known)
        return known if is_listed else [self._keeper.workspace(self._root), *known]

    @property
    def _current(self) -> WorkspaceInfo | None:
        return self._known[self._menu.cursor] if self._known else None

    def _draw(self, index: int, width: int) -> Line:
        info = self._known[index]
        state, style = ("recording", GREEN) if info.recording else ("paused", YELLOW)
        if info.missing:
            state, style = "missing", RED
        columns = _COLUMNS.format(
            f"{info.sessions:,}",
            f"{info.entries:,}",
            "" if info.size is None else size(info.size),
            ago(info.active) if info.active else "never",
        )
        path = from_home(Path(info.path), self._places.user_home)
        return [
            Segment(f"{state:<{_STATE_CELLS}}", style),
            Segment(columns, FAINT),
            Segment(
                tail_of(path, width - _STATE_CELLS - len(columns)),
                BOLD if info.path == str(self._root) else None,
            ),
        ]

    def action_open(self) -> None:
        if (info := self._current) is None:
            return
        if info.missing:
            hint = f"If it has moved, run `backtrail workspace relink {info.id}` there."
            tasks.tell(self, f"That folder is gone. {hint}", failed=True)
        elif info.path == str(self._root):
            self.dismiss()
        else:
            self.app.exit(Path(info.path))

    def action_toggle_recording(self) -> None:
        async def toggle() -> None:
            if info := self._current:
                change = self._keeper.pause if info.recording else self._keeper.enable
                await asyncio.to_thread(change, info.id)
                self._reload()

        tasks.start(self, "change", toggle)

    def action_remove(self) -> None:
        async def remove() -> None:
            if (info := self._current) is None:
                return
            deleting = SettingsFile(self._places.settings).current().delete_data_on_remove
            fate = "deleted for good" if deleting else "kept"
            question = (
                f"Remove {info.path}?\nIts history ({count(info.entries, 'entry', 'entries')})"
                f" and memory are {fate}. Its files are not touched."
            )
            if await self.app.push_screen_wait(Confirm("Remove a workspace", question, "remove")):
                await asyncio.to_thread(self._keeper.remove, info.id, delete_data=deleting)
                tasks.tell(self, f"Removed {info.path}.")
                self._reload()

        tasks.start(self, "change", remove)

    def action_collect(self) -> None:
        async def collect() -> None:
            question = "Drop, in every workspace, the history that the settings no longer keep?"
            if await self.app.push_screen_wait(Confirm("Free space", question, "free space")):
                done = await asyncio.to_thread(self._keeper.collect)
                report = (
                    f"Freed {size(done.freed_bytes)}; the store holds {size(done.store_bytes)}."
                )
                tasks.tell(self, f"{report} {done.problem or ''}")
                self._reload()

        tasks.start(self, "change", collect)
