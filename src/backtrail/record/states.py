"""Finds the snapshot that "before entry N", "after it" or "at its step K" means."""

from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import NotFoundError
from backtrail.store.entries import EntryRow, Snapshot
from backtrail.text.causes.record import RecordCause


def state_of(
    workspace: OpenWorkspace, entry: EntryRow, before: bool, step: int | None = None
) -> Snapshot:
    snapshot = entry.before if before else entry.after
    if step is not None:
        steps = workspace.steps.of_entries([entry.id])
        found = next((s for s in steps if s.number == step), None)
        if found is None:
            raise NotFoundError(RecordCause.NO_STEP(entry=entry.id, step=step))
        snapshot = found.before if before else found.after
        if found.partial or (before and found.late):
            snapshot = None
    if snapshot is None:
        moment = moment_of(entry.id, before, step)
        raise NotFoundError(RecordCause.NO_SNAPSHOT(moment=moment, entry=entry.id))
    return Snapshot(snapshot, workspace.snapshots.root_of(snapshot))


def moment_of(entry: int, before: bool, step: int | None = None) -> str:
    if step is None:
        return (RecordCause.BEFORE_ENTRY if before else RecordCause.AFTER_ENTRY)(entry=entry)
    return (RecordCause.BEFORE_STEP if before else RecordCause.AFTER_STEP)(entry=entry, step=step)
