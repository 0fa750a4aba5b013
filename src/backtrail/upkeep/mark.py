"""Finds the objects that history still needs."""

from collections.abc import Iterable

from backtrail.errors import DamagedObjectError
from backtrail.store import contents, references
from backtrail.store.copies import Copies
from backtrail.store.database import Database
from backtrail.store.git import NOW
from backtrail.store.nodes import Kind, Node, unpack_node
from backtrail.store.objects import Objects
from backtrail.store.trees import EMPTY, Trees


class Marker:
    """Marking needs no lock: the sweep calls `catch_up` again once it has shut writers out."""

    def __init__(self, database: Database) -> None:
        self.live: set[bytes] = set()
        self.fresh: list[bytes] = []
        """The same objects, in order."""
        self._database = database
        self._objects = Objects(database)
        self._trees = Trees(self._objects)
        # A file may have the very bytes of a tree or a chunk list, so "live" is not "followed".
        self._followed_trees: set[bytes] = {EMPTY}
        self._followed_lists: set[bytes] = set()
        self._unreadable: list[Node] = []
        self._copies: Copies | None = None
        """While one workspace is measured, its data counts with the copies that it has."""
        self._last_snapshot = 0
        self._last_rows = dict.fromkeys(references.NODE_COLUMNS, 0)

    def catch_up(self) -> None:
        """Mark from every root that is new since the last call."""
        database = self._database
        # A writer may have healed these, and now relies on what they lead to.
        retry, self._unreadable = set(self._unreadable), []
        self._mark(retry)
        self._mark_roots(references.cached_roots(database))
        self._mark(Node(Kind.FILE, digest=d) for d in references.private_sources(database))
        while snapshots := references.snapshots_after(database, self._last_snapshot):
            self._last_snapshot = snapshots[-1][0]
            self._mark_roots(root for _, root in snapshots)
        for table in references.NODE_COLUMNS:
            while rows := references.nodes_after(database, table, self._last_rows[table]):
                self._last_rows[table] = rows[-1][0]
                self._mark_changes(row[1:] for row in rows)

    def mark_workspace(self, workspace: int) -> None:
        self._mark_changes(references.workspace_git_files(self._database, workspace))
        self.mark_present(workspace)
        self._mark_roots(references.workspace_roots(self._database, workspace))
        changes = references.workspace_changes(self._database, workspace)
        self._mark_changes(change[2:] for change in changes)
        self._mark_changes([references.workspace_copies(self._database, workspace)])

    def mark_present(self, workspace: int) -> None:
        self._mark_changes(references.workspace_git_files(self._database, workspace, since=NOW))
        self._copies = Copies(self._database, workspace)
        self._mark_roots(references.present_roots(self._database, workspace))

    def mark_entry(self, workspace: int, entry: int) -> None:
        self._copies = Copies(self._database, workspace)
        self._mark_roots(references.entry_roots(self._database, workspace, entry))
        self._mark_changes(references.entry_changes(self._database, workspace, entry))
        self._mark_changes(references.entry_git_files(self._database, workspace, entry))

    def take_fresh_size(self) -> float:
        """The stored bytes of what was marked since the last call, with its deltas' bases."""
        fresh, self.fresh = self.fresh, []
        bases = self._objects.bases_of(fresh) - self.live
        self.live |= bases
        return self._objects.stored_size([*fresh, *bases])

    def size_of(self, nodes: Iterable[Node]) -> float:
        """The stored bytes that these need, beyond what is marked already."""
        self._mark(nodes)
        return self.take_fresh_size()

    def _mark_roots(self, roots: Iterable[bytes]) -> None:
        self._mark(Node(Kind.FOLDER, digest=root) for root in roots)

    def _mark_changes(self, rows: Iterable[Iterable[bytes | None]]) -> None:
        self._mark(node for row in rows for data in row if (node := unpack_node(data)))

    def _mark(self, nodes: Iterable[Node]) -> None:
        pending = list(nodes)
        while pending:
            node = pending.pop()
            if self._copies and node.kind is Kind.DATA:
                node = self._copies.resolve(node) or node
            digest = node.digest
            if node.kind > Kind.FOLDER or not digest:
                continue
            self._keep(digest)
            try:
                if node.kind is Kind.FOLDER:
                    if digest not in self._followed_trees:
                        pending += self._trees.children(digest)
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
