"""Chooses the other sessions that a prompt, a branch or the work so far should bring up."""

import os
import time
from collections.abc import Container, Sequence
from typing import NamedTuple

from backtrail.memory.brief import Brief
from backtrail.memory.injection import continuation, relevance
from backtrail.memory.tables import SESSIONS_KEPT, Tables
from backtrail.store.briefs import BriefRow
from backtrail.store.notes import TaskSummary

CARD_DAYS = 7
_BRIEFS = 40
"""Of the sessions with no note, only the latest can get a card."""
_NAMED = 8
_NAMED_SCORE = 100
_UNIQUE_NAME = 16
_JUST_BEFORE_SECONDS = 3_600
_LATER_DOUBT = 1.4
_ON_BRANCH = "Git is on branch {}, as it was for"
_OTHER_BRANCH_DOUBT = 1.5
"""Two task branches are usually two tasks, so a match between them has to be this much better."""


class Relation(NamedTuple):
    """Why a card is due. The greatest is the best."""

    is_recent: bool
    score: float
    summary: TaskSummary
    reason: str
    """The start of a sentence that ends with what the card is about."""


def _oldest_for_a_card() -> float:
    return time.time() - CARD_DAYS * 86400


class _Candidate(NamedTuple):
    summary: TaskSummary
    likelihood: continuation.Likelihood
    is_on_branch: bool


def _branch_of(summary: TaskSummary) -> str:
    return relevance.branch_of(summary.terms)


def summaries(
    tables: Tables, family: Container[str], *, with_briefs: bool = True
) -> list[TaskSummary]:
    """Of the sessions outside `family`, newest first: by a recent note, or else by the brief."""
    since = _oldest_for_a_card()
    found = {summary.session: summary for summary in tables.notes.summaries(SESSIONS_KEPT)}
    for row in tables.briefs.latest(since, _BRIEFS):
        if (noted := found.get(row.session)) and noted.time > since:
            found[row.session] = noted._replace(time=max(row.time, noted.time))
        elif with_briefs and row.session not in family and (terms := _described(tables, row)):
            found[row.session] = TaskSummary(row.time, row.session, terms, is_brief=True)
    return sorted((s for s in found.values() if s.session not in family), reverse=True)


def _described(tables: Tables, row: BriefRow) -> str:
    if row.terms is not None:
        return row.terms
    brief = Brief(tables, tables.state(row.session).lineage(row.session))
    terms = relevance.describe_brief(tables, brief, relevance.branch_name(row.branch))
    tables.briefs.set_terms(row.session, terms, row.branch)
    return terms


