"""Copies data within its budget while the service has nothing else to do."""

import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from backtrail.capture.data import Quota
from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import BacktrailError, explained
from backtrail.platform.running import lower_thread_priority
from backtrail.settings import Places, Settings
from backtrail.store.copies import DataFile

_SLICE = Quota(8 << 20, 200)


class BackgroundCopy:
    """It works on a connection of its own and without the workspace's lock, so no step waits."""

    def __init__(self, root: Path, places: Places) -> None:
        self._root = root
        self._places = places
        self._thread = threading.Thread()
        self._done_for: object = None

    def go_on(self, settings: Settings, version: object, is_quiet: Callable[[], bool]) -> bool:
        """Whether there may be more to do. `version` changes whenever the data does."""
        if not self._thread.is_alive() and self._done_for != version:
            arguments = (settings, version, is_quiet)
            self._thread = threading.Thread(target=self._run, args=arguments, daemon=True)
            self._thread.start()
        return self._thread.is_alive()

    def _run(self, settings: Settings, version: object, is_quiet: Callable[[], bool]) -> None:
        lower_thread_priority()
        # Whatever fails here fails again before the next step, which has someone to tell.
        with (
            suppress(BacktrailError),
            explained(),
            closing(OpenWorkspace(self._root, self._places)) as workspace,
        ):
            workspace.configure(settings, may_watch=False)
            changing: set[DataFile] = set()
            while workspace.is_recording() and _copy_a_slice(workspace, changing):
                if not is_quiet():
                    return
        self._done_for = version


def _copy_a_slice(workspace: OpenWorkspace, changing: set[DataFile]) -> bool:
    """False when nothing is left but the files that have changed since the last snapshot."""
    data = workspace.data
    with workspace.database.using_objects():
        due = data.files.due(data.cutoff(), _SLICE.files + len(changing))
        due = [file for file in due if file not in changing]
        files = _SLICE.take(due) or due[:1]
        if data.copy(files) < len(files):
            changing.update(file for file in files if not workspace.copies.has(file.node))
    return bool(files)
