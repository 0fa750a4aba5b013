"""The list of entries and their steps. It holds every id, and fetches only the rows in view."""

import asyncio
from typing import ClassVar, NamedTuple

from rich.segment import Segment
from textual.binding import Binding, BindingType

from backtrail.api import Workspace
from backtrail.history.patches import QUICK_FILES
from backtrail.record.model import Entry, StepSummary
from backtrail.text.catalogue import _
from backtrail.text.display import ago, cells, one_line, some
from backtrail.text.entries import git_line, kind_name, undone_tag
from backtrail.ui.tui import palette
from backtrail.ui.tui.files import count_lines
from backtrail.ui.tui.lines import Segments, fit, joined, span, spread, totals
from backtrail.ui.tui.palette import BOLD, FAINT, RED, STRUCK, YELLOW
from backtrail.ui.tui.widgets import RowList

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


class Position(NamedTuple):
    entry: int
    step: int | None = None


class Timeline(RowList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open"),
        Binding("right,l", "open(True)"),
        Binding("left,h", "open(False)"),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__("timeline")
        self._workspace = workspace
        self.ids: list[int] = []
        self._positions: list[Position] = []
        self._opened: set[int] = set()
        self._entries: dict[int, Entry] = {}
        self._lines: dict[Position, tuple[int, int] | None] = {}
        # What was fetched since the timeline last changed. The rest shows until it is replaced.
        self._fresh_entries: set[int] = set()
        self._fresh_lines: set[Position] = set()
        self._who_cells = _WHO_CELLS

    @property
    def position(self) -> Position | None:
        return self._positions[self.cursor] if self._positions else None

    async def load(self, session: str | None, search: str, from_top: bool) -> None:
        """Unless `from_top`, the cursor stays on its entry, so a key never acts on a new one."""
        history = self._workspace.history
        ids = await asyncio.to_thread(history.ids, session=session, search=search)
        self._fresh_entries, self._fresh_lines = set(), set()
        await self._fetch_entries(ids[: self.app.size.height // 2])
        self.ids = ids
        self._arrange(None if from_top else self.position)

    def _arrange(self, position: Position | None) -> None:
        positions = self._positions = []
        for id in self.ids:
            positions.append(Position(id))
            if id in self._opened:
                positions += (Position(id, step.number) for step in self._entries[id].steps or ())
        self.set_rows(len(positions), positions.index(position) if position in positions else 0)

    def action_open(self, wanted: bool | None = None) -> None:
        if self.position is None or (id := self.position.entry) not in self._entries:
            return
        if wanted or (wanted is None and id not in self._opened):
            self._opened.add(id)
            self._arrange(self.position)
        else:
            self._opened.discard(id)
            self._arrange(Position(id))
            self.post_message(self.Moved(self))

    async def _fetch_entries(self, ids: list[int]) -> None:
        fresh = self._fresh_entries
        found = await asyncio.to_thread(self._workspace.history.entries, ids, steps=True)
        self._entries.update((entry.id, entry) for entry in found)
        longest = max((cells(_who(entry)) for entry in found), default=0)
        self._who_cells = min(max(self._who_cells, longest), _LONGEST_WHO)
        fresh.update(ids)

    async def fetch_more(self) -> bool:
        positions = [self._positions[index] for index in self.in_view()]
        if ids := list({position.entry for position in positions} - self._fresh_entries):
            await self._fetch_entries(ids)
            if self._opened.intersection(ids):
                self._arrange(self.position)
            return True
        fresh = self._fresh_lines
        if wanted := [position for position in positions if position not in fresh]:
            self._lines.update(await asyncio.to_thread(self._count, wanted))
            fresh.update(wanted)
        return bool(wanted)

    def _count(self, positions: list[Position]) -> dict[Position, tuple[int, int] | None]:
        return {
            position: count_lines(self._workspace, self._workspace.history.changes(*position))
            for position in positions
            if (entry := self._entries.get(position.entry)) and 0 < len(entry.files) <= QUICK_FILES
        }

    def draw(self, index: int, width: int) -> Segments:
        position = self._positions[index]
        digits = len(str(self.ids[0]))
        if (entry := self._entries.get(position.entry)) is None:
            return [Segment(f"{position.entry:>{digits}}", FAINT)]
        for step in entry.steps or () if position.step else ():
            if step.number == position.step:
                return self._draw_step(position, entry, step, digits, width)
        glyph, colour = _LOOKS[entry.kind]
        when = [Segment(ago(entry.time), FAINT)]
        opener = " " if not entry.steps else "▾" if entry.id in self._opened else "▸"
        left = [
            Segment(f"{entry.id:>{digits}} ", FAINT if entry.undone else BOLD),
            *fit(
                [span(f"{glyph} {_who(entry)}", FAINT if entry.undone else colour)],
                self._who_cells + 2,
            ),
            *fit([span(f" {(entry.session or '')[:8]}", FAINT)], 10 if width >= _WIDE else 0),
            Segment(" "),
            *fit(when, _TIME_CELLS),
            Segment(f" {opener} ", FAINT),
            Segment(
                one_line(
                    entry.text or some([file.path for file in entry.files]) or git_line(entry.git),
                    width,
                ),
                STRUCK if entry.undone else None if entry.text else FAINT,
            ),
        ]
        has_room = entry.files and (width >= _WIDE or not undone_tag(entry))
        pending = _("{count:,} pending").format(count=len(entry.pending))
        tags = [
            [Segment(undone_tag(entry), RED)] if undone_tag(entry) else [],
            [Segment(pending, YELLOW)] if entry.pending else [],
            [Segment(_("running"), YELLOW)] if entry.running else [],
            [Segment("!", YELLOW + BOLD)] if entry.uncovered or entry.remarks else [],
            totals(len(entry.files), self._lines.get(position)) if has_room else [],
        ]
        return spread(left, [Segment(" "), *joined(tags, "  ")], width)

    def _draw_step(
        self, position: Position, entry: Entry, step: StepSummary, digits: int, width: int
    ) -> Segments:
        branch = "└" if entry.steps and step is entry.steps[-1] else "├"
        name = _("step {number}").format(number=step.number)
        left = [
            Segment(f"{'':>{digits}} {branch} {name}  ", FAINT),
            span(step.tool, palette.CYAN),
            Segment(" " + one_line(step.text, width)),
        ]
        tags = [
            [Segment(_("exit {status}").format(status=step.status), RED)] if step.status else [],
            totals(len(step.files), self._lines.get(position)) if step.files else [],
        ]
        return spread(left, [Segment(" "), *joined(tags, "  ")], width)


def _who(entry: Entry) -> str:
    return entry.host if entry.host and entry.kind == "turn" else kind_name(entry.kind)
