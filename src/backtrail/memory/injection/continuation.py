"""Weighs the signs that a session continues a recent session's task.

No sign is sure alone: users begin new tasks on old branches, and all work on the same code shares
words. The weights began as a logistic regression; docs/performance.md says on what.
"""

import math
import re
import time
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from backtrail.memory.injection import relevance
from backtrail.memory.injection.vocabulary import (
    distinctive_terms,
    is_about_any_task,
    names_among,
    phrases,
)
from backtrail.memory.terms import identifiers
from backtrail.store.notes import TaskSummary

_BAR = 2.5
_SAME_BRANCH = 1.5
_NAMES_BRANCH = 3.8
_NO_TOPIC = 3.2
_REFERS_BACK = 1.7
_WORDS = 3.4
_PHRASES = 1.5
_NAMES = 2.6
_FILES = 2.4
_SESSIONS_AGO = -0.26
_IDLE = -0.31
_IDLE_UNIT_SECONDS = 600
_NAMING_CHARACTERS = 8_000
_FEW_DETAILS = 12
_FEW_SESSIONS = 8
"""Among fewer than about this many, a detail that only one has may still be common."""
_UNRELATED_SESSIONS = 4
"""Assumed beside the real ones, so that among a few no match passes for the usual."""
_REFERRING_BACK = re.compile(
    r"\b(?:still|again|remaining|earlier|failing|commits?|comments|left off"
    r"|(?:last|previous) session|(?:that|the|this) (?:pr|pull request|branch)"
    r"|we(?:'ve| have)? (?:added|built|implemented|removed))\b|还是|仍然|刚才|上次|剩下"
)


class FirstSteps(NamedTuple):
    """What the agent has done about a first prompt, which often says less than that does."""

    began: float
    names: set[str]
    """Of files and code: in its commands, their output and the paths that it changed."""
    changed: Sequence[str]


class Likelihood(NamedTuple):
    score: float
    """Over 1 if the task goes on."""
    in_prompt: list[str]
    in_steps: list[str]


def judge(
    prompt: str,
    others: Sequence[TaskSummary],
    branch: str,
    *,
    follows_first: bool,
    steps: FirstSteps | None = None,
) -> list[Likelihood]:
    """`others` come in the order of how likely each is before the prompt is read.

    `follows_first` says that a prompt which names no task means the first of them.
    """
    began, worked_on, changed = steps or FirstSteps(time.time(), set(), [])
    opening = relevance.opening(prompt)
    asked = distinctive_terms(opening)
    title = distinctive_terms(opening.strip().partition("\n")[0])
    said_first = phrases(opening)
    spoken = {p for p in said_first | phrases(relevance.body(prompt)) if not _is_file(p)}
    named = names_among(identifiers(relevance.body(prompt, _NAMING_CHARACTERS)))
    details = spoken | named | worked_on
    terms = [asked.keys() & relevance.terms_of(other.terms) for other in others]
    found = [details.intersection(relevance.details_of(other.terms)) for other in others]
    files = [relevance.files_of(other.terms) for other in others]
    signs = [
        (_WORDS, _above_usual([*map(max, _coverage(asked, terms), _coverage(title, terms))])),
        (_PHRASES, _above_usual(_rarity(spoken, found))),
        (_NAMES, _above_usual(_rarity(named | worked_on, found))),
        (_FILES, _likeness(changed, files)),
    ]
    of_branch = distinctive_terms(branch)
    names_branch = len(asked.keys() & of_branch) / (len(of_branch) or 1)
    # A slash command starts a procedure, which finds its own topic.
    has_topic = prompt.lstrip().startswith("/") or any(map(_is_file, said_first))
    pointing = 0 if has_topic or not is_about_any_task(asked) else _NO_TOPIC
    pointing += _REFERS_BACK if _REFERRING_BACK.search(opening.lower()) else 0

    def judge_one(place: int) -> Likelihood:
        other = others[place]
        idle = max(0, began - other.time) / _IDLE_UNIT_SECONDS
        evidence = sum(weight * values[place] for weight, values in signs)
        evidence += _SESSIONS_AGO * math.log1p(place) + _IDLE * math.log1p(idle)
        evidence += pointing if follows_first and not place else 0
        if branch and relevance.branch_of(other.terms) == branch:
            evidence += _SAME_BRANCH + _NAMES_BRANCH * names_branch
        in_prompt = sorted(asked[t] for t in terms[place]) or sorted(found[place] - worked_on)
        in_steps = [path for path in changed if path in files[place]]
        return Likelihood(evidence / _BAR, in_prompt, in_steps or sorted(found[place] & worked_on))

    return list(map(judge_one, range(len(others))))


def _is_file(phrase: str) -> bool:
    return "." in phrase


def _coverage(wanted: Collection[str], shared: Sequence[set[str]]) -> list[float]:
    """How much of `wanted` each session has. Words that many have cover less."""
    spread = Counter(term for terms in shared for term in terms)
    # A word that few sessions have says most, and so does one that none has.
    weights = {t: math.log((len(shared) + 4) / (spread[t] or 1)) for t in wanted}
    whole = sum(weights.values()) or 1
    return [sum(weights.get(t, 0) / spread[t] ** 0.5 for t in terms) / whole for terms in shared]


def _rarity(details: set[str], found: Sequence[set[str]]) -> list[float]:
    """Grows with how many of `details` each session has, and with how few others have them."""
    shared = [details & some for some in found]
    spread = Counter(detail for some in shared for detail in some)
    # Of many details, more are shared by chance.
    trust = len(found) / (len(found) + _FEW_SESSIONS) / (1 + len(details) / _FEW_DETAILS) ** 0.5
    return [math.log1p(trust * sum(1 / spread[detail] for detail in some)) for some in shared]


def _likeness(changed: Sequence[str], files: Sequence[Sequence[str]]) -> list[float]:
    """The cosine between `changed` and each session's files, in which rare files weigh most."""
    spread = Counter(path for paths in files for path in paths)

    def weight(paths: Collection[str]) -> float:
        return sum(math.log((len(files) + 3) / (spread[path] + 0.5)) ** 2 for path in paths)

    return [
        weight(shared) / math.sqrt(weight(changed) * weight(paths))
        if (shared := set(changed).intersection(paths))
        else 0
        for paths in files
    ]


def _above_usual(values: Sequence[float]) -> list[float]:
    """What the median session has too is the project's wording, or the user's, and not a task's."""
    padded = [0.0] * _UNRELATED_SESSIONS + sorted(values)
    usual = padded[(len(padded) - 1) // 2]
    return [max(0, value - usual) for value in values]
