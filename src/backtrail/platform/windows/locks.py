"""`flock`, from `LockFileEx`."""

import msvcrt
from contextlib import suppress
from pathlib import Path

import pywintypes
import win32file

from backtrail import os_path
from backtrail.platform.windows import calls

_AT_ONCE, _EXCLUSIVE = 1, 2
_LOCKED_BYTE = 1 << 30
"""Far past the file's content, because a lock also blocks reads."""


def open_lock(path: Path) -> int:
    access, native = calls.READ | calls.WRITE, os_path.native(path)
    return calls.patiently(lambda: calls.open_descriptor(native, access, how=calls.OPEN_ALWAYS))


def _position() -> object:
    position = pywintypes.OVERLAPPED()
    position.Offset = _LOCKED_BYTE
    return position


def lock(descriptor: int, *, shared: bool, wait: bool) -> None:
    """Raises BlockingIOError if it would have to wait and may not."""
    # A handle would otherwise wait for its own lock.
    unlock(descriptor)
    flags = (0 if shared else _EXCLUSIVE) | (0 if wait else _AT_ONCE)
    try:
        with calls.as_os_error():
            win32file.LockFileEx(msvcrt.get_osfhandle(descriptor), flags, 1, 0, _position())
    except PermissionError as error:
        raise BlockingIOError from error


def unlock(descriptor: int) -> None:
    with suppress(pywintypes.error):
        win32file.UnlockFileEx(msvcrt.get_osfhandle(descriptor), 1, 0, _position())
