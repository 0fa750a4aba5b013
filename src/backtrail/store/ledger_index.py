"""The full-text index of the ledger. Terms hold only letters and digits, so none is syntax."""

from collections.abc import Iterable, Sequence

from backtrail.store.database import Database
from backtrail.store.projects import MEMBERS, project_of

Phrase = Sequence[str]
_MATCHING = "SELECT rowid FROM ledger_index WHERE ledger_index MATCH ?"


class LedgerIndex:
    def __init__(self, database: Database, workspace: int) -> None:
        self._database = database
        self._workspace = workspace
        self._project = project_of(database, workspace)

    def _scoped(self, terms: Iterable[str]) -> str:
        return f" {self._project}_".join(["", *terms])

    def _any_of(self, phrases: Iterable[Phrase]) -> str:
        return "(" + " OR ".join(f'"{self._scoped(phrase)}"' for phrase in phrases) + ")"

    def _newest(self, expression: str, limit: int) -> list[int]:
        return self._database.column(f"{_MATCHING} ORDER BY rowid DESC LIMIT ?", expression, limit)

    def newest(self, groups: Iterable[Iterable[Phrase]], limit: int) -> list[int]:
        """The records that have a phrase of each group."""
        return self._newest(" AND ".join(map(self._any_of, groups)), limit)

    def newest_with_prefix(self, phrase: Phrase, limit: int) -> list[int]:
        return self._newest(f'"{self._scoped(phrase)}" *', limit)

    def count(self, phrase: Phrase, limit: int) -> int:
        query = f"SELECT count(*) FROM ({_MATCHING} LIMIT ?)"
        return int(self._database.value(query, self._any_of([phrase]), limit))

    def best(self, terms: Iterable[str], limit: int) -> list[int]:
        """The records that have any of `terms`, by BM25."""
        query = f"{_MATCHING} ORDER BY bm25(ledger_index), rowid DESC LIMIT ?"
        return self._database.column(query, self._any_of([term] for term in terms), limit)

    def backlog(self, limit: int) -> list[int]:
        query = "SELECT id FROM ledger INDEXED BY ledger_backlog WHERE NOT indexed"
        query += f" AND workspace IN {MEMBERS} LIMIT ?2"
        return self._database.column(query, self._workspace, limit)

    def add(self, id: int, terms: Iterable[str]) -> None:
        if self._database.execute("UPDATE ledger SET indexed = 1 WHERE id = ? AND NOT indexed", id):
            query = "INSERT INTO ledger_index (rowid, terms) VALUES (?, ?)"
            self._database.execute(query, id, self._scoped(terms))

    def compact(self) -> None:
        """FTS5 keeps a deleted record's terms until its segments are merged."""
        self._database.execute("INSERT INTO ledger_index (ledger_index) VALUES ('optimize')")
