"""Answers the plugins: passes their reports on as the common events, and runs their menus."""

import secrets
from collections.abc import Iterable, Iterator
from functools import cache

import msgspec

from backtrail.door import THE_USER, acting_for
from backtrail.hosts import events, registry
from backtrail.hosts.conversation import Conversation
from backtrail.hosts.dispatcher import Dispatcher, cause_of, remember, unprotected
from backtrail.hosts.heartbeat import Heartbeat
from backtrail.hosts.plugins import protocol
from backtrail.hosts.plugins.menus import Caller, Flow, Menus
from backtrail.hosts.plugins.protocol import Line, Notification, PluginRequest, Response
from backtrail.hosts.plugins.user_commands import Overlap, claim_of
from backtrail.hosts.transcript import dig, record_at
from backtrail.platform.sockets import Channel
from backtrail.service import wire
from backtrail.settings import in_language
from backtrail.text.catalogue import ENGLISH, _, using
from backtrail.text.plans import result_line

_OPEN_MENUS = 200
_SUMMARY = (
    "The earlier conversation was compacted at your own request. Your note and the user's "
    "requests are in your record; checkpoint_read returns the note and searches the rest."
)
_MAIN_AGENT_ONLY = "Only the main agent can use this tool. Put what matters in your report to it."
_heartbeat = Heartbeat()


def serve(dispatcher: Dispatcher, menus: Menus, channel: Channel, payload: bytes) -> None:
    with _heartbeat.beating(channel):
        response = _server_of(dispatcher, menus).answer(payload)
    channel.send(wire.DONE, protocol.encode(response))


