"""Starts a collection by itself, at most every five minutes.

It runs as a process of its own, so that it shares no interpreter lock or memory with a service.
"""

import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from backtrail.errors import BacktrailError, explained
from backtrail.platform.daemons import lower_priority, start_unattended
from backtrail.platform.files import make_private_file, modified_at
from backtrail.platform.locks import FileLock
from backtrail.settings import Places
from backtrail.store import notices
from backtrail.store.database import Database, store_path
from backtrail.text.causes.upkeep import UpkeepCause

INTERVAL_SECONDS = 300
_NICENESS = 5
"""No more, because captures wait for it while it holds a lock."""


class Schedule:
    def __init__(self, places: Places) -> None:
        self._places = places
        self.stamp = places.run / "collected.stamp"

    def collect_if_due(self) -> None:
        with suppress(OSError):
            if not self._is_due():
                return
            with closing(FileLock(self.stamp)) as lock:
                if lock.try_acquire() and self._is_due():
                    self.stamp.touch()
                    self._start()

    def _is_due(self) -> bool:
        try:
            # A clock that was set back must not put collection off.
            return abs(time.time() - modified_at(self.stamp)) >= INTERVAL_SECONDS
        except FileNotFoundError:
            make_private_file(self.stamp)
            return False

    def _start(self) -> None:
        import threading

        child = start_unattended([sys.executable, "-P", "-m", __name__, str(self._places.home)])
        threading.Thread(target=child.wait, daemon=True).start()


def _collect(home: Path) -> None:
    from backtrail.upkeep.keeper import Keeper

    # The user's folders matter only to finding and capturing a workspace.
    places = Places(home, user_home=home, user_config=home)
    with closing(FileLock(places.run / "scheduled.lock")) as lock:
        if not (lock.try_acquire() and store_path(home).exists()):
            return
        lower_priority(_NICENESS)
        try:
            Keeper(places).collect(thorough=False)
        except Exception as error:
            detail = str(error) if isinstance(error, BacktrailError) else f"{error!r}."
            with suppress(BacktrailError), explained(), closing(Database(home)) as database:
                notices.set_trouble(database, UpkeepCause.COLLECTION_FAILED(detail=detail))


if __name__ == "__main__":
    _collect(Path(sys.argv[1]))
