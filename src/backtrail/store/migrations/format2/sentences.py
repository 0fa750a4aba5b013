"""Format 1 kept English sentences. Each becomes a message with no cause: a JSON string."""

import json
import os

from backtrail.store.database import Database


def migrate(database: Database) -> None:
    for table in ("notices", "remarks", "trouble"):
        rows = database.rows(f"SELECT rowid, text FROM {table}")
        database.execute_many(
            f"UPDATE OR REPLACE {table} SET text = ? WHERE rowid = ?",
            ((json.dumps(os.fsdecode(text)).encode(), id) for id, text in rows),
        )
