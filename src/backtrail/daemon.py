"""The service's process: `python -m backtrail.daemon HOME ROOT`. It wires the layers together."""

import sys
import time
from pathlib import Path

from backtrail.platform import daemons, sockets
from backtrail.service import wire
from backtrail.service.client import START_SECONDS, address_of, lifetime_lock, pid_file
from backtrail.service.environment import find_places
from backtrail.settings import Places


def main(home: str, root: str) -> None:
    places = find_places(home)
    address = address_of(root, places)
    lock = lifetime_lock(address)
    deadline = time.monotonic() + START_SECONDS
    while not lock.try_acquire():
        # Its holder is either starting or leaving.
        if sockets.connect(address) or time.monotonic() > deadline:
            return
        time.sleep(0.005)
    listener = daemons.ListeningSocket(address)
    # Whoever started us goes on now; its request waits in the socket while we load.
    daemons.detach(places.home / "service.log")
    lock.write_pid()
    _serve(listener, Path(root), places, pid_file(address))
    daemons.exit_at_once()


def _serve(listener: daemons.ListeningSocket, root: Path, places: Places, pid_path: Path) -> None:
    import gc
    from functools import partial

    from backtrail.api import Workspace
    from backtrail.engine import Engine
    from backtrail.hosts.dispatcher import Dispatcher
    from backtrail.service.background import BackgroundWork
    from backtrail.service.idleness import Idleness
    from backtrail.service.server import Handler, Server, serve_call
    from backtrail.upkeep.schedule import Schedule

    engine = Engine(root, places, resident=True)

    def serve_command(channel: sockets.Channel, payload: bytes) -> None:
        from backtrail.ui.cli.main import serve

        serve(Workspace(root, places, engine), channel, payload)

    dispatcher = Dispatcher(engine)

    def serve_hook(channel: sockets.Channel, payload: bytes) -> None:
        from backtrail.hosts.hooks import server
        from backtrail.ui.hook_menu import typed_menu

        server.serve(dispatcher, typed_menu, channel, payload)

    def serve_shim(channel: sockets.Channel, payload: bytes) -> None:
        from backtrail.hosts.plugins import server
        from backtrail.ui import menus

        server.serve(dispatcher, menus, channel, payload)

    handlers: dict[bytes, Handler] = {
        wire.CALL: partial(serve_call, engine),
        wire.COMMAND: serve_command,
        wire.HOOK: serve_hook,
        wire.SHIM: serve_shim,
    }
    background = BackgroundWork(engine, Schedule(places).collect_if_due)
    server = Server(listener, engine, handlers, background, Idleness(engine, background, pid_path))
    daemons.on_termination(server.leave)
    # Snapshots make many small objects and no cycles.
    gc.freeze()
    gc.set_threshold(50_000)
    server.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
