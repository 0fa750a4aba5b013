"""The one door to a workspace. It holds the locks, and settles what a crash left behind."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from backtrail.capture.reader import Progress
from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import BacktrailError, RefusedError, explained
from backtrail.history.history import History
from backtrail.history.lookups import Lookups
from backtrail.memory.ledger_writer import LedgerWriter
from backtrail.memory.memory import Memory
from backtrail.platform.files import folder_identity
from backtrail.record.observer import Observer
from backtrail.record.recorder import Recorder
from backtrail.rewind.journal import Journaller
from backtrail.rewind.rewinder import Rewinder
from backtrail.settings import Places, SettingsFile
from backtrail.store import notices, workspaces
from backtrail.store.database import Database, store_path
from backtrail.upkeep.schedule import Schedule
from backtrail.upkeep.status import Overview

_STRANDED = (
    "An earlier folder at this path has a history. `backtrail workspace relink` brings it here."
)


class Parts:
    """What a caller can reach. Each public method of each part is an operation."""

    def __init__(self, workspace: OpenWorkspace, resident: bool) -> None:
        listener = LedgerWriter(workspace.database, workspace.id)
        self._observer = observer = Observer(workspace, listener)
        self._journaller = Journaller(observer, listener)
        self.recorder = Recorder(observer, listener, resident)
        self.history = History(observer)
        self.lookups = Lookups(observer, self.history)
        self.rewinder = Rewinder(observer, self.history, self._journaller, workspace.privacy.mask)
        self.memory = Memory(observer, self.recorder.is_recording)
        self.overview = Overview(observer, self.recorder, self.history, resident)


class Engine:
    def __init__(self, root: Path, places: Places, *, resident: bool = False) -> None:
        """A `resident` engine lives in the service: it watches, and works in the background."""
        self.root = root
        self.places = places
        self._resident = resident
        self._settings = SettingsFile(places.settings)
        self._threads = threading.RLock()
        self._inside = False
        self.settings = self._settings.current()
        with explained():
            self._identity = folder_identity(bytes(root))
            self._open()

    def _open(self) -> None:
        self._workspace = OpenWorkspace(self.root, self.places)
        self._processes = workspaces.lock_of(self._workspace.database, self._workspace.id)
        self._parts = Parts(self._workspace, self._resident)
        self._observer = self._parts._observer
        self._registered = workspaces.registration(self._workspace.database, self._workspace.id)
        self._point_to_stranded_history()

    def _point_to_stranded_history(self) -> None:
        """A project that was deleted and made anew starts empty, with its files in the store."""
        workspace = self._workspace
        query = "SELECT id FROM workspaces WHERE path = ? AND last_entry"
        recorded = workspace.database.column(query, workspace.root)
        if recorded and workspace.id not in recorded:
            notices.post(workspace.database, workspace.id, _STRANDED)

    def is_in_place(self) -> bool:
        """Whether the folder at the root's path is still the one that was opened."""
        try:
            return folder_identity(bytes(self.root)) == self._identity
        except OSError:
            return False

    def call(
        self,
        part: str,
        method: str,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        progress: Progress | None = None,
    ) -> Any:
        with self.locked() as parts:
            self._workspace.snapshotter.progress = progress
            try:
                return getattr(getattr(parts, part), method)(*arguments, **keywords)
            finally:
                self._workspace.snapshotter.progress = None

    @contextmanager
    def locked(self) -> Iterator[Parts]:
        """Excludes other threads, other processes in this workspace, and the collector."""
        with self._threads, explained():
            if self._inside:
                yield self._parts
                return
            self._catch_up()
            with self._processes.held(), self._workspace.database.using_objects():
                self._inside = True
                try:
                    self._prepare()
                    yield self._parts
                finally:
                    self._inside = False

    def _catch_up(self) -> None:
        if not self.is_in_place():
            raise RefusedError(
                f"The workspace {self.root} has been moved, deleted or replaced.",
                "If it was made anew, `backtrail workspace relink` there brings back its history.",
            )
        self.settings = self._settings.current()
        self._workspace.database.check_format()
        known = workspaces.registration(self._workspace.database, self._workspace.id)
        if known is None or self._registered is None or known.identity != self._registered.identity:
            # It was removed or relinked.
            self._release()
            self._open()

    def _prepare(self) -> None:
        workspace = self._workspace
        workspace.configure(self.settings, may_watch=self._resident)
        known = workspaces.registration(workspace.database, workspace.id)
        if known is None or self._registered is None:
            raise RefusedError(f"The workspace {self.root} has just been removed.")
        if known.epoch != self._registered.epoch:
            workspace.forget()
        self._registered = known
        self._observer.adopt(known.head)
        self._parts._journaller.recover()

    def wait_for_first_snapshot(self, seconds: float) -> bool:
        """Waits without the lock, so that other calls go on."""
        return self._observer.first.wait(seconds)

    def follow_running_steps(self) -> bool:
        """Look at the files while a step runs, to time its changes. False if none does."""
        with self.locked():
            return self._observer.follow_running_steps()

    def reconcile(self) -> None:
        """After a turn, find what the watcher cannot see. The long part runs without the lock."""
        with self.locked() as parts:
            if not parts.recorder.take_turn_ended():
                return
            unseen = self._workspace.snapshotter.unseen_changes()
        found = list(unseen)
        with self.locked() as parts:
            self._workspace.snapshotter.doubt_names(found)
            if found and parts.recorder.is_recording():
                self._observer.observe()

    def checkpoint(self) -> None:
        """On a connection of its own and without the lock, so that no request waits for it."""
        if store_path(self.places.home).exists():
            with explained(), closing(Database(self.places.home)) as database:
                database.checkpoint()

    def save_cache(self) -> None:
        with self.locked():
            self._workspace.snapshotter.save_cache()

    def close(self) -> None:
        with self._threads:
            # The cache only saves time.
            with suppress(BacktrailError):
                self.save_cache()
                if not self._resident:
                    Schedule(self.places).collect_if_due()
            self._release()

    def _release(self) -> None:
        self._workspace.close()
        self._processes.close()
