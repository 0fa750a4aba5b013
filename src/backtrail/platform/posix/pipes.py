"""Keeps the end of what a command writes to pipes, while passing all of it on."""

import os
import select
import stat
from contextlib import suppress
from functools import cached_property

_TAIL_BYTES = 8_000
_READ_BYTES = 1 << 20
"""As much as a pipe can be made to hold, so one read empties it."""
_POLL_SECONDS = 0.05


class OutputPipes:
    """A terminal or a file is left alone: a command can tell those from a pipe."""

    def __init__(self) -> None:
        self.tail = b""
        self.file_actions: list[tuple[int, int, int]] = []
        self._targets: dict[int, int] = {}
        self._inlets: dict[tuple[int, int], int] = {}
        for stream in (1, 2):
            with suppress(OSError):
                self._tap(stream)

    @cached_property
    def _buffer(self) -> memoryview:
        return memoryview(bytearray(_READ_BYTES))

    def _tap(self, stream: int) -> None:
        status = os.fstat(stream)
        if stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode):
            # Streams that go to one place share a pipe, which keeps their order.
            place = status.st_dev, status.st_ino
            if place not in self._inlets:
                outlet, self._inlets[place] = os.pipe()
                self._targets[outlet] = stream
            self.file_actions.append((os.POSIX_SPAWN_DUP2, self._inlets[place], stream))

    def relay_until_exit(self, child: int) -> int:
        """Returns its wait status."""
        for inlet in self._inlets.values():
            os.close(inlet)
        while self._targets:
            ended, status = os.waitpid(child, os.WNOHANG)
            self._relay(0 if ended else _POLL_SECONDS)
            if ended:
                self._hand_over()
                return status
        return os.waitpid(child, 0)[1]

    def _relay(self, seconds: float) -> None:
        for outlet in select.select(list(self._targets), [], [], seconds)[0]:
            data = self._buffer[: os.readv(outlet, [self._buffer])]
            self.tail = (self.tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
            if not (data and _write(self._targets[outlet], data)):
                # If the reader has gone, this is how the command learns of it.
                os.close(outlet)
                del self._targets[outlet]

    def _hand_over(self) -> None:
        """What the command left running in the background must be able to go on writing."""
        self._relay(0)
        for outlet, stream in self._targets.items():
            actions = [(os.POSIX_SPAWN_DUP2, *pair) for pair in ((outlet, 0), (stream, 1), (1, 2))]
            with suppress(OSError):
                os.posix_spawnp("cat", ["cat"], os.environ, file_actions=actions)


def _write(stream: int, rest: memoryview) -> bool:
    """False if nobody reads it any more."""
    while rest:
        try:
            rest = rest[os.write(stream, rest) :]
        except BlockingIOError:
            select.select([], [stream], [])
        except ConnectionError:
            return False
    return True
