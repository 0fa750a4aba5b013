"""Spares an edit tool's step the scan that a workspace without a watcher needs.

Such a step owns only what it names, so its snapshots need to look only at those paths. The next
scan finds the rest as outside changes: a shell step starts with one, and a turn ends with one.
"""

from collections.abc import Collection
from itertools import filterfalse

from backtrail import os_path, paths
from backtrail.capture.workspace import OpenWorkspace
from backtrail.platform.folders import FolderCursor
from backtrail.record.spellings import loose_names

_MOST_PATHS = 100


def narrow_to(workspace: OpenWorkspace, wanted: Collection[bytes]) -> bool:
    """Whether a snapshot may look only at `wanted` and at what the running steps name.

    If so, those paths are put in doubt.
    """
    snapshotter, steps = workspace.snapshotter, workspace.steps.running()
    if len(wanted) > _MOST_PATHS or not all(step.edits for step in steps):
        return False
    named = {path for step in steps for path in step.targets}
    for path in filterfalse(os_path.isabs, named.union(wanted)):
        if (found := snapshotter.compare_path(path)) is None:
            return False
        end, was, now = found
        if path in named:
            # A tool that left nothing there may have taken the path to mean another.
            needs_scan = not (was or now)
        else:
            # A file that came or went may be one end of a move.
            needs_scan = was != now or (not now and _has_other_spelling(workspace.root, end))
        if needs_scan:
            return False
    snapshotter.doubt_paths(named.union(wanted), by_stamp=True)
    return True


def _has_other_spelling(root: bytes, missing: bytes) -> bool:
    folder, name = paths.split(missing)
    try:
        with FolderCursor(root) as cursor:
            beside = cursor.at(folder).names()
    except OSError:
        return True
    return not set(loose_names(name)).isdisjoint(loose_names(b"/".join(beside)))
