"""Decides which history may go, and drops it. docs/store.md gives the rules in prose."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from backtrail.settings import Settings
from backtrail.store import workspaces
from backtrail.store.database import Database
from backtrail.timeline.model import STANDING_SESSION
from backtrail.timeline.rows import AMONG, HAS_PENDING, among

DAY = 86_400
_ROWS_PER_TRANSACTION = 50
_REWINDS = ("rollback", "restore", "redo")


class Candidate(NamedTuple):
    workspace: int
    entry: int
    time: float
    protected: bool
    """Not even the budget drops it."""
    expired: bool
    is_safety: bool
    """It holds the files as they were before a rewind overwrote them."""


def last_active(database: Database, workspace: int) -> float:
    return float(
        database.value(
            "SELECT max(coalesce((SELECT max(active) FROM sessions WHERE workspace = ?1), 0),"
            " coalesce((SELECT time FROM entries WHERE workspace = ?1 ORDER BY id DESC), 0))",
            workspace,
        )
    )


def judge(database: Database, workspace: int, settings: Settings, now: float) -> list[Candidate]:
    """Every entry of a workspace, oldest first, with what retention makes of it."""
    rows = database.rows(
        f"SELECT id, kind, session, time, kind = 'save' OR {HAS_PENDING} OR id IN"
        " (SELECT entry FROM steps WHERE workspace = ?1 AND open)"
        " FROM entries WHERE workspace = ?1 ORDER BY id",
        workspace,
    )
    query = "SELECT name, active FROM sessions WHERE workspace = ?"
    touched: dict[str, float] = dict(database.rows(query, workspace))
    # The standing session never ends, so each of its days counts as a session.
    groups = [
        (session, int(time // DAY) if session == STANDING_SESSION else 0) if session else None
        for _, _, session, time, _ in rows
    ]
    active: dict[tuple[str, int], float] = defaultdict(float)
    for group, row in zip(groups, rows, strict=True):
        if group:
            resumed = 0 if group[0] == STANDING_SESSION else touched.get(group[0], 0)
            active[group] = max(active[group], row[3], resumed)
    latest = set(sorted(active, key=active.__getitem__, reverse=True)[: settings.keep_sessions])
    cutoff = now - settings.keep_days * DAY
    candidates, amid_kept_turns = [], False
    for group, (id, kind, _, time, pinned) in zip(groups, rows, strict=True):
        used = active[group] if group else time
        protected = bool(pinned) or used > now - DAY
        kept = used > cutoff or (group in latest if group else amid_kept_turns)
        amid_kept_turns |= bool(group) and (kept or used > now - DAY)
        expired = not (protected or kept)
        candidates.append(Candidate(workspace, id, time, protected, expired, kind in _REWINDS))
    return candidates


def drop_entries(database: Database, workspace: int, entries: Sequence[int]) -> None:
    """The caller holds the workspace's lock, as for the functions below."""
    query = f"DELETE FROM entries WHERE workspace = ? AND id {AMONG}"
    for start in range(0, len(entries), _ROWS_PER_TRANSACTION):
        database.execute(query, workspace, among(entries[start : start + _ROWS_PER_TRANSACTION]))


def drop_empty_sessions(database: Database, workspace: int, unused_since: float) -> None:
    database.execute(
        "DELETE FROM sessions WHERE workspace = ?1 AND active < ?2 AND NOT EXISTS"
        " (SELECT 1 FROM entries WHERE workspace = ?1 AND session = sessions.name)",
        *(workspace, unused_since),
    )


def drop_present(database: Database, workspace: int) -> None:
    """Let go of the latest snapshot. The next one is then a first snapshot again."""
    query = (
        "SELECT NOT EXISTS (SELECT 1 FROM journals WHERE workspace = ?1) AND (head IS NOT NULL"
        " OR EXISTS (SELECT 1 FROM caches WHERE workspace = ?1)) FROM workspaces WHERE id = ?1"
    )
    if database.value(query, workspace):
        with database.transaction():
            database.execute("UPDATE workspaces SET head = NULL WHERE id = ?", workspace)
            workspaces.invalidate(database, workspace)


def drop_leftovers(database: Database, workspace: int) -> None:
    """The snapshots that nothing refers to."""
    if not last_active(database, workspace):
        drop_present(database, workspace)
    referrers = " ".join(
        f"EXCEPT SELECT {column} FROM {table} WHERE workspace = ?1"
        for table, column in (
            *(("entries", "before"), ("entries", "after"), ("steps", "before")),
            *(("steps", "after"), ("journals", "snapshot")),
        )
    )
    unused = database.column(
        f"SELECT id FROM snapshots WHERE workspace = ?1 {referrers}"
        " EXCEPT SELECT head FROM workspaces WHERE id = ?1",
        workspace,
    )
    if unused:
        database.execute(f"DELETE FROM snapshots WHERE id {AMONG}", among(unused))
