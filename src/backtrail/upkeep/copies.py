"""Retention for copies of data. docs/store.md gives the rules in prose."""

from collections.abc import Iterable

from backtrail import os_path
from backtrail.platform.volumes import disk_space
from backtrail.settings import Settings
from backtrail.store import copy_retention, workspaces
from backtrail.store.copies import Copies
from backtrail.store.copy_retention import CopyRetention, CopyRow
from backtrail.store.database import Database
from backtrail.store.nodes import Node
from backtrail.text.causes.upkeep import UpkeepCause
from backtrail.upkeep.copy_needs import CopyNeeds, Need
from backtrail.upkeep.retention import DAY

_OUTSIDE_COPIES_SECONDS = DAY / 2
"""The next step may name the same file outside the workspace, and then needs no new copy."""


def retain_copies(database: Database, workspace: int, settings: Settings, now: float) -> None:
    """Drop the copies that nothing needs, and the rescued ones whose time is up."""
    needs = CopyNeeds(database, workspace)

    def may_go(row: CopyRow) -> bool:
        if row.node is None:
            # An old snapshot may still lead here, to learn why there is no copy.
            return row.time < now - settings.keep_days * DAY
        return not os_path.isabs(row.path) or row.time < now - _OUTSIDE_COPIES_SECONDS

    needs.delete_unneeded(may_go)
    since = now - settings.rescue_days * DAY
    needs.drop(
        (row for row in needs.copies() if row.rescued and row.time <= since),
        UpkeepCause.RESCUE_EXPIRED(days=settings.rescue_days),
        lambda need: need.replaced <= since and not _is_rewinds_only_copy(need, settings, now),
    )


def delete_unneeded_copies(database: Database, workspace: int) -> None:
    """With no grace, for those who delete history by hand."""
    CopyNeeds(database, workspace).delete_unneeded(lambda _row: True)


def _is_rewinds_only_copy(need: Need, settings: Settings, now: float) -> bool:
    return need.rewound > now - settings.keep_days * DAY


def limit_rescued(database: Database, settings: Settings, now: float) -> None:
    """Drop the oldest rescued copies while all take more than their share of the disk."""
    if not (taken := Copies(database, 0).rescued_bytes()):
        return
    free = disk_space(database.home)[1]
    excess = taken - (free + taken) * settings.rescue_disk_percent / 100
    oldest = {
        min(row.time for row in rows): workspace
        for workspace in (workspaces.all_ids(database) if excess > 0 else ())
        if (rows := CopyRetention(database, workspace).rescued())
    }

    def may_go(need: Need) -> bool:
        return not _is_rewinds_only_copy(need, settings, now)

    for _, workspace in sorted(oldest.items()):
        needs, going = CopyNeeds(database, workspace), []
        for row in sorted(needs.copies(), key=lambda row: (row.time, -row.size)):
            if excess > 0 and row.rescued and may_go(needs.of(row) or Need()):
                going.append(row)
                excess -= row.size
        needs.drop(going, UpkeepCause.RESCUE_DISPLACED(), may_go)


def outside_budget(database: Database, settings: Settings, now: float) -> Iterable[Node]:
    """The rescued content that does not count against `store_budget_mb` yet."""
    return copy_retention.rescued_nodes(database, now - settings.rescue_days * DAY)
