"""How one workspace stands."""

import os

from msgspec import Struct

from backtrail.errors import StoreError
from backtrail.history.history import History
from backtrail.record.model import Entry, Session
from backtrail.record.observer import Observer
from backtrail.settings import MB
from backtrail.store import notices, workspaces
from backtrail.store.database import FORMAT_VERSION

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


class Overview:
    def __init__(self, observer: Observer, history: History, resident: bool) -> None:
        self._workspace = observer.workspace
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
        )

    def notices(self) -> list[str]:
        """What happened with nobody watching. Each is handed out once."""
        return notices.take(self._workspace.database, self._workspace.id)
