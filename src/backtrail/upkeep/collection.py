"""One collection: retention, then the sweep, then the budget."""

import time
from collections.abc import Container
from contextlib import suppress

from backtrail.memory import upkeep as memory
from backtrail.platform.files import modified_at, remove_tree
from backtrail.settings import Settings
from backtrail.store import copy_retention, notices, workspaces
from backtrail.store.database import Database
from backtrail.store.objects import Objects
from backtrail.store.retention import delete_empty_sessions
from backtrail.text.causes.upkeep import UpkeepCause
from backtrail.text.display import size
from backtrail.upkeep import budget, copies, data_shares, retention, thinning
from backtrail.upkeep.model import Collection
from backtrail.upkeep.open_store import OpenStore
from backtrail.upkeep.retention import DAY
from backtrail.upkeep.sweep import sweep


def collect(store: OpenStore, *, thorough: bool = True) -> Collection:
    """Apply retention and free what nothing needs. Unless `thorough`, scraps may stay."""
    with store.database.keeping():
        return _collect(store.database, store.settings, thorough)


def _collect(database: Database, settings: Settings, thorough: bool) -> Collection:
    now, before, limit = time.time(), database.size(), budget.budget_bytes(settings)
    dropped = 0
    for workspace in workspaces.all_ids(database):
        dropped += _retain(database, workspace, settings, now)
        memory.trim(database, workspace)
    _drop_unrecorded(database)
    clear_scratch(database, older_than=now - DAY)
    copies.limit_rescued(database, settings, now)
    allowed = limit + budget.rescued_size(database, settings, now)
    scanned, freed = sweep(database, thorough or before > allowed)
    room = _RoomMaker(database, settings, now, allowed)
    room.make()
    dropped, freed = dropped + room.entries, freed + room.objects
    after, problem = database.size(), None
    if after > allowed:
        problem = UpkeepCause.OVER_BUDGET(size=size(after), budget=size(limit))
    notices.set_trouble(database, problem)
    return Collection(
        scanned=scanned,
        freed=freed,
        live=Objects(database).count(),
        dropped_entries=dropped,
        freed_bytes=max(0, before - after),
        store_bytes=after,
        budget_bytes=limit,
        problem=problem,
    )


class _RoomMaker:
    """Drops what is worth least first, until the store is within its budget."""

    def __init__(self, database: Database, settings: Settings, now: float, allowed: float) -> None:
        self.entries = self.objects = 0
        self._database = database
        self._settings = settings
        self._now = now
        self._allowed = allowed
        self._target = allowed - budget.budget_bytes(settings) * (1 - budget.FILL)

    def _is_over(self) -> bool:
        return self._database.size() > self._allowed

    def _sweep_if(self, dropped: int) -> bool:
        if dropped:
            self.objects += sweep(self._database, thorough=True).freed
        return bool(dropped)

    def make(self) -> None:
        database, settings, now = self._database, self._settings, self._now
        rounds = 0
        # Sizes are estimates, so each round asks for more.
        while self._is_over() and self._thin((database.size() - self._target) * 2**rounds):
            rounds += 1
        if self._is_over():
            self._sweep_if(data_shares.drop_beyond_data_budget(database, settings))
        if self._is_over() or copy_retention.data_shares(database):
            self._sweep_if(data_shares.share_out(database, settings, now, self._target))
        while self._is_over():
            entries, used = self.entries, database.size()
            for workspace, excess in budget.choose(database, settings, now).items():
                self.entries += _retain(database, workspace, settings, now, excess)
            self.objects += sweep(database, thorough=True).freed
            # Go on for as long as it helps.
            if self.entries == entries and database.size() >= used:
                break

    def _thin(self, excess: float) -> bool:
        versions, entries = thinning.thin(self._database, excess)
        self.entries += entries
        return self._sweep_if(versions)


def _retain(
    database: Database, workspace: int, settings: Settings, now: float, excess: Container[int] = ()
) -> int:
    """Drop what has expired, and what the budget has no room for. Returns how many entries."""
    candidates = retention.judge(database, workspace, settings, now)
    going = [c.entry for c in candidates if c.expired or (c.entry in excess and not c.protected)]
    dropped = retention.drop_entries(database, workspace, going, judged=now)
    delete_empty_sessions(database, workspace, now - max(settings.keep_days, 1) * DAY)
    retention.drop_snapshots(database, workspace, now - DAY if budget.PRESENT in excess else 0)
    copies.retain_copies(database, workspace, settings, now)
    return dropped


def _drop_unrecorded(database: Database) -> None:
    """Folders that were only ever looked at, and are gone."""
    for workspace in workspaces.all_ids(database):
        if not (
            workspaces.has_record(database, workspace)
            or workspaces.is_in_place(database, workspace)
        ):
            with workspaces.locked(database, workspace):
                workspaces.delete_unrecorded(database, workspace)
    locks = [*database.home.glob("run/workspace-*.lock"), *database.home.glob("run/holding-*.lock")]
    ids = set(map(str, workspaces.all_ids(database)))
    # Ids are never reused, so nobody has a use for the lock of one that is gone.
    for lock in locks:
        if lock.stem.partition("-")[2] not in ids:
            lock.unlink(missing_ok=True)


def clear_scratch(database: Database, older_than: float) -> None:
    """What killed processes left behind."""
    for path in database.scratch.iterdir():
        with suppress(OSError):
            if modified_at(path) < older_than:
                remove_tree(path)
