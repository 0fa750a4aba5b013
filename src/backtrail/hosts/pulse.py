"""Heartbeats, by which a shim tells a service that is busy from one that is frozen."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from backtrail.service import wire
from backtrail.system.sockets import Channel

_SECONDS = 1


class Pulse:
    def __init__(self) -> None:
        self._waiting: set[Channel] = set()
        self._lock = threading.Lock()
        self._wanted = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    @contextmanager
    def beating(self, channel: Channel) -> Iterator[None]:
        with self._lock:
            self._waiting.add(channel)
            self._wanted.set()
        try:
            yield
        finally:
            with self._lock:
                self._waiting.discard(channel)

    def _run(self) -> None:
        while self._wanted.wait():
            time.sleep(_SECONDS)
            with self._lock:
                if not self._waiting:
                    self._wanted.clear()
                for channel in self._waiting:
                    with suppress(OSError):
                        channel.send(wire.PROGRESS)
