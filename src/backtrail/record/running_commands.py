"""Which of a turn's commands still run, and so may change files after it is rolled back."""

import re
import time
from collections.abc import Iterable
from itertools import islice

from msgspec import Struct, field

from backtrail import os_path
from backtrail.capture.workspace import OpenWorkspace
from backtrail.platform.commands_left import Tree, stop_trees, trees_born_after
from backtrail.platform.running import ancestors_of, command_line
from backtrail.record.activity_log import BIRTH_SLACK, activity_log
from backtrail.record.model import RunningCommand
from backtrail.store.sessions import SessionState
from backtrail.store.steps import Step

_OWN_PROGRAM = re.compile(r"(^|/)backtrail(/relay\.py)?$|^backtrail\.[\w.]+$")
_RECENT_TURNS = 20


class LeftCommand(Struct, frozen=True):
    """What a step had running, when a snapshot last looked."""

    step: int
    pids: list[int]
    looked: float


class _LeftCommands(SessionState, tag="commands left"):
    """In the store, since a command can outlive every process of ours."""

    commands: list[LeftCommand] = field(default_factory=list)


def note_left_commands(workspace: OpenWorkspace, running: Iterable[Step]) -> None:
    """Call straight after a snapshot. What a step's last one finds has been left running."""
    for step in running:
        if step.command and step.pid and not _is_followed(workspace, step.id):
            _note(workspace, step)


def note_followed_commands(workspace: OpenWorkspace, ended: Step) -> None:
    """What samples follow is stored too, since it may outlive the service that takes them."""
    is_followed = ended.command and _is_followed(workspace, ended.id)
    if is_followed and ended.id in activity_log(workspace).left_running().values():
        _note(workspace, ended)


def _is_followed(workspace: OpenWorkspace, step: int) -> bool:
    return workspace.snapshotter.watching and activity_log(workspace).has_followed(step)


def _note(workspace: OpenWorkspace, step: Step) -> None:
    pids = [tree.pid for tree in trees_born_after(step.started) if _may_be_of(tree, step)]
    known = workspace.sessions.state(step.session, _LeftCommands).commands
    commands = [command for command in known if command.step != step.id]
    commands.append(LeftCommand(step.id, pids, time.time()))
    with workspace.database.transaction():
        workspace.sessions.save_state(step.session, _LeftCommands(commands))


def review_left_commands(workspace: OpenWorkspace) -> list[tuple[LeftCommand, bool]]:
    """Those that may have worked unsampled since the last snapshot, and whether each has ended."""
    turns = islice(workspace.entries.turns_in_effect(None), _RECENT_TURNS)
    found = []
    for session in {turn.session for turn in turns if turn.session}:
        known, still = workspace.sessions.state(session, _LeftCommands).commands, []
        for command in known:
            alive = [pid for pid in command.pids if command_line(pid)]
            if not _is_followed(workspace, command.step):
                found.append((command, not alive))
            if alive == command.pids:
                still += [command] if alive else []
            else:
                still.append(LeftCommand(command.step, alive, time.time()))
        # A snapshot that looked at only some paths has not seen what they did.
        if still != known and workspace.snapshotter.is_whole:
            with workspace.database.transaction():
                workspace.sessions.save_state(session, _LeftCommands(still))
    return sorted(found, key=lambda item: item[0].step)


def _may_be_of(tree: Tree, step: Step) -> bool:
    if _is_backtrail(tree):
        return False
    if tree.marked_by == step.pid:
        return True
    if not _runs_part_of(tree, step.command):
        return False
    above = ancestors_of(tree.pid)
    # An orphan is adopted by init, or by a service manager just below it.
    return step.pid in above or (tree.marked_by is None and len(above - {0}) <= 2)


def running_commands(workspace: OpenWorkspace, turns: Iterable[int]) -> list[RunningCommand]:
    steps = [step for step in workspace.steps.of_entries(turns) if step.command and step.pid]
    log = activity_log(workspace)
    log.catch_up()
    seen = {process.pid: (step, process) for process, step in log.left_running().items()}
    with_processes = {step for step, _ in seen.values()}
    steps = [step for step in steps if step.id in with_processes or not log.has_followed(step.id)]
    if not steps:
        return []
    found: dict[int, tuple[Tree, RunningCommand]] = {}
    for tree in trees_born_after(min(step.started for step in steps)):
        for step in steps if not _is_backtrail(tree) else ():
            id, process = seen.get(tree.pid, (None, None))
            is_marked = tree.marked_by == step.pid and (_is_born_in(tree, step) or id == step.id)
            is_child = tree.parent == step.pid and _is_born_in(tree, step)
            # A host starts helpers of its own at any time, such as a language server.
            if is_marked or ((is_child or id == step.id) and _runs_part_of(tree, step.command)):
                is_certain = is_marked or is_child or bool(process and process.is_certain)
                command = RunningCommand(step.entry, step.command, tree.pid, is_certain)
                found[tree.pid] = tree, command
    return [command for tree, command in found.values() if tree.parent not in found]


def stop_commands(workspace: OpenWorkspace, shown: Iterable[RunningCommand]) -> None:
    """Only those that the user was shown, and that are still known to be their turn's."""
    agreed = {command for command in shown if command.can_stop}
    still = running_commands(workspace, {command.turn for command in agreed})
    stop_trees([command.pid for command in still if command in agreed])


def _is_born_in(tree: Tree, step: Step) -> bool:
    return step.started <= tree.born <= (step.ended or tree.born) + BIRTH_SLACK


def _is_backtrail(tree: Tree) -> bool:
    """Such as the very command that asks for the rollback."""
    return any(_OWN_PROGRAM.search(word) for line in tree.command_lines for word in line[:4])


def _runs_part_of(tree: Tree, command: str) -> bool:
    words = set(re.findall(r"\w[\w.+-]*", command))
    for line in filter(None, tree.command_lines):
        # Some programs, such as npm, put a whole title in their first argument.
        programs = map(os_path.basename, " ".join(line[:2]).split()[:2])
        if not words.isdisjoint(programs) or command[:40] in " ".join(line):
            return True
    return False
