"""Stands in for /proc/self/fd on macOS, where a thread can have a working folder of its own."""

import ctypes
import errno
import os
from collections.abc import Callable


def call_in(folder: int, action: Callable[[], None]) -> None:
    """Other threads stay where they are."""
    # QEMU uses this call too, but Apple does not document it.
    change = getattr(ctypes.CDLL(None, use_errno=True), "pthread_fchdir_np", None)
    if change is None:
        raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG))
    if change(folder):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    try:
        action()
    finally:
        change(-1)
