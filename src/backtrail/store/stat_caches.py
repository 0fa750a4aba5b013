"""The saved copy of a workspace's stat cache. `capture.cache` gives the blobs their meaning."""

import os
from collections.abc import Callable, Iterable
from typing import NamedTuple

from backtrail.store.database import WorkspaceQueries


class SavedCache(NamedTuple):
    root: bytes
    token: bytes
    """New with each save, so that a process can tell whether another has saved since."""
    data: bytes
    folders: list[tuple[bytes, bytes]]
    """By path, parents first."""


class StatCaches(WorkspaceQueries):
    def token(self) -> bytes | None:
        query = "SELECT token FROM caches WHERE workspace = ?"
        token: bytes | None = self._database.value(query, self._workspace)
        return token

    def load(self) -> SavedCache | None:
        database, workspace = self._database, self._workspace
        with database.transaction():
            row = database.row(
                "SELECT root, token, data FROM caches WHERE workspace = ?", workspace
            )
            query = "SELECT path, data FROM cached_folders WHERE workspace = ? ORDER BY path"
            return (
                SavedCache(row[0], row[1], row[2], database.rows(query, workspace)) if row else None
            )

    def save(
        self,
        root: bytes,
        last_token: bytes,
        data: bytes,
        folders: Callable[[bool], Iterable[tuple[bytes, bytes | None]]],
    ) -> bytes:
        """`folders` is told whether all are needed, and gives None for one that is gone."""
        database, workspace, token = self._database, self._workspace, os.urandom(8)
        with database.transaction():
            if whole := self.token() != last_token:
                database.execute("DELETE FROM caches WHERE workspace = ?", workspace)
            database.execute(
                "INSERT INTO caches VALUES (?1, ?2, ?3, ?4) ON CONFLICT (workspace)"
                " DO UPDATE SET root = ?2, token = ?3, data = ?4",
                *(workspace, root, token, data),
            )
            for path, folder in folders(whole):
                if folder is None:
                    query = "DELETE FROM cached_folders WHERE workspace = ? AND path = ?"
                    database.execute(query, workspace, path)
                else:
                    query = "INSERT OR REPLACE INTO cached_folders VALUES (?, ?, ?)"
                    database.execute(query, workspace, path, folder)
        return token
