"""Tells waiting hooks and plugins that the service is alive, so they can tell slow from hung."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from backtrail.platform.sockets import Channel
from backtrail.service import wire

_BEAT_SECONDS = 1
_BUSY_CPU_SECONDS = 0.003


class Heartbeat:
    def __init__(
        self, most_idle_beats: float = math.inf, is_waiting: Callable[[], bool] = lambda: False
    ) -> None:
        """After `most_idle_beats` with no work done, the service falls silent and is replaced.

        Time in which `is_waiting` for another workspace counts as work.
        """
        self._is_waiting = is_waiting
        self._most_idle_beats = most_idle_beats
        self._deadlines: dict[Channel, tuple[float, bytes]] = {}
        self._lock = threading.Lock()
        self._wanted = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)

    def begin(self, channel: Channel, deadline: float = math.inf, too_late: bytes = b"") -> None:
        """`too_late` answers the request if its deadline passes while the work goes on."""
        with self._lock:
            self._deadlines[channel] = deadline, too_late
            self._wanted.set()
            if self._thread.ident is None:
                self._thread.start()

    def end(self, channel: Channel) -> bool:
        """Whether the request still waits for its answer."""
        with self._lock:
            return self._deadlines.pop(channel, None) is not None

    @contextmanager
    def beating(self, channel: Channel) -> Iterator[None]:
        self.begin(channel)
        try:
            yield
        finally:
            self.end(channel)

    def _beat(self) -> None:
        idle_beats = 0
        while self._wanted.wait():
            used = time.process_time()
            time.sleep(_BEAT_SECONDS)
            with self._lock:
                is_stuck = self._deadlines and time.process_time() - used < _BUSY_CPU_SECONDS
                idle_beats = idle_beats + 1 if is_stuck and not self._is_waiting() else 0
                if not self._deadlines:
                    self._wanted.clear()
                elif idle_beats <= self._most_idle_beats:
                    for channel in list(self._deadlines):
                        self._report(channel)

    def _report(self, channel: Channel) -> None:
        deadline, too_late = self._deadlines[channel]
        with suppress(OSError):
            if time.time() < deadline:
                channel.send(wire.PROGRESS)
            else:
                del self._deadlines[channel]
                channel.send(wire.DONE, too_late)
