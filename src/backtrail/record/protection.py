"""Before a step: copies or holds what it could destroy, and says what is not watched."""

import math
import os
import time
from collections.abc import Iterable, Iterator

from backtrail import os_path, paths
from backtrail.capture import limits
from backtrail.capture.data import Quota
from backtrail.capture.named import MOST_NAMES, wait_until_settled
from backtrail.capture.workspace import OpenWorkspace
from backtrail.record.model import ToolCall
from backtrail.record.targets import Targets
from backtrail.store import notices
from backtrail.store.copies import DataFile
from backtrail.store.fingerprints import is_data
from backtrail.store.nodes import Kind
from backtrail.store.steps import Step
from backtrail.text.causes.record import RecordCause, first_paths

# What is beyond these is held, or copied in the background.
_NAMED = Quota(16 << 20, 500)
_MAYBE_OVERWRITTEN = Quota(256 << 20, 2_000)
_MUST_COPY = Quota(1 << 30, 20_000)
_RESERVE_SECONDS = 6
"""Of a host's time limit, for what cannot be cut short."""


def time_limits(call: ToolCall) -> tuple[float, float]:
    """Until when the call waits for data to be listed, and until when for it to be held."""
    if call.paths is not None:
        return 0, 0
    until = call.deadline - _RESERVE_SECONDS if call.deadline else math.inf
    return (time.time() + until) / 2, until


def protect(workspace: OpenWorkspace, step: Step, targets: Targets, until: float) -> None:
    """What the call does not name waits no longer than the time `until`."""
    data, lacking = workspace.data, workspace.copies.lacking
    named = lacking(_named_data([step]))
    wait_until_settled(step.seen)
    data.copy(_NAMED.take(named))
    overwritten = list(_overwritten(workspace, targets, lacking(named)))
    if certain := [file for file, is_certain in overwritten if is_certain]:
        _copy_beyond_budget(workspace, certain)
    # A folder's name is weak evidence, so what is below it is copied only within the budget.
    likely = (
        file
        for file, is_certain in overwritten
        if not is_certain and (file.path in targets.overwritten or data.is_within_budget(file))
    )
    _copy_beyond_budget(workspace, _MAYBE_OVERWRITTEN.take(likely))
    if not step.edits:
        _hold(workspace, [*named, *_named_data(workspace.steps.running())], targets, until)


def _hold(workspace: OpenWorkspace, named: list[DataFile], targets: Targets, until: float) -> None:
    """What cannot be held is copied, if it is within the budget or certain to be deleted."""
    data, held = workspace.data, workspace.held
    data.catch_up(until)
    named = workspace.copies.lacking(named)
    # On other file systems, a deleted file that is open leaves a hidden name in its folder.
    if workspace.snapshotter.is_local:
        held.hold(named, until)
        if not held.has_refused:
            return
    data.copy_until([file for file in data.files.due(data.cutoff()) if file not in held], until)
    doomed = {path for path, is_certain in targets.removed.items() if is_certain}
    files = [file for file in named if paths.is_within(file.path, doomed)]
    files += (file for top in doomed for file in _in_snapshot(workspace, top))
    if time.time() < until:
        _copy_beyond_budget(workspace, [file for file in dict.fromkeys(files) if file not in held])


def note_unwatched(workspace: OpenWorkspace, step: Step, links: list[bytes]) -> None:
    """Say where a shell step can do anything unseen, because a folder is past its limit."""
    if step.edits:
        return
    named = [top for top in step.tops if (n := step.seen.get(top)) and n.kind is Kind.TOO_LARGE]
    found = dict.fromkeys(named, MOST_NAMES)
    found |= dict.fromkeys(workspace.snapshotter.too_large_data(), limits.MAX_FILES)
    remarks = [RecordCause.NOT_WATCHED(path=os.fsdecode(p), limit=n) for p, n in found.items()]
    if links:
        remarks.append(RecordCause.LINKS_NOT_WATCHED(paths=first_paths(links)))
    for remark in remarks:
        workspace.entries.add_remark(step.entry, remark)
        notices.post_daily(workspace.database, workspace.id, remark)


def _named_data(steps: Iterable[Step]) -> list[DataFile]:
    seen = {path: node for step in steps for path, node in step.seen.items() if is_data(node)}
    return sorted(map(DataFile._make, seen.items()), key=lambda file: file.node.size)


def _in_snapshot(workspace: OpenWorkspace, top: bytes) -> list[DataFile]:
    return [] if os_path.isabs(top) else workspace.data_files.uncopied_within(top)


def uncopied_within(workspace: OpenWorkspace, step: Step, top: bytes) -> list[DataFile]:
    named = [file for file in _named_data([step]) if paths.is_within(file.path, {top})]
    return _in_snapshot(workspace, top) + workspace.copies.lacking(named)


def _overwritten(
    workspace: OpenWorkspace, targets: Targets, named: list[DataFile]
) -> Iterator[tuple[DataFile, bool]]:
    """Holding does not survive a write in place, so these are worth copying first."""
    candidates = list(named)
    if targets.overwritten and workspace.data_files.uncopied(limit=1):
        candidates += (file for top in targets.overwritten for file in _in_snapshot(workspace, top))
    for file in candidates:
        if paths.is_within(file.path, targets.overwritten):
            yield file, targets.overwritten.get(file.path, False)


def _copy_beyond_budget(workspace: OpenWorkspace, files: list[DataFile]) -> None:
    data = workspace.data
    data.copy(file for file in files if data.is_within_budget(file))
    if others := [file for file in files if not data.is_within_budget(file)]:
        room = min(_MUST_COPY.size, workspace.held.room())
        data.copy(Quota(room, _MUST_COPY.files).take(others), rescued=True)
