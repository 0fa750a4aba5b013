"""Selects what a rewind does to each repository, and puts it in git's words."""

import os
import shlex
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby, permutations
from typing import NamedTuple

from msgspec.structs import replace

from backtrail import os_path, paths
from backtrail.capture.workspace import OpenWorkspace
from backtrail.git.apply import Update
from backtrail.git.describe import describe, in_folder, short
from backtrail.git.plan import Planner, Reversal
from backtrail.git.plan_index import index_difference
from backtrail.git.program import GitError
from backtrail.git.questions import GitQuestions
from backtrail.git.rebuild import files_to_rebuild, losses_among
from backtrail.git.repository import Repository
from backtrail.git.state import GitState, read_state
from backtrail.git.worktrees import worktree_named
from backtrail.record.git_states import GitTracker
from backtrail.store.git import GitChange
from backtrail.text.causes.git import GitCause
from backtrail.text.causes.rewind import RewindCause
from backtrail.text.message import unpack_message


@dataclass
class GitSelection:
    updates: list[Update] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    lost: list[tuple[bytes, str]] = field(default_factory=list)
    returning: set[tuple[bytes, int | None]] = field(default_factory=set)
    """The repositories and steps whose move of HEAD is taken back, and with it the files."""
    heads: dict[bytes, bytes] = field(default_factory=dict)
    """For each repository where nothing of anyone else's is in the way, its HEAD afterwards."""
    accounted: set[bytes] = field(default_factory=set)
    """Each `.git` whose state is planned here, and of which the files' plan is to say nothing."""

    @property
    def removed(self) -> set[bytes]:
        return {paths.join(u.top, b".git") for u in self.updates if u.remove and not u.rebuild}


class _Span(NamedTuple):
    """Changes of one entry that nobody came between, as one."""

    reversal: Reversal
    moment: int
    """Of its target."""
    changes: list[GitChange]
    forward: bool


