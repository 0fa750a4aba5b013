"""Gives a turn the changes that its hooks and background commands make after a step has ended."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache

from backtrail import paths
from backtrail.capture import databases
from backtrail.capture.workspace import OpenWorkspace
from backtrail.platform.file_clock import CLOCK_TICK
from backtrail.platform.folders import FolderCursor
from backtrail.platform.process_activity import Activity, Level, Process
from backtrail.record.activity_log import (
    HOOK_SECONDS,
    PERSONAL_PROGRAMS,
    SAME_TIME,
    ChangeTime,
    activity_log,
    moment_of,
)
from backtrail.record.editors import EditorTraces, edited_file
from backtrail.record.other_writers import is_log
from backtrail.record.running_commands import LeftCommand
from backtrail.store.changes import Change, Standing
from backtrail.store.nodes import is_folder
from backtrail.store.steps import Step

_YOUNG_SECONDS = 1.0


def file_later_work(
    workspace: OpenWorkspace, changes: list[Change], but: Step | None = None
) -> list[Change]:
    """Of changes that no running step owns. Returns the rest, which are outside changes."""
    log = activity_log(workspace)
    if not changes or not log.has_ended_steps():
        return changes
    log.catch_up()
    with FolderCursor(workspace.root) as cursor:
        return _file(workspace, changes, _Finder(workspace, cursor, but).as_owned)


def file_unsampled_work(
    workspace: OpenWorkspace, changes: list[Change], left: list[tuple[LeftCommand, bool]]
) -> list[Change]:
    """As `file_later_work`, when all that is known is that a command was still running.

    Only what it names is taken for its own. What else it may have destroyed is uncertain.
    """
    if not (changes and left):
        return changes
    steps = {step.id: step for step in workspace.steps.with_ids(c.step for c, _ in left)}
    origins = {change.origin for change in changes}
    unwritten = {id: _named_and_unchanged(workspace, step) for id, step in steps.items()}

    def as_owned(change: Change) -> Change | None:
        path, found = change.path, None
        moment = next(filter(None, map(cursor.change_time, (path, *paths.ancestors(path), b""))), 0)
        for command, has_ended in left if not edited_file(path) else ():
            if not (step := steps.get(command.step)) or step.ended is None:
                continue
            # It may have ended between a snapshot and the look at the processes.
            if not (command.pids or step.started < moment < command.looked - CLOCK_TICK):
                continue
            own = change._replace(entry=step.entry, step=step.id)
            is_harm = path not in origins and _may_be_harm(change, has_ended)
            if paths.is_within(path, unwritten[step.id]) and (is_harm or has_ended):
                return own
            if is_harm:
                found = own._replace(standing=Standing.UNCERTAIN)
        return found

    with FolderCursor(workspace.root) as cursor:
        return _file(workspace, changes, as_owned)


def _named_and_unchanged(workspace: OpenWorkspace, step: Step) -> frozenset[bytes]:
    """With the others it may be done, and the user may have taken them up."""
    changed = (change.path for change in workspace.changes.of_step(step.entry, step.id))
    return step.targets - {at for path in changed for at in (path, *paths.ancestors(path))} - {b""}


def _may_be_harm(change: Change, has_ended: bool) -> bool:
    """A command that goes on may be a server, which has files of its own and sees users work."""
    before = change.before
    if before is None or is_log(change.path):
        return False
    if change.after:
        return has_ended and before.ignored and not is_folder(before)
    return has_ended or _deletes_data(change)


def _deletes_data(change: Change) -> bool:
    """No server does, except for its databases' sidecars."""
    is_sidecar = databases.main_file(change.path) != change.path
    return bool(change.before and change.before.ignored) and not (change.after or is_sidecar)


def _file(
    workspace: OpenWorkspace, changes: list[Change], as_owned: Callable[[Change], Change | None]
) -> list[Change]:
    owned = {change: found for change in changes if (found := as_owned(change))}
    holders = {f: own for own in owned.values() for f in paths.ancestors(own.path)}
    for change in changes:
        if (own := holders.get(change.path)) and not (change.before and change.after):
            owned[change] = change._replace(entry=own.entry, step=own.step, time=own.time)
    add_to_turns(workspace, [owned[change] for change in changes if change in owned])
    return [change for change in changes if change not in owned]


