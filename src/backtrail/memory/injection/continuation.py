"""Weighs the signs that a prompt continues a recent session's task.

No sign is sure alone: users begin new tasks on old branches, and all work on the same code shares
words. The weights began as a logistic regression; docs/performance.md says on what.
"""

import math
import re
import time
from collections import Counter
from collections.abc import Collection, Sequence

from backtrail.memory.injection import relevance
from backtrail.memory.injection.vocabulary import (
    distinctive_terms,
    is_about_any_task,
    names_among,
    phrases,
)
from backtrail.memory.terms import identifiers
from backtrail.store.notes import TaskSummary

_BAR = 2.6
_SAME_BRANCH = 1.2
_NAMES_BRANCH = 3.5
_OTHER_BRANCH = -1.2
_NO_TOPIC = 3.5
_REFERS_BACK = 2.2
_WORDS = 3.2
_OPENING_PHRASES = 0.7
_DETAILS = 3
_SESSIONS_AGO = -0.72
_IDLE = -0.32
_IDLE_UNIT_SECONDS = 600
_FEW_DETAILS = 12
_FEW_SESSIONS = 8
"""Among fewer than about this many, a detail that only one has may still be common."""
_REFERRING_BACK = re.compile(
    r"\b(?:still|again|remaining|earlier|failing|commits?|comments|left off"
    r"|(?:last|previous) session|(?:that|the|this) (?:pr|pull request|branch)"
    r"|we(?:'ve| have)? (?:added|built|implemented|removed))\b|还是|仍然|刚才|上次|剩下"
)


def judge(
    prompt: str, others: Sequence[TaskSummary], branch: str, *, follows_first: bool
) -> list[relevance.Similarity]:
    """`others` come in the order of how likely each is before the prompt is read.

    `follows_first` says that a prompt which names no task means the first of them.
    """
    opening, body = relevance.opening(prompt), relevance.body(prompt)
    asked, spoken = distinctive_terms(opening), phrases(opening)
    title = distinctive_terms(opening.strip().partition("\n")[0])
    details = spoken | phrases(body) | names_among(identifiers(body))
    terms = [asked.keys() & relevance.terms_of(other.terms) for other in others]
    found = [details.intersection(relevance.details_of(other.terms)) for other in others]
    term_spread, spread = (Counter(t for ts in sets for t in ts) for sets in (terms, found))
    # A word that few sessions have says most, and so does one that none has.
    weights = {t: math.log((len(others) + 4) / (term_spread[t] or 1)) for t in asked}
    # A prompt with many details shares more of them by chance.
    trust = len(others) / (len(others) + _FEW_SESSIONS) / (1 + len(details) / _FEW_DETAILS) ** 0.5
    of_branch = distinctive_terms(branch)
    names_branch = len(asked.keys() & of_branch) / (len(of_branch) or 1)
    # A slash command alone starts a procedure, which will ask for its topic.
    is_command = prompt.lstrip().startswith("/") and not opening.strip()
    names_file = any("." in phrase for phrase in spoken)
    pointing = _NO_TOPIC * (is_about_any_task(asked) and not is_command and not names_file)
    pointing += _REFERS_BACK * bool(_REFERRING_BACK.search(opening.lower()))

    def coverage(wanted: Collection[str], shared: set[str]) -> float:
        # Words that many sessions have cover less, or a prompt sent for every task would match.
        covered = sum(weights[t] / term_spread[t] ** 0.5 for t in wanted if t in shared)
        return covered / (sum(weights[t] for t in wanted) or 1)

    def rarity(shared: set[str]) -> float:
        return sum(1 / spread[detail] for detail in shared)

    def judge_one(place: int) -> relevance.Similarity:
        other = others[place]
        idle = max(0, time.time() - other.time) / _IDLE_UNIT_SECONDS
        evidence = _WORDS * max(coverage(asked, terms[place]), coverage(title, terms[place]))
        evidence += _OPENING_PHRASES * math.log1p(rarity(found[place] & spoken))
        evidence += _DETAILS * math.log1p(trust * rarity(found[place]))
        evidence += _SESSIONS_AGO * math.log1p(place) + _IDLE * math.log1p(idle)
        evidence += pointing * (follows_first and not place)
        if branch and relevance.branch_of(other.terms) == branch:
            evidence += _SAME_BRANCH + _NAMES_BRANCH * names_branch
        elif branch:
            evidence += _OTHER_BRANCH
        shared = sorted(asked[t] for t in terms[place]) or sorted(found[place])
        return relevance.Similarity(evidence / _BAR, shared)

    return list(map(judge_one, range(len(others))))
