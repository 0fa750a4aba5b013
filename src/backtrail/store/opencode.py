"""Reads the sessions in OpenCode's own database, which it never changes."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import apsw

_BUSY_MILLISECONDS = 2_000


class UnreadableError(Exception):
    pass


def sessions(path: Path) -> Iterator[tuple[str, str, float]]:
    """The id, folder and last use of each that is not a sub-agent's."""
    query = "SELECT id, directory, time_updated / 1000.0 FROM session WHERE parent_id IS NULL"
    return _rows(path, query)


def parts(path: Path, session: str) -> Iterator[tuple[bool, bytes, bytes]]:
    """In order: whether the user has reverted it, and the JSON of its message and of itself."""
    query = (
        "SELECT m.id >= s.revert ->> 'messageID', CAST(m.data AS BLOB), CAST(p.data AS BLOB)"
        " FROM session s JOIN message m ON m.session_id = s.id JOIN part p ON p.message_id = m.id"
        " WHERE s.id = ? ORDER BY m.time_created, m.id, p.id"
    )
    return _rows(path, query, session)


def _rows(path: Path, query: str, *values: str) -> Iterator[Any]:
    try:
        with closing(apsw.Connection(str(path), apsw.SQLITE_OPEN_READONLY)) as connection:
            connection.set_busy_timeout(_BUSY_MILLISECONDS)
            yield from connection.execute(query, values)
    except (apsw.Error, UnicodeError) as error:
        raise UnreadableError(path) from error
