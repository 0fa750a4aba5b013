"""Locks between processes. The kernel drops them when their holder dies, so none goes stale."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

if sys.platform == "win32":
    from backtrail.platform.windows.locks import lock, open_lock, unlock
else:
    from backtrail.platform.posix.locks import lock, open_lock, unlock


class FileLock:
    """One holder's handle on a lock. Threads that must exclude each other need one each."""

    def __init__(self, path: Path) -> None:
        self._descriptor = open_lock(path)

    @contextmanager
    def held(self, *, shared: bool = False) -> Iterator[None]:
        lock(self._descriptor, shared=shared, wait=True)
        try:
            yield
        finally:
            unlock(self._descriptor)

    def try_acquire(self) -> bool:
        """Take the lock until `close`, unless someone has it."""
        try:
            lock(self._descriptor, shared=False, wait=False)
        except BlockingIOError:
            return False
        return True

    def write_pid(self) -> None:
        os.ftruncate(self._descriptor, 0)
        os.lseek(self._descriptor, 0, os.SEEK_SET)
        os.write(self._descriptor, b"%d" % os.getpid())

    def read_pid(self) -> int | None:
        """The last one that a holder wrote."""
        os.lseek(self._descriptor, 0, os.SEEK_SET)
        text = os.read(self._descriptor, 20)
        return int(text) if text.isdigit() else None

    def close(self) -> None:
        if sys.platform == "win32":
            # Closing alone frees a lock only when the system gets round to it.
            unlock(self._descriptor)
        os.close(self._descriptor)
