"""Weighs the evidence on each change made while a step ran. docs/attribution.md has the rules."""

import bisect
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from backtrail import os_path, paths
from backtrail.capture import databases
from backtrail.capture.workspace import OpenWorkspace
from backtrail.platform.process_activity import Activity, Level, Process
from backtrail.privacy.names import has_secret_name
from backtrail.record import editors
from backtrail.record.activity_log import (
    PERSONAL_PROGRAMS,
    SAME_TIME,
    ActivityLog,
    ChangeTime,
    moment_of,
)
from backtrail.record.other_writers import written_by_others
from backtrail.store.changes import Change, Standing
from backtrail.store.nodes import is_folder
from backtrail.store.steps import Step
from backtrail.store.trees import Difference

_QUICK_SECONDS = 1.0
_EDGE_SECONDS = 0.3
"""A command's own changes gather at its start and its end."""
_BURST_FILES, _BURST_SECONDS = 3, 0.15
_ANSWER_SECONDS = 0.5
_YOUNG_SECONDS = 2
_HOOK_EXIT_SECONDS = 0.1
_GIT_WRITE_SECONDS = 0.1
_DISK_WAIT_SECONDS = 0.25
_DAEMON_CLIENT = re.compile(
    rb"\b(docker|podman|nerdctl|kubectl|vagrant|gradlew?|bazel(isk)?|buck2?|mvnd|sbtn?|nx|ssh|sudo)\b"
)


class Owner(Enum):
    STEP = auto()
    OUTSIDE = auto()
    UNCERTAIN = auto()


@dataclass
class Writers:
    """Who was active at one moment."""

    step: Level
    caller: Level
    """Of the process that reported the step, if that may write the files itself."""
    is_step_quiet: bool
    others: dict[Process, Level]
    quiet_others: dict[Process, Level]
    person: Level
    """Of the quiet others, the editors, the shells, and the commands just started from one."""


def _most(levels: Iterable[Level]) -> Level:
    return max(levels, default=Level.IDLE)


