"""Memory's public face: notes and recall for everyone, and what hosts need to inject them."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from backtrail.errors import BacktrailError, NotFoundError, PausedError, RefusedError, UsageError
from backtrail.memory import corrections, notes, search, tools
from backtrail.memory.injection import cards, relevance
from backtrail.memory.injection.blocks import NOTE_END, Blocks
from backtrail.memory.injection.injector import Injector
from backtrail.memory.injection.messages import ID_LENGTH, said_since
from backtrail.memory.injection_state import LAST_TURN, InjectionState
from backtrail.memory.ledger_writer import LedgerWriter, mirror_note
from backtrail.memory.markup import escape, heading
from backtrail.memory.model import (
    ANY_HOST,
    INJECTION_LIMIT,
    Abilities,
    ContextStatus,
    Excerpt,
    Injection,
    Match,
    Note,
    TokenUsage,
    ToolResult,
    ToolSpec,
)
from backtrail.memory.tables import Tables
from backtrail.memory.terms import fold
from backtrail.memory.text import Budget, clean, listing
from backtrail.record.model import STANDING_SESSION
from backtrail.record.observer import Observer
from backtrail.store.notes import NoteRow
from backtrail.store.parameters import storable
from backtrail.text.causes.memory import MemoryCause
from backtrail.text.causes.record import RecordCause
from backtrail.text.display import plain

FRESH_MINUTES = 10
"""How recent a note must be for a compaction to be booked."""
_SMALLEST_CAP = 4_000


def valid_name(session: str) -> str:
    if not session or storable(session) != session:
        raise UsageError(RecordCause.BAD_SESSION_NAME())
    return session


def _joined(*texts: str) -> str:
    return "\n".join(filter(None, texts))


class Memory:
    def __init__(self, observer: Observer, is_recording: Callable[[], bool]) -> None:
        self._observer = observer
        self._is_recording = is_recording
        self._workspace = workspace = observer.workspace
        self._writer = LedgerWriter(workspace.database, workspace.id)

    def _open(self) -> Tables:
        return Tables(self._workspace.database, self._workspace.id)

    def write(
        self,
        text: str,
        *,
        session: str = STANDING_SESSION,
        topic: str | None = None,
        keywords: Sequence[str] | None = None,
    ) -> Note:
        """Save the session's next note. A topic or keywords left out are those of the last one."""
        tables = self._open()
        text, current = notes.checked_text(text), tables.notes.current(valid_name(session))
        if topic is None:
            topic = current.topic if current else ""
        if keywords is None:
            keywords = current.keywords.splitlines() if current else []
        labels = [notes.checked_label(topic), *notes.checked_keywords(keywords)]
        text, topic, *keywords = map(tables.incoming, [text, *labels])
        if not self._is_recording():
            raise PausedError(MemoryCause.PAUSED())
        changed = relevance.last_changed(tables, tables.state(session).lineage(session))
        branch = relevance.task_branch(self._workspace)
        terms = relevance.describe(text, topic, keywords, branch, changed)
        root, entries = self._root_now(), self._workspace.entries
        with tables.transaction(durable=True):
            turn = next((entry.id for entry in entries.turns_in_effect(session)), None)
            generation = 1 + sum(last.generation for last in tables.notes.of(session, limit=1))
            place = turn, entries.last_id(), False, root, self._workspace.id
            content = terms, topic, "\n".join(keywords), text
            note = NoteRow(session, generation, session, time.time(), *place, *content)
            tables.notes.add(note)
            mirror_note(tables, session)
        return notes.public(note)

    def read(self, *, session: str = STANDING_SESSION, generation: int | None = None) -> Note:
        """The session's current note, or an older or rolled-back one by its generation."""
        return notes.public(self._find(session, generation))

    def latest_note(self) -> Note:
        """Of any session in the project."""
        if note := self._open().notes.latest():
            return notes.public(note)
        raise NotFoundError(MemoryCause.NO_NOTE_AT_ALL())

    def grep(
        self, text: str, *, session: str = STANDING_SESSION, generation: int | None = None
    ) -> list[str]:
        """The lines of a note that contain `text`, in any case."""
        wanted, lines = fold(clean(text)), self._find(session, generation).text.split("\n")
        return [line for line in lines if wanted in fold(line)]

    def _find(self, session: str, generation: int | None) -> NoteRow:
        tables = self._open()
        known, session = tables.notes.sessions(), self._full_name(tables, session)
        line = tables.notes.of(session)
        for note in line:
            if note.generation == generation or (generation is None and not note.undone):
                return note
        if kept := ", ".join(str(note.generation) for note in line):
            cause = MemoryCause.NO_CURRENT if generation is None else MemoryCause.NO_GENERATION
            raise NotFoundError(cause(session=session, n=generation, kept=kept))
        cause = MemoryCause.NO_OWN_NOTE if known else MemoryCause.NO_NOTE
        raise NotFoundError(cause(session=session, others=listing(known, Budget(300))))

    def _full_name(self, tables: Tables, session: str) -> str:
        """A card gives only the start of a long name."""
        if len(valid_name(session)) != ID_LENGTH:
            return session
        known = [*tables.notes.sessions(), *(row.session for row in tables.briefs.latest())]
        return next((name for name in known if name.startswith(session)), session)

    def generations(self, session: str = STANDING_SESSION) -> list[Note]:
        """Every note that is kept for the session, newest first."""
        return list(map(notes.public, self._open().notes.of(valid_name(session))))

    def note_at(self, entry: int) -> Note | None:
        """The note that stood once `entry` was over: its session's, or else anyone's latest."""
        row = self._workspace.entries.get(entry)
        note = self._open().notes.at_entry(entry, row.session if row.kind == "turn" else None)
        return notes.public(note) if note else None

    def recall(self, query: str, *, limit: int = 20) -> list[Match]:
        """Search all that was said, run, changed and noted in the project's sessions."""
        return search.recall(self._open(), query, limit)

    def show(self, id: int) -> Excerpt:
        """One record in full, with the turns around it."""
        tables = self._open()
        return search.around(tables, corrections.find(tables, [id])[0])

    def handoff(self, session: str | None = None) -> str:
        """The pins, and a session's note and brief. By default, of the one that worked last."""
        tables = self._open()
        blocks = self._blocks(tables)
        if session is None:
            # Like a prompt to go on, this prefers the sessions of this worktree.
            rows = sorted(tables.briefs.latest(), key=lambda r: r.workspace != tables.workspace)
        else:
            rows = list(filter(None, [tables.briefs.of(self._full_name(tables, session))]))
        whole = Budget(INJECTION_LIMIT)
        if text := next(filter(None, (blocks.handoff(row, whole) for row in rows)), ""):
            pins = Injector(blocks, "", InjectionState(), ANY_HOST).pins(whole)
            return "\n".join(filter(None, [pins, text]))
        if session is None:
            raise NotFoundError(MemoryCause.NOTHING_REMEMBERED())
        raise NotFoundError(MemoryCause.NO_SESSION(session=session))

    def preview(
        self, *, session: str = STANDING_SESSION, prompt: str = "", host: Abilities = ANY_HOST
    ) -> Injection:
        """What the session would be told after a compaction and then `prompt`. Nothing is sent."""
        tables = self._open()
        state = tables.state(valid_name(session))
        state.judgement, state.pins = "", {}
        injector = self._injector(tables, session, state, host)
        due, earned = injector.notices(), injector.earned(prompt, is_recorded=False)
        due += [earned.text] if earned else []
        pins = injector.pins(injector.budget.after(*due).part(0.5))
        block = injector.fresh_block(injector.budget.after(pins, *due), whole=True)
        if earned and block.tier != "full":
            return Injection(earned.tier, earned.reason, _joined(pins, *due))
        tier = earned.tier if earned and not tables.notes.current(session) else block.tier
        reason = f"{block.reason} {state.judgement}".strip()
        return Injection(tier, reason, _joined(pins, block.text, *due))

    def block(self, session: str, host: Abilities = ANY_HOST) -> str:
        """For the system prompt. It stays the same, to the byte, until a compaction or rewind."""
        tables = self._open()
        with tables.editing_state(valid_name(session)) as state:
            injector = self._injector(tables, session, state, host)
            return injector.block(injector.budget, with_pins=True).text

    def messages(
        self,
        session: str,
        host: Abilities = ANY_HOST,
        *,
        prompt: str = "",
        with_block: bool = False,
    ) -> str:
        """The text to append to the conversation now, or "". Nothing is returned twice.

        Pass `prompt` when the user has just sent one. `with_block` is for a host that cannot keep
        text in its system prompt: the block then comes first, whenever it is new.
        """
        tables = self._open()
        with tables.editing_state(valid_name(session)) as state:
            injector = self._injector(tables, session, state, host)
            due = injector.notices()
            if earned := injector.earned(prompt):
                due.append(earned.text)
            # A block that is yet to be made for the system prompt will have the pins.
            are_due = with_block or state.block is not None
            pins = injector.pins(injector.budget.after(*due).part(0.5)) if are_due else ""
            if with_block and not state.block_sent:
                state.block_sent = True
                block = injector.block(injector.budget.after(pins, *due), with_pins=False)
                if not (earned and block.tier == "pointer" and not host.hides_tools):
                    due.insert(0, block.text)
            return _joined(pins, *due)

    def _blocks(self, tables: Tables) -> Blocks:
        return Blocks(tables, self._workspace, self._root_now)

    def _injector(
        self, tables: Tables, session: str, state: InjectionState, host: Abilities
    ) -> Injector:
        if min(host.max_characters, host.max_bytes) < _SMALLEST_CAP:
            raise UsageError(MemoryCause.CAP_TOO_SMALL(limit=_SMALLEST_CAP))
        return Injector(self._blocks(tables), session, state, host)

    def _root_now(self) -> bytes | None:
        """Memory is of use without a snapshot, so it neither waits for a first one nor fails."""
        if self._observer.first.running or not self._is_recording():
            return None
        try:
            return self._observer.observe().root
        except (BacktrailError, OSError):
            return None

    def report_usage(
        self, session: str, tokens: int, window: int, compacts_at: int | None = None
    ) -> None:
        """Tell of the host's real token use. By default it is taken to compact at `window`."""
        threshold = window if compacts_at is None else compacts_at
        usage = TokenUsage(int(tokens), int(window), int(threshold))
        if not (0 <= tokens < 2**53 and all(1 <= n < 2**53 for n in (window, threshold))):
            raise UsageError(MemoryCause.BAD_TOKEN_COUNTS())
        with self._open().editing_state(valid_name(session)) as state:
            state.usage = usage

    def compacted(self, session: str) -> None:
        """Tell of a compaction: the block is made anew, and the reminders start over."""
        with self._open().editing_state(valid_name(session)) as state:
            state.drop_block()
            state.compactions += 1
            state.waking, state.booked = True, False
            state.usage, state.reminded, state.pins = None, 0, {}

    def book_compaction(self, session: str) -> None:
        """Refused unless the session's note is fresh."""
        note = self._open().notes.current(valid_name(session))
        if note is None or note.age >= FRESH_MINUTES * 60:
            raise RefusedError(MemoryCause.NO_FRESH_NOTE(minutes=FRESH_MINUTES))
        with self._open().editing_state(session) as state:
            state.booked = True

    def take_booking(self, session: str) -> bool:
        """Whether the model has booked a compaction. True only once for each booking."""
        with self._open().editing_state(valid_name(session)) as state:
            booked, state.booked = state.booked, False
            return booked

    def inherit(self, session: str, parent: str, *, last_turn: int = LAST_TURN) -> None:
        """Give a fork its parent's notes and ledger, as far as `last_turn`.

        Starting a session with a parent does this already; call it to cut at an earlier turn.
        """
        with self._workspace.database.transaction():
            self._writer.session_forked(valid_name(session), valid_name(parent), last_turn)

    def forget_turns(self, session: str, turns: Sequence[int]) -> None:
        """Take back the notes and records of turns that the host's own rewind has dropped."""
        with self._workspace.database.transaction():
            self._writer.conversation_rewound(valid_name(session), turns)

    def status(self, session: str = STANDING_SESSION) -> ContextStatus:
        """Token use, and why the session was told what it was."""
        tables = self._open()
        state, note = tables.state(valid_name(session)), tables.notes.current(session)
        block = state.block or Injection("none", "No block has been injected yet.", "")
        reasons = [f"When the block was last made: {block.reason}" if state.block else block.reason]
        if note and f"(generation {note.generation})" not in block.reason:
            reasons.append(
                "The current note joins it at the next compaction, so that the prompt cache holds."
            )
        return ContextStatus(
            state.usage,
            state.compactions,
            state.booked,
            notes.public(note) if note else None,
            "card" if state.cards and block.tier != "full" else block.tier,
            " ".join([*reasons, state.judgement]).strip(),
        )

    def labelled_note(self, note: Note, text: str) -> str:
        """`text`, which is all or part of `note`, with what a model must know of its age."""
        row, blocks = self._find(note.session, note.generation), self._blocks(self._open())
        brief = blocks.brief_of(row.session)
        title = (
            f"Your own earlier note: session {plain(row.session)}, generation {row.generation}, "
            f"written {blocks.note_age(row, brief)}{', since rolled back' if row.undone else ''}"
        )
        drift = blocks.drift_of(row, Budget(600))
        return _joined(heading(title), drift, escape(text), NOTE_END, said_since(brief, row, 400))

    def tools(self) -> list[ToolSpec]:
        """The model's tools. `backtrail.memory.tools.TOOLS` has them without a workspace."""
        return tools.TOOLS

    def run_tool(
        self, name: str, arguments: Mapping[str, Any], session: str, host: Abilities = ANY_HOST
    ) -> ToolResult:
        """Check and run a model's call. What it got wrong comes back as a result it can act on."""
        return tools.run(self, name, arguments, session, host)

    def catch_up(self, seconds: float = 0.05) -> bool:
        """Index new records while nobody waits, so `recall` need not. True once all are done."""
        tables, deadline = self._open(), time.monotonic() + seconds
        cards.summaries(tables, family=())  # Describes the sessions that have gone on.
        return search.index_backlog(tables, deadline)
