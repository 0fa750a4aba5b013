"""Tells whether a name still stands for the same file or folder."""

import os
import struct
import sys
from contextlib import suppress
from functools import cache
from typing import Any

from backtrail.platform.status import lstat
from backtrail.platform.volumes import is_local

INHERITS_BIRTH_TIME = sys.platform == "win32"
"""Whether a file that takes the name of one just deleted also takes its birth time."""


def folder_identity(path: bytes) -> str:
    """A value that follows a folder through renames, and that no copy or successor shares.

    Inode numbers are reused at once and device numbers change between boots, so the birth time
    stands in for the device wherever the file system keeps one.
    """
    info = lstat(path)
    if sys.platform == "win32":
        # NTFS counts the reuses of a number within it, and a volume keeps its serial number.
        return f"{info.st_ino}{'@' if is_local(path) else ':'}{info.st_dev}"
    born = _statx_birth(path) if sys.platform == "linux" else getattr(info, "st_birthtime", 0)
    return f"{info.st_ino}@{born}" if born else f"{info.st_ino}:{info.st_dev}"


def deleted_working_folder() -> str | None:
    """The path that this process's working folder had, now that it is deleted."""
    if sys.platform == "linux":
        with suppress(OSError):
            return os.readlink("/proc/self/cwd").removesuffix(" (deleted)")
    # A parent that is no shell passes on its own PWD, so this is only a guess.
    return os.environ.get("PWD")


def birth_time(path: bytes) -> int:
    """When the file at absolute `path` was made, in nanoseconds; 0 if unknown or gone."""
    if sys.platform == "linux":
        return _statx_birth(path)
    try:
        return int(getattr(lstat(path), "st_birthtime", 0) * 10**9)
    except OSError:
        return 0


@cache
def _statx() -> Any:
    import ctypes

    return getattr(ctypes.CDLL(None), "statx", None), ctypes.create_string_buffer


def _statx_birth(path: bytes) -> int:
    # Python has no statx(2) before 3.15. Offsets are those of `struct statx`.
    at_cwd, no_follow, want_birth = -100, 0x100, 0x800
    statx, make_buffer = _statx()
    result = make_buffer(256)
    if statx is None or statx(at_cwd, path, no_follow, want_birth, result) != 0:
        return 0
    (mask,) = struct.unpack_from("I", result, 0)
    seconds, nanoseconds = struct.unpack_from("qI", result, 80)
    return int(seconds * 10**9 + nanoseconds) if mask & want_birth else 0
