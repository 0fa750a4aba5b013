"""Line diffs between two versions of a file, by libgit2."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from backtrail.errors import DamagedObjectError
from backtrail.record.model import FileDiff, Patch
from backtrail.store.contents import is_binary
from backtrail.store.nodes import is_uncovered

if TYPE_CHECKING:
    from backtrail.capture.workspace import OpenWorkspace

TEXT_LIMIT = 16 << 20
"""Comparing lines takes several times a file's size in memory. Larger files are compared whole."""
QUICK_FILES = 200
_QUICK_BYTES = 4 << 20


def make_patch(workspace: "OpenWorkspace", file: FileDiff, with_hunks: bool) -> Patch:
    nodes = (file.before, file.after)
    if any(map(is_uncovered, nodes)):
        return Patch(withheld="uncovered")
    if any(node and node.size > TEXT_LIMIT for node in nodes):
        return Patch(withheld="too large")
    try:
        old, new = map(workspace.read, nodes)
    except DamagedObjectError:
        return Patch(withheld="damaged")
    if old == new:
        return Patch()
    if is_binary(old) or is_binary(new):
        return Patch(withheld="binary")
    return compare(old, new, with_hunks)


def compare(old: bytes, new: bytes, with_hunks: bool = True) -> Patch:
    import pygit2

    patch = pygit2.Patch.create_from(old, new, flag=pygit2.enums.DiffOption.FORCE_TEXT)
    _, added, removed = patch.line_stats
    text = patch.data if with_hunks else b""
    return Patch(text[text.find(b"\n@@ ") + 1 :], added, removed)


def weight_of(file: FileDiff) -> int:
    """The bytes that comparing it would read."""
    sizes = [node.size for node in (file.before, file.after) if node and node.has_content]
    return 0 if max(sizes, default=0) > TEXT_LIMIT else sum(sizes)


def is_quick_to_count(files: Sequence[FileDiff]) -> bool:
    """Whether a list can afford to show their line counts."""
    return len(files) <= QUICK_FILES and sum(map(weight_of, files)) <= _QUICK_BYTES
