"""The operations that add, list, correct and forget single records."""

from collections.abc import Sequence
from datetime import UTC, datetime

from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import PausedError
from backtrail.memory import conversation, corrections, records, search
from backtrail.memory.intake import Intake
from backtrail.memory.memory import Memory, valid_name
from backtrail.memory.model import (
    MemoryItem,
    RememberedSession,
)
from backtrail.memory.tables import Tables
from backtrail.store.ledger import KINDS, RecordKind
from backtrail.store.parameters import storable
from backtrail.text.causes.memory import MemoryCause


class LedgerEditor:
    def __init__(self, workspace: OpenWorkspace, memory: Memory) -> None:
        self._workspace = workspace
        self._memory = memory

    def _open(self) -> Tables:
        return Tables(self._workspace.database, self._workspace.id)

    def add(
        self,
        session: str,
        items: Sequence[conversation.Item],
        *,
        host: str = "",
        branch: str = "",
        imported: bool = False,
    ) -> int:
        """Add what a hook or a transcript tells of a session, oldest first. Counts what is new.

        `imported` is for a conversation that may never have been on the timeline.
        """
        if not self._workspace.is_recording():
            if imported:
                raise PausedError(MemoryCause.NOT_RECORDING())
            return 0
        tables = self._open()
        with tables.transaction():
            intake = Intake(self._workspace, tables, valid_name(session), imported=imported)
            added = intake.add(items)
            if added and (host or branch):
                tables.briefs.set_origin(session, storable(host), storable(branch).encode())
        return added

    def sessions(self) -> list[RememberedSession]:
        """Of the whole project, imported ones too. The one that worked last comes first."""
        return [
            RememberedSession(row.session, row.host, datetime.fromtimestamp(row.time, UTC))
            for row in self._open().briefs.latest()
        ]

    def items(
        self,
        *,
        session: str | None = None,
        kinds: Sequence[RecordKind] = KINDS,
        before: int | None = None,
        limit: int = 50,
    ) -> list[MemoryItem]:
        """What is remembered, highest id first. For the next page, pass the last id as `before`."""
        search.check_limit(limit)
        found = self._open().ledger.page(session and storable(session), kinds, before, limit)
        return list(map(records.public, found))

    def remember(self, text: str, *, everywhere: bool = False) -> MemoryItem:
        """Pin a standing rule for every session of the project, or of all projects."""
        return corrections.pin(self._open(), text, everywhere=everywhere)

    def edit(self, id: int, text: str) -> MemoryItem:
        """Replace a record's words. A note gets a new generation, and with it a new id."""
        tables = self._open()
        [record] = corrections.find(tables, [id])
        if record.kind == "note":
            self._memory.write(text, session=record.session)
            with tables.editing_state(record.session) as state:
                state.drop_block()
            return self.items(session=record.session, kinds=["note"])[0]
        corrections.edit(tables, record, text)
        return self._memory.show(id).item

    def forget(self, ids: Sequence[int]) -> int:
        """Delete records for good, or none if one is unknown. The files' history stays."""
        tables = self._open()
        corrections.forget(tables, found := corrections.find(tables, ids))
        return len(found)
