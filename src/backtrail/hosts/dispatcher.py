"""Carries out hosts' events on one workspace. It never raises: the agent must go on."""

import logging
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TypeVar

from msgspec.structs import replace

from backtrail.api import Workspace
from backtrail.engine import Engine
from backtrail.errors import BacktrailError, PausedError
from backtrail.hosts import events, guard, tools
from backtrail.hosts.conversation import Conversation
from backtrail.hosts.events import Event, Reply
from backtrail.hosts.readers.follower import Follower
from backtrail.hosts.state import SubagentBriefings, SubagentTurns
from backtrail.memory.model import Abilities, ToolResult
from backtrail.record.model import ToolCall
from backtrail.spanning.recording import patience
from backtrail.text.catalogue import ENGLISH, _, using
from backtrail.text.message import error_text, with_hint

V = TypeVar("V")

_RECORDING = (events.TurnStarted, events.StepStarted, events.StepEnded)
_BRIEFINGS_KEPT = 20


def remember(table: dict[str, V], key: str, value: V, limit: int = 1000) -> V:
    """Add to a table that drops its oldest item when it is full."""
    table[key] = value
    if len(table) > limit:
        del table[next(iter(table))]
    return value


def cause_of(error: Exception) -> str:
    """For the user. An error that was not foreseen is also logged."""
    if isinstance(error, BacktrailError):
        return error_text(error)
    logging.error("An event failed", exc_info=error)
    return _("It has a bug: {error}.").format(error=repr(error))


def unprotected(cause: str) -> str:
    return _("Backtrail: this turn is unprotected. {cause}").format(cause=cause)


@dataclass
class _Session:
    name: str
    host: str
    abilities: Abilities
    turn: int | None = None
    told: set[str] = field(default_factory=set)
    """The warnings given in its current turn."""