class GitSelector:
    def __init__(self, workspace: OpenWorkspace, tracker: GitTracker) -> None:
        self._workspace = workspace
        self._tracker = tracker

    def of_entries(self, entries: Iterable[int]) -> list[GitChange]:
        return self._tracker.history.changes_of(entries)

    def since(self, entry: int, before: bool, step: int | None) -> list[GitChange]:
        """What came after a moment, as a restore names it."""
        steps = self._workspace.steps.of_entries([entry])
        later = {s.id for s in steps if step is not None and s.number >= step + (not before)}
        is_whole = before and step is None
        changes = self._tracker.history.changes_from(entry)
        return [c for c in changes if c.entry != entry or is_whole or c.step in later]

    def did_anything(self, entry: int) -> bool:
        spans = self._spans(self.of_entries([entry]), forward=False)
        return any(
            r.pushed or r.source.local() != r.target.local() or _new_worktrees(r) or _is_move(r)
            for r, *_ in spans
        )

    def select(
        self,
        undo: list[GitChange],
        again: list[GitChange],
        tops: set[bytes],
        files_only: bool,
        only: Callable[[bytes], bool] | None = None,
    ) -> GitSelection:
        """`tops` are the paths that the request is limited to, if any.

        `only` says which files go back whole, if some do not. Then only those are unstaged.
        """
        selection = GitSelection()
        spans = self._spans(undo, forward=False) + self._spans(again, forward=True)
        for top in sorted({span.changes[0].top for span in spans}):
            own = [span for span in spans if span.changes[0].top == top]
            dot_git = paths.join(top, b".git")
            selection.accounted.add(dot_git)
            if files_only:
                lines = (line for s in own for c in s.changes for line in c.facts.summary)
                selection.kept += (GitCause.FILES_ONLY(change=unpack_message(m)) for m in lines)
                continue
            is_whole = not tops or paths.is_within(dot_git, tops - {b""})
            includes = None if is_whole and not only else _within(top, tops, only)
            if only and any(_moves_more_than_the_index(span) for span in own):
                selection.kept.append(in_folder(top, RewindCause.GIT_STAYS_WITH_FILES()))
            try:
                self._plan(selection, top, own, includes)
            except GitError as error:
                selection.lost.append((dot_git, GitCause.REFUSED(reason=error.message)))
        _pair_moves(selection)
        selection.kept = list(dict.fromkeys(selection.kept))
        selection.lost = list(dict.fromkeys(selection.lost))
        return selection

    def _spans(self, changes: list[GitChange], forward: bool) -> list[_Span]:
        """In the order in which they are to be undone, or made again."""
        spans: list[_Span] = []
        ordered = sorted(changes if forward else changes[::-1], key=lambda change: change.top)
        for _, together in groupby(ordered, key=lambda change: (change.top, change.entry)):
            last: _Span | None = None
            for change in together:
                start, end = (change.before, change.after)[:: 1 if forward else -1]
                source, target = (self._tracker.state_at(change.top, m) for m in (start, end))
                pushed, certain = [] if forward else change.facts.pushed, change.facts.certain
                earlier = []
                if last and _continues(last.reversal, Reversal(source, target, (), certain)):
                    source, pushed = last.reversal.source, [*last.reversal.pushed, *pushed]
                    earlier = spans.pop().changes
                reversal = Reversal(source, target, pushed, certain)
                last = _Span(reversal, end, [*earlier, change], forward)
                spans.append(last)
        return spans

    def _plan(
        self,
        selection: GitSelection,
        top: bytes,
        spans: list[_Span],
        includes: Callable[[bytes], bool] | None,
    ) -> None:
        tracker = self._tracker
        known = [
            s for span in spans for s in (span.reversal.source, span.reversal.target) if s.exists
        ]
        if not known:
            return
        repository, present = tracker.repository(top), tracker.present(top)
        since = min(change.before for span in spans for change in span.changes)
        asked, survivor = (repository, present) if present.exists else self._survivor(known[0])
        questions = GitQuestions(asked or repository, survivor, tracker.copies, known[0], since)
        with closing(questions):
            planner = Planner(present, questions)
            update, returning = Update(top=top, old=present, new=present), set()
            is_clear = includes is None
            for span in spans:
                source, target = span.reversal[:2]
                if includes:
                    if source.exists and target.exists and present.exists:
                        planner.unstage(span.reversal, includes)
                    continue
                if source.exists != target.exists:
                    update, is_back = self._create_or_remove(planner, update, span)
                    if survivor.exists and update.rebuild and not present.exists:
                        lines = list(describe(questions.git, target, survivor, rewinding=False))
                        planner.stays += (GitCause.UNCERTAIN(change=line) for line in lines)
                        planner.state, update = survivor, replace(update, old=survivor)
                else:
                    is_back = _reverse(planner, span, questions)
                _note_pushes(planner, span)
                _note_worktrees(planner, span, repository)
                if _is_move(span.reversal) and present.folders == source.folders:
                    planner.stays.append(GitCause.MOVE_STAYS(path=os.fsdecode(source.folders[1])))
                is_clear &= is_back
                returning |= {(top, change.step) for change in span.changes if is_back}
            final = planner.state
            lines = list(describe(None, present, update.old, rewinding=True))
            if update.old != final:
                lines += describe(questions.git, update.old, final, rewinding=True)
            update = replace(
                update,
                new=final,
                index=index_difference(questions, update.old, final),
                blobs=questions.blobs,
                unreferenced=sorted(planner.unreferenced),
                borrow_since=since if questions.has_borrowed else 0,
            )
        if update.remove or update.rebuild or update.old != final or update.borrow_since:
            if present.exists:
                repository.check_trusted()
            selection.updates.append(update)
        selection.returning |= returning
        selection.heads |= {top: final.head} if is_clear else {}
        selection.changes += (in_folder(top, line) for line in lines)
        selection.kept += (in_folder(top, line) for line in planner.stays)
        selection.lost += ((paths.join(top, b".git"), line) for line in planner.lost)

    def _survivor(self, like: GitState) -> tuple[Repository | None, GitState]:
        """A submodule's or a worktree's state lies elsewhere, and may have outlived its `.git`."""
        root, (pointer, folder, _) = self._workspace.root, like.folders
        full = os_path.join(root, folder)
        repository = Repository(full, self._workspace.places, folder=full)
        if folder == pointer or not repository.exists():
            return None, GitState()
        return repository, replace(
            read_state(repository, root, lambda *_: None), folders=like.folders
        )

    def _create_or_remove(
        self, planner: Planner, update: Update, span: _Span
    ) -> tuple[Update, bool]:
        source, target = span.reversal[:2]
        root, files = self._workspace.root, self._tracker.copies.files
        if target.exists:
            if planner.state.exists:
                if planner.state.local() != target.local():
                    planner.lost.append(GitCause.REPLACED())
                return update, False
            needed = files_to_rebuild(files, root, target, span.moment)
            planner.lost += losses_among(needed, root)
            planner.state = target
            return replace(update, rebuild=span.moment, old=target), True
        state = planner.state
        if not state.exists:
            return update, True
        if files.at(state.folders[0], span.moment):
            # It was there before, only unreadable, and is not to be wrecked again.
            return update, False
        if update.top and state.folders[1] != state.folders[2]:
            # A linked worktree is a workspace of its own.
            return update, False
        is_unused = span.reversal.certain and state.local() == source.local()
        if not (is_unused and planner.is_unpublished(span.reversal) and self._may_remove(state)):
            planner.stays.append(GitCause.REPOSITORY_STAYS())
            return update, False
        planner.state = GitState()
        remove = update.remove if update.rebuild else update.old
        return Update(top=update.top, remove=remove, old=GitState(), new=GitState()), True

    def _may_remove(self, state: GitState) -> bool:
        """Only what no worktree depends on, and what can be copied first."""
        pointer, files = state.folders[0], self._tracker.copies.files
        if os_path.isdir(os_path.join(self._workspace.root, pointer, b"worktrees")):
            return False
        uncopied = (file for file in files.uncopied() if paths.is_within(file.path, {pointer}))
        return sum(file.size for file in uncopied) <= self._workspace.held.room()


