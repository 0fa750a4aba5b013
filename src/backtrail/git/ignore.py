"""One file of gitignore patterns, matched as git does and fast enough for every name."""

import codecs
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache

_LITERAL = re.compile(rb"[^*?\[\\/]+")
_SET_LIMIT = 512
"""Bytes between brackets: twice as many as there are to choose from."""


class Rules:
    """Patterns are compiled on first use: most scans judge no new name at all."""

    def __init__(self, text: bytes, ignore_case: bool) -> None:
        self.text = text
        self._ignore_case = ignore_case

    def decide(self, path: bytes, name: bytes, is_folder: bool) -> bool | None:
        """True if ignored, False if included again by a `!` rule, None if no rule matches.

        `path` is relative to the folder of the rules, and ends in `name`.
        """
        matchers = self._for_folders if is_folder else self._for_files
        by_name, by_suffix, suffixes, name_patterns, path_patterns = matchers
        if self._ignore_case:
            name = name.lower()
        # The last matching rule wins. A rule's number is odd if it ignores.
        rule = by_name.get(name, -1)
        if name.endswith(suffixes):
            rule = max(rule, *(n for suffix, n in by_suffix.items() if name.endswith(suffix)))
        for patterns, subject in ((name_patterns, name), (path_patterns, path)):
            if patterns and (match := patterns.match(subject)):
                rule = max(rule, int(str(match.lastgroup)[1:]))
        return None if rule < 0 else bool(rule % 2)

    @cached_property
    def _for_files(self) -> "_Matchers":
        return self._compile(for_folders=False)

    @cached_property
    def _for_folders(self) -> "_Matchers":
        return self._compile(for_folders=True)

    def _compile(self, for_folders: bool) -> "_Matchers":
        by_name: dict[bytes, int] = {}
        by_suffix: dict[bytes, int] = {}
        name_patterns: list[bytes] = []
        path_patterns: list[bytes] = []
        for position, line in enumerate(_patterns_in(self.text)):
            rule = 2 * position + (not line.startswith(b"!"))
            pattern = line.removeprefix(b"!")
            if pattern.endswith(b"/") and not for_folders:
                continue
            pattern = pattern.removesuffix(b"/")
            plain = pattern.lower() if self._ignore_case else pattern
            if _LITERAL.fullmatch(plain):
                by_name[plain] = rule
            elif plain.startswith(b"*") and _LITERAL.fullmatch(plain, 1):
                by_suffix[plain[1:]] = rule
            elif pattern and (expression := _translate(pattern)):
                # A group that opened first would cost each rule the time of all before it.
                group = rb"%s\Z(?P<r%d>)" % (expression, rule)
                (path_patterns if b"/" in pattern else name_patterns).append(group)
        flags = re.DOTALL | (re.IGNORECASE if self._ignore_case else 0)
        names, paths = (
            re.compile(b"|".join(reversed(groups)), flags) if groups else None
            for groups in (name_patterns, path_patterns)
        )
        return by_name, by_suffix, tuple(by_suffix), names, paths


_Matchers = tuple[
    dict[bytes, int],
    dict[bytes, int],
    tuple[bytes, ...],
    re.Pattern[bytes] | None,
    re.Pattern[bytes] | None,
]


def _patterns_in(text: bytes) -> Iterator[bytes]:
    for line in text.removeprefix(codecs.BOM_UTF8).split(b"\n"):
        line = line.removesuffix(b"\r")
        pattern = line.rstrip(b" ")
        backslashes = len(pattern) - len(pattern.rstrip(b"\\"))
        if pattern and not pattern.startswith(b"#"):
            # An odd backslash keeps the space that follows it.
            yield line[: len(pattern) + backslashes % 2]


def _translate(pattern: bytes) -> bytes | None:
    """A regular expression, or None for a malformed pattern, which git never matches.

    What stands between two wildcards is taken at its first match and never tried again, so no
    name can make the search backtrack further than to the last wildcard.
    """
    names = _split(pattern.removeprefix(b"/"))
    if names is None:
        return None
    runs = [b""]
    for position, parts in enumerate(names, 1):
        is_last = position == len(names)
        if len(parts) > 2 and not any(parts):
            runs.append(b"[^/]+" if is_last else b"")
        else:
            name = _join([*parts[:-1], parts[-1] + (rb"\Z" if is_last else b"/")], b"[^/]*")
            runs[-1] += b"(?>%s)" % name if len(parts) > 1 else name
    return _join(runs, b"(?:[^/]*+/)*")


def _join(parts: list[bytes], wildcard: bytes) -> bytes:
    if len(parts) == 1:
        return parts[0]
    middle = b"".join(b"(?>%s?%s)" % (wildcard, part) for part in parts[1:-1] if part)
    return parts[0] + middle + wildcard + parts[-1]


def _split(pattern: bytes) -> list[list[bytes]] | None:
    """For each name in a pattern, the expressions of what stands between its stars."""
    names: list[list[list[bytes]]] = [[[]]]
    at = 0
    while at < len(pattern):
        token = pattern[at : at + (2 if pattern[at] == ord("\\") else 1)]
        at += len(token)
        if token == b"\\":
            return None
        if token.endswith(b"/"):
            names.append([[]])
        elif token == b"*":
            names[-1].append([])
        elif token == b"[":
            from dulwich.wildmatch import MalformedPattern, translate_bracket_expression

            try:
                length, members = translate_bracket_expression(pattern[at : at + _SET_LIMIT], 0)
            except MalformedPattern:
                return None
            at += length
            names[-1][-1].append(members)
        else:
            names[-1][-1].append(b"[^/]" if token == b"?" else re.escape(token[-1:]))
    return [[b"".join(part) for part in name] for name in names]


@lru_cache(maxsize=4096)
def rules_from(text: bytes, ignore_case: bool = False) -> Rules:
    """Equal files share their compiled patterns."""
    return Rules(text, ignore_case)
