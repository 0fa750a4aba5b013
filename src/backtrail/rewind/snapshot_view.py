"""Gives the planner its view of the workspace, from the safety snapshot."""

import os
from collections.abc import Iterable
from contextlib import suppress

from backtrail import paths
from backtrail.capture import databases
from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import DamagedObjectError
from backtrail.git.merge import Merger
from backtrail.git.patches import TEXT_LIMIT
from backtrail.platform.running import open_files
from backtrail.store import contents
from backtrail.store.nodes import Kind, Node
from backtrail.store.writer import Writer

_SMALLEST_PAGE = 512


class SnapshotView:
    def __init__(self, workspace: OpenWorkspace, root: bytes) -> None:
        self._workspace = workspace
        self._root = root
        self._merger = Merger(workspace.places.scratch)
        self._merges: dict[tuple[Node, Node, Node, bool], Node | str] = {}
        self._found: dict[bytes, Node | None] = {}

    def find(self, path: bytes) -> Node | None:
        if path not in self._found:
            self._found[path] = self._workspace.trees.find(self._root, path)
        return self._found[path]

    def below(self, folder: bytes) -> Iterable[tuple[bytes, Node]]:
        node = self.find(folder)
        listing = self._workspace.trees.listing(node.digest) if node else {}
        return [(paths.join(folder, name), child) for name, child in listing.items()]

    def merge(self, base: Node, current: Node, wanted: Node, force: bool) -> Node | str:
        key = (base, current, wanted, force)
        if key not in self._merges:
            self._merges[key] = self._merge(base, current, wanted, force)
        return self._merges[key]

    def _merge(self, base: Node, current: Node, wanted: Node, force: bool) -> Node | str:
        if max(base.size, current.size, wanted.size) > TEXT_LIMIT:
            return "changed since, and too large to merge"
        texts = [self._workspace.read(node) for node in (base, current, wanted)]
        if any(map(contents.is_binary, texts)):
            return "a binary file, changed since"
        merged = self._merger.merge(texts[0], texts[1], texts[2], force)
        if merged is None:
            return "the same or adjacent lines were edited since"
        writer = Writer(self._workspace.objects)
        digest = contents.put_bytes(merged, writer.put)
        writer.flush()
        return Node(Kind.FILE, current.mode, len(merged), digest, current.ignored)

    def is_stored(self, node: Node) -> bool:
        digests = contents.chunk_digests(self._workspace.objects, node)
        return self._workspace.objects.present(digests).issuperset(digests)

    def is_database(self, path: bytes) -> bool:
        if databases.has_database_name(path):
            return True
        node = self.find(path)
        if node and node.kind is Kind.FILE and node.size and node.size % _SMALLEST_PAGE == 0:
            with suppress(DamagedObjectError):
                start = next(contents.pieces(self._workspace.objects, node))
                return start.startswith(databases.SQLITE_HEADER)
        return False

    def open_among(self, candidates: list[bytes]) -> set[bytes]:
        full = {os.path.join(self._workspace.root, path): path for path in candidates}
        return {full[path] for path in open_files(full)}

    def close(self) -> None:
        self._merger.close()
