"""Turns Windows' errors into `OSError`, and waits out the ones that pass."""

import errno
import msvcrt
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import pywintypes
import win32file
import winerror

from backtrail import os_path

Result = TypeVar("Result")

READ_ATTRIBUTES, TRAVERSE = 0x80, 0x20
READ_CONTROL, WRITE_DAC = 0x20000, 0x40000
READ, WRITE = 0x120089, 0x120116
SHARE_READ, SHARE_WRITE, SHARE_ALL = 1, 2, 7
CREATE_NEW, OPEN_EXISTING, OPEN_ALWAYS = 1, 3, 4
FOLLOW = 0x02000000 | 0x00100000
"""Folders open too, and nothing is recalled from remote storage."""
NO_FOLLOW = FOLLOW | 0x00200000

IN_USE = (winerror.ERROR_SHARING_VIOLATION, winerror.ERROR_LOCK_VIOLATION)
_FIRST_PAUSE = 0.002
_MEANINGS = {
    winerror.ERROR_INVALID_NAME: errno.ENOENT,
    # Python takes these for ENOENT, but the files of a share that is out of reach are not gone.
    winerror.ERROR_BAD_NETPATH: errno.EIO,
    winerror.ERROR_BAD_NET_NAME: errno.EIO,
    winerror.ERROR_HANDLE_DISK_FULL: errno.ENOSPC,
}


@contextmanager
def as_os_error(path: str | None = None) -> Iterator[None]:
    """Also corrects the `errno` of Python's own calls."""
    try:
        try:
            yield
        except pywintypes.error as failure:
            raise OSError(0, failure.strerror, path, failure.winerror) from None
    except OSError as error:
        if error.winerror in _MEANINGS:
            raise OSError(_MEANINGS[error.winerror], error.strerror, error.filename) from None
        # Python gives EINVAL to every code that it does not know, such as the cloud's.
        if error.winerror and error.errno == errno.EINVAL:
            raise OSError(errno.EIO, error.strerror, error.filename) from None
        raise


def refusal(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


def open_descriptor(
    path: str, access: int, flags: int = NO_FOLLOW, share: int = SHARE_ALL, how: int = OPEN_EXISTING
) -> int:
    """Unlike `os.open`, it lets others write, rename and delete the file meanwhile."""
    with as_os_error(path):
        handle = win32file.CreateFileW(
            path, access | READ_ATTRIBUTES, share, None, how, flags, None
        )
    return msvcrt.open_osfhandle(handle.Detach(), os.O_NOINHERIT)


@contextmanager
def opened(
    path: str, access: int = 0, flags: int = NO_FOLLOW, share: int = SHARE_ALL
) -> Iterator[int]:
    descriptor = open_descriptor(path, access, flags, share)
    try:
        with as_os_error(path):
            yield descriptor
    finally:
        os.close(descriptor)


def patiently(action: Callable[[], Result], seconds: float = 1) -> Result:
    """Virus scanners and indexers open files for a moment, just after they have been written.

    Renaming over an open file, or a folder that holds one, fails as "access denied".
    """
    deadline, pause = time.monotonic() + seconds, _FIRST_PAUSE
    while True:
        try:
            return action()
        except PermissionError:
            if (left := deadline - time.monotonic()) <= 0:
                raise
        time.sleep(min(pause, left))
        pause *= 2


def is_open(path: bytes, *, for_writing: bool) -> bool:
    """Whether some process has it open, as shown by an open that would shut that process out."""
    share = SHARE_ALL & ~SHARE_WRITE if for_writing else 0
    try:
        with opened(os_path.native(path), TRAVERSE, share=share):
            return False
    except OSError as error:
        return error.winerror in IN_USE
