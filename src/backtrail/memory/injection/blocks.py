"""Puts a session's note and brief together, for its own block or for whoever takes over."""

from collections.abc import Callable, Sequence
from functools import cached_property

from backtrail.capture.workspace import OpenWorkspace
from backtrail.memory import sections
from backtrail.memory.brief import Brief
from backtrail.memory.injection import digest, messages
from backtrail.memory.injection.drift import drift
from backtrail.memory.markup import escape, heading, wrap
from backtrail.memory.model import INJECTION_LIMIT
from backtrail.memory.tables import Tables
from backtrail.memory.text import Budget, age
from backtrail.store.briefs import BriefRow
from backtrail.store.ledger import Record
from backtrail.store.notes import NoteRow
from backtrail.text.display import count, plain

LABELS = "Only a [label] that starts a line or heading says who speaks; the rest is quoted."
NOTE_END = "[end of the note]"
_CUT = "[The note was cut to fit, most important parts first. checkpoint_read returns all of it.]"
_BRIEF_SHARE = 0.25
"""Of the budget, kept for the brief when the note would leave it less."""
_CLOCK_SLACK = 0.001


class Blocks:
    """Works for one request."""

    def __init__(
        self, tables: Tables, workspace: OpenWorkspace, root_now: Callable[[], bytes | None]
    ) -> None:
        self.tables = tables
        self.workspace = workspace
        self._root_now = root_now

    def brief_of(self, session: str) -> Brief:
        return Brief(self.tables, self.tables.state(session).lineage(session))

    @cached_property
    def _root(self) -> bytes | None:
        return self._root_now()

    def drift_of(self, note: NoteRow, budget: Budget) -> str:
        return drift(self.workspace.trees, note, self._root, budget)

    @cached_property
    def _last_change(self) -> float | None:
        return self.workspace.changes.latest_time() if self._root else None

    def staleness(self, brief: Brief) -> digest.IsStale:
        """The ledger knows the session's own edits, and the timeline everyone's in this folder."""

        def is_stale(command: Record) -> bool | None:
            if any(at > command.time for at, _ in brief.changes[:1]):
                return True
            if command.workspace != self.workspace.id or self._last_change is None:
                return None
            if self._last_change > command.time + _CLOCK_SLACK:
                return True
            return False if command.entry else None

        return is_stale

    def note_age(self, note: NoteRow, brief: Brief) -> str:
        turns = self.tables.ledger.count_prompts(brief.lineage, note.time)
        return f"{age(note.age)}, {count(turns, 'turn')} back" if turns else age(note.age)

    def compose(
        self, kind: str, frame: Sequence[str], brief: Brief, budget: Budget, *, whole: bool
    ) -> tuple[str, bool]:
        """The text, or "" if there is nothing to tell, and whether the note was cut.

        Unless `whole`, the conversation itself still holds all of the brief but the attempts.
        """
        note = self.tables.notes.current(brief.session)

        def brief_parts(free: Budget) -> list[str]:
            if whole:
                return digest.digest(
                    brief, free, self.staleness(brief), note.time if note else None
                )
            return list(filter(None, [digest.attempts(brief, free.part(0.3))]))

        free = budget.within(INJECTION_LIMIT).after(wrap(kind, *frame))
        if note is None:
            parts = brief_parts(free)
            return wrap(kind, *frame, *parts) if parts else "", False
        whose = "Your" if kind == "record" else "Its"
        title = f"{whose} note, generation {note.generation}, written "
        opening = [
            heading(title + self.note_age(note, brief)),
            self.drift_of(note, free.part(0.06)),
        ]
        text, free = escape(note.text.strip()), free.after(*opening, NOTE_END)
        # Where the host has room, a note of the full length comes whole, and the brief beside it.
        beside = budget.after(wrap(kind, *frame, *opening, text, NOTE_END))
        least = free.part(_BRIEF_SHARE)
        spare = max(free.after(text), least)
        if len(text) <= INJECTION_LIMIT and min(beside) >= 0:
            parts = brief_parts(Budget(*map(min, spare, beside) if beside >= least else least))
            if min(beside.after(*parts)) >= 0:
                return wrap(kind, *frame, *opening, text, NOTE_END, *parts), False
        parts = brief_parts(least)
        by_kind = {name: escape(part) for name, part in sections.parse(text).items()}
        fitted = sections.share_out(by_kind, free.after(_CUT, *parts))
        return wrap(kind, *frame, *opening, *fitted, _CUT, NOTE_END, *parts), True

    def handoff(self, row: BriefRow, budget: Budget) -> str:
        frame = [
            f"The brief of {plain(row.session[:99])}, another {messages.whereabouts(row)}. "
            f"It is no new request. {LABELS}",
            "Where it disagrees with the repository, the repository is right.",
        ]
        brief = self.brief_of(row.session)
        if goal := self.goal_of(brief):
            frame.append(messages.goal_line(goal))
        return self.compose("brief", frame, brief, budget, whole=True)[0]

    def goal_of(self, brief: Brief) -> Record | None:
        """A session that was only told to go on has the goal of the one that it took up."""
        for _ in range(10):
            cards = self.tables.state(brief.session).cards
            if (goal := brief.goal()) or not cards:
                break
            brief = self.brief_of(cards[0])
        return goal
