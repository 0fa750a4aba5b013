"""What each session has been told, and what is still due, packed by `memory.injection_state`."""

from backtrail.store.database import Database


class Injections:
    def __init__(self, database: Database, workspace: int) -> None:
        self._database = database
        self._workspace = workspace

    def get(self, session: str) -> bytes | None:
        query = "SELECT data FROM injections WHERE workspace = ? AND session = ?"
        data: bytes | None = self._database.value(query, self._workspace, session)
        return data

    def put(self, session: str, data: bytes) -> None:
        query = "INSERT OR REPLACE INTO injections VALUES (?, ?, ?)"
        self._database.execute(query, self._workspace, session, data)

    def sessions(self) -> list[str]:
        """The one that changed last comes first."""
        query = "SELECT session FROM injections WHERE workspace = ? ORDER BY rowid DESC"
        return self._database.column(query, self._workspace)

    def delete(self, session: str | None) -> None:
        query = "DELETE FROM injections WHERE workspace = ? AND coalesce(session = ?, 1)"
        self._database.execute(query, self._workspace, session)
