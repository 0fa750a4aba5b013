"""Decides what a session is told: the block that it keeps, and the messages that are due."""

import time
import zlib

from msgspec.structs import replace

from backtrail.memory.brief import Brief
from backtrail.memory.injection import cards, first_steps, messages, relevance
from backtrail.memory.injection.blocks import LABELS, Blocks
from backtrail.memory.injection_state import InjectionState
from backtrail.memory.model import INJECTION_LIMIT, Abilities, Injection
from backtrail.memory.text import Budget, age
from backtrail.store.notes import TaskSummary
from backtrail.text.display import count

_NOTICE_LIMIT = 1_500
_EARLY = 4
"""The prompts during which a session with no note can come up."""
_RULES = (
    "This is your own earlier record of this session, and replaces any before it. It is not a new "
    "request: do not acknowledge or restate it. Where it disagrees with the repository, the "
    f"repository is right. {LABELS} Before compacting, and at each milestone, update your note "
    "with checkpoint_write."
)


class Injector:
    """Works for one request. It changes `state`, which the caller may keep or drop."""

    def __init__(
        self, blocks: Blocks, session: str, state: InjectionState, host: Abilities
    ) -> None:
        self._blocks = blocks
        self._tables = tables = blocks.tables
        self._notes, self._ledger = tables.notes, tables.ledger
        self._session = session
        self._state = state
        self._lineage = state.lineage(session)
        self._earlier_cards = state.cards[::-1]
        self._host = host
        self.budget = Budget(host.max_characters, host.max_bytes)

    def block(self, budget: Budget, *, with_pins: bool) -> Injection:
        state, outgoing = self._state, self._tables.outgoing
        if state.block is None or not budget.fits(outgoing(state.block.text)):
            state.pins = {} if with_pins else state.pins
            pins = self.pins(budget.part(0.5)) if with_pins else ""
            block = self.fresh_block(budget.after(pins), whole=state.compactions > 0)
            state.block = replace(block, text="\n".join(filter(None, [pins, block.text])))
        masked = outgoing(state.block.text)
        return replace(state.block, text=masked) if budget.fits(masked) else state.block

    def fresh_block(self, budget: Budget, *, whole: bool) -> Injection:
        """Until a compaction, the conversation itself holds what the `whole` brief would repeat."""
        tools = messages.TOOLS_LINE if self._host.hides_tools else ""
        # A compaction drops the cards that were sent, and none is sent twice.
        lines = filter(None, map(self._pointer_line, self._earlier_cards if whole else ()))
        frame = [_RULES, tools, *budget.within(INJECTION_LIMIT).part(0.06).take(lines)]
        brief = Brief(self._tables, self._lineage)
        text, is_cut = self._blocks.compose("record", frame, brief, budget, whole=whole)
        reason = "This session has written no note"
        if note := self._notes.current(self._session):
            whose = "its own" if note.author == self._session else "its parent's"
            reason = f"This session has {whose} note (generation {note.generation})"
            reason += ", which is cut to fit" if is_cut else ""
        if text:
            ending = "; its brief fills the room that is left." if whole else "."
            return Injection("full", reason + ending, text)
        family = dict(self._lineage)
        noted = [s.session for s in self._notes.summaries(100) if s.session not in family]
        if noted:
            reason += f". {count(len(noted), 'other session')} did, so it gets a pointer"
            pointer = messages.pointer(self._pointer_line(noted[0]))
            text = "\n".join(filter(None, [pointer, tools]))
            return Injection("pointer", f"{reason} to the latest.", text)
        return Injection("none", "No note was stored in this project.", tools)

    def _pointer_line(self, session: str) -> str:
        if note := self._notes.current(session):
            return messages.note_pointer(note)
        row = self._tables.briefs.of(session)
        return messages.brief_pointer(row) if row else ""

    def pins(self, budget: Budget) -> str:
        """Those that are new or changed. What does not fit stays due."""
        told, pins = self._state.pins, self._ledger.pins()
        hashes = {pin.id: zlib.crc32(pin.text.encode()) for pin in pins}
        if hashes == told:
            return ""
        due = [pin for pin in pins if told.get(pin.id) != hashes[pin.id]]
        text, fitted = messages.pins(due, sorted(told.keys() - hashes), budget)
        waiting = {pin.id for pin in due[fitted:]}
        self._state.pins = {id: hashes[id] for id in hashes if id not in waiting}
        return text

    def notices(self) -> list[str]:
        """Rewinds, the wake-up and a reminder: each is due once."""
        state, due = self._state, []
        if state.rewinds:
            budget = self.budget.part(0.3).within(_NOTICE_LIMIT)
            note = self._notes.current(self._session)
            rewinds = [replace(r, reason=self._tables.outgoing(r.reason)) for r in state.rewinds]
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
        if earned := self._earned_by_prompt(prompt, is_recorded):
            return earned
        changed = relevance.last_changed(self._tables, self._lineage)
        earned = self._earned_by_files(sorted(changed))
        return earned or (None if prompt else self._earned_by_first_steps(changed))

    def _earned_by_prompt(self, prompt: str, is_recorded: bool) -> Injection | None:
        if not prompt.strip() or not (others := self._others()):
            return None
        matcher = self._matcher(others)
        is_new = self._is_new(is_recorded)
        if is_new and relevance.only_resumes(prompt):
            relations = matcher.by_resuming(self._tables, self._session)
        else:
            relations = matcher.by_note(prompt) + matcher.by_name(prompt)
            # Once a session has changed files, its prompts are about its own work.
            if is_new or not self._ledger.changed_files(self._lineage, 1):
                relations += matcher.by_continuation(
                    self._tables, self._session, prompt, is_new=is_new
                )
        self._state.judgement = (
            "The cards that go with the latest prompt were sent before."
            if relations
            else "The latest prompt is not related to another session's work."
        )
        return self._best_unsent(relations)

    def _earned_by_files(self, changed: list[str]) -> Injection | None:
        # This runs after every tool call, and few of them change a further file.
        if changed == self._state.files_judged:
            return None
        self._state.files_judged = changed
        others = self._others()
        return self._best_unsent(self._matcher(others).by_files(changed)) if others else None

    def _earned_by_first_steps(self, changed: list[str]) -> Injection | None:
        state, tables, session = self._state, self._tables, self._session
        # A fork's first turn is not its conversation's.
        if state.cards or state.ancestors or state.steps_judged >= first_steps.LIMIT:
            return None
        if len(steps := first_steps.taken(tables, session)) == state.steps_judged:
            return None
        state.steps_judged = len(steps)
        if not (asked := first_steps.request(tables, session)) or not (others := self._others()):
            return None
        work = first_steps.described(asked, steps, changed)
        relations = self._matcher(others).by_first_steps(tables, session, asked.text, work)
        return self._best_unsent(relations)

    def _others(self) -> list[TaskSummary]:
        """Every session has a brief, so late in a long one a match with one is mostly chance."""
        is_early = self._ledger.count_prompts(self._lineage[:1], 0, _EARLY + 1) <= _EARLY
        return cards.summaries(self._tables, dict(self._lineage), with_briefs=is_early)

    def _matcher(self, others: list[TaskSummary]) -> cards.Matcher:
        return cards.Matcher(others, relevance.task_branch(self._blocks.workspace))

    def _best_unsent(self, relations: list[cards.Relation]) -> Injection | None:
        state = self._state
        unsent = [r for r in relations if r.summary.session not in state.cards]
        unsent = [r for r in unsent if r.is_recent or r.summary.session not in state.pointers]
        if not unsent:
            return None
        best = max(unsent)
        when, session = best.summary.time, best.summary.session
        reason = f"{best.reason} session {session}, last active {age(time.time() - when)}"
        if best.is_recent:
            state.cards = [*state.cards, session]
            earned = Injection("card", f"{reason}.", self._card(session))
        else:
            state.pointers = [*state.pointers, session]
            reason += f"; after {cards.CARD_DAYS} days a note gets only a pointer."
            earned = Injection("pointer", reason, messages.pointer(self._pointer_line(session)))
        for prompt in self._ledger.latest(self._lineage, "prompt", 1):
            state.sent_in = state.sent_in | {session: prompt.entry or 0}
        state.judgement = earned.reason
        return earned

    def _card(self, session: str) -> str:
        blocks, budget = self._blocks, self.budget.part(0.3)
        brief, note = blocks.brief_of(session), self._notes.current(session)
        row = self._tables.briefs.of(session)
        if note and (row is None or note.age < cards.CARD_DAYS * 86400):
            return messages.note_card(note, brief, blocks.drift_of(note, Budget(110)), budget)
        assert row
        goal = blocks.goal_of(brief)
        return messages.brief_card(row, brief, goal, blocks.staleness(brief), budget)

    def _is_new(self, prompt_is_recorded: bool) -> bool:
        """A session that began with a plan has had no prompt, but it has replied."""
        latest, lineage = self._ledger.latest, self._lineage
        is_first = len(latest(lineage, "prompt", 2)) <= int(prompt_is_recorded)
        return is_first and not (latest(lineage, "reply", 1) or self._notes.current(self._session))
