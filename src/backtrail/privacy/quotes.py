"""Finds what other texts quote of files that are being purged."""

from collections.abc import Callable, Iterable

from backtrail.privacy.redaction import MASK

_TELLTALE_CHARACTERS = 8
"""A shorter line is too common to show that a text quotes a file."""


def quote_masker(contents: Iterable[bytes]) -> Callable[[str], str]:
    """Masks each line of `contents`, and each value assigned in one.

    There may be millions of lines, too many for the automaton that `Masker` builds.
    """
    # Not at the top: every process imports this module, and few purge.
    from backtrail.privacy.settings_files import text_of

    telltales: dict[str, set[str]] = {}
    for content in contents:
        for line in text_of(content).splitlines():
            for piece in (line.strip(), line.partition("=")[2].strip(" \t\"';,")):
                if len(piece) >= _TELLTALE_CHARACTERS:
                    telltales.setdefault(piece[:_TELLTALE_CHARACTERS], set()).add(piece)

    def mask(text: str) -> str:
        starts = (text[at : at + _TELLTALE_CHARACTERS] for at in range(len(text)))
        quoted = (piece for start in telltales.keys() & starts for piece in telltales[start])
        for piece in sorted(quoted, key=len, reverse=True):
            text = text.replace(piece, MASK)
        return text

    return mask if telltales else str
