"""How one workspace stands."""

import os
from contextlib import suppress
from datetime import UTC, datetime

from msgspec import Struct

from backtrail import os_path
from backtrail.errors import DamagedObjectError, StoreError, UsageError
from backtrail.history.history import History
from backtrail.record.model import Entry, Session
from backtrail.record.observer import Observer
from backtrail.settings import MB
from backtrail.store import notices, workspaces
from backtrail.store.copy_retention import CopyRetention
from backtrail.store.database import FORMAT_VERSION
from backtrail.store.fingerprints import is_data
from backtrail.text.causes.record import RecordCause, first_paths
from backtrail.text.causes.store import StoreCause
from backtrail.upkeep.coverage import CoverageReport, Coverer
from backtrail.upkeep.retention import DAY

_SESSIONS_SHOWN = 10


class Status(Struct, frozen=True):
    workspace: str
    recording: bool
    problem: str | None
    """Why recording would fail now."""
    warning: str | None
    """What the last collection could not do."""
    service: int | None
    """The process id of the service that answered."""
    watching: bool
    entries: int
    latest: Entry | None
    pending: list[int]
    """Entries with files that a rollback skipped."""
    sessions: list[Session]
    store: str
    store_bytes: int
    store_budget_bytes: int
    format: int = FORMAT_VERSION
    unprotected_files: int = 0
    """As of the latest snapshot: files that cannot be made again, and will get no copy."""
    unprotected_bytes: int = 0
    data_problem: str | None = None
    """Why data is not being copied, or which folders are not looked into."""
    rescued_bytes: int = 0
    rescued_until: datetime | None = None
    """When the oldest rescued file may go."""


class Overview:
    def __init__(self, observer: Observer, history: History, resident: bool) -> None:
        self._workspace = observer.workspace
        self._observer = observer
        self._history = history
        self._resident = resident

    def status(self) -> Status:
        workspace, database = self._workspace, self._workspace.database
        latest = self._history.log(limit=1)
        problem = None
        try:
            workspace.objects.check_space(0)
        except StoreError as error:
            problem = str(error)
        coverer, unprotected = Coverer(workspace), []
        if (head := self._observer.head) and workspace.is_recording():
            with suppress(DamagedObjectError):
                unprotected = coverer.unprotected(head.root)
        # Nothing is known of how much these hold.
        folders = sorted(
            path
            for path, node in unprotected
            if not is_data(node) and os_path.isdir(os_path.join(workspace.root, path))
        )
        unprotected = [file for file in unprotected if file.path not in folders]
        data_problem = None
        if coverer.is_short_of_space:
            data_problem = StoreCause.DATA_STOPPED(path=str(database.home))
        elif folders:
            data_problem = RecordCause.FOLDERS_UNPROTECTED(paths=first_paths(folders))
        rescued = CopyRetention(database, workspace.id).rescued()
        ends = [row.time + workspace.settings.rescue_days * DAY for row in rescued]
        return Status(
            workspace=os.fsdecode(workspace.root),
            recording=workspace.is_recording(),
            problem=problem,
            warning=notices.trouble(database),
            service=os.getpid() if self._resident else None,
            watching=workspace.snapshotter.watching,
            entries=workspaces.summary(database, workspace.id)[3],
            latest=latest[0] if latest else None,
            pending=[entry.id for entry in workspace.entries.pending()],
            sessions=self._history.sessions()[:_SESSIONS_SHOWN],
            store=str(database.path),
            store_bytes=database.size(),
            store_budget_bytes=int(workspace.settings.store_budget_mb * MB),
            unprotected_files=len(unprotected),
            unprotected_bytes=sum(file.node.size for file in unprotected),
            data_problem=data_problem,
            rescued_bytes=sum(row.size for row in rescued),
            rescued_until=datetime.fromtimestamp(min(ends), UTC) if ends else None,
        )

    def coverage(self, path: str | None = None) -> CoverageReport:
        """How the files at and below `path` are protected now."""
        try:
            top = b"" if path is None else self._workspace.locate(path)
        except UsageError:
            if not path or "\0" in path:
                raise
            top = os_path.realpath(os_path.join(self._workspace.root, os.fsencode(path)))
        root = self._observer.look().root
        return Coverer(self._workspace).report(root, top)

    def notices(self) -> list[str]:
        """What happened with nobody watching. Each is handed out once."""
        return notices.take(self._workspace.database, self._workspace.id)
