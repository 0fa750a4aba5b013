"""The conversations that a workspace has seen, and what their hosts' adapters remember."""

import time

from backtrail.store.database import Database


class Sessions:
    def __init__(self, database: Database, workspace: int) -> None:
        self._database = database
        self._workspace = workspace

    def touch(self, name: str, host: str, parent: str | None) -> bool:
        """Note that it is in use. True if it is new."""
        now = time.time()
        query = (
            "INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?5, ?5, 0)"
            " ON CONFLICT DO UPDATE SET active = ?5, ended = 0 RETURNING started"
        )
        return bool(self._database.value(query, self._workspace, name, host, parent, now) == now)

    def end(self, name: str) -> None:
        query = "UPDATE sessions SET ended = 1 WHERE workspace = ? AND name = ?"
        self._database.execute(query, self._workspace, name)

    def host_of(self, name: str | None) -> str | None:
        query = "SELECT host FROM sessions WHERE workspace = ? AND name = ?"
        host: str | None = self._database.value(query, self._workspace, name)
        return host

    def fact(self, session: str, name: str) -> bytes | None:
        query = "SELECT value FROM session_facts WHERE workspace = ? AND session = ? AND name = ?"
        value: bytes | None = self._database.value(query, self._workspace, session, name)
        return value

    def set_fact(self, session: str, name: str, value: bytes) -> None:
        query = (
            "INSERT OR REPLACE INTO session_facts"
            " SELECT workspace, name, ?, ? FROM sessions WHERE workspace = ? AND name = ?"
        )
        self._database.execute(query, name, value, self._workspace, session)
