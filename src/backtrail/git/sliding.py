"""Finds edits whose place is a guess.

When a record is inserted before one that starts with the same lines, a diff may show the insertion
at several places: the hunk can slide. An edit to one of those lines then belongs to either record,
and a merge would pick one without saying so.
"""

from bisect import bisect_right
from typing import NamedTuple

from backtrail.git.hunks import changed_lines, lines_of


class LineEdit(NamedTuple):
    start: int
    end: int
    """The lines of the base that it replaces."""
    lines: list[bytes]
    lowest: int
    highest: int
    """The lines of the base that it may cover by sliding."""


def without_ambiguous_edits(edits: list[LineEdit], changes: list[LineEdit]) -> list[LineEdit]:
    """`edits`, less each that can slide over, or be slid over by, one of `changes`."""
    reaches, kept = [change.highest for change in changes], []
    for edit in edits:
        near = bisect_right(reaches, edit.lowest)
        while near < len(changes) and changes[near].lowest < edit.highest:
            if _cross(edit, changes[near]):
                break
            near += 1
        else:
            kept.append(edit)
    return kept


def _cross(one: LineEdit, other: LineEdit) -> bool:
    """Hunks that meet where they stand are left to the merge, which accepts equal changes."""
    if one.start <= other.end and other.start <= one.end:
        return False
    return any(a.lowest < b.end and b.start < a.highest for a, b in ((one, other), (other, one)))


def line_edits(base: bytes, old: list[bytes], other: bytes) -> list[LineEdit]:
    new, runs = lines_of(other), changed_lines(base, other)
    hunks: list[LineEdit] = []
    for number, (was, now) in enumerate(runs):
        start, end = was.start, was.stop
        above = start - (hunks[-1].end if hunks else 0)
        below = (runs[number + 1].old.start if number + 1 < len(runs) else len(old)) - end
        # What slides is the lines that one side has more than the other.
        growth = (now.stop - now.start) - (end - start)
        longer, first, last = (old, start, end) if growth < 0 else (new, now.start, now.stop)
        excess = abs(growth)
        up = down = 0
        while excess and up < above and longer[first - up - 1] == longer[first - up - 1 + excess]:
            up += 1
        while excess and down < below and longer[last + down] == longer[last + down - excess]:
            down += 1
        hunks.append(LineEdit(start, end, new[now], start - up, end + down))
    return hunks
