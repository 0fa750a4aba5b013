"""Limits the copies of data that is still on disk, where a step can hold it instead.

Together, the workspaces' present data may take what history leaves of the store's budget, and at
least half of it. Those in use today share that equally, and the others get the rest.
"""

from backtrail.platform.folders import FolderCursor
from backtrail.platform.stamps import read_stamp
from backtrail.settings import MB, Settings
from backtrail.store import copy_retention, retention, workspaces
from backtrail.store.database import Database
from backtrail.store.fingerprints import describes
from backtrail.text.causes.upkeep import UpkeepCause
from backtrail.upkeep.copy_needs import CopyNeeds
from backtrail.upkeep.mark import Marker
from backtrail.upkeep.retention import DAY

_LEAST_SHARE = 0.5


def drop_beyond_data_budget(database: Database, settings: Settings) -> int:
    """The data has grown since they were made, or the setting was lowered."""
    budget, cause = int(settings.data_budget_mb * MB), UpkeepCause.BEYOND_DATA_BUDGET()
    return sum(_drop_beyond(database, needs, budget, cause) for needs in _in_place(database))


def share_out(database: Database, settings: Settings, now: float, target: float) -> int:
    """Returns how many copies went, for a store that should take `target` bytes."""
    everyone, budget = _in_place(database), int(settings.data_budget_mb * MB)
    copies = [
        row.node
        for needs in everyone
        for file in needs.present
        if (row := needs.rows.get(file.node.digest)) and row.node and not row.rescued
    ]
    stored = Marker(database).size_of(copies)
    room = max(settings.store_budget_mb * MB * _LEAST_SHARE, target - database.size() + stored)
    # Shares are in bytes of files, which take less in the store.
    room *= max(1, sum(node.size for node in copies) / max(stored, 1))
    wanted = {needs: min(budget, sum(f.node.size for f in needs.present)) for needs in everyone}
    active = {needs: retention.last_active(database, needs.workspace) for needs in everyone}
    in_use = sorted((n for n in everyone if active[n] > now - DAY), key=wanted.__getitem__)
    idle = sorted(set(everyone).difference(in_use), key=active.__getitem__, reverse=True)
    earlier, dropped = copy_retention.data_shares(database), 0
    for index, needs in enumerate(in_use + idle):
        share = min(wanted[needs], int(room / max(1, len(in_use) - index)))
        room -= share
        # An idle workspace gets no limit, so that it is protected again as soon as it is used.
        limit = share if share < wanted[needs] and index < len(in_use) else None
        if limit != earlier.get(needs.workspace):
            with workspaces.locked(database, needs.workspace), database.transaction():
                copy_retention.set_data_share(database, needs.workspace, limit)
                workspaces.reload(database, needs.workspace)
        if share < wanted[needs]:
            dropped += _drop_beyond(database, needs, share, UpkeepCause.BEYOND_DATA_SHARE())
    return dropped


def _in_place(database: Database) -> list[CopyNeeds]:
    ids = workspaces.all_ids(database)
    return [CopyNeeds(database, id) for id in ids if workspaces.is_in_place(database, id)]


def _drop_beyond(database: Database, needs: CopyNeeds, budget: int, cause: str) -> int:
    going, total = [], 0
    with FolderCursor(workspaces.path_of(database, needs.workspace)) as cursor:
        for path, node in needs.present:
            total += node.size
            row = needs.rows.get(node.digest)
            if total > budget and row and row.node and not row.rescued:
                # Of a file that has changed since the latest snapshot, this is the only copy.
                going += [row] if describes(node, read_stamp(cursor.stamp(path))) else []
    replaced = {row.fingerprint: need.replaced for row in going if (need := needs.of(row))}
    latest = max(replaced.values(), default=0)
    return needs.drop(going, cause, lambda need: need.replaced <= latest)
