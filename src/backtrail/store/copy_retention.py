"""What refers to a workspace's copies of data, and the deletion of them."""

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from backtrail.store.copies import DataFile
from backtrail.store.database import Database, WorkspaceQueries
from backtrail.store.entries import EntryKind
from backtrail.store.nodes import Node, pack_node, unpack_node
from backtrail.store.parameters import AMONG, among
from backtrail.text.message import pack_message

_PAGE = 10_000
_KEPT_WHOLE = (
    "SELECT after FROM entries WHERE workspace = ?1 AND kind = 'save'"
    " UNION SELECT snapshot FROM journals WHERE workspace = ?1"
)


class CopyRow(NamedTuple):
    id: int
    fingerprint: bytes
    path: bytes
    size: int
    time: float
    rescued: bool
    same_as: bytes | None
    node: Node | None


class FiledChange(NamedTuple):
    id: int
    entry: int
    kind: EntryKind
    time: float
    path: bytes
    before: Node | None
    after: Node | None


class CopyRetention(WorkspaceQueries):
    """Of one workspace. Writers are called inside a transaction, with the workspace's lock."""

    def _copies(self, condition: str) -> list[CopyRow]:
        query = f"SELECT {', '.join(CopyRow._fields)} FROM copies WHERE workspace = ? {condition}"
        rows = self._database.rows(query, self._workspace)
        return [CopyRow._make((*row, unpack_node(node))) for *row, node in rows]

    def all(self) -> list[CopyRow]:
        return self._copies("")

    def rescued(self) -> list[CopyRow]:
        return self._copies("AND rescued AND node IS NOT NULL")

    def changes_after(self, id: int) -> Iterator[FiledChange]:
        """Oldest first."""
        query = (
            "SELECT c.id, entry, kind, c.time, path, c.before, c.after FROM changes c NOT INDEXED"
            " JOIN entries e ON e.workspace = c.workspace AND e.id = entry"
            f" WHERE c.id > ? AND c.workspace = ? ORDER BY c.id LIMIT {_PAGE}"
        )
        for *row, before, after in self._database.pages(query, id, self._workspace):
            yield FiledChange._make((*row, unpack_node(before), unpack_node(after)))

    def present(self) -> list[DataFile]:
        """The data of the latest snapshot, smallest first."""
        query = "SELECT path, node FROM data_files WHERE workspace = ? ORDER BY size, path"
        rows = self._database.rows(query, self._workspace)
        return [DataFile(path, node) for path, data in rows if (node := unpack_node(data))]

    def whole_roots(self) -> list[bytes]:
        """Of the snapshots that need all their data: saves, and an unfinished rewind."""
        query = f"SELECT root FROM snapshots WHERE id IN ({_KEPT_WHOLE})"
        return self._database.column(query, self._workspace)

    def older_snapshots(self, head: int) -> list[tuple[int, bytes]]:
        """The ids and roots of the others before `head`."""
        query = "SELECT id, root FROM snapshots WHERE workspace = ?1 AND id < ?2 AND id NOT IN"
        return self._database.rows(f"{query} ({_KEPT_WHOLE})", self._workspace, head)

    def delete(self, rows: Iterable[CopyRow]) -> None:
        self._database.execute(f"DELETE FROM copies WHERE id {AMONG}", among(r.id for r in rows))

    def drop(self, rows: Iterable[CopyRow], cause: str) -> None:
        """Each row stays, to say why there is no copy."""
        self._database.execute(
            f"UPDATE copies SET node = NULL, rescued = 0, cause = ?, time = ? WHERE id {AMONG}",
            *(pack_message(cause), time.time(), among(row.id for row in rows)),
        )

    def set_uncopied(self, paths: Iterable[bytes]) -> None:
        query = "UPDATE data_files SET copied = 0 WHERE workspace = ? AND path = ?"
        self._database.execute_many(query, ((self._workspace, path) for path in paths))

    def replace_nodes(self, roots: Mapping[int, bytes], changes: Iterable[FiledChange]) -> None:
        query = "UPDATE snapshots SET root = ?2 WHERE id = ?1"
        self._database.execute_many(query, roots.items())
        self._database.execute_many(
            "UPDATE changes SET before = ?, after = ? WHERE id = ?",
            ((pack_node(change.before), pack_node(change.after), change.id) for change in changes),
        )


def rescued_nodes(database: Database, since: float) -> list[Node]:
    """Of every workspace."""
    query = "SELECT node FROM copies WHERE rescued AND node IS NOT NULL AND time > ?"
    return [node for data in database.column(query, since) if (node := unpack_node(data))]


def data_shares(database: Database) -> dict[int, int]:
    return dict(database.rows("SELECT workspace, bytes FROM data_shares"))


def set_data_share(database: Database, workspace: int, share: int | None) -> None:
    database.execute("DELETE FROM data_shares WHERE workspace = ?", workspace)
    if share is not None:
        database.execute("INSERT INTO data_shares VALUES (?, ?)", workspace, share)
