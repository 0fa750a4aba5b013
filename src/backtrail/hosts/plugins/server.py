"""Answers the JavaScript shims: turns their events into the common ones, and runs their menus."""

import json
import logging
import secrets
from functools import cache
from typing import TypeVar

import msgspec

from backtrail.errors import BacktrailError
from backtrail.hosts import events, registry, tools
from backtrail.hosts.conversation import Consent, Conversation, notice_of, some
from backtrail.hosts.dispatcher import Dispatcher
from backtrail.hosts.heartbeat import Heartbeat
from backtrail.hosts.plugins import protocol
from backtrail.hosts.plugins.menus import Caller, Flow, Menus
from backtrail.hosts.plugins.protocol import Line, Notification, PluginRequest, Response
from backtrail.hosts.plugins.user_commands import Overlap, claim_of
from backtrail.platform.sockets import Channel
from backtrail.service import wire

K = TypeVar("K")
V = TypeVar("V")

_REMEMBERED = 200
_UNPROTECTED = Line("! unprotected", "warning")
_SUMMARY = (
    "The earlier conversation was compacted at your own request. Your note and the user's "
    "requests are in your record; checkpoint_read returns the note and searches the rest."
)
_MAIN_AGENT_ONLY = "Only the main agent can use this tool. Put what matters in your report to it."
_REVERTED = "reverted"
_heartbeat = Heartbeat()


def serve(dispatcher: Dispatcher, menus: Menus, channel: Channel, payload: bytes) -> None:
    with _heartbeat.beating(channel):
        response = _server_of(dispatcher, menus).answer(payload)
    channel.send(wire.DONE, protocol.encode(response))


def _remember(table: dict[K, V], key: K, value: V) -> None:
    table[key] = value
    if len(table) > _REMEMBERED:
        del table[next(iter(table))]


def _session_in(transcript: str | None) -> str | None:
    try:
        with open(transcript or "", "rb") as file:
            return str(json.loads(file.readline())["id"])
    except (OSError, ValueError, KeyError):
        return None


