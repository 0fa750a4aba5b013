"""Everything that refers to objects or snapshots. Collection frees what is not found here."""

from typing import Any

from backtrail.store.database import Database
from backtrail.store.parameters import AMONG, among

PackedNodes = tuple[bytes | None, bytes | None]
"""A change's packed nodes, before and after."""

NODE_COLUMNS = {"changes": "before, after", "copies": "node", "git_files": "node"}
_SNAPSHOT_REFERENCES = (
    ("entries", "before"),
    ("entries", "after"),
    ("steps", "before"),
    ("steps", "after"),
    ("journals", "snapshot"),
)


def cached_roots(database: Database) -> list[bytes]:
    return database.column("SELECT root FROM caches")


def private_sources(database: Database) -> list[bytes]:
    """Small files whose values are still masked. None is in chunks."""
    return database.column("SELECT digest FROM private_sources")


def snapshots_after(database: Database, id: int) -> list[tuple[int, bytes]]:
    """The next page of ids and roots, from all workspaces."""
    return database.rows("SELECT id, root FROM snapshots WHERE id > ? ORDER BY id LIMIT 1000", id)


def nodes_after(database: Database, table: str, id: int) -> list[Any]:
    """The next page of ids and packed nodes from one of `NODE_COLUMNS`, for all workspaces."""
    query = f"SELECT id, {NODE_COLUMNS[table]} FROM {table} WHERE id > ? ORDER BY id LIMIT 10000"
    return database.rows(query, id)


def workspace_git_files(database: Database, workspace: int, since: int = 0) -> list[tuple[bytes]]:
    """The copies from `.git` that have been on disk since a moment."""
    query = "SELECT node FROM git_files WHERE workspace = ? AND until >= ? AND node NOT NULL"
    return database.rows(query, workspace, since)


def entry_git_files(database: Database, workspace: int, entry: int) -> list[tuple[bytes]]:
    """Those that left the disk during an entry."""
    query = (
        "SELECT node FROM git_files WHERE workspace = ?1 AND node NOT NULL AND until IN ("
        " SELECT id FROM git_moments WHERE workspace = ?1 AND entry = ?2)"
    )
    return database.rows(query, workspace, entry)


def workspace_roots(database: Database, workspace: int) -> list[bytes]:
    return database.column("SELECT root FROM snapshots WHERE workspace = ?", workspace)


def workspace_copies(database: Database, workspace: int) -> list[bytes | None]:
    return database.column("SELECT node FROM copies WHERE workspace = ?", workspace)


def workspace_changes(database: Database, workspace: int) -> list[tuple[int, bytes, *PackedNodes]]:
    """Each with its entry and its path."""
    query = "SELECT entry, path, before, after FROM changes WHERE workspace = ?"
    return database.rows(query, workspace)


def present_roots(database: Database, workspace: int) -> list[bytes]:
    """What the next snapshot builds on, and what an unfinished rewind needs."""
    return database.column(
        "SELECT root FROM caches WHERE workspace = ?1 UNION SELECT root FROM snapshots"
        " WHERE id IN (SELECT head FROM workspaces WHERE id = ?1"
        "  UNION SELECT snapshot FROM journals WHERE workspace = ?1)",
        workspace,
    )


def latest_states(database: Database, workspace: int, limit: int) -> list[tuple[int, bytes]]:
    """The ids and roots of the head, and of what entries and steps refer to, newest first."""
    return database.rows(
        "SELECT id, root FROM snapshots WHERE id IN (SELECT head FROM workspaces WHERE id = ?1"
        " UNION SELECT before FROM entries WHERE workspace = ?1"
        " UNION SELECT after FROM entries WHERE workspace = ?1"
        " UNION SELECT before FROM steps WHERE workspace = ?1) ORDER BY id DESC LIMIT ?2",
        workspace,
        limit,
    )


def entry_roots(database: Database, workspace: int, entry: int) -> list[bytes]:
    return database.column(
        "SELECT root FROM snapshots WHERE id IN ("
        " SELECT before FROM entries WHERE workspace = ?1 AND id = ?2"
        " UNION SELECT after FROM entries WHERE workspace = ?1 AND id = ?2"
        " UNION SELECT before FROM steps WHERE workspace = ?1 AND entry = ?2"
        " UNION SELECT after FROM steps WHERE workspace = ?1 AND entry = ?2)",
        workspace,
        entry,
    )


def entry_changes(database: Database, workspace: int, entry: int) -> list[PackedNodes]:
    query = "SELECT before, after FROM changes WHERE workspace = ? AND entry = ?"
    return database.rows(query, workspace, entry)


def newest_snapshot(database: Database) -> int:
    return database.value("SELECT max(id) FROM snapshots") or 0


def delete_unused_snapshots(database: Database, workspace: int, up_to: int, head: int) -> None:
    referrers = " ".join(
        f"EXCEPT SELECT {column} FROM {table} WHERE workspace = ?1"
        for table, column in _SNAPSHOT_REFERENCES
    )
    unused = database.column(
        f"SELECT id FROM snapshots WHERE workspace = ?1 AND id <= ?2 AND id != ?3 {referrers}"
        # When a step ends, a change that was not its own makes an outside entry of its snapshot.
        " EXCEPT SELECT snapshot FROM changes WHERE workspace = ?1"
        " AND entry IN (SELECT entry FROM steps WHERE workspace = ?1 AND open)",
        workspace,
        up_to,
        head,
    )
    if unused:
        database.execute(f"DELETE FROM snapshots WHERE id {AMONG}", among(unused))
