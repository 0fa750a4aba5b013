"""Lays a patch out as lines: unified, or with its two sides next to each other."""

import re
from collections.abc import Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style

from backtrail.display import plain
from backtrail.tui.palette import ADDED, BOLD, CYAN, FAINT, GREEN, RED, REMOVED
from backtrail.tui.text import Line, fit

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_LONGEST_LINE = 2_000
_TAB = 4
_SIGNS = {"+": (GREEN, ADDED), "-": (RED, REMOVED)}


class Row(NamedTuple):
    sign: str
    """One of "+", "-" and " ", or "@" for a hunk's header and "\\" for a remark."""
    number: int
    """In the new version; for a removed line, in the old."""
    raw: str

    @property
    def text(self) -> str:
        shown = self.raw[:_LONGEST_LINE].removesuffix("\r")
        return plain(shown, keep="\t").expandtabs(_TAB) + "…" * (len(self.raw) > _LONGEST_LINE)


class Diff:
    def __init__(self, hunks: bytes) -> None:
        self.rows: list[Row] = []
        self.highlighted: dict[int, Line] = {}
        old = new = 0
        for line in hunks.decode(errors="surrogateescape").split("\n")[:-1]:
            sign = line[:1]
            if sign == "@" and (header := _HUNK.match(line)):
                old, new = map(int, header.groups())
            text = line if sign in "@\\" else line[1:]
            self.rows.append(Row(sign, old if sign == "-" else new, text))
            old += sign in " -"
            new += sign in " +"
        self._digits = len(str(max(old, new)))

    def line(self, index: int | None, width: int, numbered: bool = True) -> Line:
        """At least `width` wide."""
        if index is None:
            return fit([], width)
        row = self.rows[index]
        if row.sign in "@\\":
            return [Segment(f" {row.text}", CYAN if row.sign == "@" else FAINT)]
        colour, ground = _SIGNS.get(row.sign, (None, Style()))
        line = [
            Segment(f" {row.number:>{self._digits}}" if numbered else "", FAINT),
            Segment(f" {row.sign} ", colour),
            *(self.highlighted.get(index) or [Segment(row.text)]),
        ]
        line.append(Segment(" " * (width - Segment.get_line_length(line))))
        return list(Segment.apply_style(line, ground))

    def unified(self, width: int) -> Sequence[Line]:
        return _Unified(self, width)

    def side_by_side(self, width: int, titles: tuple[str, str]) -> Sequence[Line]:
        return _SideBySide(self, width, titles)


class _Unified(Sequence[Line]):
    def __init__(self, diff: Diff, width: int) -> None:
        self._diff = diff
        self._width = width

    def __len__(self) -> int:
        return len(self._diff.rows)

    def __getitem__(self, index: int) -> Line:  # type: ignore[override]
        return self._diff.line(index, self._width + 1)


class _SideBySide(Sequence[Line]):
    def __init__(self, diff: Diff, width: int, titles: tuple[str, str]) -> None:
        self._diff = diff
        self._half = width // 2
        self._titles = titles
        self._pairs: list[tuple[int | None, int | None]] = []
        rows = diff.rows
        shown = (index for index, row in enumerate(rows) if row.sign != "\\")
        for is_change, group in groupby(shown, lambda index: rows[index].sign in _SIGNS):
            run = list(group)
            old, new = ([i for i in run if not is_change or rows[i].sign == sign] for sign in "-+")
            self._pairs += zip_longest(old, new)

    def __len__(self) -> int:
        return len(self._pairs) + 1

    def __getitem__(self, index: int) -> Line:  # type: ignore[override]
        if index == 0:
            sides = [[Segment(f" {title}", BOLD)] for title in self._titles]
        else:
            sides = [self._diff.line(i, self._half, False) for i in self._pairs[index - 1]]
        return [*fit(sides[0], self._half), Segment("│", FAINT), *fit(sides[1], self._half)]
