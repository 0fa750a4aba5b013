"""Answers one run of a host's hook. Whatever goes wrong, the answer lets the host go on."""

import marshal
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from backtrail import os_path
from backtrail.errors import BacktrailError, PausedError, UsageError
from backtrail.hosts import guard, registry
from backtrail.hosts.conversation import Conversation
from backtrail.hosts.dispatcher import Dispatcher, cause_of, unprotected
from backtrail.hosts.events import ConversationRewound, Event, TurnEnded
from backtrail.hosts.heartbeat import Heartbeat
from backtrail.hosts.hooks import memory_command
from backtrail.hosts.hooks.adapter import PATIENCE_SECONDS, ForeignEventError, HookAdapter, HookRun
from backtrail.hosts.hooks.memory_command import MemoryMenu
from backtrail.hosts.hooks.rollback_command import RollbackCommand, typed_in
from backtrail.hosts.routing import root_for
from backtrail.hosts.state import HookState
from backtrail.hosts.transcript import dig, parse
from backtrail.platform.sockets import Channel
from backtrail.service import wire
from backtrail.settings import Places, in_language
from backtrail.spanning.peers import is_any_waiting
from backtrail.text.catalogue import _


def warning(
    cause: str, request: HookRun | None = None, hook: dict[str, Any] | None = None
) -> bytes:
    """In the shape that the event's sender reads, as far as that is known."""
    adapter = HookAdapter
    with suppress(UsageError):
        adapter = _adapter(request, hook or {}) if request else adapter
    return adapter.encode({"systemMessage": unprotected(cause)}).encode()


_heartbeat = Heartbeat(most_idle_beats=3, is_waiting=is_any_waiting)


def _adapter(request: HookRun, hook: dict[str, Any]) -> type[HookAdapter]:
    return registry.hook_adapter(request.host).for_event(request, hook)


def read(request: HookRun) -> dict[str, Any]:
    hook = parse(request.payload.decode("utf-8-sig", errors="replace"))
    hook = _adapter(request, hook).normalised(request, hook)
    if not dig(hook, "session_id"):
        raise UsageError(_("The host sent an event that is malformed, or over 64 MB."))
    return hook


def root_of(places: Places, request: HookRun, hook: dict[str, Any], here: str) -> Path:
    return root_for(places, hook["session_id"], request.folder or dig(hook, "cwd") or here)


def failure(
    error: Exception, request: HookRun, hook: dict[str, Any], places: Places | None
) -> bytes:
    """A fault that lasts, such as a refused folder, is told once a turn. Wipes stay guarded."""
    if isinstance(error, PausedError | ForeignEventError):
        return b""
    if hook:
        adapter, event = _adapter(request, hook), dig(hook, "hook_event_name")
        call, means = adapter.shell_call(request, hook), partial(adapter.means, request, hook)
        if call and places and (ruling := guard.on_wipes(call, places, None, means)):
            return _encode(adapter, event, {}, [], adapter.ruling_fields(ruling))
        if isinstance(error, BacktrailError) and not adapter.warns_at(event):
            return b""
    return warning(cause_of(error), request, hook)


def answer(
    dispatcher: Dispatcher, menu: MemoryMenu, request: HookRun, hook: dict[str, Any]
) -> bytes:
    workspace, session = dispatcher.workspace, hook["session_id"]
    with dispatcher.together(session):
        stored = workspace.recorder.session_state(session, HookState)
        state = replace(stored)
        adapter = _adapter(request, hook)(request, hook, workspace, state)
        batch: list[Event] = []
        span = None
        # The event itself matters more, and will report a fault that lasts.
        with suppress(BacktrailError):
            if span := adapter.rewound():
                batch.append(ConversationRewound(*span))
        typed = typed_in(adapter)
        # No hook reports Esc, so the last turn may still be open.
        batch += [TurnEnded(interrupted=True)] if typed else adapter.events()
        reply = dispatcher.handle(adapter.host, adapter.abilities, session, batch)
        reply.warnings[:0] = filter(None, [request.notice])
        output = {} if typed else adapter.output(reply)
        ruled = adapter.ruling_fields(reply.ruling) if reply.ruling else ({}, {})
        if typed:
            if typed.re is memory_command.COMMAND:
                text = memory_command.run(menu, workspace, session, typed)
            else:
                text = RollbackCommand(workspace, session, typed).run()
            # Some hosts show either a warning or the reason, and not both.
            ruled, reply.warnings = (adapter.withhold("\n".join([*reply.warnings, text])), {}), []
        elif not (adapter.agent or reply.ruling):
            _tell_of_rewind(adapter, output, is_found_now=bool(span))
        if not adapter.agent:
            last_reply = adapter.text("last_assistant_message") if adapter.event == "Stop" else ""
            dispatcher.follower.follow(request.host, session, adapter.transcript, last_reply)
        state.pid = request.pid
        if state != stored:
            workspace.recorder.save_session_state(session, state)
    return _encode(type(adapter), adapter.event, output, reply.warnings, ruled)


def _tell_of_rewind(adapter: HookAdapter, output: dict[str, Any], is_found_now: bool) -> None:
    """With the first hook whose text reaches the model."""
    is_heard = adapter.event == adapter.prompt_event or (
        is_found_now and "ToolUse" in adapter.event
    )
    if is_heard and (text := Conversation(adapter.workspace, adapter.session).take_unheard()):
        output["additionalContext"] = f"{text}\n{output.get('additionalContext', '')}".rstrip()


def _encode(
    adapter: type[HookAdapter],
    event: str,
    output: dict[str, Any],
    warnings: list[str],
    ruled: tuple[dict[str, Any], dict[str, Any]],
) -> bytes:
    whole, output = ruled[0], output | ruled[1]
    if message := "\n".join(filter(None, [whole.get("systemMessage"), *warnings])):
        whole["systemMessage"] = message
    if output:
        whole["hookSpecificOutput"] = {"hookEventName": event, **output}
    return adapter.encode(whole).encode() if whole else b""


def serve(dispatcher: Dispatcher, menu: MemoryMenu, channel: Channel, payload: bytes) -> None:
    request = HookRun(*marshal.loads(payload)).from_host()
    with in_language(dispatcher.workspace.places, request.locale):
        _serve(dispatcher, menu, channel, request)


def _serve(dispatcher: Dispatcher, menu: MemoryMenu, channel: Channel, request: HookRun) -> None:
    workspace = dispatcher.workspace
    hook: dict[str, Any] = {}
    _heartbeat.begin(channel)
    try:
        hook = read(request)
        too_late = warning(_("A snapshot is taking too long."), request, hook)
        _heartbeat.begin(channel, request.sent + PATIENCE_SECONDS, too_late)
        root = workspace.root
        if not dispatcher.knows(hook["session_id"]):
            root = root_of(workspace.places, request, hook, os_path.to_text(root))
        if root == workspace.root:
            ending = wire.DONE, answer(dispatcher, menu, request, hook)
        else:
            ending = wire.DECLINED, os_path.to_bytes(root)
    except Exception as error:
        ending = wire.DONE, failure(error, request, hook, workspace.places)
    if _heartbeat.end(channel):
        channel.send(*ending)
