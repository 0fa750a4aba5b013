"""Decides which history may go, and drops it. docs/store.md gives the rules in prose."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from backtrail.record.model import STANDING_SESSION
from backtrail.settings import Settings
from backtrail.store import references, retention, workspaces
from backtrail.store.database import Database
from backtrail.store.entries import REWIND_KINDS
from backtrail.store.git import GitHistory

DAY = 86_400
_ENTRIES_AT_ONCE = 25


class Candidate(NamedTuple):
    workspace: int
    entry: int
    time: float
    protected: bool
    """Not even the budget drops it."""
    expired: bool


def judge(database: Database, workspace: int, settings: Settings, now: float) -> list[Candidate]:
    """Every entry of a workspace, oldest first, with what retention makes of it."""
    rows = retention.ages(database, workspace)
    touched = retention.session_activity(database, workspace)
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
        # A rewind holds what it overwrote or removed, which may exist nowhere else.
        protected = bool(pinned) or used > now - DAY or (kind in REWIND_KINDS and time > cutoff)
        kept = used > cutoff or (group in latest if group else amid_kept_turns)
        amid_kept_turns |= bool(group) and (kept or used > now - DAY)
        expired = not (protected or kept)
        candidates.append(Candidate(workspace, id, time, protected, expired))
    return candidates


def drop_entries(
    database: Database, workspace: int, entries: Sequence[int], judged: float | None = None
) -> int:
    """A few at a time, so that the workspace's turns go on. Returns how many went.

    Given when they were `judged`, those stay that have come to be protected since.
    """
    dropped = 0
    for start in range(0, len(entries), _ENTRIES_AT_ONCE):
        some = entries[start : start + _ENTRIES_AT_ONCE]
        with workspaces.locked(database, workspace):
            dropped += retention.delete_entries(database, workspace, some, judged, STANDING_SESSION)
        database.give_way()
    return dropped


def drop_snapshots(database: Database, workspace: int, unused_since: float = 0) -> None:
    """Those that nothing refers to, and the latest too if the workspace has gone unused."""
    with workspaces.locked(database, workspace):
        if retention.last_active(database, workspace) <= unused_since:
            retention.delete_head(database, workspace)
        # An operation may refer to a snapshot that it took a moment ago, but none runs now.
        newest = references.newest_snapshot(database)
        GitHistory(database, workspace).prune()
        head = workspaces.head_of(database, workspace)
    references.delete_unused_snapshots(database, workspace, newest, head)
