"""One file of gitignore patterns, matched as git does and fast enough for every name."""

import codecs
import io
import re
from functools import cached_property, lru_cache

_LITERAL = re.compile(rb"[^*?\[\\/]+")
_ESCAPE_OR_STARS = re.compile(rb"\\.|\*{3,}")
_ANY_FOLDER = b"(.*/)?"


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
        from dulwich.ignore import read_ignore_patterns

        by_name: dict[bytes, int] = {}
        by_suffix: dict[bytes, int] = {}
        name_patterns: list[bytes] = []
        path_patterns: list[bytes] = []
        lines = read_ignore_patterns(io.BytesIO(self.text.removeprefix(codecs.BOM_UTF8)))
        for position, line in enumerate(lines):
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
                group = b"(?P<r%d>%s)" % (rule, expression)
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


def _translate(pattern: bytes) -> bytes | None:
    """A regular expression, or None for a malformed pattern, which git never matches."""
    from dulwich.ignore import translate
    from dulwich.wildmatch import MalformedPattern

    # Dulwich splits at every slash and knows only a pair of stars; git sees no difference.
    pattern = _ESCAPE_OR_STARS.sub(lambda m: b"/" if m[0] == rb"\/" else m[0][:2], pattern)
    try:
        expression = translate(pattern).removeprefix(b"(?ms)")
    except MalformedPattern:
        return None
    return expression if b"/" in pattern else expression.removeprefix(_ANY_FOLDER)


@lru_cache(maxsize=4096)
def rules_from(text: bytes, ignore_case: bool = False) -> Rules:
    """Equal files share their compiled patterns."""
    return Rules(text, ignore_case)
