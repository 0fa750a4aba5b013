"""Evidence that something other than a step, such as a dev server, is writing an ignored file."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from backtrail import os_path, paths
from backtrail.capture import databases
from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import DamagedObjectError
from backtrail.platform.folders import FolderCursor, split_keeping_root
from backtrail.platform.process_activity import Level
from backtrail.platform.running import has_server, open_for_writing
from backtrail.privacy.names import has_secret_name
from backtrail.record.activity_log import activity_log
from backtrail.store import contents
from backtrail.store.fingerprints import is_data, status_of
from backtrail.store.nodes import Kind, Node
from backtrail.store.steps import Step
from backtrail.store.trees import Difference

_LOG = re.compile(rb"(^|/)(logs?/|nohup\.out$)|\.(log|pid)(\.\d+)?$")
_REQUEST = re.compile(r"\b(localhost|127\.0\.0\.1|0\.0\.0\.0)\b|\[::1\]")
_RECENT_SECONDS = 600
_JUST_BEFORE_SECONDS = 5


def written_by_others(
    workspace: OpenWorkspace, differences: Iterable[Difference], steps: Sequence[Step]
) -> set[bytes]:
    """Of differences that no step names. `steps` are oldest first."""
    started = steps[0].started
    found, suspects, unsure = set(), set(), []
    (log := activity_log(workspace)).catch_up()
    is_sampled = all(log.has_sampled(step.id) for step in steps)
    for difference in differences:
        if _is_growing_log(workspace, difference):
            found.add(difference.path)
        elif _was_written_by_agent_alone(workspace, difference.path, started):
            continue
        elif _was_changing(workspace, difference, started):
            found.add(difference.path)
        else:
            unsure.append(difference.path)
            if not is_sampled and _suits_a_server(workspace, difference, steps):
                suspects.add(difference.path)
    if suspects and has_server(workspace.root, older_than=started):
        found |= suspects
    if unsure:
        # A database that is open in WAL mode may be written through its sidecars alone.
        units = {p: databases.unit_of(p) for p in unsure}
        full = {os_path.join(workspace.root, at) for unit in units.values() for at in unit}
        held = open_for_writing(full, older_than=started)
        for path, unit in units.items() if held else ():
            if any(os_path.join(workspace.root, at) in held for at in unit):
                found.add(path)
    return found


def _is_growing_log(workspace: OpenWorkspace, difference: Difference) -> bool:
    path, before, after = difference
    if after is None or not is_log(path):
        return False
    return before is None or (after.size > before.size and _begins_with(workspace, path, before))


def _begins_with(workspace: OpenWorkspace, path: bytes, before: Node) -> bool:
    """Judged by the first chunk. Without a copy, it is taken to."""
    if (old := workspace.copies.resolve(before)) and old.kind is Kind.FILE:
        with suppress(OSError, DamagedObjectError), FolderCursor(workspace.root) as cursor:
            start = next(contents.pieces(workspace.objects, old), b"")
            folder, name = split_keeping_root(path)
            with cursor.at(folder).open_file(name) as file:
                return file.read(len(start)) == start
    return True


def is_log(path: bytes) -> bool:
    return _LOG.search(path) is not None


def _was_written_by_agent_alone(workspace: OpenWorkspace, path: bytes, started: float) -> bool:
    """A script may well write a database that a server has open."""
    log = activity_log(workspace)
    for moment in (moment for at in databases.unit_of(path) for moment in log.moments(at)):
        if moment.has_new_bytes and moment.last > started:
            activities = list(log.activities(moment.first, moment.last))
            own = [a for a in activities if a.process.below and a.process.born > started]
            agents = {agent for activity in own for agent in activity.process.below}
            is_contested = any(
                a.process.is_in_workspace and a.level >= Level.CALLED_WRITE
                for a in activities
                if a not in own and a.process.pid not in agents
            )
            if not is_contested and any(a.level >= log.level_of_new_file for a in own):
                return True
    return False


def _suits_a_server(
    workspace: OpenWorkspace, difference: Difference, steps: Sequence[Step]
) -> bool:
    """With no samples to go by: a step sent a request, or the file was in use just before it."""
    path, before, _ = difference
    if os_path.isabs(path) or has_secret_name(paths.split(path)[1]):
        return False
    if any(_REQUEST.search(step.command) for step in steps):
        return True
    if not (before and is_data(before)):
        return False
    is_fresh = status_of(before)[1] / 1e9 > steps[0].started - _JUST_BEFORE_SECONDS
    return is_fresh and not any(change.step for change in workspace.changes.of_path(path)[-1:])


def _was_changing(workspace: OpenWorkspace, difference: Difference, started: float) -> bool:
    """One earlier edit is not enough: that may be the user's, of a file that the step wrecks."""
    if difference.before is None:
        return False
    times = workspace.changes.outside_edit_times(difference.path, started - _RECENT_SECONDS)
    return len(times) > 1 and times[0] > started - _JUST_BEFORE_SECONDS
