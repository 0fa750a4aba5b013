"""The ledger: what was asked, run, changed and rolled back, written with no help from the model."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

from backtrail.memory.model import RecordKind
from backtrail.memory.terms import split_terms
from backtrail.store.database import Database
from backtrail.store.parameters import AMONG, among

SAID = "_said"
"""Marks the records in someone's own words. No text yields this term."""
_BATCH = 100
_EVERY_KIND = f"kind IN {get_args(RecordKind)}"

Lineage = Sequence[tuple[str, int]]
"""A session and those it was forked from, nearest first, each with the last turn that counts."""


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

    @property
    def searchable(self) -> str:
        detail = "" if self.kind == "prompt" else self.detail
        return "\n".join(filter(None, [self.text, detail, self.files]))


_COLUMNS = ", ".join(Record._fields)


class Ledger:
    def __init__(self, database: Database, workspace: int) -> None:
        self.database = database
        self.workspace = workspace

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
        """One insert, since the agent is waiting. `index` makes the record searchable later."""
        self.database.execute(
            "INSERT INTO ledger"
            " (workspace, session, kind, entry, time, status, files, detail, text)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            self.workspace,
            session,
            kind,
            entry,
            time.time(),
            status,
            files,
            detail,
            text,
        )

    def select(self, condition: str, *values: Any) -> list[Record]:
        query = f"SELECT {_COLUMNS} FROM ledger WHERE workspace = ? AND {condition}"
        return list(map(Record._make, self.database.rows(query, self.workspace, *values)))

    def by_id(self, ids: Sequence[int]) -> list[Record]:
        """In the order given."""
        # The plus keeps SQLite from walking the workspace's whole index instead.
        query = f"SELECT {_COLUMNS} FROM ledger WHERE +workspace = ? AND id {AMONG}"
        found = {row[0]: row for row in self.database.rows(query, self.workspace, among(ids))}
        return [Record._make(found[id]) for id in ids if id in found]

    def latest(self, lineage: Lineage, kind: RecordKind, limit: int) -> list[Record]:
        """Newest first."""
        condition = "session = ? AND kind = ? AND entry <= ? ORDER BY entry DESC, id DESC LIMIT ?"
        records: list[Record] = []
        for session, last_turn in lineage:
            records += self.select(condition, session, kind, last_turn, limit - len(records))
        return records

    def files_touched(self, lineage: Lineage, steps: int) -> list[str]:
        """The files that the latest steps still in effect changed, newest first."""
        records = self.latest(lineage, "edit", steps) + self.latest(lineage, "command", steps)
        in_effect = sorted((record for record in records if not record.undone), reverse=True)
        return list(dict.fromkeys(path for r in in_effect for path in r.files.splitlines()))

    def set_undone(self, session: str, turns: Sequence[int], undone: bool) -> None:
        """An attempt no longer counts as rolled back once its turn is in effect again."""
        self.database.execute(
            "UPDATE ledger SET undone = iif(kind = 'attempt', undone OR NOT ?1, ?1)"
            f" WHERE workspace = ?2 AND session = ?3 AND {_EVERY_KIND} AND entry {AMONG}",
            undone,
            self.workspace,
            session,
            among(turns),
        )

    def term(self, term: str) -> str:
        return f"{self.workspace}_{term}"

    def _terms(self, record: Record) -> str:
        ordered, others = split_terms(record.searchable)
        marks = [] if record.kind in ("command", "edit") else [SAID]
        prefix = " " + self.term("")
        return prefix.join(["", *ordered, *others, *marks])

    def index(self, deadline: float = float("inf")) -> bool:
        """Make new records searchable, until `time.monotonic` passes `deadline`.

        Returns whether all are.
        """
        waiting = (
            "SELECT id FROM ledger INDEXED BY ledger_backlog WHERE workspace = ? AND NOT indexed"
        )
        while ids := self.database.column(f"{waiting} LIMIT ?", self.workspace, _BATCH):
            if time.monotonic() > deadline:
                return False
            # The slow part comes first, so that other workspaces can write meanwhile.
            terms = {record: self._terms(record) for record in self.by_id(ids)}
            with self.database.transaction():
                # A purge in another process may have rewritten some of them since.
                unchanged = {r.id: terms[r] for r in self.by_id(ids) if r in terms}
                query = (
                    f"UPDATE ledger SET indexed = 1 WHERE id {AMONG} AND NOT indexed RETURNING id"
                )
                marked = sorted(self.database.column(query, among(unchanged)))
                query = "INSERT INTO ledger_index (rowid, terms) VALUES (?, ?)"
                self.database.execute_many(query, ((id, unchanged[id]) for id in marked))
        return True

    def _unindex(self, ids: Sequence[int]) -> None:
        query = f"UPDATE ledger SET indexed = 0 WHERE id {AMONG} AND indexed RETURNING id"
        records = self.by_id(sorted(self.database.column(query, among(ids))))
        self.database.execute_many(
            "INSERT INTO ledger_index (ledger_index, rowid, terms) VALUES ('delete', ?, ?)",
            [(record.id, self._terms(record)) for record in records],
        )

    def rewrite(self, record: Record) -> None:
        with self.database.transaction():
            self._unindex([record.id])
            query = "UPDATE ledger SET text = ?, detail = ? WHERE id = ?"
            self.database.execute(query, record.text, record.detail, record.id)

    def ids(self, condition: str, *values: Any) -> list[int]:
        query = f"SELECT id FROM ledger WHERE workspace = ? AND {condition}"
        return self.database.column(query, self.workspace, *values)

    def delete(self, ids: Sequence[int]) -> None:
        for start in range(0, len(ids), _BATCH):
            with self.database.transaction():
                self._unindex(batch := ids[start : start + _BATCH])
                self.database.execute(f"DELETE FROM ledger WHERE id {AMONG}", among(batch))

    def mirror_note(self, session: str, turn: int | None, text: str | None) -> None:
        """Keep a session's current note, and no older one, where `recall` finds it."""
        self.delete(self.ids("session = ? AND kind = 'note'", session))
        if text is not None:
            self.add(session, "note", turn, text)
