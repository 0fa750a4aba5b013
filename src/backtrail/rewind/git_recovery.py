"""Makes the repositories of a deleted or emptied workspace again."""

from collections.abc import Callable, Iterator

from backtrail import os_path, paths
from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import BacktrailError, explained
from backtrail.git.rebuild import files_to_rebuild, losses_among
from backtrail.git.state import GitState, from_values
from backtrail.record.git_states import GitTracker
from backtrail.rewind.apply_git import GitApplier
from backtrail.store import workspaces
from backtrail.store.database import Database
from backtrail.store.git import GitHistory
from backtrail.store.git_files import GitFiles
from backtrail.text.causes.git import GitCause

IsWanted = Callable[[bytes], object]
"""Takes the workspace path of a `.git`."""


def _last_seen(
    history: GitHistory, is_wanted: IsWanted, entry: int | None
) -> Iterator[tuple[bytes, GitState, int]]:
    """Each repository with its state and moment, the outer ones first."""
    for top in history.tops():
        moment = history.last_moment_with(top, history.latest_moment(entry))
        state = from_values(history.values(top, moment))
        if state.exists and is_wanted(paths.join(top, b".git")):
            yield top, state, moment


def git_losses(database: Database, workspace: int, missing: set[bytes]) -> dict[bytes, str]:
    """For those of the `missing` `.git` folders that cannot come back whole, why."""
    root, files = workspaces.path_of(database, workspace), GitFiles(database, workspace)
    losses: dict[bytes, str] = dict.fromkeys(missing, GitCause.NEVER_SEEN())
    for top, state, moment in _last_seen(
        GitHistory(database, workspace), missing.__contains__, None
    ):
        del losses[paths.join(top, b".git")]
        for loss in losses_among(files_to_rebuild(files, root, state, moment), root):
            losses[paths.join(top, b".git")] = loss
    return losses


def rebuild_git(
    workspace: OpenWorkspace, is_wanted: IsWanted, entry: int | None = None
) -> dict[bytes, str]:
    """Write each missing `.git` as it last was by the end of `entry`. Returns those that failed."""
    tracker, failed = GitTracker(workspace), dict[bytes, str]()
    for top, state, moment in list(_last_seen(tracker.history, is_wanted, entry)):
        dot_git = paths.join(top, b".git")
        if not os_path.lexists(os_path.join(workspace.root, dot_git)):
            try:
                with explained():
                    GitApplier(workspace, tracker).rebuild(top, state, moment)
            except BacktrailError as error:
                failed[dot_git] = GitCause.REFUSED(reason=error.message)
    return failed
