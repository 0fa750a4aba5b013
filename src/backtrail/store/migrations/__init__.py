"""Makes a new store, and brings an older one to the current format.

`store/schema/*.sql` is the current schema. `formatN/` holds the steps that lead from format N-1
to N, which run in the order of their names: a `.sql` file, or a module with `migrate(database)`.
A step describes the old format itself, and imports nothing that later formats may change.

All steps share one transaction, so an interruption leaves the old store as it was. Foreign keys
are off meanwhile: a step can rebuild a table, and no deletion cascades.
"""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from backtrail.store.database import Database

_HERE = Path(__file__).parent


def bring_up_to_date(database: "Database", current: int) -> None:
    # Every version holds one of these two locks while it writes.
    with database.keeping(), database.excluding_users():
        found = database.format()
        if found >= current:
            return
        if found:
            folders = [_HERE / f"format{number + 1}" for number in range(found, current)]
        else:
            folders = [_HERE.with_name("schema")]
            database.execute(
                "PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL;"
                "PRAGMA journal_mode = WAL"
            )
        with database.transaction(durable=bool(found)):
            for folder in folders:
                for step in sorted(folder.glob("[!_.]*")):
                    _run(database, step)
            database.execute(f"PRAGMA user_version = {current}")


def _run(database: "Database", step: Path) -> None:
    if step.suffix == ".sql":
        database.execute(step.read_text(encoding="utf-8"))
    elif step.suffix == ".py":
        importlib.import_module(f"{__name__}.{step.parent.name}.{step.stem}").migrate(database)
