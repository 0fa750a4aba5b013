"""Expands braces and globs within a budget, as the agent is waiting."""

import fnmatch
import os
import re
from collections.abc import Callable
from itertools import islice

from backtrail import os_path
from backtrail.shell.path_forms import absolute
from backtrail.shell.values import (
    BRACKET,
    CLOSE,
    COMMA,
    DOUBT,
    EVERY,
    MAX_MATCHES,
    MAX_PATH,
    OPEN,
    QUESTION,
    STAR,
    UNKNOWN,
    WorkLimit,
    plain,
)

_FOLDER_COST = 20
"""Opening a folder takes about as long as matching this many names."""
_WORD_COST = 20
"""What one more word counts as, in characters."""
_MAX_PATTERN = 255
_BRACES = re.compile(f"([{OPEN}{COMMA}{CLOSE}])")
_RANGE = re.compile(rf"{OPEN}(\d{{1,9}})\.\.(\d{{1,9}}){CLOSE}")
_WILDCARD = re.compile(f"[{STAR}{QUESTION}{BRACKET}]")
_CLASS = re.compile(rf"{BRACKET}[!^]?{BRACKET}:\w+:\]\]")
"""Such as `[[:digit:]]`, which fnmatch does not know."""
_AS_TYPED = str.maketrans(STAR + QUESTION + BRACKET + OPEN + COMMA + CLOSE, "*?[{,}")
_AS_PATTERN = _AS_TYPED | {ord(sign): f"[{sign}]" for sign in "*?["}


def as_typed(value: str) -> str:
    return value.translate(_AS_TYPED)


def as_pattern(value: str) -> str:
    """For fnmatch, with only the unquoted wildcards active."""
    return plain(value).translate(_AS_PATTERN)[:_MAX_PATTERN]


def expand_braces(word: str, budget: WorkLimit) -> list[str]:
    if OPEN not in word:
        return [word]
    word = _RANGE.sub(lambda found: _numbers(found[1], found[2], budget), word)
    # For each open brace: what came before it, and its finished choices.
    groups: list[tuple[list[str], list[str]]] = []
    words = [""]
    for token in _BRACES.split(word):
        if token == OPEN:
            groups.append((words, []))
            words = [""]
        elif token == COMMA and groups:
            groups[-1][1].extend(words)
            words = [""]
        elif token == CLOSE and groups:
            before, choices = groups.pop()
            ends = choices + words if choices else [f"{{{inner}}}" for inner in words]
            words = _product(before, ends, budget)
        elif token:
            words = _product(words, [token], budget)
    return [word] if groups else words


def _numbers(first: str, last: str, budget: WorkLimit) -> str:
    low, high = sorted((int(first), int(last)))
    if high - low > MAX_MATCHES or budget.characters <= 0:
        return UNKNOWN
    budget.characters -= (high - low) * len(last)
    width = len(first) if first.startswith("0") else 0
    numbers = [str(number).zfill(width) for number in range(low, high + 1)]
    return OPEN + COMMA.join(numbers) + CLOSE if low < high else numbers[0]


def _product(starts: list[str], ends: list[str], budget: WorkLimit) -> list[str]:
    count = len(starts) * len(ends)
    size = (
        count * _WORD_COST + sum(map(len, starts)) * len(ends) + sum(map(len, ends)) * len(starts)
    )
    if count > 2 * MAX_MATCHES or size > budget.characters:
        return [UNKNOWN]
    budget.characters -= size
    return [start + end for start in starts for end in ends]


def expand_windows_glob(path: str, budget: WorkLimit, wildcards: str) -> list[str]:
    """In PowerShell and cmd, quotes do not stop wildcards, and a leading dot hides nothing."""
    marks = str.maketrans(wildcards, (STAR + QUESTION + BRACKET)[: len(wildcards)])
    pattern = re.sub(r"/\*\.\*$", "/*", path).translate(marks)
    return expand_glob(pattern, path, budget, with_hidden=True)


def expand_glob(
    word: str,
    cwd: str,
    budget: WorkLimit,
    with_hidden: bool = False,
    on_disk: Callable[[str], str] = str,
) -> list[str]:
    """The matches, or else the word. Past the budget, the folder stands in doubt for the rest."""
    wildcard = _WILDCARD.search(word)
    if wildcard is None or UNKNOWN in word or len(word) > MAX_PATH:
        return [as_typed(word)]
    word = _CLASS.sub(QUESTION + DOUBT, word)
    cut = word.rfind("/", 0, wildcard.start()) + 1
    start, parts = as_typed(plain(word[:cut])), plain(word[cut:]).split("/")
    mark = DOUBT if DOUBT in word else ""
    mark += EVERY if parts == [STAR] else ""
    cwd = plain(cwd)
    found: list[str] = []
    pending = [(start, 0)]
    while pending and budget.names > 0 and len(found) < max(1, min(MAX_MATCHES, budget.paths)):
        path, depth = pending.pop()
        budget.names -= 1
        if depth == len(parts):
            folder, name = os_path.split(absolute(path, cwd))
            if os_path.lexists(os_path.join(on_disk(folder), name)):
                found.append(path + mark)
            continue
        names = _names_matching(on_disk(absolute(path or ".", cwd)), parts[depth], budget)
        names = [n for n in names if with_hidden or n[:1] != "." or parts[depth][0] == "."]
        pending += [(os_path.join(path, name), depth + 1) for name in sorted(names, reverse=True)]
    budget.paths -= len(found)
    # In zsh, and with bash's globstar, `**` reaches any depth.
    if pending or budget.names <= 0 or STAR * 2 in parts:
        found.append((start or ".") + DOUBT)
    return found or [as_typed(word)]


def _names_matching(folder: str, part: str, budget: WorkLimit) -> list[str]:
    if not _WILDCARD.search(part):
        return [as_typed(part)]
    return fnmatch.filter([entry.name for entry in list_folder(folder, budget)], as_pattern(part))


def list_folder(folder: str, budget: WorkLimit) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            entries = list(islice(listing, max(0, budget.names)))
    except OSError:
        entries = []
    budget.names -= _FOLDER_COST + len(entries)
    return entries
