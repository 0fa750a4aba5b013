"""Decides which data folders a scan lists now, later or never.

The first snapshot puts off large data folders, so that tools wait for the source alone. They are
then listed a slice at a time, and each stands in the tree as an UNLISTED node until its turn.
"""

from collections.abc import Callable, Iterator

from backtrail import paths
from backtrail.capture import limits
from backtrail.capture.cache import Folder, undoubted
from backtrail.capture.coverage import Verdict
from backtrail.platform.folders import FolderCursor
from backtrail.platform.stamps import read_stamp
from backtrail.store.nodes import Kind, Node

SLICE_NAMES = 4_000
_NAMES_PER_FOLDER = 8
"""What entering a folder costs."""


class DataListing:
    def __init__(self, earlier: Callable[[bytes], Node | None]) -> None:
        """`earlier` finds a path in the last tree."""
        self.waiting: list[bytes] = []
        """The folders that were put off. Some may be gone or listed by now."""
        self._earlier = earlier
        self._is_first = False
        self._room = 0
        self._too_large: list[bytes] | None = None

    def put_off_large_folders(self) -> None:
        self._is_first, self._room = True, SLICE_NAMES

    def next_slice(self) -> list[bytes]:
        """Has the next scan list some of the folders that it returns."""
        self._room, start = SLICE_NAMES, -(SLICE_NAMES // _NAMES_PER_FOLDER)
        chosen, self.waiting = self.waiting[start:], self.waiting[:start]
        return chosen

    def forget(self) -> None:
        """Before a scan of every folder, which meets them all again."""
        self.waiting = []

    def obstacle(self, cursor: FolderCursor, path: bytes, is_outermost: bool) -> Kind | None:
        """Why a data folder that is not in the cache stays unlisted, if it does."""
        if self._must_wait(cursor, path, is_outermost):
            self.waiting.append(path)
            return Kind.UNLISTED
        if is_outermost and limits.count_names(cursor, path, limits.MAX_FILES) > limits.MAX_FILES:
            self._too_large = None
            return Kind.TOO_LARGE
        return None

    def _must_wait(self, cursor: FolderCursor, path: bytes, is_outermost: bool) -> bool:
        if self._is_first:
            names = limits.count_names(cursor, path, self._room) if is_outermost else 0
            if names > self._room:
                return True
            self._room -= names
        elif (node := self._earlier(path)) and node.kind is Kind.UNLISTED:
            if self._room <= 0:
                return True
            self._room -= _NAMES_PER_FOLDER + len(cursor.at(path).names())
        return False

    def unlisted(self, top: Folder) -> list[bytes]:
        """The outermost data folders that are still waiting, in whole or in part."""
        above = {at for path in self.waiting for at in (path, *paths.ancestors(path))}
        return sorted(above.intersection(_data_folders(top))) if above else []

    def too_large(self, top: Folder) -> list[bytes]:
        if self._too_large is None:
            self._too_large = [path for path in _data_folders(top) if not top.descend(path)]
        found = ((path, self._earlier(path)) for path in self._too_large)
        return [path for path, node in found if node and node.kind is Kind.TOO_LARGE]


def _data_folders(top: Folder) -> Iterator[bytes]:
    pending = [(b"", top)]
    while pending:
        path, folder = pending.pop()
        data = {name for name, verdict in folder.verdicts.items() if verdict is Verdict.DATA}
        for name in data:
            if read_stamp(undoubted(folder.stamps[name])).is_folder:
                yield paths.join(path, name)
        pending += ((paths.join(path, n), c) for n, c in folder.children.items() if n not in data)
