"""The queries that search and summarise a workspace's timeline."""

from typing import Any

from backtrail import paths
from backtrail.store.database import WorkspaceQueries
from backtrail.store.parameters import storable

_SEARCH_LIMIT = 4_000
_CHANGED = "id IN (SELECT entry FROM changes WHERE workspace = ?1 AND {})"

SessionRow = tuple[str, str, str | None, float, int]
"""Name, host, parent, when it was last active, and whether it has ended."""


class HistoryQueries(WorkspaceQueries):
    def entry_ids(self, session: str | None, top: bytes | None, text: str, limit: int) -> list[int]:
        """Newest first. None and "" match any entry, and a negative `limit` is no limit."""
        # The outer range lets SQLite use the index on paths.
        within = _CHANGED.format("path >= ?3 AND path < ?5 AND (path = ?3 OR path > ?4)")
        filters = {
            "session = ?2": session,
            within: top,
            f"(text GLOB ?6 OR {_CHANGED.format('CAST(path AS TEXT) GLOB ?6')})": text or None,
        }
        where = "".join(f" AND {sql}" for sql, value in filters.items() if value is not None)
        query = f"SELECT id FROM entries WHERE workspace = ?1{where} ORDER BY id DESC LIMIT ?7"
        values = (session, top, *paths.bounds_below(top or b""), _containing(text), limit)
        return self._database.column(query, self._workspace, *values)

    def entry_boundaries(self, start: int, end: int) -> list[int]:
        return self._database.column(
            "SELECT before FROM entries WHERE workspace = ?1 AND before > ?2 AND before < ?3 UNION"
            " SELECT after FROM entries WHERE workspace = ?1 AND after > ?2 AND after < ?3"
            " ORDER BY 1",
            *(self._workspace, start, end),
        )

    def sessions(self, prefix: str) -> list[SessionRow]:
        query = (
            "SELECT name, host, parent, active, ended FROM sessions"
            " WHERE workspace = ? AND instr(name, ?) = 1 ORDER BY active DESC"
        )
        return self._database.rows(query, self._workspace, prefix)

    def first_prompts(self) -> list[tuple[str, str]]:
        """Each session that has had a prompt, with the start of its first."""
        query = (
            "SELECT name, (SELECT substr(text, 1, ?2) FROM entries WHERE workspace = ?1"
            "  AND session = name AND kind = 'turn' AND text != '' ORDER BY id LIMIT 1) AS prompt"
            " FROM sessions WHERE workspace = ?1 AND prompt IS NOT NULL"
        )
        return self._database.rows(query, self._workspace, _SEARCH_LIMIT)

    def fingerprint(self) -> tuple[Any, ...]:
        query = (
            "SELECT head, last_entry, reloads, state,"
            " (SELECT count(*) FROM entries WHERE workspace = ?1),"
            " (SELECT count(*) FROM entries WHERE workspace = ?1 AND open),"
            " (SELECT total(id) FROM steps WHERE workspace = ?1 AND open),"
            " (SELECT count(*) FROM steps WHERE workspace = ?1 AND entry = last_entry)"
            " FROM workspaces WHERE id = ?1"
        )
        return tuple(self._database.row(query, self._workspace))


def _containing(text: str) -> str:
    """A GLOB pattern that finds `text` in any case. SQLite itself folds only ASCII."""

    def either_case(letter: str) -> str:
        cases = {case for case in (letter, letter.lower(), letter.upper()) if len(case) == 1}
        return letter if letter in "]^" else f"[{''.join(sorted(cases))}]"

    return f"*{''.join(map(either_case, storable(text)[:_SEARCH_LIMIT]))}*"