class Matcher:
    """`others` are newest first. `branch` is the session's task branch, if it is on one."""

    def __init__(self, others: Sequence[TaskSummary], branch: str) -> None:
        self._others = others
        self._since = _oldest_for_a_card()
        self._recent = [other for other in others if other.time > self._since]
        self._branch = branch

    def by_note(self, prompt: str) -> list[Relation]:
        notes = [other for other in self._others if not other.is_brief]
        rivals = len({other.terms for other in self._recent})
        similarities = relevance.judge_prompt(prompt, [note.terms for note in notes], rivals)
        return self._relations(notes, similarities, "The prompt shares {} with")

    def by_continuation(
        self, tables: Tables, session: str, prompt: str, *, is_new: bool
    ) -> list[Relation]:
        """Only the likeliest. After the first prompt, only words count, and it takes more."""
        best = self._likeliest(tables, session, prompt, is_new=is_new)
        if best is None or best.likelihood.score <= (1 if is_new else _LATER_DOUBT):
            return []
        if best.is_on_branch:
            reason = _ON_BRANCH.format(self._branch)
        elif shared := best.likelihood.in_prompt:
            reason = f"The prompt shares {', '.join(shared[:_NAMED])} with"
        else:
            reason = "The prompt names no task of its own, so it gets"
        return [Relation(True, best.likelihood.score, best.summary, reason)]

    def by_first_steps(
        self, tables: Tables, session: str, prompt: str, steps: continuation.FirstSteps
    ) -> list[Relation]:
        """The first prompt is weighed again with the work that it led to. Notes have `by_files`."""
        best = self._likeliest(tables, session, prompt, is_new=True, steps=steps)
        if best is None or not best.summary.is_brief:
            return []
        score, shared = best.likelihood.score, best.likelihood.in_steps
        reason = f"The first steps touch {', '.join(shared[:_NAMED])}, like the work behind"
        return [Relation(True, score, best.summary, reason)] if score > 1 and shared else []

    def _likeliest(
        self,
        tables: Tables,
        session: str,
        prompt: str,
        *,
        is_new: bool,
        steps: continuation.FirstSteps | None = None,
    ) -> _Candidate | None:
        on_branch = self._on_branch(tables, session) if is_new else []
        before = (on_branch or self._just_before(tables)) if is_new else []
        others = list(dict.fromkeys([*before, *on_branch, *self._recent]))[:_BRIEFS]
        branch = self._branch if on_branch else ""
        judged = continuation.judge(prompt, others, branch, follows_first=bool(before), steps=steps)
        candidates = (
            _Candidate(other, likelihood, other in on_branch)
            for other, likelihood in zip(others, judged, strict=True)
        )
        return max(candidates, key=lambda c: (c.likelihood.score, c.summary), default=None)

    def _on_branch(self, tables: Tables, session: str) -> list[TaskSummary]:
        """None if an old session shows that the branch outlives its tasks."""
        if not self._branch:
            return []
        found = [other for other in self._others if _branch_of(other) == self._branch]
        if not found or found[-1].time <= self._since:
            return []
        old = tables.notes.terms_before(self._since, [session, *(other.session for other in found)])
        is_old = tables.briefs.was_on_branch(os.fsencode(self._branch), self._since)
        return [] if is_old or self._branch in map(relevance.branch_of, old) else found

    def _just_before(self, tables: Tables) -> list[TaskSummary]:
        latest = self._latest_here(tables)
        if latest is None or latest.time < time.time() - _JUST_BEFORE_SECONDS:
            return []
        return [latest] if relevance.files_of(latest.terms) else []

    def by_files(self, changed: Sequence[str]) -> list[Relation]:
        """Only recent notes: sooner or later every file is changed again.

        Briefs show which files are common, but by files alone one is more often wrong than right.
        """
        similarities = relevance.judge_files(changed, [other.terms for other in self._recent])
        reason = "This session has changed {}, like the work behind"
        found = self._relations(self._recent, similarities, reason)
        return [relation for relation in found if not relation.summary.is_brief]

    def by_name(self, prompt: str) -> list[Relation]:
        """A host that starts afresh from a plan names the transcript that it came from."""
        named = (s for s in self._recent if len(s.session) >= _UNIQUE_NAME and s.session in prompt)
        return [Relation(True, _NAMED_SCORE, summary, "The prompt names") for summary in named]

    def by_resuming(self, tables: Tables, session: str) -> list[Relation]:
        for latest in self._on_branch(tables, session):
            return [Relation(True, 1, latest, _ON_BRANCH.format(self._branch))]
        latest = self._latest_here(tables) or self._others[0]
        reason = "The prompt asks to go on, so it gets"
        return [Relation(latest.time > self._since, 1, latest, reason)]

    def _latest_here(self, tables: Tables) -> TaskSummary | None:
        rows = tables.briefs.latest(self._since, _BRIEFS)
        here = {row.session for row in rows if row.workspace == tables.workspace}
        return next((other for other in self._recent if other.session in here), None)

    def _relations(
        self,
        notes: Sequence[TaskSummary],
        scores: Sequence[relevance.Similarity],
        reason: str,
    ) -> list[Relation]:
        relations = []
        for note, (score, shared) in zip(notes, scores, strict=True):
            if score > 1 and self._branch and _branch_of(note) not in ("", self._branch):
                score /= _OTHER_BRANCH_DOUBT
            if score > 1:
                why = reason.format(", ".join(shared[:_NAMED]))
                relations.append(Relation(note.time > self._since, score, note, why))
        return relations
