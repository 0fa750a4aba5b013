"""The queries of a purge, which reach into every table that can hold a file's content."""

from collections.abc import Callable, Iterable

from backtrail import paths
from backtrail.store.changes import Standing
from backtrail.store.database import WorkspaceQueries
from backtrail.store.entries import Snapshots
from backtrail.store.nodes import Kind, Node, pack_node, unpack_node

ChangedPath = tuple[int, bytes, Node | None, Node | None]
"""A change's id, its path, and its nodes before and after."""


class PurgeQueries(WorkspaceQueries):
    def add_purged(self, tops: Iterable[bytes]) -> None:
        with self._database.transaction(durable=True):
            query = "INSERT OR IGNORE INTO purged_paths VALUES (?, ?)"
            self._database.execute_many(query, ((self._workspace, top) for top in tops))

    def remove_purged(self, top: bytes) -> None:
        query = "DELETE FROM purged_paths WHERE workspace = ? AND path = ?"
        self._database.execute(query, self._workspace, top)

    def roots(self) -> set[bytes]:
        """Of the snapshots and the stat cache."""
        query = (
            "SELECT root FROM snapshots WHERE workspace = ?1"
            " UNION SELECT root FROM caches WHERE workspace = ?1"
        )
        return set(self._database.column(query, self._workspace))

    def changes(self) -> list[ChangedPath]:
        query = "SELECT id, path, before, after FROM changes WHERE workspace = ?"
        rows = self._database.rows(query, self._workspace)
        return [(id, path, unpack_node(old), unpack_node(new)) for id, path, old, new in rows]

    def private_sources(self) -> list[tuple[bytes, Node]]:
        query = (
            "SELECT path, size, digest FROM private_sources JOIN objects USING (digest)"
            " WHERE workspace = ?"
        )
        rows = self._database.rows(query, self._workspace)
        return [(path, Node(Kind.FILE, 0, size, digest)) for path, size, digest in rows]

    def moves(self) -> dict[int, bytes]:
        """Where each change that is a move came from."""
        query = "SELECT id, origin FROM changes WHERE workspace = ? AND origin IS NOT NULL"
        return dict(self._database.rows(query, self._workspace))

    def replace_roots(self, new: dict[bytes, bytes]) -> None:
        database, workspace = self._database, self._workspace
        query = "SELECT id, root FROM snapshots WHERE workspace = ?"
        rows = [(new.get(root, root), id) for id, root in database.rows(query, workspace)]
        database.execute_many("UPDATE snapshots SET root = ? WHERE id = ?", rows)
        query = "UPDATE caches SET root = ? WHERE workspace = ? AND root = ?"
        database.execute_many(query, ((root, workspace, old) for old, root in new.items()))
        # Engines remember the latest snapshot's root for as long as its id stays the same.
        query = "SELECT root FROM workspaces w JOIN snapshots s ON s.id = head WHERE w.id = ?"
        if (head := database.value(query, workspace)) is not None:
            Snapshots(database, workspace).add_head(head)

    def uncover_changes(self, changes: Iterable[ChangedPath]) -> None:
        self._database.execute_many(
            "UPDATE changes SET path = ?, before = ?, after = ?, standing = ?, origin = NULL"
            " WHERE id = ?",
            (
                (path, pack_node(before), pack_node(after), Standing.UNCOVERED, id)
                for id, path, before, after in changes
            ),
        )

    def forget_private(self, tops: Iterable[bytes], digests: Iterable[bytes]) -> None:
        """Even a digest would confirm a guess of a short secret. The tops stay private."""
        execute, workspace = self._database.execute_many, self._workspace
        below = [(workspace, *paths.bounds_below(top)) for top in tops]
        for column, values in (("path", tops), ("digest", digests)):
            rows = [(workspace, value) for value in values]
            where = f"WHERE workspace = ? AND {column} = ?"
            execute(f"DELETE FROM private_sources {where}", rows)
            execute(f"UPDATE private_paths SET digest = x'' {where}", rows)
        for table in ("private_sources", "private_paths"):
            execute(f"DELETE FROM {table} WHERE workspace = ? AND path > ? AND path < ?", below)

    def delete_texts(self, is_affected: Callable[[str], bool]) -> None:
        """Hosts' states, remarks and notices are structured, so they go whole."""
        database = self._database
        for table, key, column in (
            ("session_facts", "session, name", "value"),
            ("remarks", "entry, text", "text"),
            ("notices", "workspace, text", "text"),
        ):
            query = f"SELECT {key}, CAST({column} AS BLOB) FROM {table} WHERE workspace = ?"
            database.execute_many(
                f"DELETE FROM {table} WHERE workspace = ? AND ({key}) = (?, ?)",
                [
                    (self._workspace, *row)
                    for *row, text in database.rows(query, self._workspace)
                    if is_affected(text.decode(errors="replace"))
                ],
            )
