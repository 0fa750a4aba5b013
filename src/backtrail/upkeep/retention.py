"""Decides which history may go, and drops it. docs/store.md gives the rules in prose."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from backtrail.record.model import STANDING_SESSION
from backtrail.settings import Settings
from backtrail.store import workspaces
from backtrail.store.database import Database
from backtrail.store.entries import HAS_PENDING
from backtrail.store.parameters import AMONG, among

DAY = 86_400
_ENTRIES_AT_ONCE = 25
_REWINDS = ("rollback", "restore", "redo")
_PINNED = (
    f"(kind = 'save' OR {HAS_PENDING}"
    " OR id IN (SELECT entry FROM steps WHERE workspace = ?1 AND open))"
)
_SNAPSHOT_REFERENCES = (
    ("entries", "before"),
    ("entries", "after"),
    ("steps", "before"),
    ("steps", "after"),
    ("journals", "snapshot"),
)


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
        f"SELECT id, kind, session, time, {_PINNED} FROM entries WHERE workspace = ?1 ORDER BY id",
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


def drop_entries(
    database: Database, workspace: int, entries: Sequence[int], judged: float | None = None
) -> int:
    """A few at a time, so that the workspace's turns go on. Returns how many went.

    Given when they were `judged`, those stay that have come to be protected since.
    """
    query = (
        f"DELETE FROM entries WHERE workspace = ?1 AND id {AMONG} AND (?3 IS NULL OR NOT"
        f" ({_PINNED} OR EXISTS (SELECT 1 FROM sessions WHERE workspace = ?1"
        " AND name = session AND name != ?4 AND active > ?3)))"
    )
    dropped = 0
    for start in range(0, len(entries), _ENTRIES_AT_ONCE):
        some = among(entries[start : start + _ENTRIES_AT_ONCE])
        with workspaces.locked(database, workspace):
            dropped += database.execute(query, workspace, some, judged, STANDING_SESSION)
        database.give_way()
    return dropped


def drop_empty_sessions(database: Database, workspace: int, unused_since: float) -> None:
    database.execute(
        "DELETE FROM sessions WHERE workspace = ?1 AND active < ?2 AND NOT EXISTS"
        " (SELECT 1 FROM entries WHERE workspace = ?1 AND session = sessions.name)",
        workspace,
        unused_since,
    )


def drop_snapshots(database: Database, workspace: int, unused_since: float = 0) -> None:
    """Those that nothing refers to, and the latest too if the workspace has gone unused."""
    with workspaces.locked(database, workspace):
        if last_active(database, workspace) <= unused_since:
            _drop_latest(database, workspace)
        # An operation may refer to a snapshot that it took a moment ago, but none runs now.
        newest = database.value("SELECT max(id) FROM snapshots")
        head = database.value("SELECT head FROM workspaces WHERE id = ?", workspace)
    referrers = " ".join(
        f"EXCEPT SELECT {column} FROM {table} WHERE workspace = ?1"
        for table, column in _SNAPSHOT_REFERENCES
    )
    unused = database.column(
        f"SELECT id FROM snapshots WHERE workspace = ?1 AND id <= ?2 AND id IS NOT ?3 {referrers}"
        # When a step ends, a change that was not its own makes an outside entry of its snapshot.
        " EXCEPT SELECT snapshot FROM changes WHERE workspace = ?1"
        " AND entry IN (SELECT entry FROM steps WHERE workspace = ?1 AND open)",
        workspace,
        newest,
        head,
    )
    if unused:
        database.execute(f"DELETE FROM snapshots WHERE id {AMONG}", among(unused))


def _drop_latest(database: Database, workspace: int) -> None:
    """The next snapshot is then a first snapshot again."""
    query = (
        "SELECT NOT EXISTS (SELECT 1 FROM journals WHERE workspace = ?1) AND (head IS NOT NULL"
        " OR EXISTS (SELECT 1 FROM caches WHERE workspace = ?1)) FROM workspaces WHERE id = ?1"
    )
    if database.value(query, workspace):
        with database.transaction():
            database.execute("UPDATE workspaces SET head = NULL WHERE id = ?", workspace)
            workspaces.invalidate(database, workspace)
