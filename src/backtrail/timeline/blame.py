"""Says who wrote each line of a file, by replaying its recorded versions."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from backtrail.errors import RefusedError
from backtrail.store.contents import is_binary
from backtrail.store.nodes import Node
from backtrail.timeline.findings import REWINDS, Edit, Origin
from backtrail.timeline.patches import TEXT_LIMIT
from backtrail.timeline.reading import Reader

if TYPE_CHECKING:
    from backtrail.timeline.inquiry import Inquiry


class BlamedLine(NamedTuple):
    content: bytes
    """Without its line feed."""
    origin: Origin | None
    """None if it is older than the history."""


def blame(inquiry: "Inquiry", path: str, *, private: bool = False) -> list[BlamedLine]:
    edits, present = inquiry.lineage(path, private=private)
    reader = Reader(inquiry)
    if is_binary(next(reader.pieces(present))):
        raise RefusedError(f"{os.path.basename(path)} is a binary file, which has no lines.")
    versions = list(_versions(edits, present))
    streams = reader.streams(node for node, _ in versions if node)
    replay = _Replay()
    for node, origin in versions:
        replay.advance(b"".join(next(streams)) if node else b"", origin)
    return list(map(BlamedLine, replay.lines, replay.origins))


def _versions(edits: list[Edit], present: Node) -> Iterator[tuple[Node | None, Origin | None]]:
    """Where two edits do not meet, history was dropped, and nobody is named for the gap."""
    states = [state for edit in edits for state in ((edit.before, None), (edit.after, edit.origin))]
    last = None
    for node, origin in (*states, (present, None)):
        if node and (not node.captured or node.size > TEXT_LIMIT):
            continue
        text = node if node and node.has_content else None
        if (digest := text and text.digest) != last:
            last = digest
            yield text, origin


class _Replay:
    """A line that a rewind brings back belongs to whoever wrote it, not to the rewind."""

    def __init__(self) -> None:
        self.lines: list[bytes] = []
        self.origins: list[Origin | None] = []
        # By text, and more exactly by the text with that of the line above.
        self._removed: dict[bytes | tuple[bytes, bytes], Origin | None] = {}

    def advance(self, content: bytes, origin: Origin | None) -> None:
        old, new = self.lines, content.removesuffix(b"\n").split(b"\n") if content else []
        hunks = _hunks(old, new)
        added = [[self._author(new, at, origin) for at in written] for _, written in hunks]
        for (gone, _), authors in zip(reversed(hunks), reversed(added), strict=True):
            for at in gone:
                self._removed[old[at]] = self._removed[_in_context(old, at)] = self.origins[at]
            self.origins[gone.start : gone.stop] = authors
        self.lines = new

    def _author(self, lines: list[bytes], at: int, origin: Origin | None) -> Origin | None:
        if origin is None or origin.kind not in REWINDS:
            return origin
        return self._removed.get(_in_context(lines, at), self._removed.get(lines[at]))


def _in_context(lines: list[bytes], at: int) -> tuple[bytes, bytes]:
    return lines[at - 1] if at else b"", lines[at]


def _hunks(old: list[bytes], new: list[bytes]) -> list[tuple[range, range]]:
    """Pairs of the lines removed, and the lines put in their place."""
    import pygit2

    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    middles = old[head : len(old) - tail], new[head : len(new) - tail]
    if not all(middles):
        return [(range(head, len(old) - tail), range(head, len(new) - tail))]
    before, after = (b"\n".join(lines) + b"\n" for lines in middles)
    flag = pygit2.enums.DiffOption.FORCE_TEXT

    def lines_from(start: int, count: int) -> range:
        # An empty side gives the line before it.
        first = head + start - bool(count)
        return range(first, first + count)

    return [
        (lines_from(hunk.old_start, hunk.old_lines), lines_from(hunk.new_start, hunk.new_lines))
        for hunk in pygit2.Patch.create_from(before, after, flag=flag, context_lines=0).hunks
    ]


def _common_start(one: list[bytes], other: list[bytes]) -> int:
    """By halving, which leaves the comparing to C."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return low
