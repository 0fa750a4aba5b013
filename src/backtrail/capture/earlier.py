"""What was protected so far. Evidence of being rebuildable that comes later does not end that."""

from backtrail import paths
from backtrail.store import workspaces
from backtrail.store.changes import Changes
from backtrail.store.database import Database
from backtrail.store.entries import Snapshots
from backtrail.store.nodes import Node, is_folder, is_unwatched
from backtrail.store.trees import EMPTY, Trees


class EarlierCoverage:
    def __init__(self, database: Database, workspace: int, trees: Trees) -> None:
        self._database = database
        self._workspace = workspace
        self._trees = trees

    def outweighs_marker(self, marker: bytes, parts: frozenset[bytes] | None) -> bool:
        """`parts` are the names that the marker speaks for, if not its whole folder."""
        if node := self._last_seen(marker):
            return not is_unwatched(node)
        folder = paths.split(marker)[0]
        tops = [folder] if parts is None else [paths.join(folder, name) for name in parts]
        return any(self._holds_protected_file(top) for top in tops)

    def outweighs_manifest(self, folder: bytes) -> bool:
        node = self._last_seen(folder)
        return node is not None and is_folder(node) and node.ignored

    def _in_head(self, path: bytes) -> Node | None:
        known = workspaces.registration(self._database, self._workspace)
        snapshots = Snapshots(self._database, self._workspace)
        root = snapshots.root_of(known.head) if known and known.head else EMPTY
        return self._trees.find(root, path)

    def _last_seen(self, path: bytes) -> Node | None:
        """What a rollback brings back is judged as it was before it went."""
        if node := self._in_head(path):
            return node
        changes = Changes(self._database, self._workspace).of_path(path)
        return changes[-1].before or changes[-1].after if changes else None

    def _holds_protected_file(self, top: bytes) -> bool:
        node = self._in_head(top)
        inside = self._trees.walk(node.digest) if node and is_folder(node) else [(top, node)]
        return any(n and not is_folder(n) and not is_unwatched(n) for _, n in inside)
