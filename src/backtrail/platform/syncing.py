"""Overlaps the waits for the disk that changing many files involves."""

import os
import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from typing import Generic, TypeVar

from backtrail.platform.folders import FolderHandle
from backtrail.platform.handles import Handle

T = TypeVar("T")

_THREADS = 8
_OPEN_AT_ONCE = 128
_RELEASED_AT_ONCE = 16
_WRITTEN_OUT_EVERY = 1000


@cache
def _threads(_process: int) -> ThreadPoolExecutor:
    """Kept, because starting a thread takes as long as a sync. A forked child needs its own."""
    return ThreadPoolExecutor(_THREADS)


class Syncer(Generic[T]):
    """Syncs that overlap share one commit of the file system's journal.

    `wholesale` syncs whole file systems instead, which is quicker for thousands of files but also
    waits for other programs' writes. Only local file systems on Linux honour it.
    """

    def __init__(self, wholesale: bool) -> None:
        self._wholesale = wholesale and sys.platform == "linux"
        self._running: list[tuple[T, Future[None]]] = []
        self._devices: dict[int, tuple[int, list[T]]] = {}
        self._early: list[tuple[int, Future[OSError | None]]] = []

    def add(self, handle: Handle, owner: T) -> None:
        """Takes the handle over, and closes it."""
        if self._wholesale:
            descriptor = handle.descriptor
            kept, owners = self._devices.setdefault(os.fstat(descriptor).st_dev, (descriptor, []))
            owners.append(owner)
            if kept != descriptor:
                os.close(descriptor)
            if len(owners) % _WRITTEN_OUT_EVERY == 0:
                # The disk works meanwhile, which leaves less to wait for at the end.
                self._early.append((kept, _threads(os.getpid()).submit(_sync_file_system, kept)))
            return
        self._running.append((owner, _threads(os.getpid()).submit(_sync_and_close, handle)))
        if len(self._running) > _OPEN_AT_ONCE:
            wait([self._running[-_OPEN_AT_ONCE][1]])

    def wait(self) -> Iterator[tuple[T, OSError]]:
        """Yields the syncs that failed."""
        running, devices, early = self._running, self._devices, self._early
        self._running, self._devices, self._early = [], {}, []
        for owner, sync in running:
            if isinstance(error := sync.exception(), OSError):
                yield owner, error
        for descriptor, owners in devices.values():
            # The system reports each failure only once.
            results = [sync.result() for of, sync in early if of == descriptor]
            results.append(_sync_file_system(descriptor))
            os.close(descriptor)
            if failure := next(filter(None, results), None):
                yield from ((owner, failure) for owner in owners)


class Releaser:
    """Lets other threads do the freeing of replaced files, which can wait on the disk.

    A file is freed when its last descriptor closes. Use it only on local file systems: others
    leave a hidden name behind while a deleted file is open.
    """

    def __init__(self, enabled: bool) -> None:
        self.is_enabled = enabled and sys.platform == "linux"
        self._held: list[int] = []
        self._releasing: deque[Future[None]] = deque()

    def hold(self, folder: FolderHandle, name: bytes) -> None:
        """Call before the file's name goes."""
        if sys.platform != "linux" or not self.is_enabled:
            return
        if len(self._held) >= _RELEASED_AT_ONCE:
            self.release()
        with suppress(OSError):
            self._held.append(os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder.descriptor))

    def release(self) -> None:
        if len(self._releasing) >= _THREADS:
            self._releasing.popleft().result()
        if self._held:
            self._releasing.append(_threads(os.getpid()).submit(_close_all, self._held))
            self._held = []


def _close_all(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def _sync_and_close(handle: Handle) -> None:
    with handle:
        handle.sync()


def _sync_file_system(descriptor: int) -> OSError | None:
    # Python has no syncfs(2).
    import ctypes

    code = ctypes.CDLL(None, use_errno=True).syncfs(descriptor) and ctypes.get_errno()
    return OSError(code, os.strerror(code)) if code else None
