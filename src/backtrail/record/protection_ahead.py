"""While the model thinks, the service lists and holds the data that a shell step would wait for."""

import time
from contextlib import closing

from backtrail.capture.held import MANY_FILES
from backtrail.capture.workspace import OpenWorkspace
from backtrail.record.observer import Observer
from backtrail.store.copies import DataFile
from backtrail.store.data_files import DataFiles
from backtrail.store.database import Database

_SLICE_SECONDS = 0.02
_KEPT_SECONDS = 30
"""How long files stay held in a quiet turn. One that was interrupted may never report its end."""


def prepare_ahead(observer: Observer, quiet_for: float) -> bool:
    """Whether there is more to do."""
    workspace = observer.workspace
    if observer.first.running or not workspace.is_recording() or workspace.steps.running():
        return False
    if observer.head is None:
        if not observer.first.has_succeeded:
            return False
        observer.observe()
    elif workspace.snapshotter.has_folders_to_list:
        until = time.time() + _SLICE_SECONDS
        with observer.observing(durable=False, only_doubted=True, list_until=until):
            pass
    elif workspace.snapshotter.passed_over and workspace.snapshotter.watcher:
        workspace.snapshotter.doubt_passed_over()
        with observer.observing(durable=False, only_doubted=True):
            pass
    else:
        if quiet_for < _KEPT_SECONDS:
            _hold_ahead(workspace)
        return False
    return True


def _hold_ahead(workspace: OpenWorkspace) -> None:
    def uncopied() -> list[DataFile]:
        with closing(Database(workspace.places.home)) as database:
            return DataFiles(database, workspace.id).uncopied()

    if (
        workspace.held.is_idle
        and workspace.entries.open_turns()
        and workspace.snapshotter.is_local
        and len(workspace.data_files.uncopied(limit=MANY_FILES + 1)) > MANY_FILES
    ):
        workspace.held.hold_ahead(uncopied)


def is_worth_keeping(workspace: OpenWorkspace, quiet_for: float) -> bool:
    is_recent = quiet_for < _KEPT_SECONDS
    return is_recent and workspace.held.is_slow_to_repeat and bool(workspace.entries.open_turns())
