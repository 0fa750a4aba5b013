"""Which paths are private: their content stays out of models, exports and the ledger."""

from collections.abc import Iterable

from backtrail import paths
from backtrail.store.database import Database
from backtrail.store.nodes import Node
from backtrail.store.objects import for_blobs

TELLTALE_BYTES = 8
"""Shorter content is too common to show that one file is a copy of another."""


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

    def among(self, candidates: Iterable[bytes]) -> set[bytes]:
        return self._matching("path", list(candidates))

    def secrets_among(self, candidates: Iterable[bytes]) -> set[bytes]:
        """Leaves out what is private only for sitting in an ignored folder, as build output is."""
        return self._matching("path", list(candidates), "length(digest)")

    def copied_among(self, files: Iterable[Node]) -> set[bytes]:
        """The digests of those `files` that have the content of a private one."""
        return self._matching("digest", [f.digest for f in files if f.size >= TELLTALE_BYTES])

    def _matching(self, column: str, values: list[bytes], condition: str = "1") -> set[bytes]:
        where = f"workspace = {self._workspace} AND {condition} AND {column} IN ({{}})"
        return set(
            for_blobs(self._database, f"SELECT {column} FROM private_paths WHERE {where}", values)
        )

    def add(self, files: Iterable[tuple[bytes, bytes]]) -> None:
        """Takes each path with the digest of its content."""
        with self._database.transaction():
            self._database.execute_many(
                "INSERT OR REPLACE INTO private_paths VALUES (?, ?, ?)",
                ((self._workspace, path, digest) for path, digest in files),
            )