class Evidence:
    def __init__(
        self, workspace: OpenWorkspace, log: ActivityLog, step: Step, changes: Sequence[Change]
    ) -> None:
        self._workspace = workspace
        self._log = log
        self._step = step
        self._changes = [change for change in changes if change.standing != Standing.UNCOVERED]
        self._ended = step.ended or step.started
        self._is_long = self._ended - step.started >= _QUICK_SECONDS
        self._cursor = workspace.snapshotter.cursor()
        self._traces = editors.EditorTraces(workspace, log, self._cursor, step.started)
        self._writers_at: dict[tuple[float, float, bool], Writers] = {}

    def owners(self) -> dict[Change, Owner]:
        step = self._step
        if step.edits and not self._is_long:
            return {}
        if self._is_long or not all(self._is_meant(change.path) for change in self._changes):
            self._log.catch_up()
        found: dict[Change, Owner] = {}
        with self._cursor:
            for change in self._changes:
                if not _is_of_folder(change):
                    found[change] = self._owner(change)
            self._settle_editors_files(found)
            _settle_databases(found)
            _settle_moves(found)
            self._settle_folders(found)
        return found

    def is_others_git_change(self, at: float) -> bool:
        """Whether someone else was writing files then, and the step was not."""
        step, log = self._step, self._log
        if not self._is_long or step.writer != "children":
            return False
        log.catch_up()
        moment = ChangeTime(at - _GIT_WRITE_SECONDS, at, has_new_bytes=True)
        if not (log.covers(moment.first) and log.has_sampled(step.id, moment.first)):
            return False
        writers = self._writers(moment, of_ignored=False)
        is_others = writers.step < log.level_of_new_file <= _most(writers.others.values())
        return is_others and self._is_step_sampled and not self._uses_daemon

    def _owner(self, change: Change) -> Owner:
        if change.path in self._others_outside:
            return Owner.OUTSIDE
        if self._step.writer == "anyone":
            return Owner.STEP
        verdicts = {self._owner_at(change, *moment) for moment in self._moments(change)}
        if _is_ignored(change) and len(verdicts) > 1:
            verdicts.discard(Owner.UNCERTAIN)
        return verdicts.pop() if len(verdicts) == 1 else Owner.UNCERTAIN

    @cached_property
    def _others_outside(self) -> set[bytes]:
        """Of the files outside the workspace that the command only mentions."""
        mentioned = (
            Difference(change.path, change.before, change.after)
            for change in self._changes
            if os_path.isabs(change.path) and change.after and not self._is_meant(change.path)
        )
        found = list(mentioned)
        return written_by_others(self._workspace, found, [self._step]) if found else set()

    def _moments(self, change: Change) -> list[tuple[ChangeTime, bool]]:
        """Each time that the path changed for this one change, and whether that time is exact."""
        times = self._times_by_path[change.path]
        earlier = max((at for at in times if at < change.time), default=self._step.started - 0.01)
        last = moment_of(self._cursor, change.path) if change.after else None
        is_last = change.time == times[-1]
        moments = [
            moment
            for moment in self._log.moments_during(self._step.id, change.path)
            if moment.last > earlier + SAME_TIME
            and (is_last or moment.first < change.time + SAME_TIME)
        ]
        if last and abs(last.last - change.time) < SAME_TIME:
            moments = [m for m in moments if m.has_new_bytes or not last.is_near([m], 0.1)]
            moments += [] if last.is_near(moments, 0.1) else [last]
        for folder in paths.ancestors(change.path) if not moments else ():
            if folder in self._times_by_path and (moments := self._log.moments(folder)[-1:]):
                break
        if change.origin or change.standing == Standing.ARRIVED:
            # Its bytes may be new too, but a move alone would have brought them here.
            moments = [ChangeTime(m.last, m.last, has_new_bytes=False) for m in moments]
        guess = ChangeTime(change.time, change.time, has_new_bytes=False)
        return [(moment, True) for moment in moments] or [(guess, False)]

    def _owner_at(self, change: Change, moment: ChangeTime, is_exact: bool) -> Owner:
        step, path, log = self._step, change.path, self._log
        is_sampled = log.covers(moment.first) and log.has_sampled(step.id, moment.first)
        is_plain = self._is_meant(path) and not self._is_long
        if is_exact and is_sampled and not is_plain and self._is_step_sampled:
            return self._owner_by_writers(change, moment)
        if self._was_saved(path, moment):
            return Owner.UNCERTAIN if self._is_meant(path) else Owner.OUTSIDE
        if self._is_meant(path):
            return Owner.STEP
        is_likely = path in step.targets or self._is_in_a_rush(moment)
        if self._traces.is_open(path):
            return Owner.UNCERTAIN if is_likely or step.writer == "caller" else Owner.OUTSIDE
        is_steps = is_likely or _is_ignored(change) or step.writer == "caller"
        return Owner.STEP if is_steps else Owner.UNCERTAIN

    def _owner_by_writers(self, change: Change, moment: ChangeTime) -> Owner:
        path, needed = change.path, self._level_needed(change, moment)
        writers = self._writers(moment, of_ignored=_is_ignored(change))
        others = [process for process, level in writers.others.items() if level >= needed]
        was_saved, is_meant = self._was_saved(path, moment), self._is_meant(path)
        if max(writers.step, writers.caller) < needed:
            if was_saved or self._traces.is_open(path):
                return Owner.OUTSIDE
            return self._owner_if_step_did_not_write(change, moment, others)
        person = writers.person
        own = max(writers.step, writers.caller)
        if was_saved:
            is_contested = is_meant or (own == Level.DIRTIED_PAGES and person < own)
            return Owner.UNCERTAIN if is_contested else Owner.OUTSIDE
        if is_meant:
            return Owner.STEP
        if _is_ignored(change) and self._is_servers(change, moment, writers, needed):
            return Owner.OUTSIDE
        if moment.has_new_bytes and person > own:
            return Owner.OUTSIDE if self._is_long or self._traces.is_open(path) else Owner.UNCERTAIN
        if person >= needed and (self._is_long or self._traces.is_open(path)):
            return Owner.UNCERTAIN
        if writers.caller >= needed or _is_ignored(change):
            return Owner.STEP
        if moment.has_new_bytes and own < self._log.level_of_new_file and self._is_in_burst(moment):
            # Printing does not account for several files.
            return Owner.UNCERTAIN if self._is_long else Owner.STEP
        is_steps = writers.is_step_quiet or self._is_in_a_rush(moment)
        return Owner.STEP if is_steps else Owner.UNCERTAIN

    def _owner_if_step_did_not_write(
        self, change: Change, moment: ChangeTime, others: list[Process]
    ) -> Owner:
        """It may still have had a daemon do the work."""
        by_person = any(process.name in PERSONAL_PROGRAMS for process in others)
        if self._uses_daemon and not by_person:
            is_likely = self._is_in_a_rush(moment) or self._step.names(change.path)
            return Owner.STEP if is_likely or _is_ignored(change) else Owner.UNCERTAIN
        around = ChangeTime(moment.first - _ANSWER_SECONDS, moment.last + _ANSWER_SECONDS, False)
        if not _is_ignored(change):
            if not by_person and self._may_have_written_unseen(change.path, moment):
                return Owner.UNCERTAIN
            # Outside the workspace, what is not the step's would leave no record.
            is_doubtful = self._is_in_burst(moment) or (
                os_path.isabs(change.path) and self._writers(around, False).step > Level.RAN
            )
            return Owner.UNCERTAIN if is_doubtful and not others else Owner.OUTSIDE
        if by_person or (others and not has_secret_name(paths.split(change.path)[1])):
            return Owner.OUTSIDE
        # A client runs to send its request, and again when the answer comes.
        near, is_last = self._writers(around, False), self._ended - around.last < _ANSWER_SECONDS
        if near.step and (near.is_step_quiet or is_last or self._is_in_a_rush(moment)):
            return Owner.STEP
        return Owner.OUTSIDE if others else Owner.UNCERTAIN

    def _may_have_written_unseen(self, path: bytes, moment: ChangeTime) -> bool:
        """A write is dated before it waits for a busy disk, and counted after."""
        if not (moment.has_new_bytes and self._writers(moment, of_ignored=False).step > Level.IDLE):
            return False
        after = ChangeTime(moment.last, moment.last + _DISK_WAIT_SECONDS, has_new_bytes=True)
        needed = self._log.level_of_new_file
        return self._is_meant(path) or self._writers(after, of_ignored=False).step >= needed

    def _is_servers(
        self, change: Change, moment: ChangeTime, writers: Writers, needed: Level
    ) -> bool:
        """Of an ignored file that changed while both the step and something else were writing."""
        servers = {p for p, n in writers.others.items() if p.is_in_workspace and n >= needed}
        servers = {process for process in servers if process.name not in PERSONAL_PROGRAMS}
        if not servers or needed == Level.RAN or has_secret_name(paths.split(change.path)[1]):
            return False
        if self._changed_without_step(change.path):
            return True
        # A server that is otherwise quiet has just written something, and nothing else shows what.
        return not servers.isdisjoint(writers.quiet_others) and not any(
            moment.is_near(moments, 0.02) for moments in self._moments_of_others_files
        )

    def _changed_without_step(self, path: bytes) -> bool:
        moments = (m for at in databases.unit_of(path) for m in self._log.moments(at))
        return any(
            m.has_new_bytes and self._writers(m, of_ignored=True).step < self._log.level_of_new_file
            for m in moments
        )

    @cached_property
    def _moments_of_others_files(self) -> list[list[ChangeTime]]:
        changed = self._log.changed_since(self._step.started)
        return [
            [moment for moment in moments if moment.has_new_bytes]
            for path, moments in changed.items()
            if os_path.lexists(os_path.join(self._workspace.root, path))
            if path not in self._times_by_path or self._changed_without_step(path)
        ]

    def _level_needed(self, change: Change, moment: ChangeTime) -> Level:
        """The least that whoever made the change must have done."""
        if not moment.has_new_bytes:
            return Level.RAN
        # Edit tools write whole files. A command may add to a page that is still dirty.
        is_rewritten = change.before and not self._step.edits
        is_repeated = len(self._log.moments(change.path)) > 1 and not self._step.edits
        if is_rewritten or is_repeated or os_path.isabs(change.path):
            return Level.CALLED_WRITE
        return self._log.level_of_new_file

    def _is_steps(self, activity: Activity, of_ignored: bool = False) -> bool:
        """A server that the agent started earlier has ignored files of its own, like any other."""
        process, step = activity.process, self._step
        if process.pid == step.pid:
            return activity.by_children
        is_earlier = of_ignored and step.command and process.born < step.started
        is_server = is_earlier and process.name not in PERSONAL_PROGRAMS
        return step.pid in process.below and not (process.is_hook or is_server)

    def _writers(self, moment: ChangeTime, of_ignored: bool) -> Writers:
        key = (round(moment.first, 3), round(moment.last, 3), of_ignored)
        if key not in self._writers_at:
            self._writers_at[key] = self._find_writers(moment, of_ignored)
        return self._writers_at[key]

    def _find_writers(self, moment: ChangeTime, of_ignored: bool) -> Writers:
        own = caller = Level.IDLE
        others: dict[Process, Level] = defaultdict(lambda: Level.IDLE)
        for activity in self._log.activities(moment.first, moment.last):
            process, level = activity.process, activity.level
            if self._is_steps(activity, of_ignored):
                own = max(own, level)
            elif process.pid != self._step.pid and not process.is_hook:
                others[process] = max(others[process], level)
            if process.pid == self._step.pid and self._step.writer == "caller":
                caller = max(caller, level)
        quiet = {
            process: level
            for process, level in others.items()
            if self._log.is_process_quiet(moment, level, process)
        }
        is_quiet = self._log.is_quiet(moment, own, lambda a: self._is_steps(a, of_ignored))
        person = _most(n for process, n in quiet.items() if _is_persons(process, n, moment))
        return Writers(own, caller, is_quiet, others, quiet, person)

    @cached_property
    def _is_step_sampled(self) -> bool:
        """Unless something ran below its host, the command ran out of sight, or is over at once."""
        step = self._step
        return step.writer == "caller" or any(
            self._is_steps(activity)
            for sample in self._log.samples(step.started, self._ended)
            for activity in sample.activities
            if not activity.by_children or sample.start > step.started + _HOOK_EXIT_SECONDS
        )

    @cached_property
    def _uses_daemon(self) -> bool:
        """By the command's text, or by a program that it ran."""
        activities = self._log.activities(self._step.started, self._ended)
        names = {activity.process.name for activity in activities if self._is_steps(activity)}
        return any(map(_DAEMON_CLIENT.search, [self._step.command.encode(), *names]))

    def _is_meant(self, path: bytes) -> bool:
        step = self._step
        return step.edits or paths.is_within(path, step.written)

    def _was_saved(self, path: bytes, moment: ChangeTime) -> bool:
        return (self._is_long or not self._is_meant(path)) and self._traces.was_saved(path, moment)

    def _is_in_a_rush(self, moment: ChangeTime) -> bool:
        """In a quick step, at either end of a longer one, or in a burst."""
        started, ended = self._step.started, self._ended
        is_inside = started + _EDGE_SECONDS < moment.last < ended - _EDGE_SECONDS
        return not self._is_long or not is_inside or self._is_in_burst(moment)

    def _is_in_burst(self, moment: ChangeTime) -> bool:
        first = bisect.bisect_left(self._source_times, moment.first - _BURST_SECONDS)
        last = bisect.bisect_right(self._source_times, moment.last + _BURST_SECONDS)
        return last - first >= _BURST_FILES

    @cached_property
    def _source_times(self) -> list[float]:
        return sorted(
            change.time
            for change in self._changes
            if not (
                _is_ignored(change) or _is_of_folder(change) or editors.edited_file(change.path)
            )
        )

    @cached_property
    def _times_by_path(self) -> dict[bytes, list[float]]:
        times: dict[bytes, list[float]] = {}
        for change in self._changes:
            times.setdefault(change.path, []).append(change.time)
        return times

    def _settle_editors_files(self, found: dict[Change, Owner]) -> None:
        """They are the step's only if it named, moved or plainly deleted them."""
        made = set()
        for change, owner in found.items():
            path, edited = change.path, editors.edited_file(change.path)
            if edited is None or change.origin or path in self._step.targets:
                continue
            is_backup = (
                path.endswith(b"~") and owner is Owner.STEP and not self._traces.is_open(edited)
            )
            is_deleted = change.after is None and path not in made and owner is Owner.STEP
            is_copied = not paths.is_within(path, self._new_folders) or owner is Owner.OUTSIDE
            if not (is_backup or is_deleted) and is_copied:
                found[change] = Owner.OUTSIDE
                made.add(path)

    @cached_property
    def _new_folders(self) -> set[bytes]:
        return {c.path for c in self._changes if c.before is None and is_folder(c.after)}

    def _settle_folders(self, found: dict[Change, Owner]) -> None:
        """A folder goes with what is in it. Rolling back never removes one that holds more."""
        inside: dict[bytes, set[Owner]] = defaultdict(set)
        for change, owner in found.items():
            for folder in paths.ancestors(change.path):
                inside[folder].add(owner)
        for change in filter(_is_of_folder, self._changes):
            if owners := inside.get(change.path):
                order = (Owner.STEP, Owner.UNCERTAIN, Owner.OUTSIDE)
                found[change] = next(owner for owner in order if owner in owners)
            elif not self._log.moments(change.path) or self._owner(change) is not Owner.OUTSIDE:
                found[change] = Owner.STEP
            else:
                found[change] = Owner.OUTSIDE


