"""Memory's tables, and the one way by which text enters them and the one by which it leaves."""

from collections.abc import Iterator
from contextlib import contextmanager

from backtrail.memory.injection_state import InjectionState
from backtrail.memory.text import clean
from backtrail.privacy.private_paths import Privacy
from backtrail.store.blobs import BlobFormat
from backtrail.store.database import Database
from backtrail.store.injections import Injections
from backtrail.store.ledger import Ledger
from backtrail.store.ledger_index import LedgerIndex
from backtrail.store.notes import Notes

SESSIONS_KEPT = 500
_STATE = BlobFormat(InjectionState, version=1)


class Tables:
    def __init__(self, database: Database, workspace: int, *, masked: bool = True) -> None:
        """Only a purge reads what is not `masked`, to find what it must rewrite."""
        self.transaction = database.transaction
        self.privacy = Privacy(database, workspace)
        self._masker = self.privacy.text_masker if masked else lambda: str
        self.ledger = Ledger(database, workspace, self._masker)
        self.index = LedgerIndex(database, workspace)
        self.notes = Notes(database, workspace, self._masker)
        self.injections = Injections(database, workspace)

    def incoming(self, text: str) -> str:
        """For all that is stored. Cleaning comes first, as a colour code may split a secret."""
        return self.privacy.mask(clean(text))

    def outgoing(self, text: str) -> str:
        """For all that is read: a value may have become private since it was stored."""
        return self._masker()(text)

    def state(self, session: str) -> InjectionState:
        data = self.injections.get(session)
        return _STATE.unpack(data) if data else InjectionState()

    @contextmanager
    def editing_state(self, session: str) -> Iterator[InjectionState]:
        """Writes only what has changed, since most requests change nothing."""
        before = _STATE.pack(state := self.state(session))
        yield state
        if (data := _STATE.pack(state)) != before:
            self.injections.put(session, data)
