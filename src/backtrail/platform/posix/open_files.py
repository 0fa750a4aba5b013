"""Keeps files open, so that their content can still be read after they are deleted.

An open file survives deletion and being moved over. Only a clone also survives being overwritten
in place, and only some file systems make one. Hard links are no way to hold a file: programs such
as gzip refuse a file that has two names.
"""

import fcntl
import os
import resource
import subprocess
import sys
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import ClassVar
from weakref import WeakSet

from backtrail.platform.folders import FileHandle, FolderCursor, split_keeping_root
from backtrail.platform.posix import metadata

assert sys.platform != "win32"

_SPARE_DESCRIPTORS = 128
_MOST_DESCRIPTORS = 1 << 20
_FICLONE = 0x40049409
_CLONED_FROM_BYTES = 1 << 20


class OpenFiles:
    """Holds files in this process."""

    _all: ClassVar[WeakSet["OpenFiles"]] = WeakSet()
    """They share the process's descriptors."""
    _sharing = threading.Lock()

    def __init__(self, root: bytes, scratch: bytes) -> None:
        """Clones are made, without a name, in the folder `scratch`."""
        self._root = root
        self._scratch = scratch
        self._held: dict[bytes, tuple[int, bool]] = {}
        self._may_clone = sys.platform == "linux"
        self._claimed = 0
        with self._sharing:
            self._all.add(self)

    def survey(self, wanted: int = _MOST_DESCRIPTORS) -> tuple[list[bytes], int]:
        """The keys that it holds, and how many of the `wanted` files it can hold in all.

        That room is its own until its next `hold` ends, since another thread may be holding too.
        """
        with self._sharing:
            others = sum(max(f._claimed, len(f._held)) for f in self._all if f is not self)
            self._claimed = min(wanted, max(0, _descriptor_limit() - _SPARE_DESCRIPTORS - others))
            return list(self._held), self._claimed

    def hold(self, files: Mapping[bytes, bytes]) -> list[bytes]:
        """Hold just these. Returns the keys that it could not open."""
        for key in self._held.keys() - files.keys():
            os.close(self._held.pop(key)[0])
        new = sorted(files.keys() - self._held.keys(), key=files.__getitem__)
        with FolderCursor(self._root) as cursor:
            for key in new:
                with suppress(OSError):
                    self._held[key] = self._open(cursor, files[key])
        self._claimed = 0
        return [key for key in new if key not in self._held]

    def _open(self, cursor: FolderCursor, path: bytes) -> tuple[int, bool]:
        parent, name = split_keeping_root(path)
        file = cursor.at(parent).open_file(name).descriptor
        if self._may_clone and os.fstat(file).st_size >= _CLONED_FROM_BYTES:
            if (clone := self._clone(file)) is not None:
                os.close(file)
                return clone, True
            self._may_clone = False
        return file, False

    def _clone(self, file: int) -> int | None:
        if sys.platform == "linux":
            with suppress(OSError):
                clone = os.open(self._scratch, os.O_TMPFILE | os.O_RDWR, 0o600)
                try:
                    fcntl.ioctl(clone, _FICLONE, file)
                except OSError:
                    os.close(clone)
                    raise
                metadata.write(clone, 0o600, FileHandle(file).attributes())
                # By this time, a reader knows which version it is of.
                info = os.fstat(file)
                os.utime(clone, ns=(info.st_atime_ns, info.st_mtime_ns))
                return clone
        return None

    def open_all(self, keys: Iterable[bytes]) -> dict[bytes, tuple[FileHandle, bool]]:
        held = {key: self._held[key] for key in keys if key in self._held}
        for file, _ in held.values():
            os.lseek(file, 0, os.SEEK_SET)
        return {key: (FileHandle(os.dup(file)), is_clone) for key, (file, is_clone) in held.items()}


def system_limit() -> int:
    """How many files all processes together may have open."""
    with suppress(OSError, ValueError):
        if sys.platform == "linux":
            return int(Path("/proc/sys/fs/file-max").read_text())
        asked = subprocess.run(
            ["/usr/sbin/sysctl", "-n", "kern.maxfiles"], capture_output=True, check=False
        )
        return int(asked.stdout)
    return sys.maxsize


def _descriptor_limit() -> int:
    """Raised as far as the system lets this process raise it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = _MOST_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _MOST_DESCRIPTORS)
    # macOS reports no hard limit, and refuses more than kern.maxfilesperproc.
    while soft < most:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
            return most
        except (ValueError, OSError):
            most //= 2
    return soft
