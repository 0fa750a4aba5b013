"""`hook`: the slow way, for when the launcher has found no service to take an event."""

import marshal
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import click

from backtrail import os_path
from backtrail.engine import Engine
from backtrail.errors import explained
from backtrail.hosts.dispatcher import Dispatcher
from backtrail.hosts.hooks import server as hooks
from backtrail.hosts.hooks.adapter import HookRun
from backtrail.service import client, wire
from backtrail.service.environment import find_places, service_allowed, variables
from backtrail.settings import Places, in_language
from backtrail.text.catalogue import _
from backtrail.ui.cli.app import App, home_option
from backtrail.ui.hook_menu import typed_menu

_ATTEMPTS = 3


class _AlwaysExitsZero(click.Command):
    """Hosts take exit code 2, which a usage error has, as an order to block the prompt."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            ctx.obj.terminal.write(hooks.warning(error.format_message()))
            ctx.exit(0)


@click.command(cls=_AlwaysExitsZero)
@click.argument("host")
@home_option
@click.option("--pid", default="", hidden=True)
@click.option("--folder", default="", hidden=True)
@click.option("--sent", type=float, default=time.time, hidden=True)
@click.option("--hung", default="", hidden=True)
@click.pass_obj
def hook(
    app: App, host: str, home: str | None, pid: str, folder: str, sent: float, hung: str
) -> None:
    """Take one event from HOST on standard input. `install` sets this up; it always exits 0."""
    app.run_in_client()
    payload = app.terminal.read_input(wire.MAX_HOOK_BYTES)
    request = HookRun(host, payload, sent, pid, folder, dict(variables)).from_host()
    places = None
    event: dict[str, Any] = {}
    try:
        with explained():
            places = find_places(home)
            click.get_current_context().with_resource(in_language(places, request.locale))
            if hung:
                client.stop(client.address_of(hung, places), patience=0)
                replaced = _("Backtrail: its service hung, and has been replaced.")
                request = request._replace(notice=replaced)
            event = hooks.read(request)
            answer = _answer(places, request, event)
    except Exception as error:
        answer = hooks.failure(error, request, event, places)
    app.terminal.write(answer)


def _answer(places: Places, request: HookRun, event: dict[str, Any]) -> bytes:
    root = hooks.root_of(places, request, event, ".")
    for _attempt in range(_ATTEMPTS if service_allowed() else 0):
        if (answer := _ask_service(root, places, request, event)) is not None:
            return answer
    with closing(Engine(root, places)) as engine:
        return hooks.answer(Dispatcher(engine), typed_menu, request, event)


def _ask_service(
    root: Path, places: Places, request: HookRun, event: dict[str, Any]
) -> bytes | None:
    """None if none could be started, or it was just leaving."""
    if (channel := client.reach(root, places)) is None:
        return None
    body = marshal.dumps(tuple(request._replace(folder=os_path.to_text(root))))
    with closing(channel), suppress(ConnectionError, EOFError):
        channel.socket.settimeout(client.START_SECONDS)
        try:
            channel.send(wire.HOOK, wire.request(body))
            while (frame := channel.receive())[0] == wire.PROGRESS:
                continue
        except TimeoutError:
            return hooks.warning(_("Its service does not answer."), request, event)
        return frame[1] if frame[0] == wire.DONE else None
    return None
