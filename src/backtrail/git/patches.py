"""Line diffs between two versions of a file, by libgit2."""

from typing import NamedTuple

TEXT_LIMIT = 16 << 20
"""Comparing lines takes several times a file's size in memory. Larger files are compared whole."""


class LineDiff(NamedTuple):
    hunks: bytes
    added: int
    removed: int


def compare(old: bytes, new: bytes, with_hunks: bool = True) -> LineDiff:
    import pygit2

    patch = pygit2.Patch.create_from(old, new, flag=pygit2.enums.DiffOption.FORCE_TEXT)
    _, added, removed = patch.line_stats
    text = patch.data if with_hunks else b""
    return LineDiff(text[text.find(b"\n@@ ") + 1 :], added, removed)