def _settle_databases(found: dict[Change, Owner]) -> None:
    """A database and its sidecars have one owner."""
    of_main = {(change.path, change.snapshot): owner for change, owner in found.items()}
    for change, owner in found.items():
        found[change] = of_main.get((databases.main_file(change.path), change.snapshot), owner)


def _settle_moves(found: dict[Change, Owner]) -> None:
    """One end of a move cannot go back without the other."""
    by_place = {(change.path, change.snapshot): change for change in found}
    for change in found:
        source = by_place.get((change.origin or b"", change.snapshot))
        is_editors = editors.edited_file(change.path) or editors.edited_file(change.origin or b"")
        if source and not is_editors and found[source] is not found[change]:
            found[source] = found[change] = Owner.UNCERTAIN


def _is_persons(process: Process, level: Level, moment: ChangeTime) -> bool:
    """Merely running says little of an editor or its helpers, which stir at every change."""
    is_young = moment.last - process.born < _YOUNG_SECONDS
    is_known = process.is_in_workspace if is_young else process.name in PERSONAL_PROGRAMS
    return is_known and (process.has_terminal or level == Level.DIRTIED_PAGES)


def _is_of_folder(change: Change) -> bool:
    return all(is_folder(node) for node in (change.before, change.after) if node)


def _is_ignored(change: Change) -> bool:
    node = change.before or change.after
    return node is not None and node.ignored and not os_path.isabs(change.path)
