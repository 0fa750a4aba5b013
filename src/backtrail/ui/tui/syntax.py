"""Colours a diff's code. It runs in a thread, after the plain diff is on the screen."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

from pygments.lexers import find_lexer_class_for_filename  # type: ignore[import-untyped]
from pygments.token import Token  # type: ignore[import-untyped]
from rich.segment import Segment
from rich.style import Style

from backtrail.ui.tui import palette
from backtrail.ui.tui.diffs import DiffRow
from backtrail.ui.tui.lines import Segments

_MOST_ROWS = 1_500
_LONGEST_LINE = 300
"""Some lexers take very long over a minified line."""
_STYLES = (
    (Token.Comment.Preproc, palette.PURPLE),
    (Token.Comment, palette.FAINT),
    (Token.Keyword.Type, palette.CYAN),
    (Token.Keyword, palette.PURPLE),
    (Token.Operator.Word, palette.PURPLE),
    (Token.String, palette.YELLOW),
    (Token.Number, palette.ORANGE),
    (Token.Name.Function, palette.BLUE),
    (Token.Name.Tag, palette.BLUE),
    (Token.Name.Class, palette.CYAN),
    (Token.Name.Builtin, palette.CYAN),
    (Token.Name.Decorator, palette.CYAN),
    (Token.Generic.Heading, palette.KEY),
    (Token.Generic.Subheading, palette.KEY),
)


@lru_cache
def _style_of(token: Any) -> Style | None:
    return next((style for kind, style in _STYLES if token in kind), None)


@lru_cache
def _lexer_for(name: str) -> Any:
    found = find_lexer_class_for_filename(name)
    return found and found(stripnl=False)


def highlight(path: str, rows: Sequence[DiffRow]) -> dict[int, Segments]:
    name = path.rpartition("/")[2]
    lexer = _lexer_for(name)
    lines: dict[int, Segments] = {}
    indexes = range(min(len(rows), _MOST_ROWS) if lexer else 0)
    for _, group in groupby(indexes, lambda index: rows[index].sign == "@"):
        hunk = [index for index in group if len(rows[index].raw) <= _LONGEST_LINE]
        for signs in (" -", " +") if palette.HAS_TINTS else (" ",):
            side = [index for index in hunk if rows[index].sign in signs]
            for index, line in zip(side, _lex(lexer, [rows[i].text for i in side]), strict=False):
                # A lexer may drop or change characters, and the diff must stay true.
                if "".join(segment.text for segment in line) == rows[index].text:
                    lines[index] = line
    return lines


def _lex(lexer: Any, texts: list[str]) -> Iterator[Segments]:
    tokens = lexer.get_tokens("\n".join(texts) + "\n")
    return iter(Segment.split_lines(Segment(text, _style_of(token)) for token, text in tokens))
