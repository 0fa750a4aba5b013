"""Reaches files below a root one real folder at a time: through no link, and at any depth."""

import sys
from typing import Self

from backtrail import os_path, paths
from backtrail.platform import failures
from backtrail.platform.handles import FileHandle as FileHandle

if sys.platform == "win32":
    from backtrail.platform.windows.folders import FolderHandle as FolderHandle
else:
    from backtrail.platform.posix.folders import FolderHandle as FolderHandle

_KEPT_OPEN = 32
_PATH_MAX = 4096


def open_folder(root: bytes, path: bytes = b"") -> FolderHandle:
    """The folder at `path` below `root`. An absolute path needs no root."""
    if anchor := os_path.anchor(path):
        root, path = anchor, path[len(anchor) :]
    folder = FolderHandle(root)
    while path.count(b"/") > 1:
        end = len(path) if len(path) < _PATH_MAX else path.rfind(b"/", 0, _PATH_MAX)
        if end < 0 or (inner := folder.descend(path[:end])) is None:
            break
        folder.close()
        folder, path = inner, path[end + 1 :]
    for name in path.split(b"/") if path else ():
        with folder as parent:
            folder = parent.child(name)
    return folder


def stamp_below(root: bytes, path: bytes) -> bytes:
    """The stamp of what is at `path`; empty if it is missing or out of reach."""
    with FolderCursor(root) as cursor:
        return cursor.stamp(path)


class FolderCursor:
    """Visits many folders below one root, at about one system call each when they come in order.

    It keeps the folders above the last one open, so it does not notice if one is moved meanwhile.
    One thread uses it at a time.
    """

    def __init__(self, root: bytes) -> None:
        self._root = root
        self._open: list[tuple[bytes, FolderHandle]] = []
        """A folder and its nearest ancestors, outermost first. Each path ends in "/"."""
        self._last: bytes | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """It can be used again, and then starts from the root."""
        while self._open:
            self._open.pop()[1].close()

    def at(self, path: bytes) -> FolderHandle:
        """The handle stays the cursor's, and is valid until the next call."""
        if path == self._last and self._open:
            return self._open[-1][1]
        chain, anchor, self._last = self._open, os_path.anchor(path), None
        wanted = path.rstrip(b"/") + b"/" if anchor else paths.join(b".", path and path + b"/")
        while chain and not wanted.startswith(chain[-1][0]):
            chain.pop()[1].close()
        if not chain:
            chain.append((anchor or b"./", FolderHandle(anchor or self._root)))
        reached, folder = chain[-1]
        while len(reached) < len(wanted):
            end = wanted.index(b"/", len(reached))
            folder = folder.child(wanted[len(reached) : end])
            reached = wanted[: end + 1]
            chain.append((reached, folder))
            if len(chain) > _KEPT_OPEN:
                chain.pop(0)[1].close()
        self._last = path
        return folder

    def stamp(self, path: bytes) -> bytes:
        """Empty if `path` is missing or out of reach."""
        parent, name = split_keeping_root(path)
        try:
            return self.at(parent).stamp(name) if name else self.at(parent).own_stamp()
        except OSError as error:
            if not failures.is_out_of_reach(error):
                raise
            return b""

    def change_time(self, path: bytes) -> float:
        """In seconds, of a folder too; 0 if `path` is missing or out of reach."""
        parent, name = split_keeping_root(path)
        try:
            return self.at(parent).change_time(name)
        except OSError:
            return 0


def split_keeping_root(path: bytes) -> tuple[bytes, bytes]:
    """Like `paths.split`, but the folder of "/name" is "/"."""
    anchor = os_path.anchor(path)
    parent, _, name = path[len(anchor) :].rpartition(b"/")
    return anchor + parent, name