def settle_hooks(workspace: OpenWorkspace, steps: list[Step]) -> None:
    """Call after a snapshot, when the host says that its hooks on these steps have finished."""
    for step in steps:
        step.are_hooks_settled = True
        workspace.steps.save(step)
        taken = list(_made_by_hooks(workspace, step))
        workspace.changes.delete(taken)
        add_to_turns(workspace, [c._replace(entry=step.entry, step=step.id) for c in taken])
        for id in {change.entry for change in taken}:
            if not workspace.changes.of_entries([id]):
                workspace.entries.delete(id)


def _made_by_hooks(workspace: OpenWorkspace, step: Step) -> Iterator[Change]:
    """Outside changes to the step's own files, soon after it and before the next step."""
    assert step.after and step.ended
    own = {change.path for change in workspace.changes.of_step(step.entry, step.id)}
    later = [change for change in workspace.changes.between(step.after) if change.path in own]
    if not later:
        return
    entries = workspace.entries.with_ids({change.entry for change in later})
    outside = {entry.id for entry in entries if entry.kind == "outside"}
    following = (s for s in workspace.steps.of_entries([step.entry]) if s.started > step.ended)
    last = next((s.before for s in following if s.before), later[-1].snapshot)
    log = activity_log(workspace)
    with FolderCursor(workspace.root) as cursor:
        traces = EditorTraces(workspace, log, cursor, step.ended)
        for change in later:
            moment = moment_of(cursor, change.path) or ChangeTime(change.time, change.time, False)
            is_soon = min(moment.last, change.time) < step.ended + HOOK_SECONDS
            writers = (a for a in log.activities(moment.first, moment.last) if a.level > Level.RAN)
            is_users = traces.was_saved(change.path, moment) or any(map(_is_person, writers))
            if change.entry not in outside or change.snapshot > last or is_users or not is_soon:
                own.discard(change.path)
            elif change.path in own:
                yield change


def add_to_turns(workspace: OpenWorkspace, changes: list[Change]) -> None:
    workspace.changes.add(changes)
    for turn in workspace.entries.turns_among({change.entry for change in changes}):
        # An older turn's span would take in the turns since.
        if not (turn.undone or workspace.entries.later_turns(turn)):
            workspace.entries.extend_to(turn.id, max(turn.after or 0, changes[-1].snapshot))


