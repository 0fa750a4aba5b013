"""One row for each session in the ledger: when it last worked, where, and what on."""

from typing import Any, NamedTuple

from backtrail.store.database import WorkspaceQueries
from backtrail.store.projects import MEMBERS


class BriefRow(NamedTuple):
    time: float
    session: str
    terms: str | None
    """None until it has been described again after its latest record."""
    workspace: int
    host: str
    branch: bytes


class Briefs(WorkspaceQueries):
    """Of the whole project. Triggers on the ledger add the rows, and mark them as out of date."""

    def _select(self, condition: str, *values: Any) -> list[BriefRow]:
        query = (
            "SELECT max(time), session, terms, workspace,"
            " coalesce((SELECT host FROM sessions s"
            "  WHERE s.workspace = b.workspace AND s.name = b.session), host),"
            " coalesce((SELECT branch FROM entries e WHERE e.workspace = b.workspace"
            "  AND e.session = b.session AND branch NOT NULL ORDER BY id DESC LIMIT 1), branch)"
            f" FROM briefs b WHERE workspace IN {MEMBERS} AND {condition}"
        )
        return list(map(BriefRow._make, self._database.rows(query, self._workspace, *values)))

    def latest(self, since: float = 0, limit: int = -1) -> list[BriefRow]:
        """Newest first."""
        return self._select("time > ? GROUP BY session ORDER BY 1 DESC LIMIT ?", since, limit)

    def of(self, session: str) -> BriefRow | None:
        return next(iter(self._select("session = ? GROUP BY session", session)), None)

    def was_on_branch(self, branch: bytes, until: float) -> bool:
        """Whether a session that has not worked since `until` was on it."""
        query = (
            f"SELECT 1 FROM briefs WHERE workspace IN {MEMBERS} AND time <= ?2 AND branch = ?3"
            " LIMIT 1"
        )
        return bool(self._database.value(query, self._workspace, until, branch))

    def _update(self, session: str, assignments: str, *values: Any) -> None:
        query = f"UPDATE briefs SET {assignments} WHERE workspace IN {MEMBERS} AND session = ?2"
        self._database.execute(query, self._workspace, session, *values)

    def set_terms(self, session: str, terms: str, branch: bytes) -> None:
        self._update(session, "terms = ?3, branch = ?4", terms, branch)

    def set_origin(self, session: str, host: str, branch: bytes) -> None:
        """What is empty stays as it was."""
        assignments = "host = iif(?3 = '', host, ?3), branch = iif(length(?4), ?4, branch)"
        self._update(session, f"{assignments}, terms = NULL", host, branch)

    def delete_empty(self) -> None:
        self._database.execute(
            f"DELETE FROM briefs WHERE workspace IN {MEMBERS} AND NOT EXISTS (SELECT 1 FROM ledger"
            " WHERE workspace = briefs.workspace AND session = briefs.session)",
            self._workspace,
        )
