"""How one workspace stands."""

import os

from msgspec import Struct

from backtrail.errors import StoreError
from backtrail.settings import MB
from backtrail.store import notices
from backtrail.store.database import FORMAT_VERSION
from backtrail.timeline.history import History
from backtrail.timeline.model import Entry, Session
from backtrail.timeline.observer import Observer
from backtrail.timeline.recorder import Recorder
from backtrail.timeline.rows import HAS_PENDING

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
    def __init__(
        self, observer: Observer, recorder: Recorder, history: History, resident: bool
    ) -> None:
        self._site = observer.site
        self._rows = observer.rows
        self._recorder = recorder
        self._history = history
        self._resident = resident

    def status(self) -> Status:
        site, database = self._site, self._site.database
        latest = self._history.log(limit=1)
        problem = None
        try:
            site.objects.check_space(0)
        except StoreError as error:
            problem = str(error)
        return Status(
            workspace=os.fsdecode(site.root),
            recording=self._recorder.is_recording(),
            problem=problem,
            warning=notices.trouble(database),
            service=os.getpid() if self._resident else None,
            watching=site.snapshotter.watching,
            entries=database.value("SELECT count(*) FROM entries WHERE workspace = ?", site.id),
            latest=latest[0] if latest else None,
            pending=[entry.id for entry in self._rows.entries(f"{HAS_PENDING} ORDER BY id")],
            sessions=self._history.sessions()[:_SESSIONS_SHOWN],
            store=str(database.path),
            store_bytes=database.size(),
            store_budget_bytes=int(site.settings.store_budget_mb * MB),
        )

    def notices(self) -> list[str]:
        """What happened with nobody watching. Each is handed out once."""
        return notices.take(self._site.database, self._site.id)
