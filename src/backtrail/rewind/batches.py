"""Spreads the work on many files over threads: system calls, zstd and hashing free the GIL."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import DamagedObjectError
from backtrail.platform.folders import FolderCursor
from backtrail.store.nodes import Node
from backtrail.store.objects import Objects, digest_of, make_pack

T = TypeVar("T")

BATCH_SIZE = 64
_THREADS = 3
_repairing = threading.Lock()


class Batch:
    """One thread's way to a few files, and to their content as the store has it right now."""

    def __init__(self, workspace: OpenWorkspace, nodes: Iterable[Node | None] = ()) -> None:
        self.cursor = FolderCursor(workspace.root)
        self.objects = Objects(workspace.database)
        self.objects.locate([node.digest for node in nodes if node])

    def keep(self, expected: Node, data: bytes) -> bytes:
        """The digest of `data`, once the store is seen to hold it."""
        if len(data) == expected.size and self._holds(expected.digest, data):
            return expected.digest
        if not self._holds(digest := digest_of(data), data):
            with _repairing, self.objects.database.transaction(durable=True):
                self.objects.write([make_pack({digest: data})], moving=True)
        return digest

    def _holds(self, digest: bytes, data: bytes) -> bool:
        with suppress(DamagedObjectError):
            return self.objects.unchecked(digest) == data
        return False

    def close(self) -> None:
        self.cursor.close()


def in_batches(work: Callable[[Sequence[T]], None], items: Sequence[T], spread: bool) -> None:
    """When this returns or raises, no thread is at work any more."""
    batches = [items[at : at + BATCH_SIZE] for at in range(0, len(items), BATCH_SIZE)]
    pool = ThreadPoolExecutor(_THREADS)
    try:
        list(pool.map(work, batches) if spread and len(batches) > 1 else map(work, batches))
    finally:
        pool.shutdown(cancel_futures=True)
