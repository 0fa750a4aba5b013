"""The main screen: the timeline above, and the chosen row's details below."""

import asyncio
import time
from typing import TYPE_CHECKING, ClassVar

from rich.segment import Segment
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from backtrail.api import Workspace
from backtrail.errors import BacktrailError
from backtrail.record.model import Session
from backtrail.rewind.model import Redo, Request, Restore, Rollback
from backtrail.text.catalogue import N_, _
from backtrail.text.display import ago, entry_count, from_home, one_line, padded
from backtrail.text.entries import nothing_recorded
from backtrail.text.message import error_text
from backtrail.ui.tui import tasks
from backtrail.ui.tui.details import Details, Tab
from backtrail.ui.tui.lines import Segments, joined, key_hints, span, spread, tail_of
from backtrail.ui.tui.palette import BADGE, BOLD, FAINT, YELLOW
from backtrail.ui.tui.timeline import Timeline
from backtrail.ui.tui.widgets import Bar, Pane, RowList

if TYPE_CHECKING:
    from textual.widgets import Input

_PULSE_SECONDS = 0.5
_CLOCK_SECONDS = 10
_TITLE_CELLS = 48
_KEYS = [
    ("r", N_("roll back")),
    ("v", N_("review")),
    ("s", N_("restore")),
    ("u", N_("redo")),
    ("/", N_("search")),
    ("q", N_("quit")),
    ("o", N_("only this")),
    ("m", N_("memory")),
    ("enter", N_("steps")),
    ("space", N_("tick")),
    ("f", N_("session")),
    ("tab", N_("pane")),
    ("w", N_("workspaces")),
    ("c", N_("settings")),
    ("?", N_("help")),
]
_KEYS_WITH_TICKS = [
    ("t", N_("roll back ticked")),
    ("b", N_("restore before")),
    ("s", N_("restore after")),
    ("esc", N_("untick")),
    ("o", N_("only this turn")),
    ("?", N_("help")),
]


