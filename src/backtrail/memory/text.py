"""Makes text fit to store, and fit a budget."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from backtrail.store.parameters import storable
from backtrail.text.display import count

_CONTROLS = re.compile(
    r"\x1b\[[0-?]*+[ -/]*+[@-~]|\x1b\][^\x07\x1b\n]*+(?:\x07|\x1b\\)"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff]"
)
_UNITS = (("year", 365 * 86400), ("month", 30 * 86400), ("day", 86400), ("hour", 3600))
ELLIPSIS = "…"


def clean(text: str) -> str:
    """With plain line ends, and nothing that SQLite refuses or a terminal obeys."""
    return _CONTROLS.sub("", storable(text).replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str) -> str:
    return " ".join(text.split())


def age(seconds: float) -> str:
    unit, size = next((pair for pair in _UNITS if seconds >= pair[1]), ("minute", 60))
    return f"{count(int(seconds // size), unit)} ago" if seconds >= 60 else "just now"


class Budget(NamedTuple):
    """A budget in characters and in UTF-8 bytes. Both must hold."""

    characters: int
    utf8_bytes: int = 2**62

    def fits(self, text: str) -> bool:
        return len(text) <= self.characters and len(text.encode()) <= self.utf8_bytes

    def after(self, *texts: str) -> "Budget":
        """What is left once each text, and a line end for it, is taken."""
        taken = "".join(text + "\n" for text in texts if text)
        return Budget(self.characters - len(taken), self.utf8_bytes - len(taken.encode()))

    def without(self, text: str) -> "Budget":
        """What there is once `text`, which had been taken, is given back."""
        freed = Budget(0, 0).after(text)
        return Budget(self.characters - freed.characters, self.utf8_bytes - freed.utf8_bytes)

    def part(self, share: float) -> "Budget":
        return Budget(int(self.characters * share), int(self.utf8_bytes * share))

    def within(self, characters: int) -> "Budget":
        return Budget(min(self.characters, characters), self.utf8_bytes)

    def cut(self, text: str) -> str:
        """As much of the start of `text` as fits, marked if that is not all."""
        if self.fits(text):
            return text
        budget = self.after(ELLIPSIS)
        start = text[: max(0, budget.characters)].encode()[: max(0, budget.utf8_bytes)]
        kept = start.decode(errors="ignore")
        # A whole line reads better, unless it costs much of the budget.
        line_end = kept.rfind("\n", int(len(kept) * 0.8))
        return kept and (kept[: line_end + 1] if line_end > 0 else kept) + ELLIPSIS

    def take(self, lines: Iterable[str]) -> list[str]:
        """The first of `lines`, for as long as they fit."""
        taken, (characters, utf8_bytes) = [], self
        for line in lines:
            characters -= len(line) + 1
            utf8_bytes -= len(line.encode()) + 1
            if characters < 0 or utf8_bytes < 0:
                break
            taken.append(line)
        return taken


def both_ends(text: str, characters: int) -> str:
    """People put their own words before and after what they paste."""
    half = characters // 2
    return text if len(text) <= characters else f"{text[:half]}\n{ELLIPSIS}\n{text[-half:]}"


def shorten(text: str, characters: int) -> str:
    return Budget(characters).cut(one_line(text[: characters * 4]))


def listing(names: Sequence[str], budget: Budget) -> str:
    """As many names as fit, and how many more there are."""
    shown = budget.after(f"and {len(names):,} more").take(f"{name}," for name in names)
    more = len(names) - len(shown)
    return " ".join([*shown, f"and {more:,} more"]) if more else ", ".join(names)
