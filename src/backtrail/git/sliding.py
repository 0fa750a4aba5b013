"""Finds edits whose place is a guess.

When a record is inserted before one that starts with the same lines, a diff may show the insertion
at several places: the hunk can slide. An edit to one of those lines then belongs to either record,
and a merge would pick one without saying so.
"""

import io
from bisect import bisect_right
from typing import NamedTuple


class LineEdit(NamedTuple):
    start: int
    end: int
    """The lines of the base that it replaces."""
    lines: list[bytes]
    lowest: int
    highest: int
    """The lines of the base that it may cover by sliding."""


def without_ambiguous_edits(base: bytes, current: bytes, wanted: bytes) -> bytes:
    """`current`, less each edit that can slide over, or be slid over by, a change to `wanted`."""
    lines = _lines_of(base)
    changes = _hunks(base, lines, wanted)
    reaches = [change.highest for change in changes]
    kept, at = [], 0
    for edit in _hunks(base, lines, current):
        near = bisect_right(reaches, edit.lowest)
        while near < len(changes) and changes[near].lowest < edit.highest:
            if _cross(edit, changes[near]):
                break
            near += 1
        else:
            kept += lines[at : edit.start] + edit.lines
            at = edit.end
    return b"".join(kept + lines[at:])


def _cross(one: LineEdit, other: LineEdit) -> bool:
    """Hunks that meet where they stand are left to the merge, which accepts equal changes."""
    if one.start <= other.end and other.start <= one.end:
        return False
    return any(a.lowest < b.end and b.start < a.highest for a, b in ((one, other), (other, one)))


def _lines_of(text: bytes) -> list[bytes]:
    return io.BytesIO(text).readlines()


def _hunks(base: bytes, old: list[bytes], other: bytes) -> list[LineEdit]:
    import pygit2

    new = _lines_of(other)
    flag = pygit2.enums.DiffOption.FORCE_TEXT
    # An empty side is numbered by the line before it.
    spans = [
        (h.old_start - bool(h.old_lines), h.old_lines, h.new_start - bool(h.new_lines), h.new_lines)
        for h in pygit2.Patch.create_from(base, other, flag=flag, context_lines=0).hunks
    ]
    hunks: list[LineEdit] = []
    for number, (start, removed, new_start, added) in enumerate(spans):
        end = start + removed
        above = start - (hunks[-1].end if hunks else 0)
        below = (spans[number + 1][0] if number + 1 < len(spans) else len(old)) - end
        # What slides is the lines that one side has more than the other.
        longer, first, last = (
            (old, start, end) if removed > added else (new, new_start, new_start + added)
        )
        excess = abs(removed - added)
        up = down = 0
        while excess and up < above and longer[first - up - 1] == longer[first - up - 1 + excess]:
            up += 1
        while excess and down < below and longer[last + down] == longer[last + down - excess]:
            down += 1
        hunks.append(
            LineEdit(start, end, new[new_start : new_start + added], start - up, end + down)
        )
    return hunks
