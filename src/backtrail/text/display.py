"""Formats names, lists, times and sizes for every interface. Users' text stays text."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from backtrail.text.catalogue import N_, _, counted

# Controls, line separators, bidirectional overrides, and the stand-ins for undecodable bytes.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_NAMED = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}
_AGES = (
    (365 * 86400, N_("{count} y ago")),
    (30 * 86400, N_("{count} mo ago")),
    (86400, N_("{count} d ago")),
    (3600, N_("{count} h ago")),
    (60, N_("{count} min ago")),
)
_NAMES_LISTED = 3
# Chinese has no spaces. A line may end after any character, but punctuation stays with its text.
_CLOSING = "，。、；：？！）”"
_UNBREAKABLE = rf"\s*[（“]*(?:[^\s\u4e00-\u9fff（“{_CLOSING}]+|\S)[{_CLOSING}]*\s*"


def plain(text: str, keep: str = "") -> str:
    """`text` with nothing in it that a terminal would obey, except the characters in `keep`."""

    def spell_out(match: re.Match[str]) -> str:
        character, code = match[0], ord(match[0])
        if character in keep:
            return character
        if 0xDC80 <= code <= 0xDCFF:
            code -= 0xDC00
        return _NAMED.get(character) or (f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}")

    return text if text.isprintable() else re.sub(_UNSAFE, spell_out, text)


def one_line(text: str, width: int = 200) -> str:
    """The start of a prompt or command, cut to `width` terminal cells."""
    line = plain(re.sub(r"[ \t\r\n]+", " ", text.strip()[: width * 4]))
    if line.isascii():
        return line if len(line) <= width else line[: width - 1] + "…"
    from rich.cells import cell_len, set_cell_size

    return line if cell_len(line) <= width else set_cell_size(line, width - 1).rstrip() + "…"


def cells(text: str) -> int:
    """Its width on a terminal, where a Chinese character takes two cells."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def padded(text: str, width: int, *, right: bool = False) -> str:
    padding = " " * (width - cells(text))
    return padding + text if right else text + padding


def wrapped(text: str, width: int) -> list[str]:
    """One paragraph as lines of `width` cells. A word that is longer stays whole."""
    lines, used = [""], 0
    for piece in re.findall(_UNBREAKABLE, text.rstrip()):
        if used and used + cells(piece.rstrip()) > width:
            lines.append("")
            used = 0
        lines[-1] += piece
        used += cells(piece)
    return [line.rstrip() for line in lines]


def from_home(path: Path, home: Path) -> str:
    return plain(
        f"~/{path.relative_to(home).as_posix()}" if path.is_relative_to(home) else str(path)
    )


def listed(parts: Iterable[str]) -> str:
    return _(", ").join(filter(None, parts))


def some(names: Sequence[str]) -> str:
    """The first few, and how many more there are."""
    first, rest = plain(listed(names[:_NAMES_LISTED])), len(names) - _NAMES_LISTED
    if rest <= 0:
        return first
    return counted("{names} and {count:,} other", "{names} and {count:,} others", rest, names=first)


def and_more(number: int) -> str:
    return _("… and {count:,} more").format(count=number)


def file_count(number: int) -> str:
    return counted("{count:,} file", "{count:,} files", number)


def entry_count(number: int) -> str:
    return counted("{count:,} entry", "{count:,} entries", number)


def ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    for length, wording in _AGES:
        if seconds >= length:
            return _(wording).format(count=int(seconds // length))
    return _("just now") if seconds < 10 else _("{count} s ago").format(count=int(seconds))


def count(number: int, noun: str, plural: str = "") -> str:
    """English only, for models. Text for people uses `catalogue.counted`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def size(amount: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if amount < 1000 or unit == "GB":
            break
        amount /= 1000
    return f"{amount:.1f} {unit}" if amount < 100 and unit != "B" else f"{amount:.0f} {unit}"