class Browser(Screen[None]):
    AUTO_FOCUS = "#timeline"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "rollback(False)"),
        Binding("o", "rollback(True)"),
        Binding("v", "review"),
        Binding("t", "rollback_ticked"),
        Binding("s", "restore(False)"),
        Binding("b", "restore(True)"),
        Binding("u", "redo"),
        Binding("space", "tick"),
        Binding("slash", "search"),
        Binding("f", "choose_session"),
        Binding("escape", "back"),
        Binding("z", "zoom"),
        Binding("m", "memory"),
        Binding("w", "workspaces"),
        Binding("c", "settings"),
        Binding("question_mark", "help"),
        Binding("q,ctrl+c", "app.quit"),
        *(Binding(str(view.value), f"view({view.value})") for view in Tab),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._timeline = Timeline(workspace)
        self._details = Details(workspace)
        self._search_box: Input | None = None
        self._search = ""
        self._session: str | None = None
        self._session_title = ""
        self._recording = True

    def compose(self) -> ComposeResult:
        self._timeline.border_title = _("Timeline")
        yield Bar(self._draw_header, "header")
        yield self._timeline
        yield self._details
        yield Bar(lambda w: key_hints(_KEYS_WITH_TICKS if self._details.ticked else _KEYS, w))

    def on_mount(self) -> None:
        self._follow()
        self.set_interval(_CLOCK_SECONDS, self._timeline.refresh)

    def _draw_header(self, width: int) -> Segments:
        workspace = self._workspace
        session = f"“{one_line(self._session_title, 24)}”" if self._session else ""
        facts = [
            [] if self._recording else [Segment(_("recording is off"), YELLOW)],
            [span(session, YELLOW)] if session else [],
            [Segment(f"/{one_line(self._search, 20)}", YELLOW)] if self._search else [],
            [Segment(entry_count(len(self._timeline.ids)), FAINT)],
        ]
        right = [*joined(facts, " · "), Segment(" ")]
        room = width - Segment.get_line_length(right) - 14
        root = tail_of(from_home(workspace.root, workspace.places.user_home), room)
        return spread([Segment(" backtrail ", BADGE), Segment(f" {root}", BOLD)], right, width)

    def _refresh_bars(self) -> None:
        self.query(Bar).refresh()

    @tasks.background("follow")
    async def _follow(self, from_top: bool = False) -> None:
        """Load the timeline, and again whenever it changes."""
        seen, told = None, ""
        while True:
            started = time.monotonic()
            try:
                pulse = await asyncio.to_thread(self._workspace.history.pulse)
                if pulse != seen:
                    await self._load(from_top)
                    seen, from_top = pulse, False
            except BacktrailError as error:
                if told != error_text(error):
                    tasks.tell(self, told := error_text(error), failed=True)
            await asyncio.sleep(max(_PULSE_SECONDS, time.monotonic() - started))

    async def _load(self, from_top: bool) -> None:
        filtered = self._search or self._session
        self._timeline.empty_text = (
            _("Nothing matches. Esc shows all.") if filtered else nothing_recorded()
        )
        await self._timeline.load(self._session, self._search, from_top)
        self._show_details()
        self._recording = await asyncio.to_thread(self._workspace.recorder.is_recording)
        self._refresh_bars()

    @on(RowList.Moved, "#timeline")
    def _show_details(self) -> None:
        had_ticks = bool(self._details.ticked)
        self._details.show(self._timeline.position, self._search)
        if had_ticks:
            self._refresh_bars()

    def action_view(self, view: int) -> None:
        self._details.switch_to(Tab(view))
        self._refresh_bars()

    def action_tick(self) -> None:
        self._details.toggle_tick()
        self._refresh_bars()

    def action_zoom(self) -> None:
        if self.maximized:
            self.minimize()
        elif isinstance(self.focused, Pane):
            self.maximize(self.focused, container=False)

    def action_back(self) -> None:
        if self._details.ticked and not self._search_box:
            self._details.clear_ticks()
            self._refresh_bars()
        else:
            self._session = self._session if self._search or self._search_box else None
            self._search = ""
            self._close_search()
            self._follow()

    async def action_search(self) -> None:
        from textual.widgets import Input

        if self._search_box:
            return
        self.minimize()
        self._search_box = Input(
            self._search, _("Search prompts and paths"), compact=True, classes="search"
        )
        await self.mount(self._search_box, before=self._timeline)
        self.set_focus(self._search_box)

    def on_input_changed(self, event: "Input.Changed") -> None:
        if self._search_box and event.value != self._search:
            self._search = event.value
            self._follow(from_top=True)

    def on_input_submitted(self) -> None:
        self._close_search()

    def on_descendant_blur(self, event: events.DescendantBlur) -> None:
        if event.widget is self._search_box:
            self._close_search()

    def _close_search(self) -> None:
        if box := self._search_box:
            self._search_box = None
            self.set_focus(self._timeline)
            box.remove()

    @tasks.background("dialog")
    async def action_choose_session(self) -> None:
        from backtrail.ui.tui.dialogs import ChoiceDialog

        history = self._workspace.history
        sessions = await asyncio.to_thread(history.sessions)
        prompts = await asyncio.to_thread(history.first_prompts)
        titles = [prompts.get(s.name) or _("(no prompt)") for s in sessions]
        rows = [[Segment(_("All sessions"))], *map(_session_row, sessions, titles)]
        index = await self.app.push_screen_wait(ChoiceDialog(_("Show one session"), rows))
        if index is not None:
            self._session = sessions[index - 1].name if index else None
            self._session_title = titles[index - 1] if index else ""
            self._follow(from_top=True)

    @tasks.background("dialog")
    async def action_review(self) -> None:
        from backtrail.ui.tui.review import ReviewScreen

        def find() -> tuple[str | None, dict[str, str]]:
            history, position = self._workspace.history, self._timeline.position
            session = self._session or (history.entry(position.entry).session if position else None)
            latest = next((known.name for known in history.sessions()), None)
            return session or latest, history.first_prompts()

        session, prompts = await asyncio.to_thread(find)
        if session is None:
            tasks.tell(self, _("There is no session to review."))
        else:
            screen = ReviewScreen(self._workspace, session, prompts.get(session, ""))
            self.app.push_screen(screen, lambda _result: self._follow())

    def action_rollback(self, only: bool) -> None:
        if position := self._timeline.position:
            self._preview(Rollback(entry=position.entry, only=only, paths=self._details.ticked))

    def action_rollback_ticked(self) -> None:
        if self._details.ticked:
            self.action_rollback(only=False)
        else:
            tasks.tell(self, _("No file is ticked. Space ticks the one under the cursor."))

    def action_restore(self, before: bool) -> None:
        if position := self._timeline.position:
            paths = self._details.ticked
            self._preview(
                Restore(entry=position.entry, before=before, step=position.step, paths=paths)
            )

    def action_redo(self) -> None:
        self._preview(Redo())

    def _preview(self, request: Request) -> None:
        from backtrail.ui.tui.plan_screen import PlanScreen

        def afterwards(changed: bool | None) -> None:
            if changed:
                self._details.clear_ticks()
                self._follow()

        self.app.push_screen(PlanScreen(self._workspace, request), afterwards)

    def action_memory(self) -> None:
        from backtrail.ui.tui.memory import MemoryScreen

        self.app.push_screen(MemoryScreen(self._workspace), lambda _result: self._follow())

    def action_workspaces(self) -> None:
        from backtrail.ui.tui.workspaces import WorkspacesScreen

        self.app.push_screen(WorkspacesScreen(self._workspace), lambda _result: self._follow())

    def action_settings(self) -> None:
        from backtrail.ui.tui.settings import SettingsScreen

        self.app.push_screen(SettingsScreen(self._workspace.places), lambda _result: self._follow())

    def action_help(self) -> None:
        from backtrail.ui.tui.dialogs import HelpDialog

        self.app.push_screen(HelpDialog())


def _session_row(session: Session, title: str) -> Segments:
    facts = f" {padded(one_line(session.host, 9), 9)} {ago(session.active)}"
    return [span(padded(one_line(title, _TITLE_CELLS), _TITLE_CELLS)), span(facts, FAINT)]
