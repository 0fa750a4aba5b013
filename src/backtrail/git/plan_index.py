"""Decides what of the index goes back. What someone has staged since stays staged."""

import os
from collections.abc import Callable

from backtrail import paths
from backtrail.git.index import Staged, Stages, is_unmerged
from backtrail.git.questions import GitQuestions
from backtrail.git.state import GitState, changed_keys
from backtrail.text.causes.git import GitCause


class IndexPlanner:
    def __init__(
        self,
        questions: GitQuestions,
        missing: set[bytes],
        stays: list[str],
        lost: list[str],
        includes: Callable[[bytes], bool] = lambda _: True,
    ) -> None:
        self._questions = questions
        self._missing = missing
        self._stays = stays
        self._lost = lost
        self._includes = includes

    def follow(self, state: GitState, source: GitState, target: GitState) -> Staged:
        """What is staged once HEAD, which is at the source's commit or the target's, is back."""
        if source.commit in self._missing:
            return self.stay(state, source, target)
        moved = self._questions.tree_difference(source.commit, target.commit)
        staged: Staged = {}
        for path, (committed, _) in (state.staged | source.staged | target.staged).items():
            in_source, in_target = moved.get(path, (committed, committed))
            in_state = in_source if state.commit == source.commit else in_target
            wanted = self._choose(
                path,
                _entries(source, path, in_source),
                _entries(state, path, in_state),
                _entries(target, path, in_target),
            )
            if wanted != in_target:
                staged[path] = (in_target, wanted)
        # An index has no room for a file beside a folder of its name: the staged one stays.
        added = {path for path, (_, entries) in staged.items() if entries and path in state.staged}
        folders = {folder for path in added for folder in paths.ancestors(path)}
        for path in (moved.keys() | staged.keys()) - added:
            if path in folders or not added.isdisjoint(paths.ancestors(path)):
                committed = staged.pop(path)[0] if path in staged else moved[path][1]
                staged |= {path: (committed, ())} if committed else {}
        return staged

    def stay(self, state: GitState, source: GitState, target: GitState) -> Staged:
        """What is staged if HEAD stays where it is."""
        staged = dict(state.staged)
        is_same_commit = source.commit == target.commit
        for path in filter(self._includes, changed_keys(source.staged, target.staged)):
            committed = (source.staged.get(path) or target.staged[path])[0]
            wanted = _entries(target, path, committed) if is_same_commit else committed
            if not is_same_commit and (path in target.staged or state.head != source.head):
                # What is staged there may be the user's, carried across the move.
                continue
            if is_unmerged(wanted) or (path in staged and is_unmerged(staged[path][1])):
                continue
            if path in staged and path in source.staged and staged[path][0] == committed:
                wanted = self._choose(path, source.staged[path][1], staged[path][1], wanted)
            elif (
                path in staged
                or path in source.staged
                or not is_same_commit
                or path in self._questions.tree_difference(source.commit, state.commit)
            ):
                continue
            else:
                wanted = self._choose(path, committed, committed, wanted)
            staged.pop(path, None)
            staged |= {path: (committed, wanted)} if wanted != committed else {}
        return staged

    def _choose(self, path: bytes, source: Stages, present: Stages, target: Stages) -> Stages:
        if target in (source, present):
            return present
        if any(id in self._missing for _, id, _ in target):
            self._lost.append(GitCause.OBJECTS_GONE(name=os.fsdecode(b":" + path)))
            return present
        if present == source:
            return target
        merged = self._questions.merge(source, present, target)
        if merged is None:
            self._stays.append(GitCause.STILL_STAGED(path=os.fsdecode(path)))
        return present if merged is None else merged


def index_difference(questions: GitQuestions, old: GitState, new: GitState) -> Staged:
    """Each path's entries in the two indexes, where they differ."""
    moved = questions.tree_difference(old.commit, new.commit)
    difference = {}
    for path, (committed, _) in (moved | old.staged | new.staged).items():
        in_old, in_new = moved.get(path, (committed, committed))
        was, now = _entries(old, path, in_old), _entries(new, path, in_new)
        if was != now:
            difference[path] = (was, now)
    return difference


def _entries(state: GitState, path: bytes, committed: Stages) -> Stages:
    return state.staged[path][1] if path in state.staged else committed
