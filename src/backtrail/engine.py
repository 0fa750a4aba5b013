"""The one door to a workspace. It holds the locks, and settles what a crash left behind."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import backtrail.operations  # noqa: F401  Declares what `call` may run.
from backtrail import os_path
from backtrail.capture.background_copy import BackgroundCopy
from backtrail.capture.workspace import OpenWorkspace
from backtrail.door import Call, Progress
from backtrail.errors import BacktrailError, RefusedError, explained
from backtrail.git.repository import Repository
from backtrail.history.history import History
from backtrail.history.lookups import Lookups
from backtrail.memory.ledger_editor import LedgerEditor
from backtrail.memory.ledger_writer import LedgerWriter
from backtrail.memory.memory import Memory
from backtrail.platform.identity import folder_identity
from backtrail.platform.locks import FileLock
from backtrail.record.activity_log import activity_log
from backtrail.record.observer import Observer
from backtrail.record.protection_ahead import is_worth_keeping, prepare_ahead
from backtrail.record.recorder import Recorder
from backtrail.rewind.journal import Journaller
from backtrail.rewind.rewinder import Rewinder
from backtrail.settings import Places, SettingsFile
from backtrail.store import notices, projects, workspaces
from backtrail.store.database import Database, store_path
from backtrail.text.causes.engine import EngineCause
from backtrail.upkeep.recoverer import Recoverer
from backtrail.upkeep.schedule import Schedule
from backtrail.upkeep.status import Overview

_RESCUE_BEGINS_WITHIN = 10
"""Seconds. From then on, the workspace's lock keeps others waiting."""
_NEED_THE_FOLDER = frozenset(
    function.__qualname__
    for function in (
        *(Recorder.begin_turn, Recorder.begin_step, Recorder.begin_part, Recorder.save),
        *(Rewinder.plan, Rewinder.apply),
        *(Recoverer.recover, Overview.status, Overview.coverage),
    )
)
"""The other operations go on after a turn has deleted the project, so that the turn can end."""


class _Batch(threading.local):
    locks: ExitStack | None = None


