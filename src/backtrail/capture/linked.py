"""Finds the data that a workspace keeps elsewhere, such as on another disk, behind a link."""

import os
from contextlib import suppress
from itertools import islice

from backtrail import paths
from backtrail.capture.workspace import OpenWorkspace
from backtrail.platform.volumes import is_local

MOST_LINKED_NAMES = 2_000
"""For all links together, since every shell step looks at each name."""


def linked_data(workspace: OpenWorkspace) -> list[bytes]:
    """Absolute paths. A network disk is left out: others write there, and it cannot be held."""
    root, room, found = workspace.root, MOST_LINKED_NAMES, []
    targets = (os.path.realpath(os.path.join(root, p)) for p in workspace.snapshotter.data_links())
    for target in dict.fromkeys(targets):
        is_apart = not (paths.is_within(target, {root}) or paths.is_within(root, {target}))
        if is_apart and is_local(target) and (names := _count_names(target, room)) <= room:
            found.append(target)
            room -= names
    return found


def _count_names(top: bytes, most: int) -> int:
    """Stops just past `most`, however large a folder is."""
    count, pending = 0, [top]
    while pending and count <= most:
        with suppress(OSError), os.scandir(pending.pop()) as listing:
            entries = list(islice(listing, most + 1 - count))
            count += len(entries)
            pending += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    return count
