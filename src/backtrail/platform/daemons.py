"""A process that runs in the background, and the socket that it listens on."""

import os
import select
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import cast

from backtrail.platform import sockets
from backtrail.platform.stamps import inode_at

_LOG_BYTES = 1 << 20


class ListeningSocket:
    """Replaces whatever is at `address`, so only the holder of its lock may make one."""

    def __init__(self, address: bytes) -> None:
        with suppress(FileNotFoundError):
            os.unlink(address)
        self._socket = socket.socket(fileno=sockets.listen(address).detach())
        self._address, self._inode = address, inode_at(address)
        self._wake, self._waker = os.pipe()

    def accept(self, seconds: float) -> sockets.Channel | None:
        """None if nobody came in time, or once `withdraw` has been called."""
        listening = self._socket.fileno()
        if listening in select.select([listening, self._wake], [], [], seconds)[0]:
            with suppress(OSError):
                return sockets.Channel(self._socket.accept()[0])
        return None

    def is_reachable(self) -> bool:
        return inode_at(self._address) == self._inode

    def withdraw(self) -> None:
        """Give up the address. Any thread or signal handler may call it."""
        with suppress(OSError):
            if self.is_reachable():
                os.unlink(self._address)
        os.write(self._waker, b".")

    def close(self) -> None:
        self._socket.close()


def detach(log: Path) -> None:
    """Go on in a child, with standard error in `log`. Whoever started this process sees it exit."""
    if os.fork():
        exit_at_once()
    os.chdir("/")
    os.umask(0o077)
    fresh = os.O_TRUNC if log.exists() and log.stat().st_size > _LOG_BYTES else 0
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND | fresh, 0o600), 2)


class _StandardStreams:
    def recv(self, size: int) -> bytes:
        return os.read(0, size)

    def sendall(self, data: bytes) -> None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def attach_to_parent() -> sockets.Channel:
    """Serve whoever started this process instead, over standard input and output."""
    os.umask(0o077)
    return sockets.Channel(cast(socket.socket, _StandardStreams()))


def exit_at_once() -> None:
    os._exit(0)


def on_termination(action: Callable[[], None]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: action())


def lower_priority(steps: int) -> None:
    os.nice(steps)


def kill_if_running(pid: int, module: str) -> None:
    """The id may have passed to another process, so its command line must name `module`."""
    import psutil

    with suppress(ValueError, psutil.Error):
        if module in (process := psutil.Process(pid)).cmdline():
            process.kill()
