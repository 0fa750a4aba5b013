"""Claude Code shows a rewind to no hook until the next reply has begun.

A rewind takes a dialog, though, and the status file of each process says when one is open.
"""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from backtrail.hosts.transcript import parse

_POLL_SECONDS = 0.1


def status_in(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return parse(path.read_bytes())
    return {}


class DialogWatch:
    def __init__(self, status: Path) -> None:
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._watch, args=[status], daemon=True)
        self._thread.start()

    def _watch(self, status: Path) -> None:
        while status.exists() and status_in(status).get("waitingFor") != "dialog open":
            if self._over.wait(_POLL_SECONDS):
                return

    def end(self) -> bool:
        """Whether it has watched until now, and seen no dialog."""
        is_watching = self._thread.is_alive()
        self._over.set()
        return is_watching
