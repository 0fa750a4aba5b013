"""Takes a workspace's first snapshot in the background, while the agent is still reading."""

import threading
from contextlib import closing, suppress
from pathlib import Path

from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import BacktrailError, explained
from backtrail.settings import Places, Settings


class FirstSnapshot:
    """It only stores content and fills the stat cache, on a connection of its own.

    Its tree may overlap the agent's writes, so it never enters the timeline. The snapshot that
    does is taken afterwards, under the lock, and is quick.
    """

    def __init__(self) -> None:
        self._done = threading.Event()
        self._done.set()
        self.has_succeeded = False

    @property
    def running(self) -> bool:
        return not self._done.is_set()

    def start(self, root: Path, places: Places, settings: Settings) -> None:
        if not self.running:
            self._done.clear()
            threading.Thread(target=self._run, args=(root, places, settings), daemon=True).start()

    def wait(self, seconds: float | None = None) -> bool:
        return self._done.wait(seconds)

    def _run(self, root: Path, places: Places, settings: Settings) -> None:
        try:
            # Whatever fails here fails again in the next snapshot, which has someone to tell.
            with (
                suppress(BacktrailError),
                explained(),
                closing(OpenWorkspace(root, places)) as workspace,
            ):
                workspace.configure(settings, may_watch=False)
                workspace.snapshotter.put_off_large_folders()
                with workspace.database.using_objects():
                    workspace.snapshotter.take()
                    workspace.snapshotter.save_cache()
                self.has_succeeded = True
        finally:
            self._done.set()
