"""Cuts the difference between two texts into hunks, which can be shown and taken one by one."""

from collections.abc import Container, Iterator, Sequence
from io import BytesIO
from typing import NamedTuple

_CONTEXT = 3


class ChangedLines(NamedTuple):
    """Changed lines with no unchanged one between them, which is the smallest hunk."""

    old: slice
    new: slice


def lines_of(text: bytes) -> list[bytes]:
    """With their ends. Only a line feed ends a line."""
    return BytesIO(text).readlines()


def changed_lines(old: bytes, new: bytes, *, readable: bool = False) -> list[ChangedLines]:
    """If `readable`, a run that could stand at several places follows the indentation."""
    import pygit2
    from pygit2.enums import DiffOption

    flags = DiffOption.FORCE_TEXT | (DiffOption.INDENT_HEURISTIC if readable else 0)
    return [
        ChangedLines(_span(hunk.old_start, hunk.old_lines), _span(hunk.new_start, hunk.new_lines))
        for hunk in pygit2.Patch.create_from(old, new, flag=flags, context_lines=0).hunks
    ]


class Comparison:
    def __init__(self, old: bytes, new: bytes) -> None:
        self.old, self.new = lines_of(old), lines_of(new)
        self.runs = changed_lines(old, new, readable=True)

    def groups(self) -> list[range]:
        """The numbers of the runs, grouped as `git diff` would show them."""
        runs = self.runs
        starts = [n for n in range(len(runs)) if not n or self._gap_before(n) > 2 * _CONTEXT]
        return list(map(range, starts, [*starts[1:], len(runs)]))

    def _gap_before(self, number: int) -> int:
        end = self.runs[number].old.start if number < len(self.runs) else len(self.old)
        return int(end - (self.runs[number - 1].old.stop if number else 0))

    def unified(self, numbers: range) -> bytes:
        """Neighbouring runs as one hunk in unified format."""
        runs = self.runs[numbers.start : numbers.stop]
        above, below = (min(_CONTEXT, self._gap_before(n)) for n in (numbers.start, numbers.stop))
        first, last = runs[0], runs[-1]
        body: list[bytes] = []
        at = first.old.start - above
        for run in runs:
            body += _marked(b" ", self.old[at : run.old.start])
            body += _marked(b"-", self.old[run.old])
            body += _marked(b"+", self.new[run.new])
            at = run.old.stop
        body += _marked(b" ", self.old[at : at + below])
        old = _extent(first.old.start - above, last.old.stop + below)
        new = _extent(first.new.start - above, last.new.stop + below)
        return b"".join([b"@@ -%s +%s @@\n" % (old, new), *body])

    def with_only(self, numbers: Container[int]) -> bytes:
        """The old text with just those runs changed."""
        lines: list[bytes] = []
        at = 0
        for number, run in enumerate(self.runs):
            if number in numbers:
                lines += self.old[at : run.old.start] + self.new[run.new]
                at = run.old.stop
        return b"".join(lines + self.old[at:])


def _span(start: int, count: int) -> slice:
    # An empty side gives the number of the line before it.
    first = start - 1 if count else start
    return slice(first, first + count)


def _extent(start: int, stop: int) -> bytes:
    return b"%d,%d" % (start + 1 if stop > start else start, stop - start)


def _marked(sign: bytes, lines: Sequence[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield sign + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")
