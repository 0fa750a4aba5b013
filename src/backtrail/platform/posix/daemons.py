"""Leaves the terminal by forking, and listens on a Unix socket."""

import os
import select
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress

from backtrail.platform import sockets
from backtrail.platform.stamps import inode_at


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


def start(command: Sequence[str], seconds: float) -> None:
    """Returns once the process has called `leave_parent`, or has ended."""
    subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        # Otherwise glibc keeps each thread's freed memory apart, and the service only grows.
        env=os.environ | {"MALLOC_ARENA_MAX": "1"},
        start_new_session=True,
        timeout=seconds,
        check=False,
    )


def start_unattended(command: Sequence[str]) -> subprocess.Popen[bytes]:
    nothing = subprocess.DEVNULL
    return subprocess.Popen(
        command, stdin=nothing, stdout=nothing, stderr=nothing, cwd="/", start_new_session=True
    )


def leave_parent() -> None:
    if os.fork():
        os._exit(0)
    os.chdir("/")


def lower_priority(steps: int) -> None:
    os.nice(steps)
