"""Which paths are private: their content stays out of models, exports and the ledger."""

from collections.abc import Iterable

from backtrail import paths
from backtrail.store.database import Database

_TELLTALE_BYTES = 8
"""Shorter content is too common to show that a file is a copy of a private one."""


class Privacy:
    """A path that was private once stays private, in all of its versions."""

    def __init__(self, database: Database, workspace: int) -> None:
        self._database = database
        self._workspace = workspace

    def __contains__(self, path: object) -> bool:
        query = "SELECT 1 FROM private_paths WHERE workspace = ? AND path = ?"
        return bool(self._database.value(query, self._workspace, path))

    def any_within(self, top: bytes) -> bool:
        """Whether `top`, or anything below it, is private."""
        query = "SELECT 1 FROM private_paths WHERE workspace = ? AND path > ? AND path < ? LIMIT 1"
        bounds = paths.bounds_below(top)
        return top in self or bool(self._database.value(query, self._workspace, *bounds))

    def holds_copy_of(self, digest: bytes, size: int) -> bool:
        query = "SELECT 1 FROM private_paths WHERE workspace = ? AND digest = ? LIMIT 1"
        return size >= _TELLTALE_BYTES and bool(
            self._database.value(query, self._workspace, digest)
        )

    def add(self, files: Iterable[tuple[bytes, bytes]]) -> None:
        """Takes each path with the digest of its content."""
        with self._database.transaction():
            self._database.execute_many(
                "INSERT OR REPLACE INTO private_paths VALUES (?, ?, ?)",
                ((self._workspace, path, digest) for path, digest in files),
            )
