"""Things that happened with nobody watching, kept until the user can be told."""

import os

from backtrail.store.database import Database


def post(database: Database, workspace: int, text: str) -> None:
    database.execute("INSERT OR IGNORE INTO notices VALUES (?, ?)", workspace, os.fsencode(text))


def take(database: Database, workspace: int) -> list[str]:
    if not database.value("SELECT 1 FROM notices WHERE workspace = ? LIMIT 1", workspace):
        return []
    texts = database.column("DELETE FROM notices WHERE workspace = ? RETURNING text", workspace)
    return list(map(os.fsdecode, texts))
