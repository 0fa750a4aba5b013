"""Spreads the work on many files over threads: system calls, zstd and hashing free the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")

BATCH_SIZE = 64
_THREADS = 4
"""More than there may be cores, since freeing a replaced file can wait on the disk."""


def in_batches(work: Callable[[Sequence[Item]], None], items: Sequence[Item]) -> None:
    """When this returns or raises, no thread is at work any more."""
    batches = [items[at : at + BATCH_SIZE] for at in range(0, len(items), BATCH_SIZE)]
    pool = ThreadPoolExecutor(_THREADS)
    try:
        list(pool.map(work, batches) if len(batches) > 1 else map(work, batches))
    finally:
        pool.shutdown(cancel_futures=True)