class Dispatcher:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.workspace = Workspace(engine.root, engine.places, engine)
        self.follower = Follower(engine, self.workspace)
        self._sessions: dict[str, _Session] = {}
        self._waited_in_vain = False

    def knows(self, session: str) -> bool:
        """Whether this process has already served the session, which then belongs here."""
        return session in self._sessions

    def is_following(self) -> bool:
        """Whether files move with a conversation."""
        return self.workspace.recorder.is_recording() and self._engine.settings.follow_conversation

    def together(self, session: str) -> AbstractContextManager[object]:
        """Keeps other requests out, unless this one may have to wait for a first snapshot."""
        is_settled = self.knows(session) and self._engine.wait_for_first_snapshot(0)
        return self._engine.batch() if is_settled else nullcontext()

    def handle(self, host: str, abilities: Abilities, name: str, batch: Iterable[Event]) -> Reply:
        reply, batch = Reply(), list(batch)
        if (session := self._sessions.get(name)) is None:
            session = remember(self._sessions, name, _Session(name, host, abilities))
            # A service can start in the middle of a session.
            if not any(isinstance(event, events.SessionStarted) for event in batch):
                batch.insert(0, events.SessionStarted())
        self.follower.prepare_for(name, batch)
        for event in batch:
            self._handle_safely(session, event, reply)
        warnings = dict.fromkeys(reply.warnings)
        reply.warnings = [text for text in warnings if text not in session.told]
        session.told.update(warnings)
        return reply

    def _handle_safely(self, session: _Session, event: Event, reply: Reply) -> None:
        try:
            if isinstance(event, events.StepStarted):
                self._guard_wipes(event, reply)
                if reply.ruling is None or reply.ruling.action == "warn":
                    self._wait_for_first_snapshot(event.call)
                elif reply.ruling.action == "refuse":
                    return
            with self.together(session.name):
                self._carry_out(session, event, reply)
        except PausedError:
            pass
        except Exception as error:
            is_for_model = isinstance(event, events.ToolCalled)
            with using(ENGLISH) if is_for_model else nullcontext():
                cause = cause_of(error)
            if is_for_model:
                reply.tool_result = ToolResult(cause, is_error=True)
            elif isinstance(event, _RECORDING):
                reply.unprotected = True
                reply.warnings.append(unprotected(cause))

    def _guard_wipes(self, event: events.StepStarted, reply: Reply) -> None:
        """Before the step, so that no slow snapshot or fault lets one through."""
        workspace = self.workspace
        if event.call.command:
            reply.ruling = guard.on_wipes(event.call, workspace.places, workspace.root, event.means)
        if reply.ruling and not workspace.recorder.is_recording():
            reply.ruling = None

    def _wait_for_first_snapshot(self, call: ToolCall) -> None:
        # Only the first writing tool waits.
        if not self._waited_in_vain:
            self._waited_in_vain = not self._engine.wait_for_first_snapshot(patience(call))

    def _carry_out(self, session: _Session, event: Event, reply: Reply) -> None:
        workspace, name, abilities = self.workspace, session.name, session.abilities
        recorder, memory = workspace.recorder, workspace.memory
        conversation = Conversation(workspace, name)
        match event:
            case events.SessionStarted(parent):
                recorder.start_session(name, session.host, parent)
            case events.SessionEnded():
                recorder.end_session(name)
            case events.TurnStarted(prompt, gets_key):
                session.told.clear()
                session.turn = recorder.begin_turn(prompt, name, session.host)
                if gets_key:
                    conversation.add_turn(session.turn)
                reply.warnings += map(_signed, workspace.overview.notices())
            case events.TurnEnded(interrupted):
                recorder.end_turn(name, interrupted=interrupted)
            case events.PromptNamed(key, number):
                conversation.name_latest(key, number)
            case events.PromptDeleted(key):
                conversation.forget(key)
            case events.ConversationRewound(since, before):
                reply.warnings += conversation.left_behind(conversation.forget_span(since, before))
            case events.RewindSuspected():
                conversation.suspect_rewind()
            case events.AgentStarted(agent):
                subagents = recorder.session_state(name, SubagentTurns)
                turn = next((turn.id for turn in conversation.turns(limit=5)), None)
                remember(subagents.turns, agent, turn)
                recorder.save_session_state(name, subagents)
            case events.StepStarted(call):
                self._begin_step(session, call, event.means, reply)
            case events.StepEnded(key, outcome):
                recorder.end_step(key, outcome, name)
            case events.Said(record):
                self.follower.take(session.host, name, record)
            case events.HooksEnded():
                recorder.end_hooks(name)
            case events.UsageReported(tokens, window, compacts_at):
                memory.report_usage(name, tokens, window, compacts_at)
            case events.Compacted():
                memory.compacted(name)
            case events.BlockWanted():
                reply.block = memory.block(name, abilities)
            case events.BriefingWanted(agent):
                reply.block = self._briefing(session, agent)
            case events.MessagesWanted(can_compact=True) if memory.take_booking(name):
                reply.compact = True
            case events.MessagesWanted(prompt, with_block):
                reply.messages = memory.messages(
                    name, abilities, prompt=prompt, with_block=with_block
                )
            case events.ToolCalled(tool, arguments, is_approved):
                reply.tool_result = tools.run(
                    workspace, tool, arguments, name, abilities, is_approved=is_approved
                )

    def _begin_step(
        self, session: _Session, call: ToolCall, means: guard.Means, reply: Reply
    ) -> None:
        recorder = self.workspace.recorder
        if call.agent and call.turn is None:
            subagents = recorder.session_state(session.name, SubagentTurns)
            call = replace(call, turn=subagents.turns.get(call.agent))
        begun = recorder.begin_step(call, session.name, session.host)
        reply.ruling = reply.ruling or guard.on_hazards(begun.hazards, self.workspace.places, means)
        if begun.turn != session.turn:
            session.turn = begun.turn
            Conversation(self.workspace, session.name).extend_latest(begun.turn)
        if begun.warning:
            reply.unprotected = True
            reply.warnings.append(_signed(begun.warning))

    def _briefing(self, session: _Session, agent: str) -> str:
        recorder, memory = self.workspace.recorder, self.workspace.memory
        briefings = recorder.session_state(session.name, SubagentBriefings)
        if (text := briefings.texts.get(agent)) is None:
            text = memory.preview(session=session.name, host=session.abilities).text
            if agent:
                remember(briefings.texts, agent, text, _BRIEFINGS_KEPT)
                recorder.save_session_state(session.name, briefings)
        return text


def _signed(message: str) -> str:
    return f"Backtrail: {with_hint(message)}"
