"""Finds the files that some process has open for writing, and the other names of a file."""

import os
import signal
import stat
import sys
import time
from collections import deque
from collections.abc import Collection
from contextlib import suppress

from backtrail import os_path
from backtrail.platform.folders import FolderCursor, split_keeping_root
from backtrail.platform.running import users_of
from backtrail.platform.status import lstat

_SEARCH_SECONDS = 0.5


def being_written(root: bytes, candidates: Collection[bytes], is_local: bool) -> dict[bytes, bool]:
    """Those that are open for writing, each with whether its writers are known only to append."""
    if sys.platform == "win32":
        from backtrail.platform.windows.calls import is_open

        return {p: False for p in candidates if is_open(os.path.join(root, p), for_writing=True)}
    with FolderCursor(root) as cursor:
        answers = {path: _has_writer(cursor, path) if is_local else None for path in candidates}
    suspects = {os.path.join(root, p): p for p, answer in answers.items() if answer is not False}
    if not suspects:
        return {}
    appending: dict[bytes, bool] = {}
    for full, mode in users_of(suspects):
        if mode != "r":
            appending[suspects[full]] = appending.get(suspects[full], True) and mode.startswith("a")
    return {path: False for path, answer in answers.items() if answer} | appending


def _has_writer(cursor: FolderCursor, path: bytes) -> bool | None:
    """Linux refuses a read lease while anyone has the file open for writing. None if unknown."""
    if sys.platform != "linux":
        return None
    import fcntl

    parent, name = split_keeping_root(path)
    try:
        with cursor.at(parent).open_file(name) as file:
            # An open during the lease sends a signal, and the default one would end this process.
            fcntl.fcntl(file.descriptor, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file.descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False


def find_names(near: bytes, inodes: Collection[int]) -> dict[int, bytes]:
    """An absolute path for each inode that a short search outwards from folder `near` finds.

    No system call lists a file's names. The search reads only names, on one file system.
    """
    found: dict[int, bytes] = {}
    deadline, device = time.monotonic() + _SEARCH_SECONDS, lstat(near).st_dev
    pending, seen = deque([near]), {near}
    while pending and len(found) < len(inodes) and time.monotonic() < deadline:
        folder = pending.popleft()
        neighbours = [os.path.dirname(folder)]
        with suppress(OSError):
            if (info := lstat(folder)).st_dev != device or not stat.S_ISDIR(info.st_mode):
                continue
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        neighbours.append(os_path.to_bytes(entry.path))
                    elif entry.inode() in inodes:
                        found.setdefault(entry.inode(), os_path.to_bytes(entry.path))
        pending += [path for path in neighbours if path not in seen]
        seen.update(neighbours)
    return found
