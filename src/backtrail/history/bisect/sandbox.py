"""A scratch copy of the workspace, which can be set to any recorded state."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from backtrail import os_path, paths
from backtrail.history.bisect.dependencies import Dependencies, Relocation
from backtrail.history.reader import Reader
from backtrail.platform.files import remove_tree, touch
from backtrail.platform.folders import FolderCursor
from backtrail.store.nodes import Kind, Node, bare, is_folder

_FOLDER = Node(Kind.FOLDER, 0o700)
_DEPENDENCY = Node(Kind.IGNORED)


class Sandbox:
    def __init__(self, reader: Reader, relocation: Relocation, present: bytes, home: bytes) -> None:
        """What the snapshot `present` does not cover is taken from the workspace."""
        self._reader = reader
        self._relocation = relocation
        self._trees = reader.trees()
        uncovered = {path: node for path, node in self._trees.walk(present) if not node.captured}
        self._data_now = {path: node for path, node in uncovered.items() if node.kind is Kind.DATA}
        self.dependencies = Dependencies(relocation, uncovered, home)
        self._placed: dict[bytes, tuple[Node, bytes]] = {}

    def set(self, root: bytes) -> None:
        """Nothing that the last command wrote is left, so that one run cannot sway the next."""
        wanted = self._wanted(root)
        os.makedirs(self._relocation.scratch, exist_ok=True)
        with FolderCursor(self._relocation.scratch) as cursor:
            kept = set(self._sweep(cursor, wanted))
            absent = [(path, node) for path, node in wanted.items() if path not in kept]
            streams = self._reader.streams(node for _, node in absent if node.has_content)
            for path, node in absent:
                if node is not _DEPENDENCY:
                    self._create(cursor, path, node, next(streams) if node.has_content else ())
                elif not self.dependencies.place(path):
                    continue
                self._placed[path] = node, cursor.stamp(path)

    def _create(self, cursor: FolderCursor, path: bytes, node: Node, data: Iterable[bytes]) -> None:
        parent, name = paths.split(path)
        folder, relocation = cursor.at(parent), self._relocation
        if node.kind is Kind.FOLDER:
            folder.create_folder(name)
            cursor.at(path).set_mode(node.mode | 0o700)
        elif node.kind is Kind.LINK:
            folder.create_link(name, relocation.link(path, b"".join(data)))
        else:
            folder.create_file(name, relocation.content(node, data), node.mode).close()
            touch(os_path.join(relocation.scratch, path))

    def _wanted(self, root: bytes) -> dict[bytes, Node]:
        """Parents first."""
        nodes = dict(self._trees.walk(root))
        changed = {
            path: node
            for path, node in nodes.items()
            if node.kind is Kind.DATA and node != self._data_now.get(path)
        }
        nodes |= zip(changed, self._reader.with_copies(changed.values()), strict=True)
        wanted = {path: bare(node) or node for path, node in nodes.items() if node.captured}
        for path, status in self.dependencies.items.items():
            if path in self._data_now and path not in nodes:
                # It is newer than this state.
                continue
            folder = paths.split(path)[0]
            if not folder or is_folder(wanted.get(folder)):
                wanted.setdefault(path, _FOLDER if status.is_folder else _DEPENDENCY)
        return wanted

    def _sweep(self, cursor: FolderCursor, wanted: dict[bytes, Node]) -> Iterator[bytes]:
        """Yields what is already right, and removes the rest."""
        folders = [b""]
        for folder in folders:
            for name, stamp in cursor.at(folder).stamps().items():
                path = paths.join(folder, name)
                if self._placed.get(path) != (wanted.get(path), stamp):
                    remove_tree(Path(os.fsdecode(os_path.join(self._relocation.scratch, path))))
                    continue
                yield path
                if is_folder(wanted[path]):
                    folders.append(path)
