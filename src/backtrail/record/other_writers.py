"""Evidence that something other than a step, such as a dev server, is writing an ignored file."""

import os
import re
from collections.abc import Iterable

from backtrail.capture import databases
from backtrail.capture.workspace import OpenWorkspace
from backtrail.platform.process_activity import Level
from backtrail.platform.running import open_for_writing
from backtrail.record.activity_log import activity_log
from backtrail.store.trees import Difference

_LOG = re.compile(rb"(^|/)(logs?/|nohup\.out$)|\.(log|pid)(\.\d+)?$")
_RECENT_SECONDS = 600
_JUST_BEFORE_SECONDS = 5


def written_by_others(
    workspace: OpenWorkspace, differences: Iterable[Difference], started: float
) -> set[bytes]:
    """Of differences that no step names. `started` is when the oldest running step began."""
    found, unsure = set(), []
    activity_log(workspace).catch_up()
    for difference in differences:
        if _is_growing_log(difference):
            found.add(difference.path)
        elif _was_written_by_agent_alone(workspace, difference.path, started):
            continue
        elif _was_changing(workspace, difference, started):
            found.add(difference.path)
        else:
            unsure.append(difference.path)
    if unsure:
        # A database that is open in WAL mode may be written through its sidecars alone.
        units = {p: databases.unit_of(p) for p in unsure}
        full = {os.path.join(workspace.root, at) for unit in units.values() for at in unit}
        held = open_for_writing(full, older_than=started)
        for path, unit in units.items() if held else ():
            if any(os.path.join(workspace.root, at) in held for at in unit):
                found.add(path)
    return found


def _is_growing_log(difference: Difference) -> bool:
    path, before, after = difference
    grew = after is not None and (before is None or after.size > before.size)
    return grew and is_log(path)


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


def _was_changing(workspace: OpenWorkspace, difference: Difference, started: float) -> bool:
    """One earlier edit is not enough: that may be the user's, of a file that the step wrecks."""
    if difference.before is None:
        return False
    times = workspace.changes.outside_edit_times(difference.path, started - _RECENT_SECONDS)
    return len(times) > 1 and times[0] > started - _JUST_BEFORE_SECONDS
