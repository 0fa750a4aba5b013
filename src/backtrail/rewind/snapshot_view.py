"""Gives the planner its view of the workspace, from the safety snapshot."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial

from msgspec.structs import replace

from backtrail import os_path, paths
from backtrail.capture import databases, named
from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import DamagedObjectError
from backtrail.git.merge import merge_texts
from backtrail.git.patches import TEXT_LIMIT
from backtrail.platform.folders import FolderCursor
from backtrail.platform.running import open_files
from backtrail.platform.stamps import FileStatus, read_stamp
from backtrail.store import contents
from backtrail.store.copies import DataFile
from backtrail.store.fingerprints import identity_of, is_data
from backtrail.store.nodes import Kind, Node, bare, folder_node, is_folder, is_unwatched
from backtrail.store.writer import Writer
from backtrail.text.causes.capture import CaptureCause
from backtrail.text.causes.rewind import RewindCause

_SMALLEST_PAGE = 512
_NEW_FOLDER = Node(Kind.FOLDER, 0o755)


class SnapshotView:
    def __init__(self, workspace: OpenWorkspace, root: bytes, model: bytes | None) -> None:
        """`model` is a tree that shows what folders were like, should one have to be made again."""
        self._model = model
        self._left_out: set[bytes] = set()
        self._by_size: dict[int, dict[bytes | None, bytes]] = {}
        self._cursor = FolderCursor(workspace.root)
        self._resolved: dict[Node, Node | None] = {}
        self.workspace = workspace
        self._root = root
        self._merges: dict[tuple[Node, Node, Node, bool], Node | str] = {}
        self._recorded: dict[bytes, Node | None] = {}
        self._found: dict[bytes, Node | None] = {}
        self._folder_at = cache(partial(workspace.trees.find, root))
        self._stored: set[bytes] = set()

    def recorded(self, path: bytes) -> Node | None:
        """As a tree has it. What no snapshot holds is looked up on the disk."""
        if path not in self._recorded:
            above, name = paths.split(path)
            if os_path.isabs(path) or is_unwatched(folder := self._folder_at(above)):
                node = named.node_at(self.workspace, self._cursor, path)
            elif folder and is_folder(folder):
                node = self.workspace.trees.find(folder.digest, name)
            else:
                node = None
            self._recorded[path] = node
        return self._recorded[path]

    def leave_out(self, going: Iterable[bytes]) -> None:
        """Plan as if these were gone already."""
        self._left_out = set(going)
        self._recorded |= dict.fromkeys(self._left_out)
        self._found.clear()

    def find(self, path: bytes) -> Node | None:
        """With its content if it is data that has a copy."""
        if path not in self._found:
            self._found[path] = self.resolve(bare(self.recorded(path)))
        return self._found[path]

    def resolve(self, node: Node | None) -> Node | None:
        if node is None or node.kind is not Kind.DATA:
            return node
        if node not in self._resolved:
            self._resolved[node] = self.workspace.copies.resolve(node)
        return self._resolved[node]

    def copy(self, at: Iterable[bytes]) -> None:
        """See that the data at these paths has a copy, so that `find` gives its content."""
        files = [
            DataFile(p, node) for p in at if is_data(self.find(p)) and (node := self.recorded(p))
        ]
        if files:
            self.workspace.data.copy_now(files)
            self._resolved.clear()
            self._found.clear()

    def room(self) -> int:
        return self.workspace.held.room()

    def below(self, folder: bytes) -> Iterable[tuple[bytes, Node]]:
        """What `folder` holds directly."""
        node = self.recorded(folder)
        if os_path.isabs(folder):
            inside = named.below(self.workspace, self._cursor, folder)
        else:
            listing = self.workspace.trees.listing(node.digest) if node else {}
            inside = [(paths.join(folder, name), child) for name, child in listing.items()]
        inside = [(path, child) for path, child in inside if path not in self._left_out]
        self._recorded |= inside
        self._found |= ((path, self.resolve(bare(child))) for path, child in inside)
        return [(path, self.find(path) or child) for path, child in inside]

    def status(self, path: bytes) -> FileStatus | None:
        return read_stamp(stamp) if (stamp := self._cursor.stamp(path)) else None

    def as_parent(self, path: bytes) -> Node | None:
        """An uncovered folder can hold a file as well as any other."""
        node = self.find(path)
        status = self.status(path) if is_unwatched(node) else None
        return folder_node(status) if status and status.is_folder else node

    def model_folder(self, path: bytes) -> Node:
        with suppress(DamagedObjectError):
            node = (
                None if os_path.isabs(path) else self.workspace.trees.find(self._model or b"", path)
            )
            if is_folder(node):
                return bare(node) or _NEW_FOLDER
        return _NEW_FOLDER

    def is_rebuildable(self, path: bytes) -> bool:
        node = self.find(path)
        inside = [child for _, child in self.below(path)] if is_folder(node) else [node]
        return any(child and child.kind is Kind.REBUILDABLE for child in inside)

    def path_of(self, data: Node) -> bytes | None:
        """Where in the workspace that very file is now."""
        if data.size not in self._by_size:
            alike = self.workspace.data_files.of_size(data.size)
            self._by_size[data.size] = {identity_of(node): path for path, node in alike}
        return self._by_size[data.size].get(identity_of(data))

    def why_lost(self, data: Node) -> str:
        return self.workspace.copies.why_missing(data) or CaptureCause.NO_COPY()

    def merge(self, base: Node, current: Node, wanted: Node, force: bool) -> Node | str:
        key = (base, current, wanted, force)
        if key not in self._merges:
            self._merges[key] = self._merge(base, current, wanted, force)
        return self._merges[key]

    def _merge(self, base: Node, current: Node, wanted: Node, force: bool) -> Node | str:
        if max(base.size, current.size, wanted.size) > TEXT_LIMIT:
            return RewindCause.TOO_LARGE_TO_MERGE()
        texts = [self.workspace.read(node) for node in (base, current, wanted)]
        if any(map(contents.is_binary, texts)):
            return RewindCause.BINARY()
        merged = merge_texts(texts[0], texts[1], texts[2], force)
        if merged is None:
            return RewindCause.SAME_LINES()
        return self.store(current, merged)

    def store(self, node: Node, content: bytes) -> Node:
        writer = Writer(self.workspace.objects)
        digest = contents.put_bytes(content, writer.put)
        writer.flush()
        return replace(node, size=len(content), digest=digest)

    def look_up(self, nodes: Iterable[Node | None]) -> None:
        """Ask the store about many at once, which spares `is_stored` a query for each."""
        digests = [node.digest for node in nodes if node and node.digest not in self._stored]
        self._stored |= self.workspace.objects.present(digests)

    def is_stored(self, node: Node) -> bool:
        objects = self.workspace.objects
        unknown = set(contents.chunk_digests(objects, node)) - self._stored
        return not unknown or not unknown - objects.present(list(unknown)) - objects.unstored.keys()

    def is_database(self, path: bytes) -> bool:
        if databases.has_database_name(path):
            return True
        node = self.find(path)
        if node and node.kind is Kind.FILE and node.size and node.size % _SMALLEST_PAGE == 0:
            with suppress(DamagedObjectError):
                start = next(contents.pieces(self.workspace.objects, node))
                return start.startswith(databases.SQLITE_HEADER)
        return False

    def open_among(self, candidates: list[bytes]) -> set[bytes]:
        full = {os_path.join(self.workspace.root, path): path for path in candidates}
        return {full[path] for path in open_files(full)}

    def close(self) -> None:
        self._cursor.close()
