"""Queries on private paths, the versions whose values are masked, and purged paths."""

from collections.abc import Iterable
from typing import NamedTuple

from backtrail.store.database import Database
from backtrail.store.nodes import Node, unpack_node
from backtrail.store.objects import for_blobs


class SecretSource(NamedTuple):
    path: bytes
    digest: bytes
    secrecy: int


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


def private_paths(database: Database, workspace: int) -> list[bytes]:
    return database.column("SELECT path FROM private_paths WHERE workspace = ?", workspace)


def sources(database: Database, workspace: int) -> list[SecretSource]:
    """The most secret first, and then the newest."""
    query = (
        "SELECT path, digest, secrecy FROM private_sources WHERE workspace = ?"
        " ORDER BY secrecy DESC, id DESC"
    )
    return list(map(SecretSource._make, database.rows(query, workspace)))


def add_sources(
    database: Database, workspace: int, new: Iterable[SecretSource], limit: int
) -> None:
    """Keeps `limit` of each secrecy. The file with the most versions loses its oldest first."""
    with database.transaction():
        database.execute_many(
            "INSERT OR REPLACE INTO private_sources VALUES (NULL, ?, ?, ?, ?)",
            ((workspace, *source) for source in new),
        )
        database.execute(
            "DELETE FROM private_sources WHERE id IN (SELECT id FROM ("
            " SELECT id, row_number() OVER (PARTITION BY secrecy ORDER BY age, id DESC) AS place"
            " FROM (SELECT id, secrecy, row_number() OVER (PARTITION BY path ORDER BY id DESC)"
            "  AS age FROM private_sources WHERE workspace = ?)) WHERE place > ?)",
            workspace,
            limit,
        )


def forget_sources(database: Database, workspace: int) -> None:
    """Those that the remaining history still has are found again."""
    with database.transaction():
        database.execute("DELETE FROM private_sources WHERE workspace = ?", workspace)
        database.execute("INSERT OR IGNORE INTO privacy_backlog VALUES (?)", workspace)


def has_backlog(database: Database, workspace: int) -> bool:
    return bool(database.value("SELECT 1 FROM privacy_backlog WHERE workspace = ?", workspace))


def end_backlog(database: Database, workspace: int) -> None:
    database.execute("DELETE FROM privacy_backlog WHERE workspace = ?", workspace)


def changed_paths(database: Database, workspace: int) -> list[bytes]:
    return database.column("SELECT DISTINCT path FROM changes WHERE workspace = ?", workspace)


def recorded_versions(database: Database, workspace: int, path: bytes, limit: int) -> list[Node]:
    """What the latest changes of `path` had on either side, newest first."""
    query = (
        "SELECT after, before FROM changes WHERE workspace = ? AND path = ?"
        " ORDER BY snapshot DESC LIMIT ?"
    )
    rows = database.rows(query, workspace, path, limit)
    return [node for row in rows for data in row if (node := unpack_node(data))]


def latest_root(database: Database, workspace: int) -> bytes:
    """The tree of the latest snapshot, or else of the stat cache. Empty if there is neither."""
    query = (
        "SELECT coalesce((SELECT root FROM snapshots WHERE id = head),"
        " (SELECT root FROM caches WHERE workspace = ?1)) FROM workspaces WHERE id = ?1"
    )
    return database.value(query, workspace) or b""


def purged_paths(database: Database, workspace: int) -> list[bytes]:
    return database.column("SELECT path FROM purged_paths WHERE workspace = ?", workspace)
