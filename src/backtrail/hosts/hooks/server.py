"""Answers one run of a host's hook. Whatever goes wrong, the answer lets the host go on."""

import json
import logging
import marshal
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import msgspec

from backtrail.errors import BacktrailError, PausedError, UsageError
from backtrail.hosts import registry, rewinds
from backtrail.hosts.dispatcher import Dispatcher
from backtrail.hosts.heartbeat import Heartbeat
from backtrail.hosts.hooks.adapter import PATIENCE_SECONDS, HookRun, HookState
from backtrail.hosts.routing import root_for
from backtrail.hosts.transcript import dig, parse
from backtrail.platform.sockets import Channel
from backtrail.service import wire
from backtrail.settings import Places

_TRAIL = "hooks"
_PROMPT_EVENTS = ("UserPromptSubmit", "BeforeAgent")


def unprotected(cause: str) -> bytes:
    return json.dumps({"systemMessage": f"Backtrail: this turn is unprotected. {cause}"}).encode()


_heartbeat = Heartbeat(unprotected("A snapshot is taking too long."), most_idle_beats=3)


def read(request: HookRun) -> dict[str, Any]:
    registry.hook_adapter(request.host)
    hook = parse(request.payload.decode(errors="replace"))
    if not dig(hook, "session_id"):
        raise UsageError("The host sent an event that is malformed, or over 64 MB.")
    return hook


def root_of(places: Places, request: HookRun, hook: dict[str, Any], here: str) -> Path:
    return root_for(places, hook["session_id"], request.folder or dig(hook, "cwd") or here)


def failure(error: Exception, hook: dict[str, Any]) -> bytes:
    """A fault that lasts, such as a refused folder, is told once a turn."""
    if not isinstance(error, BacktrailError):
        logging.error("A hook failed", exc_info=error)
        return unprotected(f"It has a bug: {error!r}.")
    is_due = not hook or hook.get("hook_event_name") in _PROMPT_EVENTS
    return unprotected(str(error)) if is_due and not isinstance(error, PausedError) else b""


def answer(dispatcher: Dispatcher, request: HookRun, hook: dict[str, Any]) -> bytes:
    engine, workspace, session = dispatcher.engine, dispatcher.workspace, hook["session_id"]
    # Taking the lock once is faster, but nobody may wait for a first snapshot while holding it.
    is_settled = dispatcher.knows(session) and engine.wait_for_first_snapshot(0)
    with engine.batch() if is_settled else nullcontext():
        stored = workspace.recorder.fact(session, _TRAIL) or {}
        state = msgspec.convert(stored, HookState)
        adapter = registry.hook_adapter(request.host)(request, hook, workspace, state)
        warnings: list[str] = []
        # The event itself matters more, and will report a fault that lasts.
        with suppress(BacktrailError):
            if span := adapter.rewound():
                warnings = rewinds.follow(workspace, session, *span)
        reply = dispatcher.handle(request.host, adapter.abilities, session, adapter.events())
        output = adapter.output(reply)
        state.pid = request.pid
        if msgspec.to_builtins(state) != stored:
            workspace.recorder.set_fact(session, _TRAIL, state)
    return _encode(adapter.event, output, warnings + reply.warnings)


def _encode(event: str, output: dict[str, Any], warnings: list[str]) -> bytes:
    whole: dict[str, Any] = {"systemMessage": "\n".join(warnings)} if warnings else {}
    if output:
        whole["hookSpecificOutput"] = {"hookEventName": event, **output}
    return json.dumps(whole).encode() if whole else b""


def serve(dispatcher: Dispatcher, channel: Channel, payload: bytes) -> None:
    request, engine = HookRun(*marshal.loads(payload)), dispatcher.engine
    hook: dict[str, Any] = {}
    _heartbeat.begin(channel, request.sent + PATIENCE_SECONDS)
    try:
        hook = read(request)
        is_ours = dispatcher.knows(hook["session_id"]) or (
            root_of(engine.places, request, hook, str(engine.root)) == engine.root
        )
        ending = (wire.DONE, answer(dispatcher, request, hook)) if is_ours else (wire.DECLINED, b"")
    except Exception as error:
        ending = wire.DONE, failure(error, hook)
    if _heartbeat.end(channel):
        channel.send(*ending)
