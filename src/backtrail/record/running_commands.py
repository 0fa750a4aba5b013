"""Which of a turn's commands still run, and so may change files after it is rolled back."""

import re
from collections.abc import Iterable

from backtrail import os_path
from backtrail.capture.workspace import OpenWorkspace
from backtrail.platform.commands_left import Tree, stop_trees, trees_born_after
from backtrail.record.activity_log import BIRTH_SLACK, activity_log
from backtrail.record.model import RunningCommand
from backtrail.store.steps import Step

_OWN_PROGRAM = re.compile(r"(^|/)backtrail(/relay\.py)?$|^backtrail\.[\w.]+$")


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
