"""Expands a shell line's braces and globs, within one budget, as the agent is waiting."""

import fnmatch
import glob
import os
import re
from collections.abc import Iterator
from itertools import islice

_MAX_CHOICES = 64
_MAX_MATCHES = 2_000
_MAX_PATHS = 6_000
_MAX_NAMES = 100_000
_FOLDER_COST = 20
"""Opening a folder takes about as long as matching this many names."""
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


class Globber:
    def __init__(self) -> None:
        self._paths_left = _MAX_PATHS
        self._names_left = _MAX_NAMES

    def expand(self, word: str, cwd: str) -> list[str]:
        """Absolute paths. Once the budget is spent, a word stands only for itself."""
        found = list(islice(self._expansions(word, cwd), max(1, self._paths_left)))
        self._paths_left -= len(found)
        return found

    def _expansions(self, word: str, cwd: str) -> Iterator[str]:
        for choice in islice(_choices(word), _MAX_CHOICES):
            yield os.path.join(cwd, choice)
            # Quotes are gone by now, so this may be a pattern for sed. Those can crawl from "/".
            pattern = choice.removeprefix(cwd + "/")
            if glob.has_magic(pattern) and not pattern.startswith("/"):
                yield from islice(self._matches(cwd, pattern.split("/")), _MAX_MATCHES)

    def _matches(self, start: str, parts: list[str]) -> Iterator[str]:
        pending = [(start, 0)]
        while pending and self._names_left > 0:
            path, depth = pending.pop()
            if depth == len(parts):
                if os.path.lexists(path):
                    yield path
            else:
                names = self._names_matching(path, parts[depth])
                pending += [(os.path.join(path, name), depth + 1) for name in names]

    def _names_matching(self, folder: str, part: str) -> list[str]:
        self._names_left -= 1
        if not glob.has_magic(part):
            return [part]
        try:
            with os.scandir(folder) as entries:
                names = [entry.name for entry in islice(entries, self._names_left)]
        except OSError:
            names = []
        self._names_left -= _FOLDER_COST + len(names)
        return [name for name in fnmatch.filter(names, part) if name[0] != "." or part[0] == "."]


def _choices(word: str) -> Iterator[str]:
    braces = _BRACES.search(word)
    if braces is None:
        yield word
        return
    for choice in braces[1].split(","):
        yield from _choices(word[: braces.start()] + choice + word[braces.end() :])
