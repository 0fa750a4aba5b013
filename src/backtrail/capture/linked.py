"""Finds the data that a workspace keeps elsewhere, such as on another disk, behind a link."""

from collections.abc import Iterable
from heapq import nsmallest

from backtrail import os_path
from backtrail.capture.limits import count_names
from backtrail.platform.folders import FolderCursor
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
            with FolderCursor(root) as cursor:
                fits = is_local(target) and (names := count_names(cursor, target, room)) <= room
            found[link] = target if fits else None
            room -= names if fits else 0
    return found
