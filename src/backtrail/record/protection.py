"""Before a step: copies or holds what it could destroy, and names what can be neither."""

from collections.abc import Iterable, Iterator

from backtrail import os_path, paths
from backtrail.capture.data import within
from backtrail.capture.named import wait_until_settled
from backtrail.capture.workspace import OpenWorkspace
from backtrail.record.targets import Targets
from backtrail.store.copies import DataFile
from backtrail.store.fingerprints import is_data
from backtrail.store.steps import Step

# Each is so many bytes in so many files. What is left over is held, or copied in the background.
_NEW_DATA = (64 << 20, 2_000)
_NAMED = (16 << 20, 500)
_MAYBE_OVERWRITTEN = (256 << 20, 2_000)
_MUST_COPY = (1 << 30, 20_000)


def protect(workspace: OpenWorkspace, step: Step, targets: Targets) -> list[DataFile]:
    """Returns the data that has no copy and is not held."""
    data = workspace.data
    wait_until_settled(step.seen)
    named = _uncopied(workspace, _named_data([step]))
    data.copy(within(named, *_NAMED))
    overwritten = list(_overwritten(workspace, targets, _uncopied(workspace, named)))
    if certain := [file for file, is_certain in overwritten if is_certain]:
        _copy_beyond_budget(workspace, certain)
    # A folder's name is weak evidence, so what is below it is copied only within the budget.
    likely = (
        file
        for file, is_certain in overwritten
        if not is_certain and (file.path in targets.overwritten or data.is_within_budget(file))
    )
    _copy_beyond_budget(workspace, within(likely, *_MAYBE_OVERWRITTEN))
    if step.edits:
        return []
    named = _uncopied(workspace, _named_data([step, *workspace.steps.running()]))
    wanted = (data.version, data.budget, {file.node.digest for file in named})
    if workspace.held.covers == wanted:
        return []
    uncopied = []
    if data.files.uncopied(limit=1):
        data.copy(data.files.due(data.cutoff(), urgent=True))
        data.copy(within(data.files.due(data.cutoff(), _NEW_DATA[1]), *_NEW_DATA))
        uncopied = data.files.uncopied()
    # On other file systems, a deleted file that is open leaves a hidden name in its folder.
    may_hold = workspace.snapshotter.is_local
    unheld = workspace.held.hold(uncopied + named) if may_hold else uncopied + named
    data.copy(file for file in unheld if data.is_within_budget(file))
    doomed = {path for path, is_certain in targets.removed.items() if is_certain}
    unheld = _uncopied(workspace, unheld)
    _copy_beyond_budget(workspace, [f for f in unheld if paths.is_within(f.path, doomed)])
    workspace.held.covers = None if unheld else wanted
    return _uncopied(workspace, unheld)


def _named_data(steps: Iterable[Step]) -> list[DataFile]:
    seen = {path: node for step in steps for path, node in step.seen.items() if is_data(node)}
    return sorted(map(DataFile._make, seen.items()), key=lambda file: file.node.size)


def _uncopied(workspace: OpenWorkspace, files: list[DataFile]) -> list[DataFile]:
    return [file for file in files if not workspace.copies.has(file.node)]


def uncopied_within(workspace: OpenWorkspace, step: Step, top: bytes) -> list[DataFile]:
    named = [file for file in _named_data([step]) if paths.is_within(file.path, {top})]
    in_snapshot = [] if os_path.isabs(top) else workspace.data.files.uncopied_within(top)
    return in_snapshot + _uncopied(workspace, named)


def _overwritten(
    workspace: OpenWorkspace, targets: Targets, named: list[DataFile]
) -> Iterator[tuple[DataFile, bool]]:
    """Holding does not survive a write in place, so these are worth copying first."""
    candidates = list(named)
    if targets.overwritten and workspace.data.files.uncopied(limit=1):
        for top in targets.overwritten:
            candidates += (
                workspace.data.files.uncopied_within(top) if not os_path.isabs(top) else []
            )
    for file in candidates:
        if paths.is_within(file.path, targets.overwritten):
            yield file, targets.overwritten.get(file.path, False)


def _copy_beyond_budget(workspace: OpenWorkspace, files: list[DataFile]) -> None:
    data = workspace.data
    data.copy(file for file in files if data.is_within_budget(file))
    if others := [file for file in files if not data.is_within_budget(file)]:
        room = min(_MUST_COPY[0], workspace.held.room())
        data.copy(within(others, room, _MUST_COPY[1]), rescued=True)