class _Finder:
    def __init__(self, workspace: OpenWorkspace, cursor: FolderCursor, but: Step | None) -> None:
        self._workspace = workspace
        self._log = activity_log(workspace)
        self._cursor = cursor
        self._traces = EditorTraces(workspace, self._log, cursor, self._log.since)
        self._but = but.id if but else None
        self._step = cache(lambda id: next(iter(workspace.steps.with_ids([id])), None))
        self._paths_of = cache(
            lambda entry: {change.path for change in workspace.changes.of_entries([entry])}
        )

    def as_owned(self, change: Change) -> Change | None:
        moments = self._moments(change)
        if edited_file(change.path) or not moments:
            return None
        found = [self._owner_at(change, moment) for moment in moments]
        if not (owners := [owner for owner in found if owner]):
            return None
        step = owners[-1][0]
        is_certain = len(owners) == len(found) and all(certain for _, certain in owners)
        change = change._replace(
            entry=step.entry,
            step=step.id,
            time=moments[-1].last,
            standing=change.standing if is_certain else Standing.UNCERTAIN,
        )
        latest = self._workspace.entries.latest_turn(step.session)
        if latest and latest.open and latest.id != step.entry and not step.names(change.path):
            # The agent is using an older shell.
            return change._replace(entry=latest.id, step=None)
        return change

    def _moments(self, change: Change) -> list[ChangeTime]:
        for path in (change.path, *paths.ancestors(change.path)):
            moments = [
                moment
                for moment in self._log.moments(path)
                if moment.first < change.time + SAME_TIME
            ]
            if last := moment_of(self._cursor, path):
                moments += [] if last.is_near(moments, 0.1) else [last]
            if moments:
                break
        if not any(self._log.covers(moment.first) for moment in moments):
            return []
        earlier = self._workspace.changes.of_path(change.path, change.snapshot)
        return [
            moment
            for moment in moments
            if not earlier or moment.last > earlier[-1].time + SAME_TIME
        ]

    def _owner_at(self, change: Change, moment: ChangeTime) -> tuple[Step, bool] | None:
        """The step, and whether that is certain."""
        log = self._log
        if not log.covers(moment.first) or self._traces.was_saved(change.path, moment):
            return None
        activities = list(log.activities(moment.first, moment.last))
        needed = Level.RAN if not moment.has_new_bytes else Level.CALLED_WRITE
        needed = log.level_of_new_file if needed > Level.RAN and not change.before else needed
        person = _level_of_people(activities)
        for activity in sorted(activities, key=lambda activity: -activity.level):
            if activity.level < max(needed, person) or activity.process.is_hook:
                continue
            if step := self._step_of_hook(activity, change, moment):
                return step, person < needed
            if step := self._step_of_command(activity, change, moment):
                is_alone = person < needed and activity.process.is_certain
                is_quiet = log.is_process_quiet(moment, activity.level, activity.process)
                return step, step.names(change.path) or (is_alone and is_quiet)
        if _deletes_data(change) and not is_log(change.path):
            # A deletion needs no write, so a busier person elsewhere does not explain it.
            person = _level_of_people(a for a in activities if a.process.is_in_workspace)
            for activity in activities:
                if activity.level >= person and (step := self._left_by(activity.process)):
                    return step, step.names(change.path)
        return None

    def _step_of_hook(self, activity: Activity, change: Change, moment: ChangeTime) -> Step | None:
        """A formatter is the host's child, and rewrites what the turn has just changed."""
        if not (span := self._log.step_ended_before(moment.last)):
            return None
        (id, agent, ended), process = span, activity.process
        is_reaped = process.pid == agent and activity.by_children
        is_new = process.below.get(agent, 0) > ended - _YOUNG_SECONDS
        if (is_reaped or is_new) and activity.level >= self._log.level_of_new_file:
            step: Step | None = self._step(id)
            if step and step.has_hooks and change.path in self._paths_of(step.entry):
                return step if self._workspace.entries.get(step.entry).open else None
        return None

    def _left_by(self, process: Process) -> Step | None:
        id = None if process.is_hook else self._log.step_that_started(process)
        step: Step | None = self._step(id) if id and id != self._but else None
        if step is None or step.edits or step.ended is None or process.ended <= step.ended:
            return None
        return step

    def _step_of_command(
        self, activity: Activity, change: Change, moment: ChangeTime
    ) -> Step | None:
        process, node = activity.process, change.before or change.after
        if (step := self._left_by(process)) is None:
            return None
        if step.names(change.path) and not (node and node.ignored):
            return step
        # A server or a watcher stirs at each of the user's saves, and has ignored files of its own.
        is_ending = process.ended - moment.last < _YOUNG_SECONDS
        is_brief = is_ending or moment.last - process.born < _YOUNG_SECONDS
        if node and node.ignored:
            is_own = change.path in step.targets or is_ending
            return step if is_own and not is_log(change.path) else None
        is_shell = process.name in PERSONAL_PROGRAMS
        has_written = moment.has_new_bytes and activity.level >= self._log.level_of_new_file
        return step if is_brief or is_shell or has_written else None


def _level_of_people(activities: Iterable[Activity]) -> Level:
    levels = (a.level for a in activities if _is_person(a) and not a.by_children)
    return max(levels, default=Level.IDLE)


def _is_person(activity: Activity) -> bool:
    return activity.process.name in PERSONAL_PROGRAMS and not activity.process.below
