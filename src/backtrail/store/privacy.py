"""Queries on private paths."""

from collections.abc import Iterable

from backtrail.store.database import Database
from backtrail.store.objects import for_blobs


def is_private(database: Database, workspace: int, path: bytes) -> bool:
    query = "SELECT 1 FROM private_paths WHERE workspace = ? AND path = ?"
    return bool(database.value(query, workspace, path))


def private_among(database: Database, workspace: int, paths: list[bytes]) -> set[bytes]:
    query = f"SELECT path FROM private_paths WHERE workspace = {workspace:d} AND path IN ({{}})"
    return set(for_blobs(database, query, paths))


def private_digests_among(database: Database, workspace: int, digests: list[bytes]) -> set[bytes]:
    query = f"SELECT digest FROM private_paths WHERE workspace = {workspace:d} AND digest IN ({{}})"
    return set(for_blobs(database, query, digests))


def add_private(database: Database, workspace: int, files: Iterable[tuple[bytes, bytes]]) -> None:
    """Takes each path with the digest by which its copies are known, which may be empty."""
    with database.transaction():
        database.execute_many(
            "INSERT OR REPLACE INTO private_paths VALUES (?, ?, ?)",
            ((workspace, path, digest) for path, digest in files),
        )
