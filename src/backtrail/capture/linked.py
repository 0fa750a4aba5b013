"""Finds the files that a workspace keeps elsewhere, such as on another disk, behind a link."""

from collections.abc import Iterable, Sequence
from heapq import nsmallest
from typing import NamedTuple

from backtrail import os_path
from backtrail.capture.limits import count_names
from backtrail.platform.folders import FolderCursor
from backtrail.platform.volumes import is_local

_MOST_RESOLVED = 128
_MOST_LINKS = 16
MOST_LINKED_NAMES = 2_000
"""For all links together, since every shell step looks at each name."""


class LinkedData(NamedTuple):
    target: bytes
    """Absolute. Empty if there are too many links to look at this one."""
    is_watched: bool


def leading_out(root: bytes, ignored: Iterable[bytes], others: Iterable[bytes]) -> list[bytes]:
    """Of the outermost links of each kind, those to watch, the most important first."""
    return [
        link
        for links in (ignored, others)
        for link in nsmallest(_MOST_RESOLVED, links, key=lambda path: (path.count(b"/"), path))
        if _target_outside(root, link)
    ]


def _target_outside(root: bytes, link: bytes) -> bytes | None:
    """None for a device, and where nothing is or could be written."""
    target = os_path.realpath(os_path.join(root, link))
    if (target + b"/").startswith(root + b"/"):
        return None
    if os_path.lexists(target):
        return target if os_path.isdir(target) or os_path.isfile(target) else None
    return target if os_path.isdir(os_path.dirname(target)) else None


def linked_data(root: bytes, links: Sequence[bytes]) -> dict[bytes, LinkedData]:
    """What is behind each link that leads out. It is watched if it is within the limits.

    A network disk is left out: others write there, and it cannot be held. So is a folder above
    the workspace.
    """
    room, found = MOST_LINKED_NAMES, {}
    for link in links[:_MOST_LINKS]:
        if target := _target_outside(root, link):
            may_fit = not root.startswith(os_path.join(target, b"")) and is_local(target)
            with FolderCursor(root) as cursor:
                fits = may_fit and (names := count_names(cursor, target, room)) <= room
            found[link] = LinkedData(target, fits)
            room -= names if fits else 0
    return found | dict.fromkeys(links[_MOST_LINKS:], LinkedData(b"", False))
