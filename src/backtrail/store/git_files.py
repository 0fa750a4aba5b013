"""The versions of the files in a workspace's `.git` folders, and their copies."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from backtrail.store.database import WorkspaceQueries
from backtrail.store.git import NOW
from backtrail.store.nodes import Node, pack_node, unpack_node

_WITHIN = "(path = ?3 OR (path > CAST(?3 || '/' AS BLOB) AND path < CAST(?3 || '0' AS BLOB)))"


class GitFile(NamedTuple):
    id: int
    path: bytes
    stamp: bytes
    size: int
    node: Node | None


class GitFiles(WorkspaceQueries):
    def _select(self, condition: str, *values: Any) -> list[GitFile]:
        query = "SELECT id, path, stamp, size, node FROM git_files WHERE workspace = ?1 AND "
        rows = self._database.rows(query + condition, self._workspace, *values)
        return [GitFile._make((*row[:-1], unpack_node(row[-1]))) for row in rows]

    def stamps(self, folder: bytes) -> dict[bytes, bytes]:
        """Of `folder` and all that it holds, as last seen."""
        query = (
            f"SELECT path, stamp FROM git_files WHERE workspace = ?1 AND until = ?2 AND {_WITHIN}"
        )
        return dict(self._database.rows(query, self._workspace, NOW, folder))

    def at(self, folder: bytes, moment: int) -> list[GitFile]:
        return self._select(f"until > ?2 AND since <= ?2 AND {_WITHIN}", moment, folder)

    def copied_since(self, folder: bytes, moment: int) -> list[GitFile]:
        """Those that were there at `moment`, or have been since."""
        return self._select(f"until > ?2 AND node NOT NULL AND {_WITHIN}", moment, folder)

    def uncopied(self) -> list[GitFile]:
        return self._select("node IS NULL AND until = ?2", NOW)

    def gone_uncopied(self, moment: int) -> list[GitFile]:
        return self._select("node IS NULL AND until > ?2 AND until < ?3", moment, NOW)

    def copied_bytes(self) -> int:
        query = (
            "SELECT total(size) FROM git_files WHERE workspace = ? AND until = ? AND node NOT NULL"
        )
        return int(self._database.value(query, self._workspace, NOW))

    def add(self, files: Iterable[GitFile], moment: int) -> None:
        self._database.execute_many(
            "INSERT INTO git_files VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            ((self._workspace, *file[1:-1], pack_node(file.node), moment, NOW) for file in files),
        )

    def end(self, paths: Iterable[bytes], moment: int) -> None:
        self._database.execute_many(
            "UPDATE git_files SET until = ? WHERE workspace = ? AND until = ? AND path = ?",
            ((moment, self._workspace, NOW, path) for path in paths),
        )

    def set_copies(self, nodes: Iterable[tuple[int, Node]]) -> None:
        """Each gets a new id, by which a collection that is under way finds it."""
        with self._database.transaction():
            for id, node in nodes:
                self._database.execute(
                    "INSERT INTO git_files SELECT NULL, workspace, path, stamp, size, ?,"
                    " since, until FROM git_files WHERE id = ?",
                    pack_node(node),
                    id,
                )
                self._database.execute("DELETE FROM git_files WHERE id = ?", id)

    def drop_copies(self, folder: bytes) -> None:
        """What is still on disk is copied again later."""
        query = f"UPDATE git_files SET node = NULL WHERE workspace = ?1 AND size > ?2 AND {_WITHIN}"
        self._database.execute(query, self._workspace, 0, folder)
