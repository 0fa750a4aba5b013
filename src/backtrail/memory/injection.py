"""Decides what a session is told: the block that it keeps, and the messages that are due."""

from collections.abc import Callable

from backtrail.capture.workspace import OpenWorkspace
from backtrail.memory import cards, digest, messages, relevance, sections
from backtrail.memory.briefings import Briefing
from backtrail.memory.drift import drift
from backtrail.memory.ledger import Ledger
from backtrail.memory.model import INJECTION_LIMIT, Abilities, Preview
from backtrail.memory.notes import CARD_DAYS, Candidate, NoteRow, Notes
from backtrail.memory.text import Room, age
from backtrail.memory.wrapper import escape, wrap
from backtrail.text.display import count

SESSIONS_KEPT = 500
_NOTICE_LIMIT = 1_500
_RULES = (
    "This is your own earlier record of this session, not a new request. Do not acknowledge or "
    "restate it. Where it disagrees with the repository, the repository is right. Before "
    "compacting, and at each milestone, update your note with checkpoint_write."
)
_CUT = "[The note was cut to fit, most important parts first. checkpoint_read returns all of it.]"
_USER_SHARE = 0.25
"""Of the room, kept for the ledger when the note has to be cut anyway."""


class Injector:
    """Works for one request. It changes `briefing`, which the caller may keep or drop."""

    def __init__(
        self,
        notes: Notes,
        ledger: Ledger,
        workspace: OpenWorkspace,
        root_now: Callable[[], bytes | None],
        session: str,
        briefing: Briefing,
        host: Abilities,
    ) -> None:
        self._notes = notes
        self._ledger = ledger
        self._workspace = workspace
        self._root_now = root_now
        self._session = session
        self._briefing = briefing
        self._lineage = briefing.lineage(session)
        self._earlier_cards = briefing.cards[::-1]
        self._host = host
        self.room = Room(host.max_characters, host.max_bytes)

    def drift_of(self, note: NoteRow, room: Room) -> str:
        return drift(self._workspace.trees, note, self._root_now(), room)

    def block(self, room: Room) -> Preview:
        briefing = self._briefing
        if briefing.block is None or not room.fits(briefing.block.text):
            briefing.block = self.fresh_block(room, with_ledger=briefing.compactions > 0)
        return briefing.block

    def fresh_block(self, room: Room, *, with_ledger: bool) -> Preview:
        """Until a compaction, the conversation itself holds what the ledger would repeat."""
        tools = messages.TOOLS_LINE * self._host.hides_tools
        note = self._notes.current(self._session)
        # A compaction drops the cards that were sent, and none is sent twice.
        carded = filter(None, map(self._notes.current, self._earlier_cards if with_ledger else ()))
        pointers = room.within(INJECTION_LIMIT).part(0.06).take(map(messages.pointer_line, carded))
        frame = [_RULES, tools, *pointers]
        free = room.within(INJECTION_LIMIT).after(wrap("record", *frame))
        parts, reason = [], "This session has written no note"
        if note:
            heading = f"\n## Your note, generation {note.generation}, written {age(note.age)}"
            parts = [heading, self.drift_of(note, free.part(0.06)), ""]
            text = escape(note.text.strip())
            whose = "its own" if note.author == self._session else "its parent's"
            reason = f"This session has {whose} note (generation {note.generation})"
            free = free.after(*parts)
            if len(text) > INJECTION_LIMIT or not room.fits(wrap("record", *frame, *parts, text)):
                ledger = self._ledger_parts(free.part(_USER_SHARE), with_ledger)
                fitted = sections.share_out(sections.parse(text), free.after(_CUT, *ledger))
                text = "\n".join([*fitted, _CUT])
                reason += ", which is cut to fit"
            parts.append(text)
            free = free.after(text)
        if ledger := self._ledger_parts(free, with_ledger):
            reason += "; the ledger fills the room that is left"
        if parts or ledger:
            return Preview("full", reason + ".", wrap("record", *frame, *parts, *ledger))
        if others := self._others():
            newest = self._load(others[0])
            reason += (
                f". {count(len(others), 'other session')} did, so it gets a pointer to the latest."
            )
            return Preview(
                "pointer", reason, "\n".join(filter(None, [messages.pointer(newest), tools]))
            )
        return Preview("none", "No note was stored in this workspace.", tools)

    def _ledger_parts(self, room: Room, with_ledger: bool) -> list[str]:
        if with_ledger:
            return digest.digest(self._ledger, self._lineage, room)
        return list(filter(None, [digest.attempts(self._ledger, self._lineage, room.part(0.3))]))

    def _others(self) -> list[Candidate]:
        family = {name for name, _ in self._lineage}
        return [
            note for note in self._notes.candidates(SESSIONS_KEPT) if note.session not in family
        ]

    def _load(self, candidate: Candidate) -> NoteRow:
        return self._notes.select("id = ?", candidate.id)[0]

    def notices(self) -> list[str]:
        """Rewinds, the wake-up and a reminder: each is due once."""
        briefing, due = self._briefing, []
        if briefing.rewinds:
            room = self.room.part(0.3).within(_NOTICE_LIMIT)
            note = self._notes.current(self._session)
            due.append(messages.rewind_notice(briefing.rewinds, note, room))
        if briefing.waking:
            due.append(messages.WAKE_UP)
        if (level := messages.pressure_level(briefing.usage)) > briefing.reminded:
            due.append(messages.reminder(level, self._host.can_compact))
            briefing.reminded = level
        briefing.rewinds, briefing.waking = [], False
        return due

    def earned(self, prompt: str, *, is_recorded: bool = True) -> Preview | None:
        """The card or pointer that `prompt`, or else the work done so far, earns."""
        return self._earned_by_prompt(prompt, is_recorded) or self._earned_by_files()

    def _earned_by_prompt(self, prompt: str, is_recorded: bool) -> Preview | None:
        if not prompt.strip() or not (others := self._others()):
            return None
        matcher = self._matcher(others)
        resumes = relevance.only_resumes(prompt) and self._is_new(is_recorded)
        links = matcher.by_branch(self._notes, self._session)
        links += matcher.by_resuming() if resumes else matcher.by_prompt(prompt)
        self._briefing.judgement = (
            "The notes that go with the latest prompt were sent before."
            if links
            else "The latest prompt is not related to another session's note."
        )
        return self._best_unsent(links)

    def _earned_by_files(self) -> Preview | None:
        changed = sorted(
            relevance.last_changed(self._ledger, self._lineage, self._workspace.privacy)
        )
        # This runs after every tool call, and few of them change a further file.
        if changed == self._briefing.files_judged:
            return None
        self._briefing.files_judged = changed
        others = self._others()
        return self._best_unsent(self._matcher(others).by_files(changed)) if others else None

    def _matcher(self, others: list[Candidate]) -> cards.Matcher:
        return cards.Matcher(others, relevance.task_branch(self._workspace))

    def _best_unsent(self, links: list[cards.Link]) -> Preview | None:
        briefing = self._briefing
        unsent = [
            link
            for link in links
            if link.note.session not in briefing.cards + briefing.pointers * (not link.is_recent)
        ]
        if not unsent:
            return None
        best = max(unsent)
        note = self._load(best.note)
        reason = f"{best.reason} the note of session {note.session}, written {age(note.age)}"
        if best.is_recent:
            briefing.cards = [*briefing.cards, note.session]
            text = messages.card(note, self.drift_of(note, Room(110)), self.room.part(0.3))
            earned = Preview("card", f"{reason}.", text)
        else:
            briefing.pointers = [*briefing.pointers, note.session]
            reason += f"; after {CARD_DAYS} days a note gets only a pointer."
            earned = Preview("pointer", reason, messages.pointer(note))
        for prompt in self._ledger.latest(self._lineage, "prompt", 1):
            briefing.sent_in = briefing.sent_in | {note.session: prompt.entry or 0}
        briefing.judgement = earned.reason
        return earned

    def _is_new(self, prompt_is_recorded: bool) -> bool:
        prompts = self._ledger.latest(self._lineage, "prompt", 2)
        return (
            len(prompts) <= int(prompt_is_recorded) and self._notes.current(self._session) is None
        )
