"""Says who wrote each line of a file, by replaying its recorded versions."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from backtrail import os_path
from backtrail.errors import RefusedError
from backtrail.git.hunks import changed_lines
from backtrail.git.patches import TEXT_LIMIT
from backtrail.history.model import Edit, EditOrigin
from backtrail.history.reader import Reader
from backtrail.store.contents import is_binary
from backtrail.store.entries import REWIND_KINDS
from backtrail.store.nodes import Node
from backtrail.text.causes.history import HistoryCause

if TYPE_CHECKING:
    from backtrail.operations import LookupsOperations


class BlamedLine(NamedTuple):
    content: bytes
    """Without its line feed."""
    origin: EditOrigin | None
    """None if it is older than the history."""


def blame(lookups: "LookupsOperations", path: str, *, private: bool = False) -> list[BlamedLine]:
    edits, present = lookups.lineage(path, private=private)
    reader = Reader(lookups)
    if is_binary(next(reader.pieces(present))):
        raise RefusedError(HistoryCause.IS_BINARY(path=os_path.basename(path)))
    versions = list(_versions(edits, present))
    streams = reader.streams(node for node, _ in versions if node)
    replay = _Replay()
    for node, origin in versions:
        replay.advance(b"".join(next(streams)) if node else b"", origin)
    lines = replay.lines if private else map(lookups.masker().content, replay.lines)
    return list(map(BlamedLine, lines, replay.origins))


def _versions(edits: list[Edit], present: Node) -> Iterator[tuple[Node | None, EditOrigin | None]]:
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
        self.origins: list[EditOrigin | None] = []
        self._content = b""
        # By text, and more exactly by the text with that of the line above.
        self._removed: dict[bytes | tuple[bytes, bytes], EditOrigin | None] = {}

    def advance(self, content: bytes, origin: EditOrigin | None) -> None:
        if content and not content.endswith(b"\n"):
            content += b"\n"
        # Backwards, so that the numbers of the hunks still to come stay true.
        for start, count, written in reversed(_hunks(self._content, content)):
            gone = slice(start, start + count)
            above = self.lines[start - 1] if start else b""
            authors = [self._author(pair, origin) for pair in pairwise([above, *written])]
            for pair, author in zip(
                pairwise([above, *self.lines[gone]]), self.origins[gone], strict=True
            ):
                self._removed[pair] = self._removed[pair[1]] = author
            self.lines[gone], self.origins[gone] = written, authors
        self._content = content

    def _author(self, pair: tuple[bytes, bytes], origin: EditOrigin | None) -> EditOrigin | None:
        if origin is None or origin.kind not in REWIND_KINDS:
            return origin
        return self._removed.get(pair, self._removed.get(pair[1]))


def _hunks(old: bytes, new: bytes) -> list[tuple[int, int, list[bytes]]]:
    """For each: its first old line, how many it removes, and the lines that it puts there."""
    head = old.rfind(b"\n", 0, _longest(old, new, lambda a, b: new.startswith(old[a:b], a))) + 1
    skipped, old, new = old.count(b"\n", 0, head), old[head:], new[head:]
    size, other = len(old), len(new)
    tail = _longest(old, new, lambda a, b: new.endswith(old[size - b : size - a], 0, other - a))
    if any(tail < len(side) and side[-tail - 1] != ord("\n") for side in (old, new)):
        tail = size - old.index(b"\n", size - tail) - 1 if tail else 0
    old, new = old[: size - tail], new[: other - tail]
    written = new.split(b"\n")[:-1]
    if not (old and new):
        return [(skipped, old.count(b"\n"), written)]
    runs = changed_lines(old, new)
    return [(skipped + was.start, was.stop - was.start, written[now]) for was, now in runs]


def _longest(one: bytes, other: bytes, agree: Callable[[int, int], bool]) -> int:
    """How far two texts agree, found by halving, which leaves the comparing to C."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if agree(low, middle) else (low, middle - 1)
    return low
