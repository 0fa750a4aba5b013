"""Keeps a rewind from deleting, as new files, the repository that `.git` now leads to."""

from backtrail import os_path, paths
from backtrail.capture.workspace import OpenWorkspace
from backtrail.git.repository import is_pointer
from backtrail.rewind.selection import Selection
from backtrail.text.causes.git import GitCause


def spare_repository(workspace: OpenWorkspace, selection: Selection) -> None:
    root = workspace.root
    if not is_pointer(os_path.join(root, b".git")) or b".git" in selection.git.removed:
        return
    folder = os_path.realpath(workspace.repository().folder)
    top = paths.relative(root, folder) or folder
    for path, transitions in list(selection.transitions.items()):
        if transitions and transitions[-1].target is None and paths.is_within(path, {top}):
            del selection.transitions[path]
            selection.kept[top] = GitCause.POINTED_TO()
