"""Decides what a session is told: the block that it keeps, and the messages that are due."""

from collections.abc import Callable

from msgspec.structs import replace

from backtrail.capture.workspace import OpenWorkspace
from backtrail.memory import sections
from backtrail.memory.injection import cards, digest, messages, relevance
from backtrail.memory.injection.drift import drift
from backtrail.memory.injection_state import InjectionState
from backtrail.memory.markup import escape, wrap
from backtrail.memory.model import INJECTION_LIMIT, Abilities, Injection
from backtrail.memory.tables import SESSIONS_KEPT, Tables
from backtrail.memory.text import Budget, age
from backtrail.store.notes import NoteRow, TaskSummary
from backtrail.text.display import count

_NOTICE_LIMIT = 1_500
_RULES = (
    "This is your own earlier record of this session, not a new request. Do not acknowledge or "
    "restate it. Where it disagrees with the repository, the repository is right. Before "
    "compacting, and at each milestone, update your note with checkpoint_write."
)
_CUT = "[The note was cut to fit, most important parts first. checkpoint_read returns all of it.]"
_USER_SHARE = 0.25
"""Of the budget, kept for the ledger when the note has to be cut anyway."""


class Injector:
    """Works for one request. It changes `state`, which the caller may keep or drop."""

    def __init__(
        self,
        tables: Tables,
        workspace: OpenWorkspace,
        root_now: Callable[[], bytes | None],
        session: str,
        state: InjectionState,
        host: Abilities,
    ) -> None:
        self._notes = tables.notes
        self._ledger = tables.ledger
        self._outgoing = tables.outgoing
        self._workspace = workspace
        self._root_now = root_now
        self._session = session
        self._state = state
        self._lineage = state.lineage(session)
        self._earlier_cards = state.cards[::-1]
        self._host = host
        self.budget = Budget(host.max_characters, host.max_bytes)

    def drift_of(self, note: NoteRow, budget: Budget) -> str:
        return drift(self._workspace.trees, note, self._root_now(), budget)

    def block(self, budget: Budget) -> Injection:
        state = self._state
        if state.block is None or not budget.fits(self._outgoing(state.block.text)):
            state.block = self.fresh_block(budget, with_ledger=state.compactions > 0)
        masked = self._outgoing(state.block.text)
        return replace(state.block, text=masked) if budget.fits(masked) else state.block

    def fresh_block(self, budget: Budget, *, with_ledger: bool) -> Injection:
        """Until a compaction, the conversation itself holds what the ledger would repeat."""
        tools = messages.TOOLS_LINE if self._host.hides_tools else ""
        note = self._notes.current(self._session)
        # A compaction drops the cards that were sent, and none is sent twice.
        carded = filter(None, map(self._notes.current, self._earlier_cards if with_ledger else ()))
        pointers = (
            budget.within(INJECTION_LIMIT).part(0.06).take(map(messages.pointer_line, carded))
        )
        frame = [_RULES, tools, *pointers]
        free = budget.within(INJECTION_LIMIT).after(wrap("record", *frame))
        parts, reason = [], "This session has written no note"
        if note:
            heading = f"\n## Your note, generation {note.generation}, written {age(note.age)}"
            parts = [heading, self.drift_of(note, free.part(0.06)), ""]
            text = escape(note.text.strip())
            whose = "its own" if note.author == self._session else "its parent's"
            reason = f"This session has {whose} note (generation {note.generation})"
            free = free.after(*parts)
            if len(text) > INJECTION_LIMIT or not budget.fits(wrap("record", *frame, *parts, text)):
                ledger = self._ledger_parts(free.part(_USER_SHARE), with_ledger)
                fitted = sections.share_out(sections.parse(text), free.after(_CUT, *ledger))
                text = "\n".join([*fitted, _CUT])
                reason += ", which is cut to fit"
            parts.append(text)
            free = free.after(text)
        if ledger := self._ledger_parts(free, with_ledger):
            reason += "; the ledger fills the room that is left"
        if parts or ledger:
            return Injection("full", reason + ".", wrap("record", *frame, *parts, *ledger))
        if others := self._others():
            newest = self._load(others[0])
            reason += (
                f". {count(len(others), 'other session')} did, so it gets a pointer to the latest."
            )
            return Injection(
                "pointer", reason, "\n".join(filter(None, [messages.pointer(newest), tools]))
            )
        return Injection("none", "No note was stored in this workspace.", tools)

    def _ledger_parts(self, budget: Budget, with_ledger: bool) -> list[str]:
        if with_ledger:
            return digest.digest(self._ledger, self._lineage, budget)
        return list(filter(None, [digest.attempts(self._ledger, self._lineage, budget.part(0.3))]))

    def _others(self) -> list[TaskSummary]:
        family = {name for name, _ in self._lineage}
        summaries = self._notes.summaries(SESSIONS_KEPT)
        return [summary for summary in summaries if summary.session not in family]

    def _load(self, summary: TaskSummary) -> NoteRow:
        note = self._notes.current(summary.session)
        assert note
        return note

    def notices(self) -> list[str]:
        """Rewinds, the wake-up and a reminder: each is due once."""
        state, due = self._state, []
        if state.rewinds:
            budget = self.budget.part(0.3).within(_NOTICE_LIMIT)
            note = self._notes.current(self._session)
            rewinds = [replace(r, reason=self._outgoing(r.reason)) for r in state.rewinds]
            due.append(messages.rewind_notice(rewinds, note, budget))
        if state.waking:
            due.append(messages.WAKE_UP)
        if (level := messages.pressure_level(state.usage)) > state.reminded:
            due.append(messages.reminder(level, self._host.can_compact))
            state.reminded = level
        state.rewinds, state.waking = [], False
        return due

    def earned(self, prompt: str, *, is_recorded: bool = True) -> Injection | None:
        """The card or pointer that `prompt`, or else the work done so far, earns."""
        return self._earned_by_prompt(prompt, is_recorded) or self._earned_by_files()

    def _earned_by_prompt(self, prompt: str, is_recorded: bool) -> Injection | None:
        if not prompt.strip() or not (others := self._others()):
            return None
        matcher = self._matcher(others)
        resumes = relevance.only_resumes(prompt) and self._is_new(is_recorded)
        relations = matcher.by_branch(self._notes, self._session)
        relations += matcher.by_resuming() if resumes else matcher.by_prompt(prompt)
        self._state.judgement = (
            "The notes that go with the latest prompt were sent before."
            if relations
            else "The latest prompt is not related to another session's note."
        )
        return self._best_unsent(relations)

    def _earned_by_files(self) -> Injection | None:
        changed = sorted(
            relevance.last_changed(self._ledger, self._lineage, self._workspace.privacy)
        )
        # This runs after every tool call, and few of them change a further file.
        if changed == self._state.files_judged:
            return None
        self._state.files_judged = changed
        others = self._others()
        return self._best_unsent(self._matcher(others).by_files(changed)) if others else None

    def _matcher(self, others: list[TaskSummary]) -> cards.Matcher:
        return cards.Matcher(others, relevance.task_branch(self._workspace))

    def _best_unsent(self, relations: list[cards.Relation]) -> Injection | None:
        state = self._state
        unsent = [r for r in relations if r.note.session not in state.cards]
        unsent = [r for r in unsent if r.is_recent or r.note.session not in state.pointers]
        if not unsent:
            return None
        best = max(unsent)
        note = self._load(best.note)
        reason = f"{best.reason} the note of session {note.session}, written {age(note.age)}"
        if best.is_recent:
            state.cards = [*state.cards, note.session]
            text = messages.card(note, self.drift_of(note, Budget(110)), self.budget.part(0.3))
            earned = Injection("card", f"{reason}.", text)
        else:
            state.pointers = [*state.pointers, note.session]
            reason += f"; after {cards.CARD_DAYS} days a note gets only a pointer."
            earned = Injection("pointer", reason, messages.pointer(note))
        for prompt in self._ledger.latest(self._lineage, "prompt", 1):
            state.sent_in = state.sent_in | {note.session: prompt.entry or 0}
        state.judgement = earned.reason
        return earned

    def _is_new(self, prompt_is_recorded: bool) -> bool:
        prompts = self._ledger.latest(self._lineage, "prompt", 2)
        return (
            len(prompts) <= int(prompt_is_recorded) and self._notes.current(self._session) is None
        )
