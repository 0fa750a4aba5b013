"""Carries out hosts' events on one workspace. It never raises: the agent must go on."""

import logging
import time
from collections.abc import Iterable

from msgspec.structs import replace

from backtrail.api import Workspace
from backtrail.engine import Engine
from backtrail.errors import BacktrailError, PausedError
from backtrail.hosts import events
from backtrail.hosts.events import Event, Reply
from backtrail.memory.model import Abilities, ToolResult

FIRST_SNAPSHOT_SECONDS = 30
"""How long a writing tool waits for a workspace's first snapshot."""
_RECORDING = (events.TurnStarted, events.StepStarted, events.StepEnded)
_SESSIONS_REMEMBERED = 1000


class Dispatcher:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.workspace = Workspace(engine.root, engine.places, engine)
        self._told: dict[str, set[str]] = {}
        """For each session that this process has met, the warnings given in its current turn."""
        self._waited_in_vain = False

    def knows(self, session: str) -> bool:
        """Whether this process has already served the session, which then belongs here."""
        return session in self._told

    def handle(
        self, host: str, abilities: Abilities, session: str, batch: Iterable[Event]
    ) -> Reply:
        reply, batch = Reply(), list(batch)
        if not self.knows(session):
            if len(self._told) >= _SESSIONS_REMEMBERED:
                del self._told[next(iter(self._told))]
            self._told[session] = set()
            # A service can start in the middle of a session.
            if not any(isinstance(event, events.SessionStarted) for event in batch):
                batch.insert(0, events.SessionStarted())
        told = self._told[session]
        for event in batch:
            if isinstance(event, events.TurnStarted):
                told.clear()
            self._handle_safely(host, abilities, session, event, reply)
        reply.warnings = [text for text in dict.fromkeys(reply.warnings) if text not in told]
        told.update(reply.warnings)
        return reply

    def _handle_safely(
        self, host: str, abilities: Abilities, session: str, event: Event, reply: Reply
    ) -> None:
        try:
            if isinstance(event, events.StepStarted):
                self._wait_for_first_snapshot(event.call.deadline)
            with self.engine.batch():
                _carry_out(self.workspace, host, abilities, session, event, reply)
            return
        except PausedError:
            reply.paused = True
            return
        except BacktrailError as error:
            cause = str(error)
        except Exception as error:
            logging.exception("%s failed", type(event).__name__)
            cause = f"It has a bug: {error!r}."
        if isinstance(event, events.ToolCalled):
            reply.tool_result = ToolResult(cause, is_error=True)
        elif isinstance(event, _RECORDING):
            reply.unprotected = True
            reply.warnings.append(f"Backtrail: this turn is unprotected. {cause}")

    def _wait_for_first_snapshot(self, deadline: float | None) -> None:
        # Only the first writing tool waits, and it leaves time to capture what it names.
        if not self._waited_in_vain:
            left = deadline - time.time() - 3 if deadline else FIRST_SNAPSHOT_SECONDS
            seconds = max(0, min(FIRST_SNAPSHOT_SECONDS, left))
            self._waited_in_vain = not self.engine.wait_for_first_snapshot(seconds)


def _carry_out(
    workspace: Workspace, host: str, abilities: Abilities, session: str, event: Event, reply: Reply
) -> None:
    recorder, memory = workspace.recorder, workspace.memory
    match event:
        case events.SessionStarted(parent):
            recorder.start_session(session, host, parent)
        case events.SessionEnded():
            recorder.end_session(session)
        case events.TurnStarted(prompt):
            reply.turn = recorder.begin_turn(prompt, session, host)
            reply.warnings += [f"Backtrail: {notice}" for notice in workspace.overview.notices()]
        case events.TurnEnded(interrupted):
            recorder.end_turn(session, interrupted=interrupted)
        case events.AgentStarted(agent):
            turns = workspace.history.log(session=session, limit=5)
            turn = next((entry.id for entry in turns if entry.kind == "turn"), None)
            recorder.set_fact(session, f"agent {agent}", turn)
        case events.StepStarted(call):
            if call.agent and call.turn is None:
                call = replace(call, turn=recorder.fact(session, f"agent {call.agent}"))
            begun = recorder.begin_step(call, session, host)
            reply.turn = begun.turn
            if begun.warning:
                reply.unprotected = True
                reply.warnings.append(f"Backtrail: {begun.warning}")
        case events.StepEnded(key, outcome):
            recorder.end_step(key, outcome, session)
        case events.UsageReported(tokens, window, compacts_at):
            memory.report_usage(session, tokens, window, compacts_at)
        case events.Compacted():
            memory.compacted(session)
        case events.BlockWanted():
            reply.block = memory.block(session, abilities)
        case events.MessagesWanted(prompt, with_block):
            reply.messages = memory.messages(
                session, abilities, prompt=prompt, with_block=with_block
            )
        case events.ToolCalled(name, arguments):
            reply.tool_result = memory.run_tool(name, arguments, session, abilities)
