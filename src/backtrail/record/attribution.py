"""Whose change is it, given the steps that were running?"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from msgspec.structs import replace

from backtrail import os_path, paths
from backtrail.capture import databases
from backtrail.capture.workspace import OpenWorkspace
from backtrail.platform.file_clock import CLOCK_TICK
from backtrail.platform.folders import FolderCursor
from backtrail.record import spellings
from backtrail.record.other_writers import written_by_others
from backtrail.store.fingerprints import identity_of
from backtrail.store.nodes import Kind, is_folder, is_unwatched, same
from backtrail.store.steps import Step
from backtrail.store.trees import Difference

_BY_RULE = (Kind.IGNORED, Kind.EXCLUDED, Kind.REBUILDABLE, Kind.WORKTREE, Kind.UNLISTED)


def is_real(difference: Difference) -> bool:
    """False where only the coverage changed, because a rule came or went, and in a worktree."""
    _, before, after = difference
    if before is None or after is None:
        return not any(node and node.kind is Kind.WORKTREE for node in (before, after))
    if before.kind is after.kind:
        # Format 1 kept no identity of what it did not read.
        return before.captured or bool(identity_of(before)) == bool(identity_of(after))
    was_too_large = before.kind is Kind.TOO_LARGE
    return not was_too_large and before.kind not in _BY_RULE and after.kind not in _BY_RULE


def is_taken_out_of_coverage(difference: Difference) -> bool:
    _, before, after = difference
    return bool(before and after and not is_unwatched(before) and after.kind is Kind.EXCLUDED)


def _changes_only_access(difference: Difference) -> bool:
    _, before, after = difference
    if before is None or after is None:
        return False
    if before.mode == after.mode and before.has_attributes_of(after):
        return False
    return same(replace(before, mode=after.mode, attributes=None), after) or (
        identity_of(before) is not None and identity_of(before) == identity_of(after)
    )


class Attribution:
    def __init__(
        self,
        workspace: OpenWorkspace,
        root: bytes,
        steps: Iterable[Step],
        differences: Sequence[Difference],
        moved: Mapping[bytes, bytes],
    ) -> None:
        """`steps` are oldest first, and `root` is of the new snapshot."""
        self._workspace = workspace
        self._root = root
        self._steps = [step for step in steps if not step.partial]
        self._by_path = {difference.path: difference for difference in differences}
        self._moved = moved

    def owners(self, difference: Difference) -> list[Step]:
        """No step means an outside change; several mean that it is uncertain."""
        path = difference.path
        for step in reversed(self._steps):
            if step.edits and (step.names(path) or _is_made_for(step, difference)):
                return [step]
        for step in reversed(self._steps):
            is_meant = any(_may_stand_for(at, difference) for at in self._misspelled[step.id])
            if is_meant and (not step.narrow or self._has_changed_during(step, path)):
                return [step]
        candidates: dict[tuple[str, int | None], Step] = {}
        for step in self._steps:
            if not step.edits and self._may_own(step, difference):
                # Within one agent, the later step takes it unless only the earlier one names it.
                earlier = candidates.get((step.session, step.pid))
                if earlier is None or step.names(path) or not earlier.names(path):
                    candidates[step.session, step.pid] = step
        return list(candidates.values())

    @cached_property
    def _misspelled(self) -> dict[int, list[bytes]]:
        """For each step, what it was to edit and is nothing, as it is spelled."""
        find, root = self._workspace.trees.find, self._root
        return {
            step.id: [
                target
                for target in (step.targets if step.edits else ())
                if not (target in self._by_path or os_path.isabs(target) or find(root, target))
            ]
            for step in self._steps
        }

    def _has_changed_during(self, step: Step, path: bytes) -> bool:
        with FolderCursor(self._workspace.root) as cursor:
            changed = cursor.change_time(path) or cursor.change_time(paths.split(path)[0])
        return changed > step.started - CLOCK_TICK

    def _may_own(self, step: Step, difference: Difference) -> bool:
        path = difference.path
        if step.confined and not (step.names(path) or _is_made_for(step, difference)):
            return False
        if not _is_ignored(difference) or _names_exactly(step, path):
            return True
        main = databases.main_file(path)
        if main != path and main in self._by_path:
            return self._may_own(step, self._by_path[main])
        return not self._may_be_anothers(difference) or path not in self._anothers

    def _may_be_anothers(self, difference: Difference) -> bool:
        """No server deletes, moves or changes the mode of its files, except for sidecars."""
        path, _, after = difference
        if not _is_ignored(difference) or path in self._moved or is_folder(after):
            return False
        if after is None:
            main = databases.main_file(path)
            return main != path and self._workspace.trees.find(self._root, main) is not None
        return after.kind is not Kind.REBUILDABLE and not _changes_only_access(difference)

    @cached_property
    def _anothers(self) -> set[bytes]:
        candidates = [d for d in self._by_path.values() if self._may_be_anothers(d)]
        # A server that closes its database removes the sidecars, and leaves no other trace.
        closed = {d.path for d in candidates if d.after is None}
        written = (d for d in candidates if d.after)
        return closed | written_by_others(self._workspace, written, self._steps)


def _is_ignored(difference: Difference) -> bool:
    node = difference.before or difference.after
    return node is not None and (node.ignored or node.kind in _BY_RULE)


def _names_exactly(step: Step, path: bytes) -> bool:
    """`pytest app` does not name a server's log in `app`."""
    return not step.targets.isdisjoint(databases.unit_of(path))


def _may_stand_for(target: bytes, difference: Difference) -> bool:
    if difference.before is None and is_folder(difference.after):
        return spellings.may_lead_to(difference.path, target)
    return spellings.may_mean(target, difference.path)


def _is_made_for(step: Step, difference: Difference) -> bool:
    """A folder that had to be made so that a target could be written."""
    return (
        difference.before is None
        and is_folder(difference.after)
        and any(difference.path in paths.ancestors(target) for target in step.targets)
    )