class Engine:
    def __init__(self, root: Path, places: Places, *, resident: bool = False) -> None:
        """A `resident` engine lives in the service: it watches, and works in the background."""
        self.root = root
        self.places = places
        self.is_resident = resident
        self._settings = SettingsFile(places.settings)
        self._threads = threading.RLock()
        self._batch = _Batch()
        self.last_call = 0.0
        """When an operation last ended, by the monotonic clock."""
        self._background_copy = BackgroundCopy(root, places)
        self.settings = self._settings.current()
        with explained():
            self._identity = self._opened_identity = self._identity_now()
            self._must_rescue = False
            self._open()

    def _open(self) -> None:
        self._workspace = workspace = OpenWorkspace(self.root, self.places)
        self._holding = ExitStack()
        self._take_over_holding()
        repository = Repository(workspace.root, self.places)
        projects.assign(workspace.database, workspace.id, workspace.root, repository.common)
        self._processes = workspaces.lock_of(workspace.database, workspace.id)
        listener = LedgerWriter(workspace.database, workspace.id)
        self._observer = observer = Observer(workspace, listener)
        self._journaller = Journaller(observer, listener)
        self._recorder = recorder = Recorder(observer, listener, self.is_resident)
        self._memory = Memory(observer, workspace.is_recording)
        history = History(observer)
        rewinder = Rewinder(observer, history, self._journaller)
        parts = (
            recorder,
            history,
            Lookups(observer),
            rewinder,
            Recoverer(observer, rewinder),
            self._memory,
            LedgerEditor(workspace, self._memory),
            Overview(observer, history, self.is_resident),
        )
        self._parts = {type(part).__name__: part for part in parts}
        self._registered = workspace.registration()
        self._point_to_stranded_history()

    def _take_over_holding(self) -> None:
        """Wait for a service that holds data of a folder that a turn has deleted or replaced.

        A service is found by its folder's inode, so that one is out of reach. It notices within a
        moment, rescues the data, and lets go of its lock, which names the folder that it opened.
        """
        workspace, identity = self._workspace, str(self._identity)
        path = workspaces.holding_lock_path(workspace.database, workspace.id)
        lock = self._holding.enter_context(closing(FileLock(path)))
        deadline = time.monotonic() + _RESCUE_BEGINS_WITHIN
        while not lock.try_acquire():
            is_mid_turn = workspace.steps.running() or workspace.entries.open_turns()
            if path.read_text() in ("", identity) or not is_mid_turn or time.monotonic() > deadline:
                break
            time.sleep(0.02)
        else:
            if self.is_resident:
                path.write_text(identity)
                return
        self._holding.close()

    def _point_to_stranded_history(self) -> None:
        """A project that was deleted and made anew starts empty, with its files in the store."""
        workspace = self._workspace
        recorded = workspaces.with_entries_at(workspace.database, workspace.root)
        if recorded and workspace.id not in recorded:
            notices.post(workspace.database, workspace.id, EngineCause.EARLIER_HISTORY())

    def add_git_environment(self, variables: dict[str, str]) -> None:
        """A service outlives its starter's environment. None is unset: hosts strip some."""
        merged = dict(self.places.git_environment) | variables
        self.places = replace(self.places, git_environment=tuple(sorted(merged.items())))

    def _identity_now(self) -> str | None:
        try:
            return folder_identity(os_path.to_bytes(self.root))
        except OSError:
            return None

    def is_in_place(self) -> bool:
        """Whether the folder at the root's path is still the one that was opened."""
        return self._opened_identity is not None and self._identity_now() == self._opened_identity

    def _is_changed_by_turn(self) -> bool:
        """A turn that deletes or replaces the project must go on record, with its data rescued."""
        workspace = self._workspace
        database, root, id = workspace.database, workspace.root, workspace.id
        if self._identity_now() is None:
            return workspaces.deleted_in_turn(database, root) == id
        if known := workspaces.look_up(database, root):
            return known[0] == id
        return workspaces.replaced_in_step(database, root) == id

    def call(self, call: Call, progress: Progress | None = None) -> Any:
        with self.batch():
            if self._identity is None and call.operation in _NEED_THE_FOLDER:
                raise workspaces.why_missing(self._workspace.database, self._workspace.root)
            snapshotter = self._workspace.snapshotter
            snapshotter.progress = progress
            try:
                return call.run(self._parts[call.operation.partition(".")[0]])
            finally:
                snapshotter.progress, self.last_call = None, time.monotonic()

    @contextmanager
    def batch(self) -> Iterator[None]:
        """This thread's operations inside run as one, under a single hold of the locks.

        That excludes other threads, other processes in this workspace, and the collector.
        """
        with explained():
            if self._batch.locks is not None:
                yield
                return
            try:
                self._lock()
                yield
            finally:
                self._unlock()

    @contextmanager
    def unlocked(self) -> Iterator[None]:
        """Interrupts this thread's batch. To wait for another workspace in one could deadlock."""
        was_locked = self._batch.locks is not None
        self._unlock()
        try:
            yield
        finally:
            if was_locked:
                self._lock()

    def _lock(self) -> None:
        with ExitStack() as locks:
            locks.enter_context(self._threads)
            self._catch_up()
            locks.enter_context(self._processes.held())
            locks.enter_context(self._workspace.database.using_objects())
            self._prepare()
            self._batch.locks = locks.pop_all()

    def _unlock(self) -> None:
        locks, self._batch.locks = self._batch.locks, None
        if locks is not None:
            locks.close()

    def _catch_up(self) -> None:
        if (identity := self._identity_now()) != self._identity:
            self._follow_folder(identity)
        self.settings = self._settings.current()
        self._workspace.database.check_format()
        known = self._workspace.registration()
        is_same = known and self._registered and known.identity == self._registered.identity
        # Opening it again would let go of what a running step holds.
        is_misplaced = self._workspace.places != self.places and not self._workspace.steps.running()
        if not is_same or is_misplaced:
            # It was removed or relinked, or git's settings are elsewhere now.
            self._release()
            self._open()

    def _follow_folder(self, identity: str | None) -> None:
        workspace = self._workspace
        if not self._is_changed_by_turn():
            if identity is None and workspaces.recorded_at(workspace.database, workspace.root):
                raise workspaces.why_missing(workspace.database, workspace.root)
            raise RefusedError(EngineCause.REPLACED(path=str(self.root)))
        self._identity, self._must_rescue = identity, True
        workspaces.register(workspace.database, workspace.root)
        self._registered = workspace.registration()
        workspace.forget()

    def _prepare(self) -> None:
        workspace = self._workspace
        workspace.snapshotter.has_root = self._identity is not None
        workspace.configure(self.settings, may_watch=self.is_resident)
        known = workspace.registration()
        if known is None or self._registered is None:
            raise RefusedError(EngineCause.JUST_REMOVED(path=str(self.root)))
        if known.reloads != self._registered.reloads:
            workspace.forget()
        self._registered = known
        self._observer.adopt(known.head)
        if self._identity is not None:
            self._journaller.recover()
        if self._must_rescue:
            if workspace.is_recording():
                self._observer.observe()
            self._must_rescue = False
            self._holding.close()

    def wait_for_first_snapshot(self, seconds: float) -> bool:
        """Waits without the lock, so that other calls go on."""
        return self._observer.first.wait(seconds)

    def follow_running_steps(self) -> bool:
        """Look at the files while a step runs, to time its changes. False if none does."""
        with self.batch():
            return self._observer.follow_running_steps()

    def is_in_a_turn(self) -> bool:
        """Or follows a command that a turn left running."""
        with self.batch():
            workspace = self._workspace
            return bool(workspace.entries.open_turns() or activity_log(workspace).left_running())

    def reconcile(self) -> None:
        """After a turn, find what the watcher cannot see. The long part runs without the lock."""
        with self.batch():
            if self._workspace.snapshotter.has_lost_events and self._workspace.is_recording():
                self._observer.observe()
            if not self._recorder.take_turn_ended():
                return
            unseen = self._workspace.snapshotter.unseen_changes()
        found = list(unseen)
        with self.batch():
            self._workspace.snapshotter.doubt_names(found)
            if found and self._workspace.is_recording():
                self._observer.observe()

    def copy_data(self, is_quiet: Callable[[], bool]) -> bool:
        """Have data copied for as long as `is_quiet`. Whether there may be more to copy."""
        with self.batch():
            data = self._workspace.data
            version = (data, data.version, data.budget)
            in_git = self._observer.git.copy_in_background()
            return in_git | (
                bool(data.files.uncopied(limit=1))
                and not self._workspace.snapshotter.has_folders_to_list
                and self._background_copy.go_on(self.settings, version, is_quiet)
            )

    def prepare_data(self, quiet_for: float) -> bool:
        """A short stretch of what a shell step would wait for. Whether there is more to do."""
        with self.batch():
            return prepare_ahead(self._observer, quiet_for)

    def release_files(self, quiet_for: float) -> bool:
        """Whether some stay held for now, as for a turn that may go on."""
        with self.batch():
            if is_worth_keeping(self._workspace, quiet_for):
                return True
            self._recorder.release_files()
            return self._workspace.held.is_slow_to_repeat

    def index_memory(self) -> bool:
        """A short stretch of indexing. Whether all is indexed."""
        with self.batch():
            return self._memory.catch_up()

    def checkpoint(self) -> None:
        """On a connection of its own and without the lock, so that no request waits for it."""
        if store_path(self.places.home).exists():
            with explained(), closing(Database(self.places.home)) as database:
                database.checkpoint()

    def save_cache(self) -> None:
        with self.batch():
            self._workspace.snapshotter.save_cache()

    def close(self) -> None:
        with self._threads:
            # The cache only saves time. This also rescues the data of a project that is gone.
            with suppress(BacktrailError):
                self.save_cache()
                if not self.is_resident:
                    Schedule(self.places).collect_if_due()
            self._release()

    def _release(self) -> None:
        if self.is_resident:
            self._observer.git.release()
        self._workspace.close()
        self._processes.close()
        self._holding.close()
