"""Makes a new store, and brings an older one to the current format.

`store/schema/*.sql` is the current schema. `formatN/` holds the steps that lead from format N-1
to N, which run in the order of their names: a `.sql` file, or a module with `migrate(database)`.
A step describes the old format itself, and imports nothing that later formats may change.

All steps share one transaction, so an interruption leaves the old store as it was. Foreign keys
are off meanwhile: a step can rebuild a table, and no deletion cascades.
"""

import importlib
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from backtrail.platform.locks import FileLock

if TYPE_CHECKING:
    from backtrail.store.database import Database

_HERE = Path(__file__).parent


def bring_up_to_date(database: "Database", current: int) -> None:
    with closing(FileLock(database.home / "run" / "create.lock")) as lock, lock.held():
        if (found := database.format()) == 0:
            database.execute(
                "PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL;"
                "PRAGMA journal_mode = WAL"
            )
            _apply(database, [_HERE.with_name("schema")], current, durable=False)
        elif found < current:
            folders = [_HERE / f"format{number + 1}" for number in range(found, current)]
            # An older version holds one of these locks until its operation is complete.
            with database.keeping(), database.excluding_users():
                _apply(database, folders, current, durable=True)


def _apply(database: "Database", folders: list[Path], format: int, durable: bool) -> None:
    with database.transaction(durable=durable):
        for folder in folders:
            for step in sorted(folder.glob("[!_.]*")):
                _run(database, step)
        database.execute(f"PRAGMA user_version = {format}")


def _run(database: "Database", step: Path) -> None:
    if step.suffix == ".sql":
        database.execute(step.read_text(encoding="utf-8"))
    elif step.suffix == ".py":
        importlib.import_module(f"{__name__}.{step.parent.name}.{step.stem}").migrate(database)
