"""Whose change is it? Pure rules, given the steps that were running."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from backtrail import paths
from backtrail.capture import databases
from backtrail.store.nodes import Kind, Node, is_folder, same
from backtrail.store.steps import Step
from backtrail.store.trees import Difference

_BY_RULE = (Kind.IGNORED, Kind.EXCLUDED)


def is_real(difference: Difference) -> bool:
    """False where only the coverage changed: a rule or a pin came or went."""
    _, before, after = difference
    if before is None or after is None:
        return True
    if before.kind is after.kind:
        return True
    return before.kind not in _BY_RULE and after.kind not in _BY_RULE


def is_newly_ignored(difference: Difference) -> bool:
    _, before, after = difference
    if before is None or after is None:
        return False
    return before.captured and not before.ignored and after.kind is Kind.IGNORED


def _changes_only_mode(difference: Difference) -> bool:
    _, before, after = difference
    if before is None or after is None:
        return False
    return same(replace(before, mode=after.mode), after)


class Attribution:
    def __init__(
        self,
        steps: Iterable[Step],
        differences: Iterable[Difference],
        find: Callable[[bytes], Node | None],
    ) -> None:
        """`steps` are oldest first; `find` looks a path up in the new snapshot."""
        self._steps = [step for step in steps if not step.partial]
        self._by_path = {difference.path: difference for difference in differences}
        self._find = find

    def owners(self, difference: Difference) -> list[Step]:
        """No step means an outside change; several mean that it is uncertain."""
        path = difference.path
        for step in reversed(self._steps):
            if step.edits and (step.names(path) or self._is_made_for(step, difference)):
                return [step]
        candidates: dict[tuple[str, int | None], Step] = {}
        for step in self._steps:
            if not step.edits and self._may_own(step, difference):
                # Within one agent, the later step takes it unless only the earlier one names it.
                earlier = candidates.get((step.session, step.pid))
                if earlier is None or step.names(path) or not earlier.names(path):
                    candidates[step.session, step.pid] = step
        return list(candidates.values())

    def _is_made_for(self, step: Step, difference: Difference) -> bool:
        """A folder that had to be made so that a target could be written."""
        return (
            difference.before is None
            and is_folder(difference.after)
            and any(target.startswith(difference.path + b"/") for target in step.targets)
        )

    def _may_own(self, step: Step, difference: Difference) -> bool:
        path, before, after = difference
        node = before or after
        if node is None or not (node.ignored or node.kind is Kind.IGNORED):
            return True
        main = databases.main_file(path)
        if main != path and (in_unit := self._owns_database(step, main)) is not None:
            return in_unit or path in step.targets
        if not node.captured:
            # It is only reported, so a wrong guess loses nothing.
            return True
        if _changes_only_mode(difference) and paths.is_within(path, step.targets):
            # No server does this to its own files, but `chmod -R .` does.
            return True
        return (
            after is None or self._names_ignored(step, path) or self._is_made_for(step, difference)
        )

    def _owns_database(self, step: Step, main: bytes) -> bool | None:
        """None if there is no such database. Servers remove sidecars as they work."""
        if main in self._by_path:
            return self._may_own(step, self._by_path[main])
        node = self._find(main)
        if node is None or node.kind is Kind.FOLDER:
            return None
        return (not node.ignored and node.captured) or self._names_ignored(step, main)

    def _names_ignored(self, step: Step, path: bytes) -> bool:
        """`pytest .` does not name a server's log, but `rm -r logs` does if `logs` is ignored."""
        return (
            path in step.targets
            or any(sidecar in step.targets for sidecar in databases.sidecars(path))
            or any(f in step.pins and f in step.targets for f in paths.ancestors(path))
            or self._was_moved_here(step, path)
        )

    def _was_moved_here(self, step: Step, path: bytes) -> bool:
        """`mv app lib` names all that arrives in a `lib` that it makes, ignored or not."""
        return any(
            folder in step.targets and folder in self._by_path and not self._by_path[folder].before
            for folder in paths.ancestors(path)
        )
