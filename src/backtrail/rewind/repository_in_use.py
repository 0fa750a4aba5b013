"""Keeps a rewind from deleting, as new files, the repository that `.git` now leads to."""

from backtrail import os_path, paths
from backtrail.capture.workspace import OpenWorkspace
from backtrail.rewind.selection import Selection
from backtrail.text.causes.git import GitCause


def spare_repository(workspace: OpenWorkspace, selection: Selection) -> None:
    root, dot_git = workspace.root, os_path.join(workspace.root, b".git")
    is_pointer = os_path.islink(dot_git) or os_path.isfile(dot_git)
    if not is_pointer or b".git" in selection.git.removed:
        return
    folder = os_path.realpath(workspace.repository().folder)
    tops = {paths.relative(root, folder) or folder}
    for path, transitions in selection.transitions.items():
        if transitions and transitions[-1].target is None and paths.is_within(path, tops):
            transitions[-1] = transitions[-1]._replace(doubt=GitCause.IN_REPOSITORY())
