"""A plugin runs `python -m backtrail.hosts.shims.gateway FOLDER SESSION [--again | --replace]`.

It starts the workspace's service and says where that listens. Where there can be no service, it
stays and does the service's work over its standard input and output.
"""

import os
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from backtrail import os_path
from backtrail.errors import BacktrailError
from backtrail.hosts.heartbeat import Heartbeat
from backtrail.hosts.plugins import protocol
from backtrail.hosts.plugins.protocol import Greeting, Notification
from backtrail.hosts.routing import root_for
from backtrail.platform.daemons import attach_to_parent
from backtrail.platform.sockets import MAX_ADDRESS, Channel, connect
from backtrail.service import client, wire
from backtrail.service.environment import find_places, service_allowed, variables
from backtrail.settings import Places, in_language
from backtrail.text.catalogue import _, locale_in
from backtrail.text.message import error_text

_SILENT_SECONDS = 3
_BUSY_SECONDS = 60


def _is_hung(address: bytes) -> bool:
    channel = connect(address, _SILENT_SECONDS)
    if channel is None:
        return False
    ping = protocol.encode(protocol.PluginRequest(host="", session="", event=protocol.Ping()))
    deadline = time.monotonic() + _BUSY_SECONDS
    with closing(channel):
        try:
            channel.send(wire.SHIM, wire.request(ping))
            while channel.receive()[0] == wire.PROGRESS:
                if time.monotonic() > deadline:
                    return True
        except (OSError, EOFError) as error:
            return isinstance(error, TimeoutError)
    return False


def _introduce(root: Path, places: Places, flags: tuple[str, ...]) -> Greeting | None:
    """None if no service can be had."""
    if not root.exists():
        return None
    address = client.address_of(root, places)
    if sys.platform == "darwin" and len(address) > MAX_ADDRESS:
        # A plugin has no way to reach it.
        return None
    if "--replace" in flags and _is_hung(address):
        client.stop(address, patience=0)
    # A service that leaves of its own accord takes its socket along.
    has_died = "--again" in flags and os_path.exists(address) and not connect(address)
    channel = client.reach(root, places)
    if channel is None:
        return None
    channel.close()
    restarted = _("Backtrail: its service had died, and has been started again.")
    notices = [Notification(restarted, "warning")] if has_died else []
    return Greeting(
        installation=os.fsdecode(wire.sender()), address=os.fsdecode(address), notices=notices
    )


def _serve_here(root: Path, places: Places, plugin: Channel) -> None:
    from backtrail.engine import Engine
    from backtrail.hosts.dispatcher import Dispatcher
    from backtrail.hosts.plugins.server import serve
    from backtrail.service.background import BackgroundWork
    from backtrail.ui import menus
    from backtrail.upkeep.schedule import Schedule

    with closing(Engine(root, places, resident=True)) as engine:
        dispatcher = Dispatcher(engine)
        background = BackgroundWork(engine, Schedule(places).collect_if_due)
        plugin.send(wire.DONE, protocol.encode(Greeting()))
        while True:
            _sender, body = wire.sender_and_body(plugin.receive()[1])
            background.note_request()
            serve(dispatcher, menus, plugin, body)


def main(folder: str, session: str, *flags: str) -> None:
    plugin, places = attach_to_parent(), find_places()
    with in_language(places, locale_in(variables)):
        _greet(plugin, places, folder, session, flags)


def _greet(
    plugin: Channel, places: Places, folder: str, session: str, flags: tuple[str, ...]
) -> None:
    try:
        with Heartbeat().beating(plugin):
            root = root_for(places, session, folder)
            greeting = _introduce(root, places, flags) if service_allowed() else None
        if greeting is None:
            return _serve_here(root, places, plugin)
    except BacktrailError as error:
        greeting = Greeting(refusal=str(error), translated_refusal=error_text(error))
    return plugin.send(wire.DONE, protocol.encode(greeting))


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        main(*sys.argv[1:])
