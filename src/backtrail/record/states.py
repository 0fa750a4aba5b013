"""Finds the snapshot that "before entry N", "after it" or "at its step K" means."""

from backtrail.errors import NotFoundError
from backtrail.record.observer import Snapshot
from backtrail.record.rows import EntryRow, Rows


def state_of(rows: Rows, entry: EntryRow, before: bool, step: int | None = None) -> Snapshot:
    snapshot = entry.before if before else entry.after
    if step is not None:
        steps = rows.steps("entry = ?", entry.id)
        found = next((s for s in steps if s.number == step), None)
        if found is None:
            hint = "`backtrail log --steps` lists them."
            raise NotFoundError(f"Entry {entry.id} has no step {step}.", hint)
        snapshot = found.before if before else found.after
        if found.partial or (before and found.late):
            snapshot = None
    if snapshot is None:
        raise NotFoundError(
            f"There is no whole snapshot from {'before' if before else 'after'} "
            f"{f'step {step} of ' if step else ''}entry {entry.id}.",
            f"`backtrail rollback {entry.id}` undoes what was recorded of it.",
        )
    return Snapshot(snapshot, rows.root_of(snapshot))
