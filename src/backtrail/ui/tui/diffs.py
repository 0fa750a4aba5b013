"""Lays a patch out as lines: unified, or with its two sides next to each other."""

import re
from collections.abc import Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple

from rich.segment import Segment

from backtrail.text.catalogue import _
from backtrail.text.display import plain
from backtrail.ui.tui.lines import Segments, fit, folded
from backtrail.ui.tui.palette import ADDED, BOLD, CYAN, FAINT, GREEN, RED, REMOVED

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_LONGEST_LINE = 2_000
_TAB = 4
_SIGN_CELLS = 3
_MOST_SIDE_BY_SIDE = 600
_SIGNS = {"+": (GREEN, ADDED), "-": (RED, REMOVED)}


class DiffRow(NamedTuple):
    sign: str
    """One of "+", "-" and " ", or "@" for a hunk's header and "\\" for a remark."""
    number: int
    """In the new version; for a removed line, in the old."""
    raw: str

    @property
    def text(self) -> str:
        shown = self.raw[:_LONGEST_LINE].removesuffix("\r")
        text = plain(shown, keep="\t").expandtabs(_TAB)
        return f"{text}…" if len(self.raw) > _LONGEST_LINE else text


class Diff:
    def __init__(self, hunks: bytes) -> None:
        self.rows: list[DiffRow] = []
        self.highlighted: dict[int, Segments] = {}
        old = new = 0
        for line in hunks.decode(errors="surrogateescape").split("\n")[:-1]:
            sign = line[:1]
            if sign == "@" and (header := _HUNK.match(line)):
                old, new = map(int, header.groups())
            text = line if sign in "@\\" else line[1:]
            self.rows.append(DiffRow(sign, old if sign == "-" else new, text))
            old += sign in " -"
            new += sign in " +"
        self._digits = len(str(max(old, new)))

    def line(self, index: int, width: int) -> Segments:
        """At least `width` wide."""
        row = self.rows[index]
        if row.sign in "@\\":
            return [Segment(f" {row.text}", CYAN if row.sign == "@" else FAINT)]
        number = Segment(f" {row.number:>{self._digits}}", FAINT)
        return _with_background(row, [number, _sign(row), *self._code(index)], width)

    def _code(self, index: int) -> Segments:
        return self.highlighted.get(index) or [Segment(self.rows[index].text)]

    def unified(self, width: int) -> Sequence[Segments]:
        return _Unified(self, width)

    def side_by_side(self, width: int, titles: tuple[str, str]) -> Sequence[Segments]:
        """Long lines are folded, so that no difference is out of sight."""
        rows, half = self.rows, width // 2
        if len(rows) > _MOST_SIDE_BY_SIDE:
            legend = [
                Segment(f" - {titles[0]}", RED + BOLD),
                Segment(f"   + {titles[1]}", GREEN + BOLD),
            ]
            return _Unified(self, width, legend)

        def side(index: int | None) -> list[Segments]:
            if index is None:
                return []
            if (row := rows[index]).sign == "@":
                return [[Segment(" " + _("line {number}").format(number=row.number), CYAN)]]
            parts = folded(self._code(index), half - _SIGN_CELLS)
            return [_with_background(row, [_sign(row), *part], half) for part in parts]

        pairs: list[tuple[Segments, Segments]] = [
            ([Segment(f" {titles[0]}", BOLD)], [Segment(f" {titles[1]}", BOLD)])
        ]
        shown = (index for index, row in enumerate(rows) if row.sign != "\\")
        for is_change, group in groupby(shown, lambda index: rows[index].sign in _SIGNS):
            run = list(group)
            old, new = ([i for i in run if not is_change or rows[i].sign == sign] for sign in "-+")
            for left, right in zip_longest(old, new):
                pairs += zip_longest(side(left), side(right), fillvalue=[])
        return [[*fit(a, half), Segment("│", FAINT), *fit(b, half)] for a, b in pairs]


def _sign(row: DiffRow) -> Segment:
    return Segment(f" {row.sign} ", _SIGNS.get(row.sign, (None,))[0])


def _with_background(row: DiffRow, line: Segments, width: int) -> Segments:
    padding = Segment(" " * (width - Segment.get_line_length(line)))
    return list(Segment.apply_style([*line, padding], _SIGNS.get(row.sign, (None, None))[1]))


class _Unified(Sequence[Segments]):
    """Lines are made as they are shown."""

    def __init__(self, diff: Diff, width: int, *above: Segments) -> None:
        self._diff = diff
        self._width = width
        self._above = above

    def __len__(self) -> int:
        return len(self._above) + len(self._diff.rows)

    def __getitem__(self, index: int) -> Segments:  # type: ignore[override]
        if index < len(self._above):
            return self._above[index]
        return self._diff.line(index - len(self._above), self._width + 1)
