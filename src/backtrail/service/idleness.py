"""Decides when an unused service exits, and so gives its memory back."""

import time
from contextlib import suppress
from pathlib import Path

from backtrail.engine import Engine
from backtrail.platform.files import touch
from backtrail.service.background import BackgroundWork

KEPT_WARM = 4
"""Only the services of this many workspaces, the last used, wait out `idle_minutes`."""
_SHARE_WHEN_DISPLACED = 1 / 30
_TIMES_DURING_A_STEP = 16
"""A long command needs its files held, but a step that was interrupted may never end."""


class Idleness:
    def __init__(self, engine: Engine, background: BackgroundWork, pid_file: Path) -> None:
        """The time of `pid_file` tells the other services when this one was last used."""
        self._engine = engine
        self._background = background
        self._pid_file = pid_file
        self._announced = 0.0

    def should_exit(self) -> bool:
        background = self._background
        if self._announced != background.last_request:
            self._announced = background.last_request
            with suppress(OSError):
                touch(bytes(self._pid_file), time.monotonic() - self._announced)
        share = (time.monotonic() - self._announced) / (self._engine.settings.idle_minutes * 60)
        if background.is_in_a_step:
            return share > _TIMES_DURING_A_STEP
        may_go_early = share > _SHARE_WHEN_DISPLACED and background.is_at_rest
        return share > 1 or (may_go_early and self._is_displaced())

    def _is_displaced(self) -> bool:
        with suppress(OSError):
            own = self._pid_file.stat().st_mtime
            others = self._pid_file.parent.glob("*.pid")
            return sum(other.stat().st_mtime > own for other in others) >= KEPT_WARM
        return False
