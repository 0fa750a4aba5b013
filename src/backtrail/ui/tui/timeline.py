"""The list of entries and their steps. It holds every id, and fetches only the rows in view."""

import asyncio
from typing import ClassVar, NamedTuple

from rich.segment import Segment
from textual.binding import Binding, BindingType

from backtrail.api import Workspace
from backtrail.git.patches import QUICK_FILES
from backtrail.record.model import Entry, StepSummary
from backtrail.text.display import ago, count, one_line
from backtrail.ui.tui import palette
from backtrail.ui.tui.files import count_lines
from backtrail.ui.tui.palette import BOLD, FAINT, RED, STRUCK, YELLOW
from backtrail.ui.tui.text import Line, fit, joined, span, spread, totals
from backtrail.ui.tui.widgets import Menu

_LOOKS = {
    "turn": ("●", palette.BLUE),
    "save": ("◆", palette.GREEN),
    "outside": ("○", palette.YELLOW),
    "rollback": ("↺", palette.PURPLE),
    "restore": ("↺", palette.PURPLE),
    "redo": ("↻", palette.PURPLE),
}
_WHO_CELLS = 8
_LONGEST_WHO = 12
_TIME_CELLS = 10
_WIDE = 110


class Place(NamedTuple):
    entry: int
    step: int | None = None


class Timeline(Menu):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open"),
        Binding("right,l", "open(True)"),
        Binding("left,h", "open(False)"),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__("timeline")
        self._workspace = workspace
        self.ids: list[int] = []
        self._places: list[Place] = []
        self._opened: set[int] = set()
        self._entries: dict[int, Entry] = {}
        self._lines: dict[Place, tuple[int, int] | None] = {}
        # What was fetched since the timeline last changed. The rest shows until it is replaced.
        self._fresh_entries: set[int] = set()
        self._fresh_lines: set[Place] = set()
        self._who_cells = _WHO_CELLS

    @property
    def place(self) -> Place | None:
        return self._places[self.cursor] if self._places else None

    async def load(self, session: str | None, search: str, from_top: bool) -> None:
        """Unless `from_top`, the cursor stays on its entry, so a key never hits a newcomer."""
        history = self._workspace.history
        ids = await asyncio.to_thread(history.ids, session=session, search=search)
        self._fresh_entries, self._fresh_lines = set(), set()
        await self._fetch_entries(ids[: self.app.size.height // 2])
        self.ids = ids
        self._arrange(None if from_top else self.place)

    def _arrange(self, place: Place | None) -> None:
        places = self._places = []
        for id in self.ids:
            places.append(Place(id))
            if id in self._opened:
                places += (Place(id, step.number) for step in self._entries[id].steps or ())
        self.set_rows(len(places), places.index(place) if place in places else 0)

    def action_open(self, wanted: bool | None = None) -> None:
        if self.place is None or (id := self.place.entry) not in self._entries:
            return
        if wanted or (wanted is None and id not in self._opened):
            self._opened.add(id)
            self._arrange(self.place)
        else:
            self._opened.discard(id)
            self._arrange(Place(id))
            self.post_message(self.Moved(self))

    async def _fetch_entries(self, ids: list[int]) -> None:
        fresh = self._fresh_entries
        found = await asyncio.to_thread(self._workspace.history.entries, ids, steps=True)
        self._entries.update((entry.id, entry) for entry in found)
        longest = max((len(_who(entry)) for entry in found), default=0)
        self._who_cells = min(max(self._who_cells, longest), _LONGEST_WHO)
        fresh.update(ids)

    async def fetch_more(self) -> bool:
        places = [self._places[index] for index in self.in_view()]
        if ids := list({place.entry for place in places} - self._fresh_entries):
            await self._fetch_entries(ids)
            if self._opened.intersection(ids):
                self._arrange(self.place)
            return True
        fresh = self._fresh_lines
        if wanted := [place for place in places if place not in fresh]:
            self._lines.update(await asyncio.to_thread(self._count, wanted))
            fresh.update(wanted)
        return bool(wanted)

    def _count(self, places: list[Place]) -> dict[Place, tuple[int, int] | None]:
        return {
            place: count_lines(self._workspace, self._workspace.history.changes(*place))
            for place in places
            if (entry := self._entries.get(place.entry)) and 0 < len(entry.files) <= QUICK_FILES
        }

    def draw(self, index: int, width: int) -> Line:
        place = self._places[index]
        digits = len(str(self.ids[0]))
        if (entry := self._entries.get(place.entry)) is None:
            return [Segment(f"{place.entry:>{digits}}", FAINT)]
        for step in entry.steps or () if place.step else ():
            if step.number == place.step:
                return self._draw_step(place, entry, step, digits, width)
        glyph, colour = _LOOKS[entry.kind]
        when = [Segment(ago(entry.time), FAINT)]
        opener = " " if not entry.steps else "▾" if entry.id in self._opened else "▸"
        left = [
            Segment(f"{entry.id:>{digits}} ", FAINT if entry.undone else BOLD),
            *fit(
                [span(f"{glyph} {_who(entry)}", FAINT if entry.undone else colour)],
                self._who_cells + 2,
            ),
            *fit([span(f" {(entry.session or '')[:8]}", FAINT)], 10 * (width >= _WIDE)),
            Segment(" "),
            *fit(when, _TIME_CELLS),
            Segment(f" {opener} ", FAINT),
            Segment(
                one_line(entry.text or _untitled(entry), width),
                STRUCK if entry.undone else None if entry.text else FAINT,
            ),
        ]
        is_rewind = entry.kind in ("rollback", "restore", "redo")
        has_room = entry.files and (width >= _WIDE or not entry.undone)
        tags = [
            [Segment("taken back" if is_rewind else "rolled back", RED)] * entry.undone,
            [Segment(f"{len(entry.pending):,} pending", YELLOW)] * bool(entry.pending),
            [Segment("running", YELLOW)] * entry.running,
            [Segment("!", YELLOW + BOLD)] * bool(entry.uncovered or entry.remarks),
            totals(len(entry.files), self._lines.get(place)) if has_room else [],
        ]
        return spread(left, [Segment(" "), *joined(tags, "  ")], width)

    def _draw_step(
        self, place: Place, entry: Entry, step: StepSummary, digits: int, width: int
    ) -> Line:
        branch = "└" if entry.steps and step is entry.steps[-1] else "├"
        left = [
            Segment(f"{'':>{digits}} {branch} step {step.number}  ", FAINT),
            span(step.tool, palette.CYAN),
            Segment(" " + one_line(step.text, width)),
        ]
        tags = [
            [Segment(f"exit {step.status}", RED)] * bool(step.status),
            totals(len(step.files), self._lines.get(place)) if step.files else [],
        ]
        return spread(left, [Segment(" "), *joined(tags, "  ")], width)


def _who(entry: Entry) -> str:
    return entry.host or "turn" if entry.kind == "turn" else entry.kind


def _untitled(entry: Entry) -> str:
    """Without words of its own, an entry goes by its files."""
    names = ", ".join(file.path for file in entry.files[:3])
    others = f" and {count(len(entry.files) - 3, 'other')}" if len(entry.files) > 3 else ""
    return names + others
