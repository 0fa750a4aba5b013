"""Brings back a recovery's files, in the workspace that has been given its folder again."""

import os

from msgspec.structs import replace

from backtrail import os_path
from backtrail.errors import NotFoundError
from backtrail.record.model import PathReason
from backtrail.record.observer import Observer
from backtrail.rewind.git_recovery import rebuild_git
from backtrail.rewind.model import Restore
from backtrail.rewind.rewinder import Rewinder
from backtrail.text.causes.record import RecordCause
from backtrail.upkeep.recovery import Recovery


class Recoverer:
    def __init__(self, observer: Observer, rewinder: Rewinder) -> None:
        self._observer = observer
        self._workspace = observer.workspace
        self._rewinder = rewinder

    def catch_up(self) -> None:
        """Record a deletion that no one has reported yet, so that held data is rescued."""
        self._observer.observe()
        self._observer.git.observe()

    def recover(self, plan: Recovery) -> Recovery:
        """What has appeared at a path since the plan was made stays."""
        workspace, entries = self._workspace, []
        lost = {item.path: item for item in plan.lost}
        failed: list[PathReason] = []
        workspace.objects.reserve = 0
        for source in plan.sources:
            present = self._observer.observe().root
            find, encode = workspace.trees.find, os.fsencode
            if wanted := tuple(p for p in source.paths if find(present, encode(p)) is None):
                request = replace(self._restore_of(source.snapshot), paths=wanted, files_only=True)
                result = self._rewinder.apply(request, "skip")
                entries += [result.entry] if result.entry else []
                lost = {item.path: item for item in result.skipped} | lost
                failed += result.failed
        # Data without a copy may have been moved back from where a step had put it.
        gone = [lost[p] for p in sorted(lost) if not os_path.lexists(os_path.join(plan.path, p))]
        files = plan.files - len(failed) - (len(gone) - len(plan.lost))
        unmade = rebuild_git(workspace, set(map(os.fsencode, plan.repositories)).__contains__)
        failed += [PathReason(os.fsdecode(path), reason) for path, reason in unmade.items()]
        # A repository that lacks some of its files is there, but not whole.
        gone += [n for n in plan.lost if n not in gone and os_path.basename(n.path) == ".git"]
        return replace(plan, lost=gone, failed=failed, files=max(files, 0), entries=entries)

    def _restore_of(self, snapshot: int) -> Restore:
        entries, steps = self._workspace.entries, self._workspace.steps
        for side in ("before", "after"):
            for entry in entries.bounded_by(snapshot, side):
                return Restore(entry=entry.id, before=side == "before")
            for step in steps.bounded_by(snapshot, side):
                return Restore(entry=step.entry, step=step.number, before=side == "before")
        raise NotFoundError(RecordCause.SNAPSHOT_DROPPED())
