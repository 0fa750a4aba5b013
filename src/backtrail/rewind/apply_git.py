"""Carries out a rewind's updates to repositories: removals before the files, the rest after."""

from collections.abc import Callable, Sequence
from contextlib import closing

from msgspec.structs import replace

from backtrail import os_path, paths
from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import BacktrailError, explained
from backtrail.git.apply import Update, UpdateWriter, wait_for_locks
from backtrail.git.copies import write_below
from backtrail.git.plan_index import index_difference
from backtrail.git.questions import GitQuestions
from backtrail.git.rebuild import finish_removal, move_below, rebuild, remove_repository
from backtrail.git.state import GitState
from backtrail.record.git_states import GitTracker
from backtrail.rewind.apply import Problem
from backtrail.store.git import NOW
from backtrail.store.nodes import Kind
from backtrail.text.causes.git import GitCause


class GitApplier:
    """Every part may be run again after a crash."""

    def __init__(self, workspace: OpenWorkspace, tracker: GitTracker) -> None:
        self.problems: dict[bytes, Problem] = {}
        """For each `.git` that is not as planned, the first cause."""
        self._workspace = workspace
        self._tracker = tracker
        self._copies = tracker.copies

    def prepare(self, updates: Sequence[Update]) -> None:
        """Before anything is changed. Raises RefusedError while git holds a lock."""
        for update in updates:
            if self._workspace.is_recording():
                self._tracker.catch_up(resident=True)
            wait_for_locks(self._tracker.repository(update.top), update)
            if update.remove and not update.parked:
                pointer, uncopied = {update.remove.folders[0]}, self._copies.files.uncopied()
                self._copies.copy(file for file in uncopied if paths.is_within(file.path, pointer))

    def remove(self, updates: Sequence[Update]) -> None:
        for update in reversed(updates):
            if update.remove:
                self._attempt(update, self._remove)

    def write(self, updates: Sequence[Update], keep_stashes: bool) -> None:
        for update in updates:
            dropped = [entry for entry in update.old.stash if entry not in update.new.stash]
            if keep_stashes and dropped:
                update = replace(
                    update, new=replace(update.new, stash=(*dropped, *update.new.stash))
                )
                self.problems[paths.join(update.top, b".git")] = Problem(GitCause.STASH_NEEDED())
            if update.new.exists:
                self._attempt(update, self._write)

    def _attempt(self, update: Update, action: Callable[[Update], list[str]]) -> None:
        try:
            with explained():
                problems = action(update)
        except BacktrailError as error:
            problems = [error.message]
        if problems:
            self.problems[paths.join(update.top, b".git")] = Problem(problems[0], failed=True)

    def _remove(self, update: Update) -> list[str]:
        assert update.remove
        top, present = (
            paths.join(self._workspace.root, update.top),
            self._tracker.present(update.top),
        )
        finish_removal(top)
        if not present.exists or (update.rebuild and present.local() != update.remove.local()):
            return []
        if update.parked:
            move_below(self._workspace.root, present.folders[0], update.parked)
            return []
        pointer = {present.folders[0]}
        is_saved = not any(paths.is_within(f.path, pointer) for f in self._copies.files.uncopied())
        if present.local() != update.remove.local() or not is_saved:
            return [GitCause.REPOSITORY_STAYS()]
        remove_repository(top)
        return []

    def _write(self, update: Update) -> list[str]:
        root = self._workspace.root
        if update.parked and os_path.lexists(os_path.join(root, update.parked)):
            write_below(root, update.top, Kind.FOLDER, 0o755, ())
            move_below(root, update.parked, paths.join(update.top, b".git"))
        if update.rebuild:
            self.rebuild(update.top, update.old, update.rebuild)
        repository, present = (
            self._tracker.repository(update.top),
            self._tracker.present(update.top),
        )
        if not present.exists:
            return [GitCause.REPOSITORY_GONE()]
        return UpdateWriter(repository, update, present).run(self._copies)

    def rebuild(self, top: bytes, state: GitState, moment: int) -> None:
        """Unless git can read a repository there."""
        if not self._tracker.present(top).exists:
            rebuild(self._copies, self._workspace.root, state, moment)
        repository, present = self._tracker.repository(top), self._tracker.present(top)
        if not present.exists or present.head != state.head:
            return
        # A worktree's branch may have been deleted with it, and an index may have had no copy.
        wanted = present
        if state.commit and not present.commit:
            refs = present.refs | {state.head: state.commit}
            wanted = replace(present, commit=state.commit, refs=refs, staged=state.staged)
        elif not os_path.exists(repository.folder + b"/index"):
            wanted = replace(present, staged=state.staged if present.commit == state.commit else {})
        if wanted != present:
            with closing(GitQuestions(repository, present, self._copies, state, moment)) as asking:
                asking.missing({wanted.commit} - {b""})
                index = index_difference(asking, present, wanted)
            update = Update(top=top, old=present, new=wanted, index=index, borrow_since=moment)
            UpdateWriter(repository, update, present).run(self._copies)


def left_undone(tracker: GitTracker, updates: Sequence[Update]) -> dict[bytes, Problem]:
    """Call once the outcome is on record. Git can accept a change without making it."""
    return {
        paths.join(update.top, b".git"): Problem(GitCause.NOT_AS_PLANNED(), failed=True)
        for update in updates
        if update.is_left_undone(tracker.state_at(update.top, NOW - 1))
    }
