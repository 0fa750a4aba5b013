"""What a watcher has heard, until it is asked."""

import threading
from abc import ABC, abstractmethod
from collections import defaultdict

_MOST_UNPOLLED = 50_000


class ChangedNames(ABC):
    reports_other_spellings = False
    """Whether a name comes as its writer spelled it, which may be in another case or shortened."""

    def __init__(self) -> None:
        self._reading = threading.Lock()
        self._changed: dict[bytes, set[bytes]] = defaultdict(set)
        self._unpolled: set[bytes] = set()
        self._is_complete = True
        self.exhausted = False

    @abstractmethod
    def _read(self) -> None:
        """Take in the events that are waiting."""

    def drain(self) -> dict[bytes, set[bytes]] | None:
        """The names that changed since the last call, by folder; None if events were lost."""
        with self._reading:
            if len(self._unpolled) > _MOST_UNPOLLED:
                self._unpolled.clear()
            self._read()
            changed, self._changed = self._changed, defaultdict(set)
            is_complete, self._is_complete = self._is_complete and not self.exhausted, True
            return changed if is_complete else None

    def poll(self) -> set[bytes]:
        """The paths that changed since the last poll, from any thread. `drain` still gets them."""
        with self._reading:
            self._read()
            changed, self._unpolled = self._unpolled, set()
            return changed
