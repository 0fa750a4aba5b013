"""Follows the state of a workspace's repositories, and files each change under its step."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby

from msgspec.structs import replace

from backtrail import os_path, paths
from backtrail.capture.workspace import OpenWorkspace
from backtrail.git.copies import GitCopies
from backtrail.git.describe import describe, in_folder, overwritten, pushed_refs, short
from backtrail.git.program import GitError
from backtrail.git.questions import GitQuestions
from backtrail.git.repository import Repository
from backtrail.git.state import GitState, as_values, from_values, read_state
from backtrail.platform.change_stamps import change_stamp, changed_at, settled_stamp
from backtrail.platform.file_clock import CLOCK_SLACK, CLOCK_TICK
from backtrail.platform.identity import birth_time
from backtrail.record.git_protection import GitProtection
from backtrail.record.model import Outcome
from backtrail.store.git import NOW, Facts, GitChange, GitHistory
from backtrail.store.steps import Step
from backtrail.text.causes.git import GitCause
from backtrail.text.message import pack_message

_QUICK_SECONDS = 1.0
_LAST_ACT_SECONDS = 0.5
"""A long command that does not name git owns a change only if it ended this soon afterwards."""
_MAY_WRITE = re.compile(
    r"\b(gh|glab|jj)\s|\bgit\b(?!\s+(status|diff|log|show|grep|blame|ls-files|rev-parse)\b)"
)


def concerns_git(step: Step) -> bool:
    return not (step.edits or step.confined) or any(
        b".git" in path.split(b"/") for path in step.targets
    )


def _names_git(step: Step) -> bool:
    return not step.command or _MAY_WRITE.search(step.command) is not None


class GitTracker:
    def __init__(self, workspace: OpenWorkspace) -> None:
        self.history = GitHistory(workspace.database, workspace.id)
        self._workspace = workspace

    @cached_property
    def protection(self) -> GitProtection:
        return GitProtection(self._workspace)

    @property
    def copies(self) -> GitCopies:
        return self.protection.copies

    def catch_up(self, resident: bool) -> None:
        self.protection.catch_up(resident)

    def release(self) -> None:
        self.protection.release()

    def copy_in_background(self) -> bool:
        """Whether that is under way."""
        return self.protection.copy_in_background(self.history.latest_moment())

    def protect(self, resident: bool) -> bool:
        """Before a step. Whether anything may have been copied."""
        return self.protection.protect(self, resident)

    def repository(self, top: bytes) -> Repository:
        return Repository(paths.join(self._workspace.root, top), self._workspace.places)

    def state_at(self, top: bytes, moment: int) -> GitState:
        return from_values(self.history.values(top, moment))

    def present(self, top: bytes) -> GitState:
        """It stores nothing. Raises GitError if git is missing or does not answer."""
        if _are_current(self.history.sources().get(top)):
            return self.state_at(top, NOW - 1)
        return self._read(top)[0]

    def _read(self, top: bytes) -> tuple[GitState, dict[bytes, bytes]]:
        sources: dict[bytes, bytes] = {}

        def watch(*watched: bytes) -> None:
            sources.update((path, settled_stamp(path)) for path in watched if path not in sources)

        try:
            return read_state(self.repository(top), self._workspace.root, watch), sources
        except GitError as error:
            if not error.is_verdict:
                raise
        except OSError:
            pass
        return GitState(), sources

    def observe(self) -> None:
        """Whatever has changed is the doing of a running step, or else of nobody on record."""
        if not (tops := self._changed_tops()):
            return
        steps = list(filter(concerns_git, self._workspace.steps.running()))
        found = self._record(tops, since=min((step.started for step in steps), default=0))
        if not steps:
            return
        likely = list(filter(_names_git, steps)) or steps
        step = likely[-1]
        with self._workspace.database.transaction():
            for change in found:
                change.facts.shared = any(other.entry != step.entry for other in likely)
                self.history.add_change(change._replace(entry=step.entry, step=step.id))
        since = self.history.latest_moment(min(step.entry for step in steps) - 1)
        self.protection.rescue(self, tops, since)

    def observe_rewind(self, entry: int, planned: Mapping[bytes, GitState]) -> None:
        """Where a repository is not just as planned, someone else may have been at work too."""
        for change in self._record(self._changed_tops(), since=0):
            if change.top in planned:
                state = self.state_at(change.top, change.after)
                self._add(
                    change._replace(entry=entry), state.local() == planned[change.top].local()
                )

    def _changed_tops(self) -> list[bytes]:
        known, seen = self.history.sources(), self._workspace.coverage.tops()
        return sorted(top for top in {b"", *known, *seen} if not _are_current(known.get(top)))

    def _record(self, tops: list[bytes], since: float) -> list[GitChange]:
        """Stores a moment. A repository counts as created only if it is younger than `since`."""
        history, read = self.history, {}
        for top in tops:
            try:
                read[top] = self._read(top)
            except GitError:
                # What is found once git answers again cannot be put down to any one step.
                history.forget_sources(top)
        if not read:
            return []
        changes = []
        with self._workspace.database.transaction():
            olds = {top: self._caught_up(top, state) for top, (state, _) in read.items()}
            known, before, after = history.sources(), history.latest_moment(), history.add_moment()
            gone = [olds[top].local() for top, (state, _) in read.items() if not state.exists]
            for top, (state, sources) in read.items():
                old = olds[top]
                history.set_values(top, after, as_values(state))
                history.set_sources(top, sources)
                self.protection.note(
                    {*old.folders, *state.folders, paths.join(top, b".git")}, after
                )
                is_known = old.exists and top in known
                born = birth_time(os_path.join(self._workspace.root, top, b".git")) / 1e9
                is_arrival = not old.exists and (state.local() in gone or born > since - CLOCK_TICK)
                if old != state and (is_known or is_arrival):
                    moved = sources.items() - known.get(top, {}).items()
                    # Stamps follow links, so a new link to an old repository shows only by birth.
                    at = max([born, *(changed_at(stamp) for _, stamp in moved)])
                    # A deletion or a move leaves no time of its own.
                    at = at if state.exists and (old.exists or state.local() not in gone) else 0
                    changes.append(GitChange(0, 0, None, top, before, after, Facts(time=at)))
                if top and not os_path.lexists(os_path.join(self._workspace.root, top)):
                    history.forget_sources(top)
        return changes

    def _caught_up(self, top: bytes, state: GitState) -> GitState:
        """The last state on record, once the moves of other worktrees' branches have joined it.

        Those are the other workspaces' to record, and belong to no step here.
        """
        old = self.state_at(top, self.history.latest_moment())
        refs = state.own_refs().items()
        moved = {
            name: id for name, id in refs if name != state.head and old.refs.get(name, id) != id
        }
        with suppress(GitError):
            if moved:
                asked = GitQuestions(self.repository(top), state, self.copies, old, 0)
                if theirs := {n: moved[n] for n in asked.checked_out_elsewhere if n in moved}:
                    old = replace(old, refs=old.refs | theirs)
                    self.history.set_values(top, self.history.add_moment(), as_values(old))
        return old

    def settle(
        self, step: Step, outcome: Outcome, ended: float | None, is_others: Callable[[float], bool]
    ) -> None:
        """At a step's end: keep what it can have done, in as few changes as possible."""
        self.observe()
        pieces = self.history.changes_of_step(step.entry, step.id)
        if not pieces:
            return
        self.history.delete_changes(pieces)
        for piece in pieces:
            piece.facts.time = piece.facts.time or step.ended or 0
        timely = [p for p in pieces if p.facts.time > step.started - CLOCK_SLACK]
        is_quick = ended is not None and ended - step.started < _QUICK_SECONDS
        is_likely = _names_git(step) or step.edits or is_quick
        others = {piece.facts.time for piece in timely if is_others(piece.facts.time)}
        timely.sort(key=lambda piece: piece.top)
        for _, of_top in groupby([] if outcome.denied else timely, key=lambda piece: piece.top):
            for change in self._joined(list(of_top), ended, others):
                at = change.facts.time
                is_certain = (
                    ended is not None
                    and not (step.late or outcome.uncertain or change.facts.shared)
                    and at <= ended + CLOCK_SLACK
                    and at not in others
                    and (is_likely or ended - at < _LAST_ACT_SECONDS)
                )
                self._add(change, is_certain, step)

    def _joined(
        self, pieces: Sequence[GitChange], ended: float | None, others: set[float]
    ) -> list[GitChange]:
        """`others` has the times of the pieces that someone else seems to have made."""
        joined = [pieces[0]]
        for piece in pieces[1:]:
            last = joined[-1]
            is_later = (
                ended is not None and last.facts.time <= ended + CLOCK_SLACK < piece.facts.time
            )
            is_apart = is_later or (last.facts.time in others) != (piece.facts.time in others)
            if is_apart or self.state_at(last.top, last.after) != self.state_at(
                last.top, piece.before
            ):
                joined.append(piece)
            else:
                piece.facts.shared |= last.facts.shared
                joined[-1] = piece._replace(before=last.before)
        return joined

    def _add(self, change: GitChange, is_certain: bool, step: Step | None = None) -> None:
        top, facts = change.top, change.facts
        old, new = self.state_at(top, change.before), self.state_at(top, change.after)
        git = self.repository(top).git if new.exists else None
        lines = list(describe(git, old, new, rewinding=step is None))
        if step and git:
            facts.pushed = pushed_refs(git, old, new, step.command, step.started)
            lines += [GitCause.PUSHED(name=short(name)) for name in facts.pushed]
            facts.losses = list(map(pack_message, overwritten(git, old, new, facts.pushed)))
        facts.certain = is_certain
        facts.summary = [pack_message(in_folder(top, line)) for line in lines]
        if old != new:
            self.history.add_change(change)


def _are_current(sources: dict[bytes, bytes] | None) -> bool:
    return sources is not None and all(change_stamp(p) == stamp for p, stamp in sources.items())
