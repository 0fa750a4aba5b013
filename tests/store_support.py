"""Looks into a project's store, ages it and damages it."""

import time
from contextlib import closing
from pathlib import Path

import apsw
import zstandard

from backtrail.service.environment import find_places
from backtrail.store.database import Database
from backtrail.store.objects import digest_of
from backtrail.upkeep.keeper import Keeper

DAY = 86_400


def keeper():
    return Keeper(find_places())


def home():
    return find_places().home


def install(fixture):
    packed = Path(__file__).parent / "store" / "fixtures" / f"{fixture}.db.zst"
    home().mkdir()
    (home() / "store.db").write_bytes(zstandard.decompress(packed.read_bytes()))


def sql(query, *values):
    # Two copies of SQLite in one process would drop each other's locks, so never `sqlite3` here.
    with closing(apsw.Connection(str(home() / "store.db"))) as store:
        store.set_busy_timeout(30_000)
        store.execute("PRAGMA foreign_keys = ON")
        return store.execute(query, values).fetchall()


def configure(**settings):
    home().mkdir(exist_ok=True)
    lines = [f"{name} = {str(value).lower()}\n" for name, value in settings.items()]
    (home() / "config.toml").write_text("".join(lines))


def let_days_pass(days):
    Database(home()).close()
    sql("UPDATE entries SET time = time - ?", days * DAY)
    for table in ("changes", "copies"):
        sql(f"UPDATE {table} SET time = time - ?", days * DAY)
    sql("UPDATE sessions SET active = active - ?", days * DAY)


def bytes_on_disk():
    return sum(file.stat().st_size for file in home().glob("store.db*"))


def is_stored(content):
    return bool(sql("SELECT 1 FROM objects WHERE digest = ?", digest_of(content)))


def corrupt(content):
    """Flip a bit of incompressible `content`, which its pack holds as it is."""
    [(pack, data)] = sql(
        "SELECT id, data FROM packs JOIN objects ON pack = id WHERE digest = ?", digest_of(content)
    )
    at = data.index(content[:32])
    damaged = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
    sql("UPDATE packs SET data = ? WHERE id = ?", damaged, pack)


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def record(project, files, session="agent"):
    """One turn that writes `files`, or deletes those given as None."""
    with project.ws.turn("work", session=session) as turn:
        project.write({path: content for path, content in files.items() if content is not None})
        for path in [path for path, content in files.items() if content is None]:
            (project / path).unlink()
    return turn


def ids(project):
    return sorted(entry.id for entry in project.ws.log())


def interrupt():
    raise KeyboardInterrupt
