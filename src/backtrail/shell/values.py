"""Text that is only partly known, and the limits on working it out.

A value is a string with marks in it, so that doubt survives joining, variables and pipes. The
marks are Unicode's noncharacters, which are reserved for such use.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

UNKNOWN = "\ufdd0"
"""Stands for any text."""
DOUBT = "\ufdd1"
"""The value may not be used at all."""
EVERY = "\ufdd2"
"""The path is a match of its folder's `*`."""
BELOW = "\ufdda"
"""The path stands for itself and each path below it, as `find` prints them."""
STAR, QUESTION, BRACKET, OPEN, COMMA, CLOSE, SPLIT = map(chr, range(0xFDD3, 0xFDDA))
"""Unquoted `*?[{,}`, and the boundary between two words."""

MAX_SOURCE = 32_000
"""Bytes that are parsed, besides here-documents."""
MAX_PATH = 4096
MAX_MATCHES = 2_000

Output = Callable[[], str]
"""What a command prints. It is worked out only if something reads it."""

_IN_NO_NAME = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")
_MARK = re.compile("[\ufdd0-\ufdda]")


@dataclass
class WorkLimit:
    """What is left for one line."""

    names: int = 100_000
    """Folder entries to list."""
    paths: int = 6_000
    """Paths to get from globs and `find`."""
    characters: int = 1_000_000
    """Text to get from variables, braces and commands' output."""
    source: int = 64_000
    """Bytes of loops, functions and scripts to evaluate, beyond one pass over the line."""
    readers: int = 0
    """How many outputs are being worked out, each for the one before."""


def unknown_output() -> str:
    return UNKNOWN


def as_file_name(text: str) -> str:
    """A host's JSON can carry characters that no file name has. Node writes U+FFFD for them."""
    return _IN_NO_NAME.sub("\ufffd", text)


def without_marks(text: str) -> str:
    """Text from elsewhere, as a value."""
    return _MARK.sub("\ufffd", as_file_name(text))


def plain(value: str) -> str:
    return value.replace(DOUBT, "").replace(EVERY, "").replace(BELOW, "")


def is_sure(value: str) -> bool:
    return UNKNOWN not in value and DOUBT not in value


def each_of(values: Iterable[str]) -> str:
    """One value that expands to all of these."""
    return OPEN + COMMA.join(values) + CLOSE
