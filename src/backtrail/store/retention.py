"""How old and how large a workspace's history is, and the deletion of it."""

from collections import Counter
from collections.abc import Iterable

from backtrail.store import workspaces
from backtrail.store.database import Database
from backtrail.store.entries import HAS_PENDING, EntryKind
from backtrail.store.parameters import AMONG, among

_PINNED = (
    f"(kind = 'save' OR {HAS_PENDING}"
    " OR id IN (SELECT entry FROM steps WHERE workspace = ?1 AND open))"
)
_ROW_BYTES = (("entries", "id", 250), ("steps", "entry", 350), ("changes", "entry", 220))


def last_active(database: Database, workspace: int) -> float:
    query = (
        "SELECT max(coalesce((SELECT max(active) FROM sessions WHERE workspace = ?1), 0),"
        " coalesce((SELECT time FROM entries WHERE workspace = ?1 ORDER BY id DESC), 0))"
    )
    return float(database.value(query, workspace))


def ages(
    database: Database, workspace: int
) -> list[tuple[int, EntryKind, str | None, float, bool]]:
    """Each entry's id, kind, session and time, and whether it must stay at any age."""
    query = f"SELECT id, kind, session, time, {_PINNED} FROM entries WHERE workspace = ?1"
    return database.rows(f"{query} ORDER BY id", workspace)


def session_activity(database: Database, workspace: int) -> dict[str, float]:
    return dict(database.rows("SELECT name, active FROM sessions WHERE workspace = ?", workspace))


def entry_ids(database: Database, workspace: int, session: str | None = None) -> list[int]:
    query = "SELECT id FROM entries WHERE workspace = ?1 AND (?2 IS NULL OR session = ?2)"
    return database.column(f"{query} ORDER BY id", workspace, session)


def row_bytes(database: Database) -> Counter[tuple[int, int]]:
    """Roughly what each entry's own rows take, by workspace and entry."""
    sizes: Counter[tuple[int, int]] = Counter()
    for table, column, each in _ROW_BYTES:
        query = f"SELECT workspace, {column}, count(*) FROM {table} GROUP BY 1, 2"
        for workspace, entry, rows in database.rows(query):
            sizes[workspace, entry] += rows * each
    return sizes


def delete_entries(
    database: Database, workspace: int, ids: Iterable[int], judged: float | None, standing: str
) -> int:
    """Given when they were `judged`, those stay that are pinned or were resumed since.

    The `standing` session is always active, and saves none of them.
    """
    query = (
        f"DELETE FROM entries WHERE workspace = ?1 AND id {AMONG} AND (?3 IS NULL OR NOT"
        f" ({_PINNED} OR EXISTS (SELECT 1 FROM sessions WHERE workspace = ?1"
        " AND name = session AND name != ?4 AND active > ?3)))"
    )
    return database.execute(query, workspace, among(ids), judged, standing)


def delete_sessions(database: Database, workspace: int, name: str | None) -> None:
    """With no name, all."""
    query = "DELETE FROM sessions WHERE workspace = ?1 AND (?2 IS NULL OR name = ?2)"
    database.execute(query, workspace, name)


def delete_empty_sessions(database: Database, workspace: int, unused_since: float) -> None:
    query = (
        "DELETE FROM sessions WHERE workspace = ?1 AND active < ?2 AND NOT EXISTS"
        " (SELECT 1 FROM entries WHERE workspace = ?1 AND session = sessions.name)"
    )
    database.execute(query, workspace, unused_since)


def delete_head(database: Database, workspace: int) -> None:
    """The next snapshot is then a first snapshot again."""
    query = (
        "SELECT NOT EXISTS (SELECT 1 FROM journals WHERE workspace = ?1) AND (head IS NOT NULL"
        " OR EXISTS (SELECT 1 FROM caches WHERE workspace = ?1)) FROM workspaces WHERE id = ?1"
    )
    if database.value(query, workspace):
        with database.transaction():
            database.execute("UPDATE workspaces SET head = NULL WHERE id = ?", workspace)
            database.execute("DELETE FROM data_files WHERE workspace = ?", workspace)
            workspaces.invalidate(database, workspace)
