"""Chooses what to drop from a store that is over its budget.

History is marked from the most valued to the least, adding up the bytes that each piece is the
first to need: what is protected, then each workspace's newest history up to an equal share of the
budget, then the rest from the newest. Only the rest can go, once the budget has run out.
"""

from collections import Counter, defaultdict

from backtrail.settings import MB, Settings
from backtrail.store import references, retention, workspaces
from backtrail.store.database import Database
from backtrail.store.objects import Objects
from backtrail.upkeep.copies import outside_budget
from backtrail.upkeep.mark import Marker
from backtrail.upkeep.retention import DAY, Candidate, judge

FILL = 0.95
"""Leaves room, so that the next few turns do not set off another round."""
_WORTH_DROPPING = 0.01
"""Of a workspace's share. History that frees less than this stays."""
PRESENT = 0
"""Stands among entry ids for a workspace's latest snapshot."""


def budget_bytes(settings: Settings) -> int:
    return int(settings.store_budget_mb * MB)


def rescued_size(database: Database, settings: Settings, now: float) -> float:
    """What the store may take beyond its budget."""
    return Marker(database).size_of(outside_budget(database, settings, now))


def choose(database: Database, settings: Settings, now: float) -> dict[int, set[int]]:
    """The entries to drop, by workspace."""
    row_bytes, limit = retention.row_bytes(database), budget_bytes(settings) * FILL

    def new_marker() -> Marker:
        marker = Marker(database)
        marker.size_of(outside_budget(database, settings, now))
        return marker

    def cost(marker: Marker, piece: Candidate) -> float:
        if piece.entry == PRESENT:
            marker.mark_present(piece.workspace)
        else:
            marker.mark_entry(piece.workspace, piece.entry)
        return marker.take_fresh_size() + row_bytes[piece.workspace, piece.entry]

    histories = [_history(database, id, settings, now) for id in workspaces.all_ids(database)]
    histories = [pieces for pieces in histories if _holds_files(database, pieces)]
    share = limit / max(1, len(histories))
    staying: list[Candidate] = []
    rest: list[Candidate] = []
    for pieces in histories:
        marker, taken = new_marker(), 0.0
        for piece in pieces:
            if taken <= share:
                taken += cost(marker, piece)
            (staying if piece.protected or taken <= share else rest).append(piece)

    marker = new_marker()
    needed = max(0, database.size() - Objects(database).stored_size() - row_bytes.total())
    needed += sum(cost(marker, piece) for piece in staying)
    excess: Counter[int] = Counter()
    dropped: dict[int, set[int]] = defaultdict(set)
    for piece in sorted(rest, key=_value, reverse=True):
        # Once a piece goes, so does all that is older in its workspace.
        if piece.workspace not in dropped:
            needed += (own := cost(marker, piece))
            excess[piece.workspace] += int(own) if needed > limit else 0
        if excess[piece.workspace] > share * _WORTH_DROPPING:
            dropped[piece.workspace].add(piece.entry)
    return dropped


def _value(piece: Candidate) -> tuple[bool, float, bool]:
    return piece.protected, piece.time, piece.entry == PRESENT


def _history(database: Database, workspace: int, settings: Settings, now: float) -> list[Candidate]:
    """The most valued first."""
    entries = judge(database, workspace, settings, now)
    active = retention.last_active(database, workspace)
    # The present outlives every entry that may still be rolled back against it.
    protected = active > now - DAY or any(entry.protected for entry in entries)
    present = Candidate(workspace, PRESENT, active, protected, expired=False)
    return sorted([*entries, present], key=_value, reverse=True)


def _holds_files(database: Database, pieces: list[Candidate]) -> bool:
    return len(pieces) > 1 or bool(references.present_roots(database, pieces[0].workspace))
