"""Finds the objects that history still needs."""

from collections.abc import Collection, Iterable

from backtrail.errors import DamagedObjectError
from backtrail.store import contents
from backtrail.store.database import Database
from backtrail.store.nodes import Kind, Node, unpack_node
from backtrail.store.objects import Objects, for_blobs
from backtrail.store.trees import EMPTY, Trees

OBJECT_ROW_BYTES = 60
"""What an object costs besides its content."""
STORED_SIZE = f"o.size * 1.0 * length(p.data) / max(p.size, 1) + {OBJECT_ROW_BYTES}"
"""SQL for an object's share of its pack, over `objects o JOIN packs p`."""

ENTRY_ROOTS = (
    "SELECT root FROM snapshots WHERE id IN ("
    " SELECT before FROM entries WHERE workspace = ?1 AND id = ?2"
    " UNION SELECT after FROM entries WHERE workspace = ?1 AND id = ?2"
    " UNION SELECT before FROM steps WHERE workspace = ?1 AND entry = ?2"
    " UNION SELECT after FROM steps WHERE workspace = ?1 AND entry = ?2)"
)


def stored_sizes(database: Database, digests: Collection[bytes]) -> float:
    """The bytes of the store that these objects take."""
    query = (
        f"SELECT total({STORED_SIZE}) FROM objects o JOIN packs p ON p.id = o.pack"
        " WHERE o.digest IN ({})"
    )
    return sum(for_blobs(database, query, list(digests)))


class Marker:
    """Marking needs no lock: the sweep calls `catch_up` again once it has shut writers out."""

    def __init__(self, database: Database) -> None:
        self.live: set[bytes] = set()
        self.fresh: list[bytes] = []
        """The same objects, in order. The caller may empty it."""
        self._database = database
        self._objects = Objects(database)
        self._trees = Trees(self._objects)
        # A file may have the very bytes of a tree or a chunk list, so "live" is not "followed".
        self._followed_trees: set[bytes] = {EMPTY}
        self._followed_lists: set[bytes] = set()
        self._unreadable: list[Node] = []
        self._last_snapshot = self._last_change = 0

    def catch_up(self) -> None:
        """Mark from every root that is new since the last call."""
        rows_of = self._database.rows
        # A writer may have healed these, and now relies on what they lead to.
        retry, self._unreadable = set(self._unreadable), []
        self._mark(retry)
        self._mark_roots(self._database.column("SELECT root FROM caches"))
        query = "SELECT id, root FROM snapshots WHERE id > ? ORDER BY id LIMIT 1000"
        while rows := rows_of(query, self._last_snapshot):
            self._last_snapshot = rows[-1][0]
            self._mark_roots(root for _, root in rows)
        query = "SELECT id, before, after FROM changes WHERE id > ? ORDER BY id LIMIT 10000"
        while rows := rows_of(query, self._last_change):
            self._last_change = rows[-1][0]
            self._mark_changes(row[1:] for row in rows)

    def mark_workspace(self, workspace: int) -> None:
        self.mark_present(workspace)
        query = "SELECT root FROM snapshots WHERE workspace = ?"
        self._mark_roots(self._database.column(query, workspace))
        query = "SELECT before, after FROM changes WHERE workspace = ?"
        self._mark_changes(self._database.rows(query, workspace))

    def mark_present(self, workspace: int) -> None:
        """What the next snapshot builds on, and what an unfinished rewind needs."""
        query = (
            "SELECT root FROM caches WHERE workspace = ?1 UNION SELECT root FROM snapshots"
            " WHERE id IN (SELECT head FROM workspaces WHERE id = ?1"
            "  UNION SELECT snapshot FROM journals WHERE workspace = ?1)"
        )
        self._mark_roots(self._database.column(query, workspace))

    def mark_entry(self, workspace: int, entry: int) -> None:
        self._mark_roots(self._database.column(ENTRY_ROOTS, workspace, entry))
        query = "SELECT before, after FROM changes WHERE workspace = ? AND entry = ?"
        self._mark_changes(self._database.rows(query, workspace, entry))

    def _mark_roots(self, roots: Iterable[bytes]) -> None:
        self._mark(Node(Kind.FOLDER, digest=root) for root in roots)

    def _mark_changes(self, rows: Iterable[Iterable[bytes | None]]) -> None:
        self._mark(node for row in rows for data in row if (node := unpack_node(data)))

    def _mark(self, nodes: Iterable[Node]) -> None:
        pending = list(nodes)
        while pending:
            node = pending.pop()
            digest = node.digest
            if node.kind > Kind.FOLDER or not digest:
                continue
            self._keep(digest)
            try:
                if node.kind is Kind.FOLDER:
                    if digest not in self._followed_trees:
                        pending += self._children(digest)
                        self._followed_trees.add(digest)
                elif node.size > contents.WHOLE_BYTES and digest not in self._followed_lists:
                    for chunk in contents.chunk_digests(self._objects, node):
                        self._keep(chunk)
                    self._followed_lists.add(digest)
            except DamagedObjectError:
                self._unreadable.append(node)

    def _keep(self, digest: bytes) -> None:
        if digest not in self.live:
            self.live.add(digest)
            self.fresh.append(digest)

    def _children(self, digest: bytes) -> Iterable[Node]:
        part = self._trees.load(digest)
        if isinstance(part, dict):
            return part.values()
        return [Node(Kind.FOLDER, digest=bucket) for bucket, _ in part]