def _continues(first: Reversal, second: Reversal) -> bool:
    """A repository is rebuilt just as it was deleted, which is how its submodules expect it."""
    exists = first.source.exists and first.target.exists and second.target.exists
    return exists and (first.target, first.certain) == (second.source, second.certain)


def _pair_moves(selection: GitSelection) -> None:
    """A repository that goes from one place and comes in another is moved, and needs no copy."""
    updates = selection.updates
    for leaving, coming in permutations(range(len(updates)), 2):
        old, new = updates[leaving], updates[coming]
        if old.parked or new.parked or old.rebuild or new.remove or not new.rebuild:
            continue
        if old.remove and old.remove.local() == new.old.local():
            parked = b".backtrail-tmp-" + os.urandom(6).hex().encode()
            updates[leaving], updates[coming] = (replace(u, parked=parked) for u in (old, new))
            dot_git = paths.join(new.top, b".git")
            selection.lost = [loss for loss in selection.lost if loss[0] != dot_git]


def _within(
    top: bytes, tops: set[bytes], only: Callable[[bytes], bool] | None
) -> Callable[[bytes], bool]:
    if only:
        return lambda path: only(paths.join(top, path))
    return lambda path: paths.is_within(paths.join(top, path), tops)


def _moves_more_than_the_index(span: _Span) -> bool:
    source, target = span.reversal[:2]
    return (source.head, source.refs, source.stash) != (target.head, target.refs, target.stash)


def _reverse(planner: Planner, span: _Span, questions: GitQuestions) -> bool:
    source, target, _, certain = span.reversal
    if source.local() == target.local():
        return planner.state.head == target.head and planner.state.operation == target.operation
    if not planner.state.exists:
        planner.stays.append(GitCause.REPOSITORY_GONE())
        return False
    if not certain:
        left = replace(
            target,
            refs={name: id for name, id in target.refs.items() if name in source.refs},
            stash=tuple(entry for entry in target.stash if entry in source.stash),
        )
        lines = describe(questions.git, left, source, rewinding=False)
        planner.stays += (GitCause.UNCERTAIN(change=line) for line in lines)
    return planner.reverse(span.reversal)


def _is_move(reversal: Reversal) -> bool:
    source, target = reversal[:2]
    return source.exists and target.exists and source.folders[1] != target.folders[1]


def _new_worktrees(reversal: Reversal) -> list[bytes]:
    source, target, _, certain = reversal
    return [name for name in source.worktrees if certain and name not in target.worktrees]


def _note_worktrees(planner: Planner, span: _Span, repository: Repository) -> None:
    # One that a rewind made again is in the files' plan.
    if not span.forward and any(change.step for change in span.changes):
        for name in _new_worktrees(span.reversal):
            if top := worktree_named(repository.common, name):
                planner.stays.append(GitCause.WORKTREE_STAYS(quoted=shlex.quote(os.fsdecode(top))))


def _note_pushes(planner: Planner, span: _Span) -> None:
    planner.stays += (GitCause.PUSH_STAYS(name=short(name)) for name in span.reversal.pushed)
    if not span.forward:
        planner.lost += (unpack_message(loss) for c in span.changes for loss in c.facts.losses)
