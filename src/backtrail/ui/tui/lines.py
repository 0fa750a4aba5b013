"""Lines of styled text. They are built from segments, so nothing is ever parsed as markup."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from backtrail.text import display
from backtrail.text.catalogue import _
from backtrail.text.display import file_count, plain
from backtrail.ui.tui.palette import BADGE, FAINT, GREEN, KEY, RED

Segments = list[Segment]
Layout = Callable[[int], Sequence[Segments]]
"""Takes the width."""
Key = tuple[str, str]
"""A key, and what it does, as marked with `N_`."""

_KEY_NAMES = {"esc": "escape", "/": "slash", "?": "question_mark"}
_CONSOLE = Console()


def span(text: str, style: Style | None = None) -> Segment:
    return Segment(plain(text), style)


def badge(text: str) -> Segment:
    return Segment(f" {text} ", BADGE)


def fit(line: Segments, width: int) -> Segments:
    """Padded, or cut with an ellipsis."""
    if Segment.get_line_length(line) <= width or width < 1:
        return Segment.adjust_line_length(line, max(width, 0))
    return [*Segment.adjust_line_length(line, width - 1), Segment("…", FAINT)]


def spread(left: Segments, right: Segments, width: int) -> Segments:
    """One at each end. If they do not fit, the left one is cut."""
    return [*fit(left, width - Segment.get_line_length(right)), *right]


def joined(parts: Iterable[Segments], between: str = " ") -> Segments:
    gap = Segment(between, FAINT)
    return [segment for part in parts if part for segment in (gap, *part)][1:]


def wrapped(text: str, width: int, style: Style | None = None, indent: str = " ") -> list[Segments]:
    safe = plain(text.replace("\r\n", "\n"), keep="\n\t").expandtabs(4)
    room = max(width - len(indent) - 1, 8)
    # Rich takes a run of Chinese for one word, but it does fold a word that fits no line.
    broken = "\n".join(part for line in safe.split("\n") for part in display.wrapped(line, room))
    return [[Segment(indent + line.plain, style)] for line in Text(broken).wrap(_CONSOLE, room)]


def folded(line: Segments, width: int) -> list[Segments]:
    """Cut into as many lines as it takes, with every character kept."""
    text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
    ends = accumulate(map(len, chop_cells(text.plain, max(width, 2))[:-1]))
    return [list(part.render(_CONSOLE)) for part in text.divide(ends)]


def tail_of(text: str, width: int) -> str:
    """Cut at the start, since a path's end names the file."""
    text = plain(text)
    return (
        text
        if cell_len(text) <= width
        else "…" + chop_cells(text[::-1], max(width - 1, 2))[0][::-1]
    )


def plus_minus(added: int, removed: int) -> Segments:
    signs = (("+", added, GREEN), ("-", removed, RED))
    return joined([Segment(f"{sign}{lines:,}", style)] for sign, lines, style in signs if lines)


def totals(files: int, lines: tuple[int, int] | None) -> Segments:
    return joined([[Segment(file_count(files), FAINT)], plus_minus(*lines) if lines else []])


def key_hints(keys: Sequence[Key], width: int) -> Segments:
    """As many as fit, and always the last. A click on one presses it."""
    hints = []
    for key, action in keys:
        click = Style(meta={"key": _KEY_NAMES.get(key, key)})
        hints.append([Segment(f" {key}", KEY + click), Segment(f" {_(action)} ", click)])
    while len(hints) > 1 and sum(map(Segment.get_line_length, hints)) > width:
        del hints[-2]
    return [segment for hint in hints for segment in hint]
