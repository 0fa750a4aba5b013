"""Times a wait for permission in a host that never says when the user gave it."""

import threading
import time

from backtrail.platform.running import children_of

_POLL_SECONDS = 0.25
_LONGEST_SECONDS = 3600


class PermissionWait:
    """A command cannot have begun before its host started a new process."""

    def __init__(self, host: int) -> None:
        self._over = threading.Event()
        self._quiet_until: float | None = None
        if (known := children_of(host)) is not None:
            threading.Thread(target=self._watch, args=[host, known], daemon=True).start()

    def _watch(self, host: int, known: set[int]) -> None:
        began = time.time()
        while not self._over.wait(_POLL_SECONDS):
            now, children = time.time(), children_of(host)
            if now - began > _LONGEST_SECONDS or children is None or children - known:
                return
            self._quiet_until = now

    def end(self) -> float | None:
        """When the host was last seen idle. A command too brief to be seen ended just now."""
        self._over.set()
        return self._quiet_until
