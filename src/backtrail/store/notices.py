"""Things that happened with nobody watching, kept until the user can be told."""

import time

from backtrail.platform.files import make_private_file, modified_at
from backtrail.store.database import Database
from backtrail.text.message import Message, pack_message, unpack_message

_REMINDER_SECONDS = 86_400


def post(database: Database, workspace: int, text: str) -> None:
    database.execute("INSERT OR IGNORE INTO notices VALUES (?, ?)", workspace, pack_message(text))


def post_daily(database: Database, workspace: int, text: Message) -> None:
    """For a state that lasts, and would otherwise be reported at every step."""
    stamp = database.home / "run" / f"{text.cause.code}-{workspace}.stamp"
    if not stamp.exists() or abs(time.time() - modified_at(stamp)) > _REMINDER_SECONDS:
        post(database, workspace, text)
        make_private_file(stamp)
        stamp.touch()


def take(database: Database, workspace: int) -> list[str]:
    if not database.value("SELECT 1 FROM notices WHERE workspace = ? LIMIT 1", workspace):
        return []
    texts = database.column("DELETE FROM notices WHERE workspace = ? RETURNING text", workspace)
    return list(map(unpack_message, texts))


def trouble(database: Database) -> str | None:
    """What went wrong in the last collection."""
    text = database.value("SELECT text FROM trouble")
    return None if text is None else unpack_message(text)


def set_trouble(database: Database, text: str | None) -> None:
    """`status` shows it for as long as it lasts; each workspace is told once a day."""
    last = database.row("SELECT text, told FROM trouble")
    if last is None and text is None:
        return
    old, told = last or (None, 0)
    with database.transaction():
        database.execute("DELETE FROM trouble")
        if text is None:
            database.execute("DELETE FROM notices WHERE text = ?", old)
            return
        new = pack_message(text)
        database.execute("UPDATE OR IGNORE notices SET text = ? WHERE text = ?", new, old)
        if abs(time.time() - told) > _REMINDER_SECONDS:
            told = time.time()
            database.execute("INSERT OR IGNORE INTO notices SELECT id, ? FROM workspaces", new)
        database.execute("INSERT INTO trouble VALUES (?, ?)", new, told)
