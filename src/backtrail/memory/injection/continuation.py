"""Weighs the signs that a prompt continues a recent session's task.

No sign is sure alone: users begin new tasks on old branches, and all work on the same code shares
words. The weights began as a logistic regression; docs/performance.md says on what.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence

from backtrail.memory.injection import relevance
from backtrail.memory.injection.vocabulary import distinctive_terms, is_about_any_task, phrases

_BAR = 3.3
_SAME_BRANCH = 2
_NAMES_BRANCH = 5
_OTHER_BRANCH = -0.8
_NO_TOPIC = 3.5
_REFERS_BACK = 1.4
_WORDS = 2.9
_PHRASES = 1.8
_SESSIONS_AGO = -1
_REFERRING_BACK = re.compile(
    r"\b(?:still|again|remaining|earlier|last session|previous session|left off"
    r"|(?:that|the|this) (?:pr|pull request)|review comments?)\b|还是|仍然|刚才|上次|剩下"
)


def judge(
    prompt: str, descriptions: Sequence[str], branch: str, *, follows_first: bool
) -> list[relevance.Similarity]:
    """`descriptions` come in the order of how likely each is before the prompt is read.

    `follows_first` says that a prompt which names no task means the first of them.
    """
    opening = relevance.opening(prompt)
    asked = distinctive_terms(opening)
    terms, found = _shared(set(asked), spoken := phrases(opening), descriptions)
    term_spread, phrase_spread = (Counter(t for ts in sets for t in ts) for sets in (terms, found))
    # A word that few sessions have says most, and so does one that none has.
    weights = {t: math.log((len(descriptions) + 4) / (term_spread[t] or 1)) for t in asked}
    title = distinctive_terms(opening.strip().partition("\n")[0])
    of_branch = distinctive_terms(branch)
    names_branch = len(asked.keys() & of_branch) / (len(of_branch) or 1)
    # A slash command alone starts a procedure, which will ask for its topic.
    is_command = prompt.lstrip().startswith("/") and not opening.strip()
    names_file = any("." in phrase for phrase in spoken)
    pointing = _NO_TOPIC * (is_about_any_task(asked) and not is_command and not names_file)
    pointing += _REFERS_BACK * bool(_REFERRING_BACK.search(opening.lower()))

    def coverage(wanted: Collection[str], shared: set[str]) -> float:
        return sum(weights[t] for t in wanted if t in shared) / (
            sum(weights[t] for t in wanted) or 1
        )

    def judge_one(place: int) -> relevance.Similarity:
        evidence = _WORDS * max(coverage(asked, terms[place]), coverage(title, terms[place]))
        evidence += _PHRASES * math.log1p(sum(phrase_spread[p] ** -0.5 for p in found[place]))
        evidence += _SESSIONS_AGO * math.log1p(place) + pointing * (follows_first and not place)
        if branch and relevance.branch_of(descriptions[place]) == branch:
            evidence += _SAME_BRANCH + _NAMES_BRANCH * names_branch
        elif branch:
            evidence += _OTHER_BRANCH
        return relevance.Similarity(evidence / _BAR, sorted(asked[t] for t in terms[place]))

    return list(map(judge_one, range(len(descriptions))))


def _shared(
    asked: set[str], spoken: set[str], descriptions: Sequence[str]
) -> tuple[list[set[str]], list[set[str]]]:
    """For each description, the terms and the phrases that it has too."""
    terms = [asked.intersection(text.partition("\n")[0].split()) for text in descriptions]
    pairs = {phrase: set(phrase.split() if " " in phrase else ()) for phrase in spoken}
    # Looking at the terms first spares most searches of the long text.
    return terms, [
        {phrase for phrase, pair in pairs.items() if pair <= shared and f"|{phrase}|" in text}
        for shared, text in zip(terms, descriptions, strict=True)
    ]
