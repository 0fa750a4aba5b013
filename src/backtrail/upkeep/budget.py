"""Chooses what to drop from a store that is over its budget.

History is marked from the most valued to the least, adding up the bytes that each piece is the
first to need. Whatever comes after the budget has run out goes.
"""

from collections import defaultdict

from backtrail.settings import MB, Settings
from backtrail.store import retention, workspaces
from backtrail.store.database import Database
from backtrail.store.objects import Objects
from backtrail.upkeep.mark import Marker
from backtrail.upkeep.retention import DAY, Candidate, judge

_FILL = 0.95
"""Leaves room, so that the next few turns do not set off another round."""
PRESENT = 0
"""Stands among entry ids for a workspace's latest snapshot."""


def budget_bytes(settings: Settings) -> int:
    return int(settings.store_budget_mb * MB)


def choose(database: Database, settings: Settings, now: float) -> dict[int, set[int]]:
    """The entries to drop, by workspace."""
    candidates: list[Candidate] = []
    for workspace in workspaces.all_ids(database):
        entries = judge(database, workspace, settings, now)
        active = retention.last_active(database, workspace)
        # It outlives every entry that may still be rolled back against it.
        protected = active > now - DAY or any(entry.protected for entry in entries)
        is_safety = any(entry.is_safety for entry in entries)
        candidates += [*entries, Candidate(workspace, PRESENT, active, protected, False, is_safety)]
    candidates.sort(key=lambda c: (c.protected, c.is_safety, c.time, c.entry == PRESENT))

    row_bytes = retention.row_bytes(database)
    content = Objects(database).stored_size()
    needed = max(0, database.size() - content - row_bytes.total())
    marker, limit = Marker(database), budget_bytes(settings) * _FILL
    dropped: dict[int, set[int]] = defaultdict(set)
    for workspace, entry, _, protected, _, _ in reversed(candidates):
        if protected or needed <= limit:
            if entry == PRESENT:
                marker.mark_present(workspace)
            else:
                marker.mark_entry(workspace, entry)
            needed += marker.take_fresh_size() + row_bytes[workspace, entry]
        if needed > limit and not protected:
            dropped[workspace].add(entry)
    return dropped
