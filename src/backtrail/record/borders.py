"""Keeps what belongs to another workspace out of this one's record."""

from collections.abc import Iterable, Iterator

from backtrail import os_path, paths
from backtrail.capture import named
from backtrail.capture.workspace import OpenWorkspace
from backtrail.git.worktrees import admin_folder
from backtrail.record.attribution import is_real
from backtrail.store.nodes import Kind, Node, is_folder
from backtrail.store.steps import Step
from backtrail.store.trees import Difference


def own_in_tree(
    workspace: OpenWorkspace, differences: list[Difference], steps: list[Step]
) -> list[Difference]:
    """A worktree inside shows only if it is deleted by a step that did not watch it by name."""
    prefix = workspace.root + b"/"
    inside = (path for step in steps for path in (*step.ceded, *step.tops))
    hidden = {path[len(prefix) :] for path in inside if path.startswith(prefix)}
    worktrees = {
        paths.split(path)[0]
        for path, *sides in differences
        if any(node and node.kind is Kind.WORKTREE for node in sides)
    }
    if not (hidden or worktrees):
        return list(filter(is_real, differences))
    made_for = {folder for top in worktrees for folder in paths.ancestors(top)}
    own = []
    for difference in differences:
        path, before, after = difference
        if paths.is_within(path, hidden) or (before is None and path in made_for):
            continue
        if path in worktrees and after is None and is_folder(before):
            own.append(Difference(path, Node(Kind.WORKTREE), None))
        elif is_real(difference) and not paths.is_within(path, worktrees):
            own.append(difference)
    return own


def own_by_name(step: Step, now: named.Nodes) -> Iterator[Difference]:
    """Of a folder that a step names, leaves out the workspaces within that are still there."""
    differences = list(named.differences(step.seen, now))
    hidden = {root for root in step.ceded if os_path.isdir(root)}
    # A worktree that has been moved goes back by a move, for which both ends must be known.
    has_one_left = any(d.path.endswith(b"/.git") and d.after is None for d in differences)
    for top, admin in _worktrees_among(now):
        if top + b"/.git" in step.seen or not has_one_left:
            hidden |= {top, admin}
    hidden = {root for root in hidden if paths.is_within(root, step.tops)}
    made_for = {folder for root in hidden for folder in paths.ancestors(root)}
    for difference in differences:
        is_made_for = difference.before is None and difference.path in made_for
        if not (is_made_for or (hidden and paths.is_within(difference.path, hidden))):
            yield difference


def _worktrees_among(seen: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
    for path in seen:
        if path.endswith(b"/.git") and os_path.isabs(path) and (admin := admin_folder(path[:-5])):
            yield path[:-5], admin
