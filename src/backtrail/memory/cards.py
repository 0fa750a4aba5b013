"""Chooses the notes of other sessions that a prompt, a branch or changed files should bring up."""

from collections.abc import Sequence
from typing import NamedTuple

from backtrail.memory import relevance
from backtrail.memory.notes import Candidate, Notes

_NAMED = 8
_SAME_BRANCH_SCORE = 2
_OTHER_BRANCH_DOUBT = 1.5
"""Two task branches are usually two tasks, so a match between them has to be this much better."""


class Link(NamedTuple):
    """Why a note is due. The greatest link is the best."""

    is_recent: bool
    score: float
    note: Candidate
    reason: str
    """The start of a sentence that ends with the note."""


class Matcher:
    """`others` are newest first. `branch` is the session's task branch, if it is on one."""

    def __init__(self, others: Sequence[Candidate], branch: str) -> None:
        self._others = others
        self._recent = [other for other in others if other.is_recent]
        self._branch = branch

    def by_prompt(self, prompt: str) -> list[Link]:
        descriptions = [other.terms for other in self._others]
        rivals = len({other.terms for other in self._recent})
        verdicts = relevance.judge_prompt(prompt, descriptions, rivals)
        return self._links(self._others, verdicts, "The prompt shares {} with")

    def by_files(self, changed: Sequence[str]) -> list[Link]:
        """Old notes are left out: sooner or later every file is changed again."""
        verdicts = relevance.judge_files(changed, [other.terms for other in self._recent])
        return self._links(
            self._recent, verdicts, "This session has changed {}, like the work behind"
        )

    def by_branch(self, store: Notes, session: str) -> list[Link]:
        """The branch's latest note, unless an old one shows that the branch outlives its tasks."""
        notes = [note for note in self._others if relevance.branch_of(note.terms) == self._branch]
        if not (self._branch and notes):
            return []
        old = store.old_descriptions([session, *(note.session for note in notes)])
        if self._branch in map(relevance.branch_of, old):
            return []
        reason = f"Git is on branch {self._branch}, as it was for"
        return [Link(True, _SAME_BRANCH_SCORE, notes[0], reason)]

    def by_resuming(self) -> list[Link]:
        latest = self._others[0]
        return [Link(latest.is_recent, 1, latest, "The prompt asks to go on, so it gets")]

    def _links(
        self, notes: Sequence[Candidate], verdicts: Sequence[relevance.Verdict], reason: str
    ) -> list[Link]:
        links = []
        for note, (score, shared) in zip(notes, verdicts, strict=True):
            if self._branch and relevance.branch_of(note.terms) not in ("", self._branch):
                score /= _OTHER_BRANCH_DOUBT
            if score > 1:
                named = ", ".join(shared[:_NAMED])
                links.append(Link(note.is_recent, score, note, reason.format(named)))
        return links
