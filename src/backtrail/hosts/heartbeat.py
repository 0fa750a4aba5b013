"""Tells waiting hooks that the service is at work, so that they can tell slow from hung."""

import threading
import time
from contextlib import suppress

from backtrail.service import wire
from backtrail.system.sockets import Channel

_BEAT_SECONDS = 1
_BUSY_CPU_SECONDS = 0.003
_IDLE_BEATS = 3
"""After this many beats with no work done, the service falls silent, and gets replaced."""


class Heartbeat:
    def __init__(self, too_late: bytes) -> None:
        """`too_late` answers a hook whose deadline passes while the work goes on."""
        self._too_late = too_late
        self._deadlines: dict[Channel, float] = {}
        self._lock = threading.Lock()
        self._beating = False

    def begin(self, channel: Channel, deadline: float) -> None:
        with self._lock:
            self._deadlines[channel] = deadline
            if not self._beating:
                self._beating = True
                threading.Thread(target=self._beat, daemon=True).start()

    def end(self, channel: Channel, kind: bytes, answer: bytes = b"") -> None:
        with self._lock:
            is_waiting = self._deadlines.pop(channel, None) is not None
        if is_waiting:
            channel.send(kind, answer)

    def _beat(self) -> None:
        idle = quiet = 0
        # It stays for a while, so that a turn's hooks do not each pay for a thread.
        while True:
            used = time.process_time()
            time.sleep(_BEAT_SECONDS)
            with self._lock:
                is_stuck = self._deadlines and time.process_time() - used < _BUSY_CPU_SECONDS
                idle, quiet = (idle + 1 if is_stuck else 0), (0 if self._deadlines else quiet + 1)
                if quiet > 60:
                    self._beating = False
                    return
                for channel in list(self._deadlines) if idle <= _IDLE_BEATS else ():
                    self._report(channel)

    def _report(self, channel: Channel) -> None:
        with suppress(OSError):
            if time.time() < self._deadlines[channel]:
                channel.send(wire.PROGRESS)
            else:
                del self._deadlines[channel]
                channel.send(wire.DONE, self._too_late)
