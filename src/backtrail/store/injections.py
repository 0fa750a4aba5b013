"""What each session has been told, and what is still due, packed by `memory.injection_state`."""

from backtrail.store.database import WorkspaceQueries
from backtrail.store.projects import PROJECT


class Injections(WorkspaceQueries):
    """Of the whole project, since a session may move between worktrees."""

    def get(self, session: str) -> bytes | None:
        query = f"SELECT data FROM injections WHERE workspace = {PROJECT} AND session = ?2"
        data: bytes | None = self._database.value(query, self._workspace, session)
        return data

    def put(self, session: str, data: bytes) -> None:
        query = f"INSERT OR REPLACE INTO injections VALUES ({PROJECT}, ?2, ?3)"
        self._database.execute(query, self._workspace, session, data)

    def sessions(self) -> list[str]:
        """The one that changed last comes first."""
        query = f"SELECT session FROM injections WHERE workspace = {PROJECT} ORDER BY rowid DESC"
        return self._database.column(query, self._workspace)

    def delete(self, session: str) -> None:
        query = f"DELETE FROM injections WHERE workspace = {PROJECT} AND session = ?2"
        self._database.execute(query, self._workspace, session)
