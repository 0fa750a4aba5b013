"""Finds the passage of a text that has the most of a query."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from backtrail.memory.terms import stem

_PASSAGE = 220
_READ = 20_000
_FRAME_WEIGHT = 0.3
_FRAME_WORDS = frozenset(
    [
        "a",
        "about",
        "an",
        "and",
        "are",
        "be",
        "did",
        "do",
        "does",
        "for",
        "from",
        "how",
        "in",
        "is",
        "it",
        "of",
        "on",
        "or",
        "part",
        "said",
        "say",
        "that",
        "the",
        "to",
        "was",
        "we",
        "were",
        "what",
        "when",
        "where",
        "which",
        "who",
        "why",
        "with",
        "you",
    ]
)
"""Words that a question has whatever it asks."""


class Passage(NamedTuple):
    share: float
    """Of the terms' weight."""
    start: int
    end: int


class Passages:
    def __init__(self, weights: Mapping[str, float]) -> None:
        self._weights = {
            stem(term): weight * (_FRAME_WEIGHT if term in _FRAME_WORDS else 1)
            for term, weight in weights.items()
            if len(term) > 2 or not term.isascii()
        }
        self._total = sum(self._weights.values())
        self._known: dict[str, Passage] = {}

    def best(self, text: str) -> Passage:
        """A hit is read for its rank and again for its excerpt, so the answer is kept."""
        if (text := text[:_READ]) not in self._known:
            self._known[text] = self._best(text.lower())
        return self._known[text]

    def _best(self, text: str) -> Passage:
        found = sorted(
            (match.start(), root)
            for root in self._weights
            if root in text
            for match in re.finditer(re.escape(root), text)
        )
        best, first, weight = Passage(0, 0, 0), 0, 0.0
        inside = dict.fromkeys(self._weights, 0)
        for end, root in found:
            weight += 0 if inside[root] else self._weights[root]
            inside[root] += 1
            while found[first][0] < end - _PASSAGE or inside[found[first][1]] > 1:
                inside[left := found[first][1]] -= 1
                weight -= 0 if inside[left] else self._weights[left]
                first += 1
            if weight / self._total > best.share + 1e-9:
                best = Passage(weight / self._total, found[first][0], end + len(root))
        return best
