"""Shows a child process one folder in another's place, where Linux allows that."""

import ctypes
import os
import sys
from pathlib import Path

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_BIND, _MS_REC = 0x1000, 0x4000


def cover(folder: bytes, stand_in: bytes) -> bool:
    """Call between fork and exec. No other process sees the mount. False if it is not allowed."""
    if sys.platform != "linux":
        return False
    libc, user, group = ctypes.CDLL(None), os.geteuid(), os.getegid()
    if libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNS):
        return False
    try:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    except OSError:
        return False
    return not libc.mount(stand_in, folder, None, ctypes.c_ulong(_MS_BIND | _MS_REC), None)


def can_cover(folder: bytes, stand_in: bytes) -> bool:
    """Tried in a child of its own: a half-made namespace cannot be left again."""
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if cover(folder, stand_in) else 1)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0
