"""The times of which nothing that was said may be stored: pauses, and cleared sessions' pasts."""

import time

from backtrail.store.database import Database
from backtrail.store.projects import IN_PROJECT


def of_session(database: Database, workspace: int, session: str) -> list[tuple[float, float]]:
    query = (
        "SELECT since, coalesce(until, 1e18) FROM gaps"
        f" WHERE (workspace = ?1 AND session IS NULL) OR (session = ?2 AND {IN_PROJECT})"
    )
    return database.rows(query, workspace, session)


def add_cleared(database: Database, workspace: int, session: str) -> None:
    database.execute("INSERT INTO gaps VALUES (?, ?, 0, ?)", workspace, session, time.time())
