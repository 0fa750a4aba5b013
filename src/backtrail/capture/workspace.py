"""One workspace, opened: its root and its handles on the store."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from backtrail import os_path
from backtrail.capture.coverage import Coverage
from backtrail.capture.data import DataCopier
from backtrail.capture.held import HeldData
from backtrail.capture.snapshotter import Snapshotter
from backtrail.git.repository import Repository
from backtrail.platform.holding import Holder
from backtrail.settings import MB, Places, Settings
from backtrail.store import contents, user_paths, workspaces
from backtrail.store.changes import Changes
from backtrail.store.database import Database
from backtrail.store.entries import Entries, Snapshots
from backtrail.store.nodes import Node
from backtrail.store.objects import Objects
from backtrail.store.rewinds import Rewinds
from backtrail.store.sessions import Sessions
from backtrail.store.spans import Spans
from backtrail.store.steps import Steps
from backtrail.store.trees import Trees


class OpenWorkspace:
    def __init__(
        self, root: Path, places: Places, shared: tuple[Database, int] | None = None
    ) -> None:
        """`shared` is a connection to use, and the workspace's id."""
        self.root = os_path.to_bytes(root)
        self.places = places
        self.settings = Settings()
        self.database = shared[0] if shared else Database(places.home)
        self.id = shared[1] if shared else workspaces.register(self.database, self.root)
        self.sessions = Sessions(self.database, self.id)
        self.entries = Entries(self.database, self.id)
        self.snapshots = Snapshots(self.database, self.id)
        self.steps = Steps(self.database, self.id)
        self.changes = Changes(self.database, self.id)
        self.spans = Spans(self.database, self.id)
        self.rewinds = Rewinds(self.database, self.id)
        self.objects = Objects(self.database)
        self.trees = Trees(self.objects)
        self.snapshotter = Snapshotter(self.root, self.id, places, self.objects, self.trees)
        self.privacy = self.snapshotter.privacy
        self.data = DataCopier(self.root, self.id, self.objects, self.trees, self.privacy)
        self.copies = self.data.copies
        self.data_files = self.data.files
        self._resident = False

    def view_of(self, id: int) -> "OpenWorkspace":
        """Any workspace, even one whose folder is gone, for reading its record only."""
        if id == self.id:
            return self
        root = Path(os.fsdecode(workspaces.path_of(self.database, id)))
        return OpenWorkspace(root, self.places, (self.database, id))

    def configure(self, settings: Settings, may_watch: bool) -> None:
        self.settings = settings
        self.objects.reserve = int(settings.min_free_mb * MB)
        self.snapshotter.configure(settings, may_watch)
        self.data.budget = int(settings.data_budget_mb * MB)
        self._resident = may_watch

    def make_holder(self, name: str) -> Holder:
        """Only the service lives from a step's beginning to its end."""
        address = os_path.to_bytes(self.places.run / f"{name}-{self.id}")
        return Holder(
            self.root, os_path.to_bytes(self.places.scratch), address, lasts=self._resident
        )

    @cached_property
    def held(self) -> HeldData:
        return HeldData(self.make_holder("data"), self.data, self.objects, lambda: self.settings)

    @contextmanager
    def storing_nothing(self) -> Iterator[None]:
        """New objects stay in memory, where they can be read until the next look."""
        self.objects.in_memory = True
        try:
            yield
        finally:
            self.objects.in_memory = False

    @property
    def coverage(self) -> Coverage:
        return self.snapshotter.coverage

    def repository(self, top: bytes = b"") -> Repository:
        """The one whose work tree starts at `top`."""
        return self.coverage.repository(top)

    def registration(self) -> workspaces.Registration | None:
        return workspaces.registration(self.database, self.id)

    def state(self) -> workspaces.State:
        known = self.registration()
        return known.state if known else "removed"

    def is_recording(self) -> bool:
        return workspaces.is_recording(self.state(), self.settings)

    def locate(self, path: str) -> bytes:
        """The workspace path that a user means by `path`, which is absolute or from the root."""
        return user_paths.locate(self.database, self.id, path)

    def read(self, node: Node | None) -> bytes:
        return contents.read(self.objects, node)

    def forget(self) -> None:
        """Drop all that is held in memory: the store was purged or repaired."""
        self.snapshotter.reset()
        self.data.forget()
        self.trees.drop_cache()
        self.objects.drop_cache()

    def close(self) -> None:
        if self._resident:
            self.held.release(wait=True)
        self.snapshotter.reset()
        self.database.close()
