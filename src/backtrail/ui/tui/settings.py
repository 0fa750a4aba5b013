"""The screen of settings."""

from typing import ClassVar

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from backtrail.settings import Places, Settings, SettingsFile
from backtrail.text.catalogue import N_, _
from backtrail.text.display import from_home
from backtrail.ui.tui import tasks
from backtrail.ui.tui.dialogs import InputDialog
from backtrail.ui.tui.lines import Segments, badge, fit, key_hints, span
from backtrail.ui.tui.palette import BOLD, FAINT, YELLOW
from backtrail.ui.tui.widgets import Bar, ShortList
from backtrail.upkeep.config import all_settings, as_toml, change_setting

_KEYS = [("enter", N_("change")), ("d", N_("back to the default")), ("esc", N_("back"))]
_NAME_CELLS, _VALUE_CELLS = 23, 12


class SettingsScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,space", "change"),
        Binding("d", "reset"),
        Binding("escape,q", "dismiss"),
    ]

    def __init__(self, places: Places) -> None:
        super().__init__()
        self._places = places
        self._settings = list(all_settings().values())
        self._values = Settings()
        self._list = ShortList(self._draw)

    def compose(self) -> ComposeResult:
        where = from_home(self._places.settings, self._places.user_home)
        scope = _("For every workspace, in {path}").format(path=where)
        title = [badge(_("settings")), span(f" {scope}", FAINT)]
        yield Bar(lambda width: fit(title, width), "header")
        yield self._list
        yield Bar(
            lambda _width: [Segment(f" {_(self._settings[self._list.cursor].description)}")],
            "remark",
        )
        yield Bar(lambda width: key_hints(_KEYS, width))

    def on_mount(self) -> None:
        self._list.set_rows(len(self._settings))
        self._save(None)

    def on_row_list_moved(self) -> None:
        self.query(Bar).refresh()

    def _draw(self, index: int, _width: int) -> Segments:
        name, default, description = self._settings[index]
        value = getattr(self._values, name)
        return [
            Segment(f"{name:<{_NAME_CELLS}}"),
            *fit([span(as_toml(value), None if value == default else YELLOW + BOLD)], _VALUE_CELLS),
            Segment(f" {_(description)}", FAINT),
        ]

    def action_change(self) -> None:
        name, _default, description = self._settings[self._list.cursor]
        value = getattr(self._values, name)
        if isinstance(value, bool):
            self._save(as_toml(not value))
        else:
            self.app.push_screen(InputDialog(name, _(description), as_toml(value)), self._save)

    def action_reset(self) -> None:
        self._save(as_toml(self._settings[self._list.cursor].default))

    def _save(self, text: str | None) -> None:
        """Save `text`, if there is any, and show what the file then holds."""
        path, setting = self._places.settings, self._settings[self._list.cursor]
        with tasks.reporting(self):
            if text is not None:
                change_setting(path, setting.name, text)
            self._values = SettingsFile(path).current()
        self._list.refresh()
