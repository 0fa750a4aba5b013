"""The service's work between requests. When nothing has happened, it sleeps and uses no CPU."""

import logging
import threading
import time
from collections.abc import Callable

from backtrail.engine import Engine
from backtrail.errors import BacktrailError
from backtrail.shell import effects

_TICK_SECONDS = 0.5
_QUIET_SECONDS = 1.0
_PAUSE_SECONDS = 0.1


class BackgroundWork:
    def __init__(self, engine: Engine, collect: Callable[[], None]) -> None:
        self._engine = engine
        self._collect = collect
        self._wanted = threading.Event()
        self.last_request = time.monotonic()
        self.is_in_a_step = self.is_at_rest = False
        threading.Thread(target=self._run, daemon=True).start()

    def note_request(self) -> None:
        self.last_request, self.is_at_rest = time.monotonic(), False
        if not self._wanted.is_set():
            self._wanted.set()

    def _quiet_for(self) -> float:
        # A command makes several calls, and must not wait for this work after a long one.
        return time.monotonic() - max(self.last_request, self._engine.last_call)

    def _run(self) -> None:
        while self._wanted.wait():
            time.sleep(_TICK_SECONDS)
            self._wanted.clear()
            try:
                if self._attend():
                    self._wanted.set()
            except BacktrailError:
                # The next request meets the same fault, and has someone to tell.
                continue
            except Exception:
                logging.exception("Background work failed")

    def _attend(self) -> bool:
        """Whether there is more to do."""
        # First, because a full disk, which fails the rest, is when it is needed most.
        self._collect()
        effects.preload()
        running = self.is_in_a_step = self._engine.follow_running_steps()
        preparing = self._prepare_data()
        copying = self._engine.copy_data(self._is_paused)
        if self._quiet_for() < _QUIET_SECONDS:
            self._engine.checkpoint()
            return True
        self._engine.reconcile()
        holding = False
        if not running:
            # A turn that was interrupted may never report its end.
            holding = self._engine.release_files(self._quiet_for())
            self._engine.save_cache()
        indexed = self._engine.index_memory()
        has_more = running or preparing or copying or holding or not indexed
        self.is_at_rest = not (has_more or self._engine.is_in_a_turn())
        return has_more

    def _is_paused(self) -> bool:
        return self._quiet_for() > _PAUSE_SECONDS

    def _prepare_data(self) -> bool:
        """Whether there is more to do."""
        while self._is_paused():
            if not self._engine.prepare_data(self._quiet_for()):
                return not self._engine.wait_for_first_snapshot(0)
        return True
