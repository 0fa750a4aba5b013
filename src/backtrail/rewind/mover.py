"""Moves files back by renaming them, which needs no copy and never replaces anything."""

import errno
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from typing import NamedTuple

from backtrail import paths
from backtrail.platform.folders import FolderHandle, split_keeping_root
from backtrail.platform.stamps import read_stamp

_PASSES = 3


class Move(NamedTuple):
    source: bytes
    destination: bytes
    inode: int
    mode: int | None = None
    owner: bytes | None = None
    """These two are set if given. A move onto its own path does only that."""
    emptied: bytes | None = None
    """An uncovered folder above `source` that came with it. Its empty folders go afterwards."""


class Mover:
    """The inode tells how far each move has come, so a second run finishes an interrupted one."""

    def __init__(
        self,
        moves: Iterable[Move],
        open_folder: Callable[[bytes], FolderHandle],
        prefix: bytes,
        vanishing: Container[bytes],
    ) -> None:
        """A file that has to wait does so under a name with `prefix`, in a folder that stays."""
        self._open = open_folder
        moves = sorted(moves)
        self._emptied = {move.emptied for move in moves if move.emptied}
        self._waiting = {
            move: paths.join(_surviving(move.source, vanishing), b"%s-m%d" % (prefix, number))
            for number, move in enumerate(moves)
        }

    def begin(self) -> None:
        """Vacate every source: move the file if its place is free, and else set it aside."""
        for _ in range(_PASSES):
            for move in list(self._waiting):
                with suppress(OSError):
                    self._complete(move, move.source)
        for move, aside in self._waiting.items():
            with suppress(OSError):
                self._rename(move.source, aside, move.inode)

    def finish(self) -> dict[Move, OSError]:
        """The moves that failed. Their files are back where they were."""
        failed = {}
        for move, aside in list(self._waiting.items()):
            try:
                self._complete(move, aside if self._holds(aside, move.inode) else move.source)
            except OSError as error:
                failed[move] = error
                folder, hidden = split_keeping_root(aside)
                visible = paths.join(folder, split_keeping_root(move.source)[1] + hidden)
                for place in (move.source, visible):
                    with suppress(OSError):
                        self._rename(aside, place, move.inode)
        self._remove_empty_folders()
        return failed

    def _remove_empty_folders(self) -> None:
        folders = list(self._emptied)
        for path in folders:
            with suppress(OSError), self._open(path) as folder:
                inside = folder.names_by_type().items()
                folders += [paths.join(path, name) for name, is_folder in inside if is_folder]
        for parent, name in map(split_keeping_root, reversed(folders)):
            with suppress(OSError), self._open(parent) as folder:
                folder.remove_folder(name)

    def _complete(self, move: Move, now_at: bytes) -> None:
        if not self._holds(move.destination, move.inode):
            self._rename(now_at, move.destination, move.inode)
        if move.mode is not None:
            parent, name = split_keeping_root(move.destination)
            with self._open(parent) as folder:
                if move.owner is not None and (
                    error := folder.set_link_attributes(name, move.owner)
                ):
                    raise error
                folder.set_mode_of(name, move.mode)
        del self._waiting[move]

    def _holds(self, path: bytes, inode: int) -> bool:
        parent, name = split_keeping_root(path)
        with suppress(OSError), self._open(parent) as folder:
            return read_stamp(folder.stamps([name]).get(name, b"")).inode == inode
        return False

    def _rename(self, source: bytes, destination: bytes, inode: int) -> None:
        parent, name = split_keeping_root(source)
        new_parent, new_name = split_keeping_root(destination)
        with self._open(parent) as folder, self._open(new_parent) as into:
            if read_stamp(folder.stamp(name)).inode != inode:
                raise FileNotFoundError(errno.ENOENT, "", source)
            folder.rename(name, into, new_name)


def _surviving(path: bytes, vanishing: Container[bytes]) -> bytes:
    return next((folder for folder in paths.ancestors(path) if folder not in vanishing), b"")
