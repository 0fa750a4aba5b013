"""Memory's tables, and the one way by which text enters them and the one by which it leaves."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from backtrail.memory.injection_state import InjectionState
from backtrail.memory.text import clean
from backtrail.privacy.masker import Masker
from backtrail.privacy.private_paths import Privacy
from backtrail.privacy.private_tags import without_private
from backtrail.privacy.redaction import redact
from backtrail.store.blobs import BlobFormat
from backtrail.store.briefs import Briefs
from backtrail.store.database import Database
from backtrail.store.injections import Injections
from backtrail.store.ledger import Ledger
from backtrail.store.ledger_index import LedgerIndex
from backtrail.store.notes import Notes

SESSIONS_KEPT = 500
NO_WORKSPACE = 0
"""Sees only the pins for all projects."""
_STATE = BlobFormat(InjectionState, version=1)


class Tables:
    """Serves one request: it looks only once for private files that have changed."""

    def __init__(self, database: Database, workspace: int, *, masked: bool = True) -> None:
        """Only a purge reads what is not `masked`, to find what it must rewrite."""
        self.database = database
        self.workspace = workspace
        self.transaction = database.transaction
        self.privacy = Privacy(database, workspace)
        self._maskers: dict[int, Masker] = {}
        self._masks: dict[tuple[int | None, bool], Callable[[str], str]] = {}
        mask_for = self._mask_for if masked else lambda *_: str
        self.ledger = Ledger(database, workspace, mask_for)
        self.notes = Notes(database, workspace, mask_for)
        self.briefs = Briefs(database, workspace)
        self.injections = Injections(database, workspace)

    def index(self) -> LedgerIndex:
        return LedgerIndex(self.database, self.workspace)

    def incoming(self, text: str) -> str:
        """For all that is stored. Cleaning comes first, as a colour code may split a secret."""
        return text and self._mask_for(None, False)(clean(text))

    def outgoing(self, text: str) -> str:
        """For other stored text than records and notes, which are masked as they are read."""
        return text and self._mask_for(None, True)(text)

    def _mask_for(self, origin: int | None, is_redacted: bool) -> Callable[[str], str]:
        """A value may have become private since it was stored, here or in the worktree `origin`."""
        if known := self._masks.get((origin, is_redacted)):
            return known
        maskers = list(filter(None, map(self._masker, {origin or self.workspace, self.workspace})))
        if is_redacted and not maskers:
            return self._masks.setdefault((origin, is_redacted), str)

        def mask(text: str) -> str:
            if not is_redacted:
                text = without_private(text)
            for masker in maskers:
                text = masker.text(text)
            return text if is_redacted else redact(text)

        return self._masks.setdefault((origin, is_redacted), mask)

    def _masker(self, workspace: int) -> Masker:
        if workspace not in self._maskers:
            self._maskers[workspace] = Privacy(self.database, workspace).masker()
        return self._maskers[workspace]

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
