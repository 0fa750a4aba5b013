"""Stamps for the files and folders that another program keeps its state in."""

import struct

from backtrail.platform import status
from backtrail.platform.file_clock import wait_out_tick

_pack = struct.Struct("<qqQ").pack


def change_stamp(path: bytes) -> bytes:
    """Changes with a file, or with the names in a folder. Empty if there is nothing."""
    try:
        info = status.stat(path)
    except (OSError, ValueError):
        return b""
    return _pack(info.st_ctime_ns, info.st_size, info.st_ino)


def changed_at(stamp: bytes) -> float:
    """In seconds since the epoch; 0 for an empty stamp."""
    return int.from_bytes(stamp[:8], "little", signed=True) / 1e9


def settled_stamp(path: bytes) -> bytes:
    """Waits until the clock has left the last change behind, so that the next one must show."""
    stamp = change_stamp(path)
    wait_out_tick(changed_at(stamp))
    return stamp
