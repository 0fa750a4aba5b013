"""Locks between processes. The kernel drops them when their holder dies, so none goes stale."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class FileLock:
    """One holder's handle on a lock. Threads that must exclude each other need one each."""

    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)

    @contextmanager
    def held(self, *, shared: bool = False) -> Iterator[None]:
        fcntl.flock(self._descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)

    def try_acquire(self) -> bool:
        """Take the lock until `close`, unless someone has it."""
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def write_pid(self) -> None:
        os.ftruncate(self._descriptor, 0)
        os.pwrite(self._descriptor, b"%d" % os.getpid(), 0)

    def read_pid(self) -> int | None:
        """The last one that a holder wrote."""
        text = os.pread(self._descriptor, 20, 0)
        return int(text) if text.isdigit() else None

    def close(self) -> None:
        os.close(self._descriptor)