class PluginServer:
    def __init__(self, dispatcher: Dispatcher, menus: Menus) -> None:
        self._dispatcher = dispatcher
        self._workspace = dispatcher.workspace
        self._menus = menus
        self._open_menus: dict[str, tuple[Caller, Flow[Response]]] = {}
        """Those that wait for an answer, by token."""
        self._turns: dict[str, int | None] = {}
        self._agent_blocks: dict[str, str] = {}
        self._overlaps: dict[str, Overlap] = {}

    def answer(self, payload: bytes) -> Response:
        """It never raises: the agent must go on."""
        try:
            request = protocol.decode(payload)
            if isinstance(request.event, protocol.Ping):
                self._workspace.recorder.is_recording()
                return Response()
        except msgspec.DecodeError as error:
            return _failure(f"Its shim is out of date ({error}). Run `backtrail install` again.")
        except BacktrailError:
            return Response()
        try:
            return self._dispatch(request)
        except BacktrailError as error:
            cause = str(error)
        except Exception as error:
            logging.exception("%s failed", type(request.event).__name__)
            cause = f"It has a bug: {error!r}."
        match request.event:
            case protocol.Command() | protocol.Answer():
                return Response(notices=[Notification(cause, "error")])
            case protocol.Navigation() | protocol.Reverted() | protocol.SessionStart(consent=str()):
                return Response(
                    notices=[Notification(f"The files were not moved. {cause}", "error")]
                )
            case protocol.Prompt() | protocol.ToolStart() | protocol.OwnToolCall():
                return _failure(cause)
        return Response()

    def _handle(
        self, request: PluginRequest, *batch: events.Event
    ) -> tuple[events.Reply, Response]:
        abilities = registry.plugin_adapter(request.host).abilities
        reply = self._dispatcher.handle(request.host, abilities, request.session, batch)
        response = Response(
            notices=[Notification(warning, "warning") for warning in reply.warnings],
            status=_UNPROTECTED if reply.unprotected else None,
            messages=reply.messages,
        )
        return reply, response

    def _dispatch(self, request: PluginRequest) -> Response:
        thread = Conversation(self._workspace, request.session)
        match event := request.event:
            case protocol.ToolStart():
                return self._begin_step(request, event, thread)
            case protocol.ToolEnd(key=key, outcome=outcome):
                key = f"{request.agent}/{key}" if request.agent else key
                return self._handle(request, *self._overlap(request).end_step(key, outcome))[1]
            case protocol.UserCommand(key=key, line=line, cwd=cwd):
                root, home = self._workspace.root, self._workspace.places.user_home
                claim = claim_of(key, line, cwd, root, home)
                return self._handle(request, *self._overlap(request).begin_command(claim))[1]
            case protocol.UserCommandEnded(key=key):
                return self._handle(request, *self._overlap(request).end_command(key))[1]
            case protocol.SessionStart():
                self._overlaps.pop(request.session, None)
                return self._start(request, event, thread)
            case protocol.SessionEnd():
                return self._handle(request, events.SessionEnded())[1]
            case protocol.Prompt(prompt=prompt):
                return self._begin_turn(request, prompt, thread)
            case protocol.PromptKey(key=key, number=number):
                thread.name_latest(key, number)
            case protocol.PromptDeletion(key=key):
                thread.forget(key)
            case protocol.AgentIdle(interrupted=interrupted):
                self._overlap(request).end_turn()
                return self._handle(request, events.TurnEnded(interrupted))[1]
            case protocol.SubagentStart():
                return self._handle(request, events.AgentStarted(request.agent))[1]
            case protocol.CompactionEnd():
                return self._handle(request, events.Compacted())[1]
            case protocol.BlockQuery():
                return Response(block=self._block(request))
            case protocol.MessagesQuery():
                return self._brief(request, event)
            case protocol.OwnToolCall():
                return self._run_tool(request, event)
            case protocol.Command():
                self._handle(request, events.SessionStarted())
                caller = self._caller(request, event)
                return self._advance(caller, self._menus.run_command(caller, event), None)
            case protocol.Answer():
                return self._resume(event)
            case protocol.Navigation():
                return self._move(request, event, thread)
            case protocol.Reverted(key=key):
                return self._follow_revert(request, key, thread)
        return Response()

    def _overlap(self, request: PluginRequest) -> Overlap:
        if request.session not in self._overlaps:
            _remember(self._overlaps, request.session, Overlap())
        return self._overlaps[request.session]

    def _status(self) -> Line:
        if not self._workspace.recorder.is_recording():
            return Line("○ paused", "muted")
        if self._dispatcher.engine.settings.follow_conversation:
            return Line("● following", "success")
        return Line("● recording", "accent")

    def _is_following(self) -> bool:
        recording = self._workspace.recorder.is_recording()
        return recording and self._dispatcher.engine.settings.follow_conversation

    def _start(
        self, request: PluginRequest, event: protocol.SessionStart, thread: Conversation
    ) -> Response:
        parent = (event.parent or _session_in(event.parent_file)) if thread.is_new() else None
        reply, response = self._handle(request, events.SessionStarted(parent))
        response.status = self._status()
        if parent and not reply.paused:
            try:
                if event.consent:
                    response.notices += self._follow(thread, event.consent).notices
            finally:
                thread.inherit(parent, {key: event.renamed.get(key, key) for key in event.kept})
        return response

    def _begin_turn(self, request: PluginRequest, prompt: str, thread: Conversation) -> Response:
        reply, response = self._handle(request, events.TurnStarted(prompt))
        if reply.turn:
            thread.add_turn(reply.turn)
        _remember(self._turns, request.session, reply.turn)
        response.status = response.status or self._status()
        return response

    def _begin_step(
        self, request: PluginRequest, step: protocol.ToolStart, thread: Conversation
    ) -> Response:
        call = registry.plugin_adapter(request.host).call_of(step, request.agent, request.deadline)
        if call is None:
            return Response(ignored=True)
        reply, response = self._handle(request, *self._overlap(request).begin_step(call))
        if reply.turn and reply.turn != self._turns.get(request.session):
            thread.extend_latest(reply.turn)
            _remember(self._turns, request.session, reply.turn)
        return response

    def _block(self, request: PluginRequest) -> str:
        memory, abilities = self._workspace.memory, registry.plugin_adapter(request.host).abilities
        if not request.agent:
            return memory.block(request.session, abilities)
        # A sub-agent has seen none of the conversation, so it gets the record as it is now.
        if request.agent not in self._agent_blocks:
            record = memory.preview(session=request.session, host=abilities)
            _remember(self._agent_blocks, request.agent, record.text * (record.tier == "full"))
        return self._agent_blocks[request.agent]

    def _brief(self, request: PluginRequest, event: protocol.MessagesQuery) -> Response:
        if event.can_compact and self._workspace.memory.take_booking(request.session):
            return Response(summary=_SUMMARY)
        batch: list[events.Event] = [events.MessagesWanted(event.prompt, event.with_block)]
        if usage := event.usage:
            threshold = int(registry.plugin_adapter(request.host).compacts_at(usage))
            compacts_at = threshold if threshold > 0 else None
            batch.insert(0, events.UsageReported(usage.tokens, usage.window, compacts_at))
        return self._handle(request, *batch)[1]

    def _run_tool(self, request: PluginRequest, event: protocol.OwnToolCall) -> Response:
        tool = registry.plugin_adapter(request.host).own_tool(event.name)
        if request.agent and tool and not tool.read_only:
            return Response(result=protocol.OwnToolOutput(text=_MAIN_AGENT_ONLY, is_error=True))
        arguments = event.input or {}
        if tool and tool.name in tools.NAMES:
            reply, response = self._handle(request)
            reply.tool_result = tools.run(self._workspace, tool.name, arguments, request.session)
        else:
            reply, response = self._handle(request, events.ToolCalled(event.name, arguments))
        if result := reply.tool_result:
            response.result = protocol.OwnToolOutput(text=result.text, is_error=result.is_error)
        return response

    def _caller(
        self, request: PluginRequest, event: protocol.Command | protocol.Navigation
    ) -> Caller:
        host = registry.plugin_adapter(request.host)
        return Caller(self._workspace, host, request.session, event.can_ask, event.busy)

    def _resume(self, answer: protocol.Answer) -> Response:
        if answer.token not in self._open_menus:
            return _told("That menu has expired, and nothing was changed. Open it again.")
        caller, flow = self._open_menus.pop(answer.token)
        caller.can_ask, caller.busy = answer.can_ask, answer.busy
        return self._advance(caller, flow, answer.choice)

    def _advance(self, caller: Caller, flow: Flow[Response], choice: int | None) -> Response:
        try:
            dialog = flow.send(choice)
        except StopIteration as finished:
            response: Response = finished.value
            response.status = self._status()
            return response
        token = secrets.token_hex(8)
        _remember(self._open_menus, token, (caller, flow))
        return Response(dialog=dialog, token=token)

    def _move(
        self, request: PluginRequest, event: protocol.Navigation, thread: Conversation
    ) -> Response:
        if event.consent:
            whole = "A turn moves as a whole, so the files are as at its end." * event.partway
            return self._follow(thread, event.consent, event.place, whole)
        follow = thread.move(event.left, event.reached)
        if not (self._is_following() and (follow.leave or follow.enter)):
            return Response()
        caller = self._caller(request, event)
        flow = self._menus.ask_to_follow(caller, follow, not event.is_done)
        return self._advance(caller, flow, None)

    def _follow(
        self, thread: Conversation, consent: str, place: str | None = None, remark: str = ""
    ) -> Response:
        result = thread.follow(Consent.opened(consent))
        thread.note_place(result, place)
        is_news = result.changed or result.exit_code or result.plan.uncovered
        return Response(notices=[notice_of(result, remark)] if is_news else [])

    def _follow_revert(
        self, request: PluginRequest, cut: str | None, thread: Conversation
    ) -> Response:
        """The host has moved the files that it knows of. This moves the rest, and memory."""
        recorder = self._workspace.recorder
        earlier = recorder.fact(request.session, _REVERTED)
        if earlier == cut:
            return Response()
        recorder.set_fact(request.session, _REVERTED, cut)
        move = protocol.Navigation(left=thread.keys_from(cut), reached=thread.keys_from(earlier))
        if cut and not self._is_following():
            plan = self._workspace.rewinder.plan(thread.move(move.left, move.reached))
            left = some([file.path for file in plan.files])
            return (
                _told(f"The revert left {left}. /rollback takes that back.") if left else Response()
            )
        response = self._move(request, move, thread)
        return self._follow(thread, response.consent) if response.consent else response


def _told(text: str) -> Response:
    return Response(notices=[Notification(text, "info")])


def _failure(cause: str) -> Response:
    return Response(
        notices=[Notification(f"Backtrail: this turn is unprotected. {cause}", "warning")],
        status=_UNPROTECTED,
        result=protocol.OwnToolOutput(text=cause, is_error=True),
    )


_server_of = cache(PluginServer)
