"""Line diffs between two versions of a file, by libgit2."""

from backtrail.capture.site import Site
from backtrail.errors import DamagedObjectError
from backtrail.store.contents import is_binary
from backtrail.store.nodes import is_uncovered
from backtrail.timeline.model import FileDiff, Patch

TEXT_LIMIT = 16 << 20
"""Comparing lines takes several times a file's size in memory. Larger files are compared whole."""


def make_patch(site: Site, file: FileDiff, with_hunks: bool) -> Patch:
    import pygit2

    nodes = (file.before, file.after)
    if any(map(is_uncovered, nodes)):
        return Patch(withheld="uncovered")
    if any(node and node.size > TEXT_LIMIT for node in nodes):
        return Patch(withheld="too large")
    try:
        old, new = map(site.read, nodes)
    except DamagedObjectError:
        return Patch(withheld="damaged")
    if old == new:
        return Patch()
    if is_binary(old) or is_binary(new):
        return Patch(withheld="binary")
    patch = pygit2.Patch.create_from(old, new, flag=pygit2.enums.DiffOption.FORCE_TEXT)
    _, added, removed = patch.line_stats
    text = patch.data if with_hunks else b""
    return Patch(text[text.find(b"\n@@ ") + 1 :], added, removed)
