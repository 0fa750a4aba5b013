"""The data files of a workspace's latest snapshot, and which of them have a copy."""

from collections.abc import Iterable
from typing import Any

from backtrail import paths
from backtrail.store.copies import DataFile
from backtrail.store.database import WorkspaceQueries
from backtrail.store.nodes import pack_node, unpack_node

Cutoff = tuple[int, bytes]
"""The size and path of the first file, in that order, that is beyond the budget."""
NO_CUTOFF: Cutoff = (2**62, b"")


class DataFiles(WorkspaceQueries):
    """Writers are called inside a transaction. Lists have the smallest file first."""

    def _uncopied(self, condition: str, *values: Any, limit: int = -1) -> list[DataFile]:
        rows = self._database.rows(
            "SELECT path, node FROM data_files INDEXED BY uncopied_data_files"
            f" WHERE workspace = ? AND NOT copied AND {condition} ORDER BY size, path LIMIT ?",
            *(self._workspace, *values, limit),
        )
        return [DataFile(path, node) for path, data in rows if (node := unpack_node(data))]

    def uncopied(self, limit: int = -1) -> list[DataFile]:
        return self._uncopied("1", limit=limit)

    def due(self, cutoff: Cutoff, limit: int = -1, *, urgent: bool = False) -> list[DataFile]:
        """Those within the budget that have no copy."""
        condition = "(size, path) < (?, ?) AND urgent >= ?"
        return self._uncopied(condition, *cutoff, urgent, limit=limit)

    def uncopied_within(self, top: bytes) -> list[DataFile]:
        # Most tops hold no data, which the primary key tells without a pass over the uncopied.
        query = "SELECT node, copied FROM data_files WHERE workspace = ? AND"
        if row := self._database.row(f"{query} path = ?", self._workspace, top):
            return [DataFile(top, node)] if not row[1] and (node := unpack_node(row[0])) else []
        below, bounds = "path > ? AND path < ?", paths.bounds_below(top)
        has_data = self._database.row(f"{query} {below} LIMIT 1", self._workspace, *bounds)
        return self._uncopied(below, *bounds) if has_data else []

    def of_size(self, size: int) -> list[DataFile]:
        # Left to itself, SQLite reads all of the workspace's rows by the primary key.
        query = (
            "SELECT path, node FROM data_files INDEXED BY data_files_by_size"
            " WHERE workspace = ? AND size = ?"
        )
        rows = self._database.rows(query, self._workspace, size)
        return [DataFile(path, node) for path, data in rows if (node := unpack_node(data))]

    def allowance(self, budget: int) -> int:
        """`budget`, unless the store's budget leaves the workspace less."""
        query = "SELECT bytes FROM data_shares WHERE workspace = ?"
        return int(min([budget, *self._database.column(query, self._workspace)]))

    def cutoff(self, budget: int) -> Cutoff:
        budget = self.allowance(budget)
        total, query = 0, "SELECT size, path FROM data_files WHERE workspace = ? ORDER BY 1, 2"
        if self._database.value(f"SELECT total(size) FROM ({query})", self._workspace) > budget:
            for size, path in self._database.stream(query, self._workspace):
                if (total := total + size) > budget:
                    return size, path
        return NO_CUTOFF

    def put(self, files: Iterable[tuple[DataFile, bool]]) -> None:
        """Each comes with whether it is urgent. A new version of a copied file always is."""
        self._database.execute_many(
            "INSERT INTO data_files VALUES (?1, ?2, ?3, ?4, EXISTS (SELECT 1 FROM copies"
            "  WHERE workspace = ?1 AND fingerprint = ?5 AND node IS NOT NULL), ?6)"
            " ON CONFLICT DO UPDATE SET node = ?3, size = ?4, copied = excluded.copied,"
            "  urgent = urgent OR copied OR ?6",
            (
                (self._workspace, path, pack_node(node), node.size, node.digest, urgent)
                for (path, node), urgent in files
            ),
        )

    def set_copied(self, files: Iterable[DataFile]) -> None:
        self._database.execute_many(
            "UPDATE data_files SET copied = 1 WHERE workspace = ? AND path = ? AND node = ?",
            ((self._workspace, path, pack_node(node)) for path, node in files),
        )

    def remove(self, top: bytes, *, below: bool = False) -> None:
        low, high = paths.bounds_below(top) if below else (top, top)
        for condition, values in (("path = ?", [top]), ("path > ? AND path < ?", [low, high])):
            query = f"DELETE FROM data_files WHERE workspace = ? AND {condition}"
            self._database.execute(query, self._workspace, *values)
