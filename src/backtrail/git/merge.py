"""Three-way merges of text, from libgit2's line diffs.

They conflict where git's do: on edits that overlap or touch, unless both come to the same lines.
They also conflict where git would guess.
"""

from collections.abc import Iterator

from backtrail.git.hunks import lines_of
from backtrail.git.sliding import LineEdit, line_edits, without_ambiguous_edits


def merge_texts(base: bytes, current: bytes, wanted: bytes, force: bool) -> bytes | None:
    """`current` with the change from `base` to `wanted`. Forced, `wanted` wins overlaps."""
    lines = lines_of(base)
    edits, changes = (line_edits(base, lines, other) for other in (current, wanted))
    certain = without_ambiguous_edits(edits, changes)
    if len(certain) < len(edits) and not force:
        return None
    merged, at = [], 0
    for start, end, (ours, theirs) in _regions(certain, changes):
        outcome = _edited(lines, start, end, theirs or ours)
        if ours and theirs and not force and _edited(lines, start, end, ours) != outcome:
            return None
        merged += lines[at:start] + outcome
        at = end
    return b"".join(merged + lines[at:])


def _regions(*sides: list[LineEdit]) -> Iterator[tuple[int, int, list[list[LineEdit]]]]:
    """The spans of the base in which edits overlap or touch, each with every side's edits."""
    pending = sorted(((e, side) for side, of in enumerate(sides) for e in of), reverse=True)
    while pending:
        start = end = pending[-1][0].start
        inside: list[list[LineEdit]] = [[] for _ in sides]
        while pending and pending[-1][0].start <= end:
            edit, side = pending.pop()
            inside[side].append(edit)
            end = max(end, edit.end)
        yield start, end, inside


def _edited(lines: list[bytes], start: int, end: int, edits: list[LineEdit]) -> list[bytes]:
    result = []
    for edit in edits:
        result += lines[start : edit.start] + edit.lines
        start = edit.end
    return result + lines[start:end]
