"""Memory's public face: notes and recall for everyone, and what hosts need to inject them."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from backtrail.errors import BacktrailError, NotFoundError, PausedError, RefusedError, UsageError
from backtrail.memory import notes, relevance, search, tools
from backtrail.memory.briefings import LAST_TURN, Briefing, Briefings
from backtrail.memory.injection import SESSIONS_KEPT, Injector
from backtrail.memory.ledger import Ledger
from backtrail.memory.ledger_writer import LedgerWriter
from backtrail.memory.messages import ID_LENGTH
from backtrail.memory.model import (
    ANY_HOST,
    Abilities,
    ContextStatus,
    Match,
    Note,
    Preview,
    Tool,
    ToolResult,
    Usage,
)
from backtrail.memory.notes import NoteRow, Notes
from backtrail.memory.terms import fold
from backtrail.memory.text import Room, age, clean, listing
from backtrail.record.model import STANDING_SESSION
from backtrail.record.observer import Observer
from backtrail.store.parameters import storable

FRESH_MINUTES = 10
"""How recent a note must be for a compaction to be booked."""
_SMALLEST_CAP = 4_000


def _checked(session: str) -> str:
    if not session or storable(session) != session:
        raise UsageError("A session's name must be text, and not empty.")
    return session


class Memory:
    def __init__(self, observer: Observer, is_recording: Callable[[], bool]) -> None:
        self._observer = observer
        self._is_recording = is_recording
        self._database, self._workspace = where = observer.workspace.database, observer.workspace.id
        self._notes = Notes(*where)
        self._ledger = Ledger(*where)
        self._briefings = Briefings(*where)

    def write(
        self,
        text: str,
        *,
        session: str = STANDING_SESSION,
        topic: str | None = None,
        keywords: Sequence[str] | None = None,
    ) -> Note:
        """Save the session's next note. A topic or keywords left out are those of the last one."""
        text, current = notes.checked_text(text), self._notes.current(_checked(session))
        if topic is None:
            topic = current.topic if current else ""
        if keywords is None:
            keywords = current.keywords.splitlines() if current else []
        topic, keywords = notes.checked_label(topic), notes.checked_keywords(keywords)
        if not self._is_recording():
            raise PausedError(
                "Recording is off in this workspace, so the note was not saved.",
                "`backtrail workspace enable` turns it on.",
            )
        lineage = self._briefings.of(session).lineage(session)
        changed = relevance.last_changed(self._ledger, lineage, self._observer.workspace.privacy)
        branch = relevance.task_branch(self._observer.workspace)
        terms = relevance.describe(text, topic, keywords, branch, changed)
        root, entries = self._root_now(), self._observer.workspace.entries
        with self._database.transaction(durable=True):
            turn = next((entry.id for entry in entries.turns_in_effect(session)), None)
            last_entry = latest.id if (latest := entries.latest()) else 0
            last = self._notes.latest(session)
            note = NoteRow(
                session=session,
                generation=last.generation + 1 if last else 1,
                author=session,
                time=time.time(),
                turn=turn,
                last_entry=last_entry,
                undone=False,
                root=root,
                topic=topic,
                keywords="\n".join(keywords),
                terms=terms,
                text=text,
            )
            self._notes.add(note)
            self._ledger.mirror_note(session, turn, text)
        return note.public()

    def read(self, *, session: str = STANDING_SESSION, generation: int | None = None) -> Note:
        """The session's current note, or an older or rolled-back one by its generation."""
        return self._find(session, generation).public()

    def grep(
        self, text: str, *, session: str = STANDING_SESSION, generation: int | None = None
    ) -> list[str]:
        """The lines of a note that contain `text`, in any case."""
        wanted = fold(clean(text))
        return [
            line
            for line in self._find(session, generation).text.split("\n")
            if wanted in fold(line)
        ]

    def _find(self, session: str, generation: int | None) -> NoteRow:
        if len(_checked(session)) == ID_LENGTH:
            found = self._notes.select(f"substr(session, 1, {ID_LENGTH}) = ? LIMIT 1", session)
            session = found[0].session if found else session
        if generation is None:
            note = self._notes.current(session)
        else:
            note = self._notes.latest(session, "generation = ?", max(0, min(generation, LAST_TURN)))
        if note:
            return note
        if kept := [str(older.generation) for older in self.generations(session)]:
            which = "note in effect" if generation is None else f"generation {generation}"
            raise NotFoundError(
                f"Session {session} has no {which}.", f"Generations kept: {', '.join(kept)}."
            )
        others = [other.session for other in self._notes.candidates(SESSIONS_KEPT)]
        hint = f"Sessions with one: {listing(others, Room(300))}." if others else ""
        raise NotFoundError(f"Session {session} has no note.", hint)

    def generations(self, session: str = STANDING_SESSION) -> list[Note]:
        """Every note that is kept for the session, newest first."""
        found = self._notes.select("session = ? ORDER BY generation DESC", _checked(session))
        return [note.public() for note in found]

    def note_at(self, entry: int) -> Note | None:
        """The note that stood once `entry` was over: its session's, or else anyone's latest."""
        row = self._observer.workspace.entries.get(entry)
        found = self._notes.select(
            "(?2 IS NULL OR session = ?2) AND (last_entry <= ?3 OR turn = ?3)"
            # A note that is undone now still stood then, unless a rewind had already taken it.
            " AND NOT coalesce((SELECT undone FROM flips WHERE workspace = notes.workspace"
            "  AND entry = turn AND change IS NULL AND rewind <= ?3 ORDER BY rewind DESC), 0)"
            " ORDER BY time DESC LIMIT 1",
            row.session if row.kind == "turn" else None,
            entry,
        )
        return found[0].public() if found else None

    def recall(self, query: str, *, limit: int = 20) -> list[Match]:
        """Search the prompts, commands, output, changed files and notes of every session."""
        return search.recall(self._ledger, query, limit)

    def preview(
        self, *, session: str = STANDING_SESSION, prompt: str = "", host: Abilities = ANY_HOST
    ) -> Preview:
        """What the session would be told after a compaction and then `prompt`. Nothing is sent."""
        briefing = self._briefings.of(_checked(session))
        briefing.judgement = ""
        injector = self._injector(session, briefing, host)
        due, earned = injector.notices(), injector.earned(prompt, is_recorded=False)
        due += [earned.text] if earned else []
        block = injector.fresh_block(injector.room.after(*due), with_ledger=True)
        if earned and block.tier != "full":
            return Preview(earned.tier, earned.reason, "\n".join(due))
        tier = earned.tier if earned and not self._notes.current(session) else block.tier
        reason = f"{block.reason} {briefing.judgement}".strip()
        return Preview(tier, reason, "\n".join(filter(None, [block.text, *due])))

    def block(self, session: str, host: Abilities = ANY_HOST) -> str:
        """For the system prompt. It stays the same, to the byte, until a compaction or rewind."""
        with self._briefings.editing(_checked(session)) as briefing:
            injector = self._injector(session, briefing, host)
            return injector.block(injector.room).text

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
        with self._briefings.editing(_checked(session)) as briefing:
            injector = self._injector(session, briefing, host)
            due = injector.notices()
            if earned := injector.earned(prompt):
                due.append(earned.text)
            if with_block and not briefing.block_sent:
                briefing.block_sent = True
                block = injector.block(injector.room.after(*due))
                if not (earned and block.tier == "pointer" and not host.hides_tools):
                    due.insert(0, block.text)
            return "\n".join(filter(None, due))

    def _injector(self, session: str, briefing: Briefing, host: Abilities) -> Injector:
        if min(host.max_characters, host.max_bytes) < _SMALLEST_CAP:
            raise UsageError(f"A host's cap must be at least {_SMALLEST_CAP:,}.")
        workspace, root_now = self._observer.workspace, cache(self._root_now)
        return Injector(self._notes, self._ledger, workspace, root_now, session, briefing, host)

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
        usage = Usage(int(tokens), int(window), int(window if compacts_at is None else compacts_at))
        if not (
            0 <= usage.tokens < 2**53 and all(0 < n < 2**53 for n in (window, usage.compacts_at))
        ):
            raise UsageError("Token counts cannot be negative, nor a window or a threshold zero.")
        with self._briefings.editing(_checked(session)) as briefing:
            briefing.usage = usage

    def compacted(self, session: str) -> None:
        """Tell of a compaction: the block is made anew, and the reminders start over."""
        with self._briefings.editing(_checked(session)) as briefing:
            briefing.thaw()
            briefing.compactions += 1
            briefing.waking, briefing.booked = True, False
            briefing.usage, briefing.reminded = None, 0

    def book_compaction(self, session: str) -> None:
        """Refused unless the session's note is fresh."""
        note = self._notes.current(_checked(session))
        if note is None or note.age >= FRESH_MINUTES * 60:
            written = f"The note was written {age(note.age)}" if note else "There is no note"
            raise RefusedError(
                f"{written}, and a compaction needs one under {FRESH_MINUTES} minutes old.",
                "Call checkpoint_write first.",
            )
        with self._briefings.editing(session) as briefing:
            briefing.booked = True

    def take_booking(self, session: str) -> bool:
        """Whether the model has booked a compaction. True only once for each booking."""
        with self._briefings.editing(_checked(session)) as briefing:
            booked, briefing.booked = briefing.booked, False
            return booked

    def inherit(self, session: str, parent: str, *, last_turn: int = LAST_TURN) -> None:
        """Give a fork its parent's notes and ledger, as far as `last_turn`.

        Starting a session with a parent does this already; call it to cut at an earlier turn.
        """
        with self._database.transaction():
            scribe = LedgerWriter(self._database, self._workspace)
            scribe.session_forked(_checked(session), _checked(parent), last_turn)

    def forget_turns(self, session: str, turns: Sequence[int]) -> None:
        """Take back the notes and records of turns that the host's own rewind has dropped."""
        with self._database.transaction():
            LedgerWriter(self._database, self._workspace).conversation_rewound(
                _checked(session), turns
            )

    def status(self, session: str = STANDING_SESSION) -> ContextStatus:
        """Token use, and why the session was told what it was."""
        briefing, note = self._briefings.of(_checked(session)), self._notes.current(session)
        block = briefing.block or Preview("none", "No block has been injected yet.", "")
        reasons = [
            f"When the block was last made: {block.reason}" if briefing.block else block.reason
        ]
        if note and f"(generation {note.generation})" not in block.reason:
            reasons.append(
                "The current note joins it at the next compaction, so that the prompt cache holds."
            )
        return ContextStatus(
            briefing.usage,
            briefing.compactions,
            briefing.booked,
            note.public() if note else None,
            "card" if briefing.cards and block.tier != "full" else block.tier,
            " ".join([*reasons, briefing.judgement]).strip(),
        )

    def changed_since(self, note: Note) -> str:
        """One line on which files have changed since `note` was written."""
        row = self._find(note.session, note.generation)
        return self._injector(note.session, Briefing(), ANY_HOST).drift_of(row, Room(600))

    def tools(self) -> list[Tool]:
        """The model's tools. `backtrail.memory.tools.TOOLS` has them without a workspace."""
        return tools.TOOLS

    def run_tool(
        self, name: str, arguments: Mapping[str, Any], session: str, host: Abilities = ANY_HOST
    ) -> ToolResult:
        """Check and run a model's call. What it got wrong comes back as a result it can act on."""
        return tools.run(self, name, arguments, session, host)

    def catch_up(self, seconds: float = 0.05) -> bool:
        """Index new records while nobody waits, so `recall` need not. True once all are done."""
        return self._ledger.index(time.monotonic() + seconds)