class PluginServer:
    def __init__(self, dispatcher: Dispatcher, menus: Menus) -> None:
        self._dispatcher = dispatcher
        self._workspace = dispatcher.workspace
        self._menus = menus
        self._open_menus: dict[str, tuple[Caller, Flow[Response]]] = {}
        """Those that wait for an answer, by token."""
        self._overlaps: dict[str, Overlap] = {}

    def answer(self, payload: bytes) -> Response:
        """It never raises: the agent must go on."""
        try:
            request = protocol.decode(payload)
        except (msgspec.DecodeError, RecursionError) as error:
            outdated = _("Its plugin is out of date ({error}). Run `backtrail install` again.")
            return _failure(outdated.format(error=error))
        # A model reads the answer to its own tool call.
        is_for_model = isinstance(request.event, protocol.OwnToolCall)
        places = self._workspace.places
        with using(ENGLISH) if is_for_model else in_language(places, request.locale):
            return self._answer(request)

    def _answer(self, request: PluginRequest) -> Response:
        try:
            return self._route(request)
        except Exception as error:
            cause = cause_of(error)
        match request.event:
            case protocol.Command() | protocol.Answer():
                return Response(notices=[Notification(cause, "error")])
            case protocol.Navigation() | protocol.Reverted() | protocol.SessionStart(consent=str()):
                unmoved = _("The files were not moved. {cause}").format(cause=cause)
                return Response(notices=[Notification(unmoved, "error")])
            case protocol.Prompt() | protocol.ToolStart() | protocol.OwnToolCall():
                return _failure(cause)
        return Response()

    def _route(self, request: PluginRequest) -> Response:
        conversation = Conversation(self._workspace, request.session)
        match event := request.event:
            case protocol.Ping():
                return Response(status=self._status())
            case protocol.SessionStart():
                return self._start(request, event, conversation)
            case protocol.OwnToolCall(name=name) if request.agent and _writes(request, name):
                return Response(result=protocol.OwnToolOutput(text=_MAIN_AGENT_ONLY, is_error=True))
            case protocol.Command():
                self._report(request, [events.SessionStarted()])
                caller = self._caller(request, event)
                return self._advance(caller, self._menus.run_command(caller, event), None)
            case protocol.Answer():
                return self._resume(event)
            case protocol.Navigation():
                return self._navigate(request, event, conversation)
            case protocol.Reverted(key=key):
                return self._follow_revert(request, key, conversation)
        batch = list(self._events(request))
        response = self._report(request, batch)
        response.ignored = isinstance(event, protocol.ToolStart) and not batch
        if isinstance(event, protocol.Prompt):
            response.status = response.status or self._status()
        return response

    def _events(self, request: PluginRequest) -> Iterator[events.Event]:
        adapter, agent = registry.plugin_adapter(request.host), request.agent
        overlap = self._overlaps.get(request.session) or remember(
            self._overlaps, request.session, Overlap()
        )
        match event := request.event:
            case protocol.ToolStart() if call := adapter.call_of(event, agent, request.deadline):
                yield from overlap.begin_step(call, event.means)
            case protocol.ToolEnd(key=key, outcome=outcome):
                yield from overlap.end_step(f"{agent}/{key}" if agent else key, outcome)
            case protocol.UserCommand(key=key, line=line, cwd=cwd):
                root, home = self._workspace.root, self._workspace.places.user_home
                yield from overlap.begin_command(claim_of(key, line, cwd, root, home))
            case protocol.UserCommandEnded(key=key):
                yield from overlap.end_command(key)
            case protocol.Prompt(prompt=prompt):
                yield events.TurnStarted(prompt, gets_key=True)
            case protocol.SubagentStart():
                yield events.AgentStarted(agent)
            case protocol.BlockQuery():
                yield events.BriefingWanted(agent) if agent else events.BlockWanted()
            case protocol.MessagesQuery(usage=usage):
                if usage:
                    compacts_at = max(0, int(adapter.compacts_at(usage))) or None
                    yield events.UsageReported(usage.tokens, usage.window, compacts_at)
                yield events.MessagesWanted(event.prompt, event.with_block, event.can_compact)
            case protocol.OwnToolCall(name=name):
                # Such a plugin passes the call on only after the user's yes.
                is_approved = adapter.extras.get("needsApproval") == name
                yield events.ToolCalled(name, event.input or {}, is_approved)
            case events.Event():
                if isinstance(event, events.TurnEnded):
                    overlap.end_turn()
                yield event

    def _report(self, request: PluginRequest, batch: Iterable[events.Event]) -> Response:
        abilities = registry.plugin_adapter(request.host).abilities
        reply = self._dispatcher.handle(request.host, abilities, request.session, batch)
        response = Response(
            notices=[Notification(warning, "warning") for warning in reply.warnings],
            status=_unprotected_status() if reply.unprotected else None,
            block=reply.block,
            messages=reply.messages,
            summary=_SUMMARY if reply.compact else "",
        )
        response.add_ruling(reply.ruling)
        if result := reply.tool_result:
            response.result = protocol.OwnToolOutput(text=result.text, is_error=result.is_error)
        return response

    def _status(self) -> Line:
        if self._dispatcher.is_following():
            return Line(_("● following"), "success")
        if self._workspace.recorder.is_recording():
            return Line(_("● recording"), "accent")
        return Line(_("○ paused"), "muted")

    def _start(
        self, request: PluginRequest, event: protocol.SessionStart, conversation: Conversation
    ) -> Response:
        self._overlaps.pop(request.session, None)
        parent = None
        if conversation.state().prompts is None:
            parent = event.parent or dig(record_at(event.parent_file or ""), "id")
        response = self._report(request, [events.SessionStarted(parent)])
        response.status = self._status()
        if parent and self._workspace.recorder.is_recording():
            try:
                if event.consent:
                    response.notices += _follow(conversation, event.consent).notices
            finally:
                kept = {key: event.renamed.get(key, key) for key in event.kept}
                conversation.inherit(parent, kept)
        return response

    def _caller(
        self, request: PluginRequest, event: protocol.Command | protocol.Navigation
    ) -> Caller:
        host = registry.plugin_adapter(request.host)
        return Caller(self._workspace, host, request.session, event.can_ask, event.busy)

    def _resume(self, answer: protocol.Answer) -> Response:
        if answer.token not in self._open_menus:
            expired = _("That menu has expired, and nothing was changed. Open it again.")
            return Response(notices=[Notification(expired, "info")])
        caller, flow = self._open_menus.pop(answer.token)
        caller.can_ask, caller.busy = answer.can_ask, answer.busy
        return self._advance(caller, flow, answer.choice)

    def _advance(self, caller: Caller, flow: Flow[Response], choice: int | None) -> Response:
        try:
            with acting_for(THE_USER):
                dialog = flow.send(choice)
        except StopIteration as finished:
            response: Response = finished.value
            response.status = self._status()
            return response
        token = secrets.token_hex(8)
        remember(self._open_menus, token, (caller, flow), _OPEN_MENUS)
        return Response(dialog=dialog, token=token)

    def _navigate(
        self, request: PluginRequest, event: protocol.Navigation, conversation: Conversation
    ) -> Response:
        if event.consent:
            whole = _("A turn moves as a whole, so the files are as at its end.")
            return _follow(conversation, event.consent, event.place, whole if event.partway else "")
        move = conversation.move(event.left, event.reached)
        if not (self._dispatcher.is_following() and (move.leave or move.enter)):
            return Response()
        caller = self._caller(request, event)
        flow = self._menus.ask_to_follow(caller, move, not event.is_done)
        return self._advance(caller, flow, None)

    def _follow_revert(
        self, request: PluginRequest, cut: str | None, conversation: Conversation
    ) -> Response:
        """The host has moved the files that it knows of. This moves the rest, and memory."""
        earlier = conversation.state().reverted
        if earlier == cut:
            return Response()
        conversation.update(reverted=cut)
        left, reached = conversation.keys_from(cut), conversation.keys_from(earlier)
        if not self._dispatcher.is_following():
            warnings = conversation.left_behind(conversation.move(left, reached))
            return Response(notices=[Notification(warning, "info") for warning in warnings])
        navigation = protocol.Navigation(left=left, reached=reached)
        response = self._navigate(request, navigation, conversation)
        return _follow(conversation, response.consent) if response.consent else response


def _writes(request: PluginRequest, name: str) -> bool:
    tool = registry.plugin_adapter(request.host).own_tool(name)
    return tool is not None and not tool.read_only


def _follow(
    conversation: Conversation, consent: str, place: str | None = None, remark: str = ""
) -> Response:
    result = conversation.follow(consent, place)
    is_news = (
        result.changed
        or result.git
        or result.exit_code
        or result.plan.uncovered
        or result.plan.renames
    )
    line = result_line(result, conversation.workspace.root, remark)
    notice = Notification(line, "warning" if result.exit_code else "info")
    return Response(notices=[notice] if is_news else [])


def _unprotected_status() -> Line:
    return Line(_("! unprotected"), "warning")


def _failure(cause: str) -> Response:
    return Response(
        notices=[Notification(unprotected(cause), "warning")],
        status=_unprotected_status(),
        result=protocol.OwnToolOutput(text=cause, is_error=True),
    )


_server_of = cache(PluginServer)
