"""Words for people, shared by every interface. Users' text stays text."""

import re
from datetime import UTC, datetime

# Controls, line separators, bidirectional overrides, and the stand-ins for undecodable bytes.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_NAMED = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}
_UNITS = ((365 * 86400, "y"), (30 * 86400, "mo"), (86400, "d"), (3600, "h"), (60, "min"))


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


def ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    for length, unit in _UNITS:
        if seconds >= length:
            return f"{int(seconds // length)} {unit} ago"
    return "just now" if seconds < 10 else f"{int(seconds)} s ago"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def size(amount: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if amount < 1000 or unit == "GB":
            break
        amount /= 1000
    return f"{amount:.1f} {unit}" if amount < 100 and unit != "B" else f"{amount:.0f} {unit}"
