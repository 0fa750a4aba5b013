"""Finds the data that a workspace keeps elsewhere, such as on another disk, behind a link."""

import os
from collections.abc import Iterable
from contextlib import suppress
from heapq import nsmallest
from itertools import islice

from backtrail import os_path
from backtrail.platform.volumes import is_local

_MOST_LINKS = 16
MOST_LINKED_NAMES = 2_000
"""For all links together, since every shell step looks at each name."""


def outermost(links: Iterable[bytes]) -> list[bytes]:
    """The few that are followed."""
    return nsmallest(_MOST_LINKS, links, key=lambda path: (path.count(b"/"), path))


def linked_data(root: bytes, links: Iterable[bytes]) -> dict[bytes, bytes | None]:
    """For each link that leads out, the absolute path to watch, or None if it is past the limits.

    A network disk is left out: others write there, and it cannot be held.
    """
    room = MOST_LINKED_NAMES
    found: dict[bytes, bytes | None] = {}
    for link in links:
        target = os_path.realpath(os_path.join(root, link))
        if os_path.exists(target) and os_path.commonpath([root, target]) not in (root, target):
            fits = is_local(target) and (names := _count_names(target, room)) <= room
            found[link] = target if fits else None
            room -= names if fits else 0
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
