"""Chooses the notes of other sessions that a prompt, a branch or changed files should bring up."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from backtrail.memory.injection import relevance
from backtrail.store.notes import Notes, TaskSummary

CARD_DAYS = 7
_NAMED = 8
_SAME_BRANCH_SCORE = 2
_OTHER_BRANCH_DOUBT = 1.5
"""Two task branches are usually two tasks, so a match between them has to be this much better."""


class Relation(NamedTuple):
    """Why a note is due. The greatest is the best."""

    is_recent: bool
    score: float
    note: TaskSummary
    reason: str
    """The start of a sentence that ends with the note."""


class Matcher:
    """`others` are newest first. `branch` is the session's task branch, if it is on one."""

    def __init__(self, others: Sequence[TaskSummary], branch: str) -> None:
        self._others = others
        self._since = time.time() - CARD_DAYS * 86400
        self._recent = [other for other in others if other.time > self._since]
        self._branch = branch

    def by_prompt(self, prompt: str) -> list[Relation]:
        descriptions = [other.terms for other in self._others]
        rivals = len({other.terms for other in self._recent})
        similarities = relevance.judge_prompt(prompt, descriptions, rivals)
        return self._relations(self._others, similarities, "The prompt shares {} with")

    def by_files(self, changed: Sequence[str]) -> list[Relation]:
        """Old notes are left out: sooner or later every file is changed again."""
        similarities = relevance.judge_files(changed, [other.terms for other in self._recent])
        return self._relations(
            self._recent, similarities, "This session has changed {}, like the work behind"
        )

    def by_branch(self, store: Notes, session: str) -> list[Relation]:
        """The branch's latest note, unless an old one shows that the branch outlives its tasks."""
        notes = [note for note in self._others if relevance.branch_of(note.terms) == self._branch]
        if not (self._branch and notes):
            return []
        old = store.terms_before(self._since, [session, *(note.session for note in notes)])
        if self._branch in map(relevance.branch_of, old):
            return []
        reason = f"Git is on branch {self._branch}, as it was for"
        return [Relation(True, _SAME_BRANCH_SCORE, notes[0], reason)]

    def by_resuming(self) -> list[Relation]:
        latest, reason = self._others[0], "The prompt asks to go on, so it gets"
        return [Relation(latest.time > self._since, 1, latest, reason)]

    def _relations(
        self,
        notes: Sequence[TaskSummary],
        scores: Sequence[relevance.Similarity],
        reason: str,
    ) -> list[Relation]:
        relations = []
        for note, (score, shared) in zip(notes, scores, strict=True):
            if self._branch and relevance.branch_of(note.terms) not in ("", self._branch):
                score /= _OTHER_BRANCH_DOUBT
            if score > 1:
                why = reason.format(", ".join(shared[:_NAMED]))
                relations.append(Relation(note.time > self._since, score, note, why))
        return relations
