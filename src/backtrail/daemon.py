"""The service's process: `python -m backtrail.daemon HOME ROOT`. It wires the layers together."""

import os
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from backtrail.platform import sockets
from backtrail.service import wire
from backtrail.service.client import START_SECONDS, lifetime_lock
from backtrail.service.environment import find_places
from backtrail.settings import Places

_LOG_BYTES = 1 << 20


def main(home: str, root: str) -> None:
    places = find_places(home)
    address = wire.address(bytes(places.home), os.fsencode(root))
    lock = lifetime_lock(address)
    deadline = time.monotonic() + START_SECONDS
    while not lock.try_acquire():
        # Its holder is either starting or leaving.
        if sockets.connect(address) or time.monotonic() > deadline:
            return
        time.sleep(0.005)
    with suppress(FileNotFoundError):
        os.unlink(address)
    listener = socket.socket(fileno=sockets.listen(address).detach())
    # Whoever started us goes on now; its request waits in the socket while we load.
    if os.fork():
        os._exit(0)
    os.ftruncate(lock.descriptor, 0)
    os.pwrite(lock.descriptor, b"%d" % os.getpid(), 0)
    os.chdir("/")
    os.umask(0o077)
    log = places.home / "service.log"
    fresh = os.O_TRUNC if log.exists() and log.stat().st_size > _LOG_BYTES else 0
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND | fresh, 0o600), 2)
    _serve(listener, address, Path(root), places)
    os._exit(0)


def _serve(listener: socket.socket, address: bytes, root: Path, places: Places) -> None:
    import gc
    from functools import partial

    from backtrail.api import Workspace
    from backtrail.engine import Engine
    from backtrail.hosts.dispatcher import Dispatcher
    from backtrail.service.background import BackgroundWork
    from backtrail.service.server import Handler, Server, serve_call
    from backtrail.upkeep.schedule import Schedule

    engine = Engine(root, places, resident=True)

    def serve_command(channel: sockets.Channel, payload: bytes) -> None:
        from backtrail.ui.cli.main import serve

        serve(Workspace(root, places, engine), channel, payload)

    dispatcher = Dispatcher(engine)

    def serve_hook(channel: sockets.Channel, payload: bytes) -> None:
        from backtrail.hosts.hooks import server

        server.serve(dispatcher, channel, payload)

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
    server = Server(listener, address, engine, handlers, background)
    signal.signal(signal.SIGTERM, lambda *_: server.leave())
    # Snapshots make many small objects and no cycles.
    gc.freeze()
    gc.set_threshold(50_000)
    server.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
