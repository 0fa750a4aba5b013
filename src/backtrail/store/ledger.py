"""The ledger's records. `store.ledger_index` searches them."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, get_args

from backtrail.store.database import Database
from backtrail.store.parameters import AMONG, among

RecordKind = Literal["prompt", "command", "edit", "attempt", "note"]
Lineage = Sequence[tuple[str, int]]
"""A session and those it was forked from, nearest first, each with the last turn that counts."""
MakeMask = Callable[[], Callable[[str], str]]
_EVERY_KIND = f"kind IN {get_args(RecordKind)}"


class Record(NamedTuple):
    id: int
    session: str
    kind: RecordKind
    entry: int | None
    time: float
    undone: bool
    status: int | None
    files: str
    detail: str
    text: str


class Ledger:
    """Every text that is read passes through what `masker` returns."""

    def __init__(self, database: Database, workspace: int, masker: MakeMask) -> None:
        self._database = database
        self._workspace = workspace
        self._masker = masker

    def _select(self, condition: str, *values: Any) -> list[Record]:
        query = f"SELECT {', '.join(Record._fields)} FROM ledger WHERE {condition}"
        rows = self._database.rows(query, self._workspace, *values)
        mask = self._masker() if rows else str
        return [Record._make((*row[:-2], *map(mask, row[-2:]))) for row in rows]

    def add(
        self,
        session: str,
        kind: RecordKind,
        entry: int | None,
        text: str,
        detail: str = "",
        files: str = "",
        status: int | None = None,
    ) -> None:
        query = "INSERT INTO ledger VALUES (NULL, ?, ?, ?, ?, ?, 0, 0, ?, ?, ?, ?)"
        row = (session, kind, entry, time.time(), status, files, detail, text)
        self._database.execute(query, self._workspace, *row)

    def with_ids(self, ids: Sequence[int]) -> list[Record]:
        """In the order given."""
        # The plus keeps SQLite from walking the workspace's whole index instead.
        found = {r.id: r for r in self._select(f"+workspace = ? AND id {AMONG}", among(ids))}
        return [found[id] for id in ids if id in found]

    def latest(self, lineage: Lineage, kind: RecordKind, limit: int) -> list[Record]:
        """Newest first."""
        condition = "workspace = ? AND session = ? AND kind = ? AND entry <= ?"
        condition += " ORDER BY entry DESC, id DESC LIMIT ?"
        records: list[Record] = []
        for session, last_turn in lineage:
            records += self._select(condition, session, kind, last_turn, limit - len(records))
        return records

    def prompts_of(self, session: str, turns: Sequence[int], limit: int) -> list[Record]:
        condition = f"workspace = ? AND session = ? AND kind = 'prompt' AND entry {AMONG}"
        return self._select(f"{condition} ORDER BY entry LIMIT ?", session, among(turns), limit)

    def ids(self, session: str | None = None, limit: int = -1) -> list[int]:
        """Newest first."""
        query = "SELECT id FROM ledger WHERE +workspace = ? AND coalesce(session = ?, 1)"
        query += " ORDER BY id DESC LIMIT ?"
        return self._database.column(query, self._workspace, session, limit)

    def ids_past(self, records: int, characters: int) -> list[int]:
        """The oldest, without which the ledger is within both bounds."""
        return self._database.column(
            "SELECT id FROM (SELECT id, count(*) OVER newer AS n, sum(size) OVER newer AS size"
            " FROM (SELECT id, length(text) + length(detail) + length(files) AS size FROM ledger"
            "  WHERE workspace = ?) WINDOW newer AS (ORDER BY id DESC)) WHERE n > ? OR size > ?",
            self._workspace,
            records,
            characters,
        )

    def set_undone(self, session: str, turns: Sequence[int], undone: bool) -> None:
        """An attempt no longer counts as rolled back once its turn is in effect again."""
        query = (
            "UPDATE ledger SET undone = iif(kind = 'attempt', undone OR NOT ?1, ?1)"
            f" WHERE workspace = ?2 AND session = ?3 AND {_EVERY_KIND} AND entry {AMONG}"
        )
        self._database.execute(query, undone, self._workspace, session, among(turns))

    def rewrite(self, record: Record) -> None:
        query = "UPDATE ledger SET files = ?, detail = ?, text = ?, indexed = 0 WHERE id = ?"
        self._database.execute(query, *record[-3:], record.id)

    def delete(self, ids: Sequence[int]) -> None:
        self._database.execute(f"DELETE FROM ledger WHERE id {AMONG}", among(ids))

    def set_note(self, session: str, turn: int | None, text: str | None) -> None:
        """Keep a session's current note, and no older one, where a search finds it."""
        query = "DELETE FROM ledger WHERE workspace = ? AND session = ? AND kind = 'note'"
        self._database.execute(query, self._workspace, session)
        if text is not None:
            self.add(session, "note", turn, text)
