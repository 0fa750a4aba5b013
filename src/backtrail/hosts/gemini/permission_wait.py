"""Times a wait for permission in a host that never says when the user gave it."""

import threading
import time
from contextlib import suppress

import psutil

_POLL_SECONDS = 0.25
_LONGEST_SECONDS = 3600


class PermissionWait:
    """A command cannot have begun before its host started a new process."""

    def __init__(self, host: int) -> None:
        self._over = threading.Event()
        self._quiet_until: float | None = None
        with suppress(psutil.Error):
            process = psutil.Process(host)
            known = set(process.children())
            threading.Thread(target=self._watch, args=[process, known], daemon=True).start()

    def _watch(self, host: psutil.Process, known: set[psutil.Process]) -> None:
        began = time.time()
        with suppress(psutil.Error):
            while not self._over.wait(_POLL_SECONDS):
                now = time.time()
                if now - began > _LONGEST_SECONDS or not known.issuperset(host.children()):
                    return
                self._quiet_until = now

    def end(self) -> float | None:
        """When the host was last seen idle. A command too brief to be seen ended just now."""
        self._over.set()
        return self._quiet_until
