"""Turns English, Chinese and code into terms that can be compared."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

# Not compiled here: that takes milliseconds, which most processes need not spend.
_CJK_RUN = "([\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U000323af]++)"
_WORD = re.compile(r"[^\W_]++")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_CODE_RUN = re.compile(r"`([^`\n]{2,80})`|(-{0,2}[@~./]{0,3}\w[\w./@-]*+)", re.ASCII)
_CODE_SIGN = re.compile(r"[a-z][A-Z]|\w[_/]\w|\w\.[A-Za-z]\w|\w\w\.[a-z]|^--\w|^[/.][a-z]|[A-Z]\d")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|es|e|(?<!s)s)$")
# Or else "note", "theme", "wipe" and "bite" would pass for common words.
_KEEPS_ITS_E = ("not", "them", "wip", "bit")
_LONGEST_TERM = 64
_LONGEST_NAME = 120


def fold(text: str) -> str:
    """The form in which texts are compared: case, width and spacing make no difference."""
    return " ".join(_caseless(text).split())


def holds(text: str, folded: str) -> bool:
    """Whether `folded` is in `fold(text)`. Most texts lack a word, which is faster to see."""
    text = _caseless(text)
    return all(word in text for word in folded.split()) and folded in " ".join(text.split())


def _caseless(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


@lru_cache(maxsize=4_096)
def stem(term: str) -> str:
    root = _ENDING.sub("", term)
    return f"{root}e" if root != term and root in _KEEPS_ITS_E else root


def is_cjk(term: str) -> bool:
    return not term.isascii() and bool(re.match(_CJK_RUN, term))


def split_terms(text: str) -> tuple[list[str], list[str]]:
    """The terms of `text` in order, and the other terms by which it should be found.

    Identifiers fall into their words, and CJK, which has no spaces, into overlapping pairs of
    characters. The others are the unsplit identifiers and the single characters.
    """
    ordered: list[str] = []
    others: list[str] = []
    pieces = [text] if text.isascii() else re.split(_CJK_RUN, unicodedata.normalize("NFKC", text))
    for spaced, cjk in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
        for word in _WORD.findall(spaced):
            word = word[:_LONGEST_TERM]
            if word.islower() or len(parts := _HUMP.split(word)) == 1:
                ordered.append(word.casefold())
            else:
                ordered += map(str.casefold, parts)
                others.append(word.casefold())
        ordered += map("".join, pairwise(cjk)) if len(cjk) > 1 else cjk
        others += cjk if len(cjk) > 1 else ""
    return ordered, list(dict.fromkeys(others))


def identifiers(text: str) -> list[str]:
    """The paths, flags, code names and backticked spans in `text`, each once."""
    runs = (
        (quoted, bare.rstrip(".-"))
        for quoted, bare in dict.fromkeys(_CODE_RUN.findall(text))
        # Most are plain words, which need no closer look.
        if not (bare.isalpha() and (bare.islower() or bare.istitle()))
    )
    names = (quoted or bare for quoted, bare in runs if quoted or _CODE_SIGN.search(bare))
    return [name for name in dict.fromkeys(names) if len(name) <= _LONGEST_NAME]
