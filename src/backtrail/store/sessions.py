"""The conversations that a workspace has seen, and what their hosts' adapters remember."""

import time
from typing import ClassVar, TypeVar

import msgspec

from backtrail.store.database import Database, WorkspaceQueries


class SessionState(msgspec.Struct, omit_defaults=True):
    """A subclass's tag is its kind. A session has one value of each, at first the default."""

    version: ClassVar[int] = 1
    """A change that stored values do not fit takes a new one. Older values then read as absent."""


AnyState = TypeVar("AnyState", bound=SessionState)


def folders_of(database: Database, session: str) -> list[tuple[bytes, str]]:
    """The path and identity of each workspace that has seen the session, earliest first."""
    query = (
        "SELECT path, identity FROM sessions JOIN workspaces w ON w.id = workspace"
        " WHERE name = ? ORDER BY started"
    )
    return database.rows(query, session)


def latest_turns(database: Database, workspace: int | None = None) -> dict[str, float]:
    """When each host last began a turn, by default in any workspace."""
    query = (
        "SELECT host, max(time) FROM entries"
        " WHERE kind = 'turn' AND workspace = coalesce(?, workspace) GROUP BY host"
    )
    return dict(database.rows(query, workspace))


class Sessions(WorkspaceQueries):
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

    def state(self, session: str, shape: type[AnyState]) -> AnyState:
        query = (
            "SELECT value FROM session_facts"
            " WHERE workspace = ? AND session = ? AND name = ? AND version = ?"
        )
        kind = shape.__struct_config__.tag
        value = self._database.value(query, self._workspace, session, kind, shape.version)
        return shape() if value is None else msgspec.json.decode(value, type=shape)

    def save_state(self, session: str, state: SessionState) -> None:
        query = (
            "INSERT OR REPLACE INTO session_facts"
            " SELECT workspace, name, ?, ?, ? FROM sessions WHERE workspace = ? AND name = ?"
        )
        kind, value = state.__struct_config__.tag, msgspec.json.encode(state)
        self._database.execute(query, kind, value, state.version, self._workspace, session)

    def drop_injected_text(self) -> None:
        """What adapters have kept of memory's text for sub-agents. They ask for it again."""
        query = "DELETE FROM session_facts WHERE workspace = ? AND name = 'briefings'"
        self._database.execute(query, self._workspace)
