"""Gathers a session's loose facts, such as "place 7", into one versioned value of each kind.

Text that came from memory and previewed plans are dropped: they are made again on demand.
"""

import json
from collections import defaultdict
from typing import Any

from backtrail.store.database import Database


def migrate(database: Database) -> None:
    states: dict[tuple[int, str, str], dict[str, Any]] = defaultdict(dict)
    for workspace, session, name, data in database.rows("SELECT * FROM session_facts"):
        value = json.loads(data)
        match name.split(" ", 1):
            case ["hooks"]:
                states[workspace, session, "hooks"] = value | {"aside": ""}
            case ["marks"]:
                states[workspace, session, "conversation"]["prompts"] = value
            case ["reverted"]:
                states[workspace, session, "conversation"]["reverted"] = value
            case ["place", entry]:
                states[workspace, session, "conversation"].setdefault("places", {})[entry] = value
            case ["agent", agent]:
                states[workspace, session, "subagents"].setdefault("turns", {})[agent] = value
    database.execute("DELETE FROM session_facts")
    database.execute("ALTER TABLE session_facts ADD COLUMN version INTEGER NOT NULL DEFAULT 1")
    database.execute_many(
        "INSERT INTO session_facts VALUES (?, ?, ?, ?, 1)",
        [(*key, json.dumps(state, ensure_ascii=False).encode()) for key, state in states.items()],
    )
