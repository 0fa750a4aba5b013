"""The register of workspaces, which knows a folder by its identity and not by its path."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from backtrail.errors import RefusedError
from backtrail.platform.identity import folder_identity
from backtrail.platform.locks import FileLock
from backtrail.settings import Settings
from backtrail.store.database import Database
from backtrail.text.causes.store import StoreCause

State = Literal["default", "enabled", "paused", "removed"]

_KNOWN = (
    "(state IN ('enabled', 'paused') OR (state = 'default' AND (head IS NOT NULL OR last_entry"
    " OR EXISTS (SELECT 1 FROM caches WHERE workspace = workspaces.id)"
    " OR EXISTS (SELECT 1 FROM ledger WHERE workspace = workspaces.id))))"
)
"""A workspace that was recorded in or chosen, and not just looked at."""
_HAS_RECORD = f"({_KNOWN} OR state = 'removed')"


class Registration(NamedTuple):
    state: State
    head: int | None
    reloads: int
    identity: str


def is_recording(state: State, settings: Settings) -> bool:
    """Whether a turn would be recorded. In a removed workspace, the next one starts it again."""
    return state == "enabled" or (state != "paused" and settings.auto_enable)


def find_root(database: Database, start: Path, user_home: Path) -> Path:
    """Going up from `start`: the first git top level or known workspace, else `start`."""
    start = Path(os.path.realpath(start))
    if not start.exists() and with_entries_at(database, bytes(start)):
        raise RefusedError(StoreCause.FOLDER_GONE(path=str(start)))
    if not start.is_dir():
        raise RefusedError(StoreCause.NO_FOLDER(path=str(start)))
    user_home = Path(os.path.realpath(user_home))
    off_limits = {user_home, *user_home.parents, Path("/")}
    for folder in (start, *start.parents):
        if folder in off_limits:
            break
        if os.path.lexists(folder / ".git") or _is_known(database, folder):
            return folder
    if start in off_limits:
        cause = StoreCause.IS_HOME if start == user_home else StoreCause.HOLDS_HOME
        raise RefusedError(cause(path=str(start)))
    return start


def _is_known(database: Database, folder: Path) -> bool:
    query = f"SELECT 1 FROM workspaces WHERE identity = ? AND {_KNOWN}"
    return bool(database.value(query, identity_of(database, bytes(folder))))


def identity_of(database: Database, root: bytes) -> str:
    """How the register knows the folder at `root`.

    Where a rename cannot be told from something else, the path is part of the identity, and only
    `relink` moves the history: without a birth time a reused inode looks like a rename, and so
    does a file-system snapshot while its original still stands.
    """
    identity = folder_identity(root)
    bound = f"{identity}:{root.hex()}"
    query = "SELECT identity, path FROM workspaces WHERE identity IN (?, ?)"
    known = dict(database.rows(query, identity, bound))
    original = known.get(identity, root)
    if "@" not in identity or bound in known or _is_twin(original, root, identity):
        return bound
    return identity


def _is_twin(original: bytes, root: bytes, identity: str) -> bool:
    return (
        original != root
        and os.path.isdir(original)
        and folder_identity(original) == identity
        and not os.path.samefile(original, root)
    )


def register(database: Database, root: bytes) -> int:
    """The id of the workspace at `root`, which is noted if it is new or has moved."""
    identity = identity_of(database, root)
    query = "SELECT id FROM workspaces WHERE identity = ? AND path = ?"
    return int(
        database.value(query, identity, root)
        or database.value(
            "INSERT INTO workspaces (path, identity) VALUES (?, ?)"
            " ON CONFLICT (identity) DO UPDATE SET path = excluded.path RETURNING id",
            root,
            identity,
        )
    )


def look_up(database: Database, root: bytes) -> tuple[int, State] | None:
    """The id and state of the workspace at `root`, without registering it."""
    query = "SELECT id, state FROM workspaces WHERE identity = ?"
    return next(iter(database.rows(query, identity_of(database, root))), None)


def registration(database: Database, workspace: int) -> Registration | None:
    row = database.row(
        "SELECT state, head, reloads, identity FROM workspaces WHERE id = ?", workspace
    )
    return Registration(*row) if row else None


def set_state(database: Database, workspace: int, state: State) -> None:
    database.execute("UPDATE workspaces SET state = ? WHERE id = ?", state, workspace)


def path_of(database: Database, workspace: int) -> bytes:
    """Where its folder was last seen."""
    path: bytes = database.value("SELECT path FROM workspaces WHERE id = ?", workspace)
    return path


def is_in_place(database: Database, workspace: int) -> bool:
    path, identity = database.row("SELECT path, identity FROM workspaces WHERE id = ?", workspace)
    try:
        return bool(identity_of(database, path) == identity)
    except OSError:
        return False


def all_ids(database: Database) -> list[int]:
    return database.column("SELECT id FROM workspaces")


def known_ids(database: Database) -> list[int]:
    return database.column(f"SELECT id FROM workspaces WHERE {_KNOWN}")


def has_record(database: Database, workspace: int) -> bool:
    """Whether it is known, or was removed with its data kept."""
    query = f"SELECT 1 FROM workspaces WHERE id = ? AND {_HAS_RECORD}"
    return bool(database.value(query, workspace))


def with_entries_at(database: Database, path: bytes) -> list[int]:
    return database.column("SELECT id FROM workspaces WHERE path = ? AND last_entry", path)


def stranded_at(database: Database, path: bytes) -> int | None:
    """The latest workspace that had `path`, and whose folder is no longer there."""
    query = f"SELECT id FROM workspaces WHERE path = ? AND {_HAS_RECORD} ORDER BY id DESC"
    return next((id for id in database.column(query, path) if not is_in_place(database, id)), None)


def summary(database: Database, workspace: int) -> tuple[bytes, State, int, int]:
    """Its path and state, and how many sessions and entries it has."""
    query = (
        "SELECT path, state, (SELECT count(*) FROM sessions WHERE workspace = ?1),"
        " (SELECT count(*) FROM entries WHERE workspace = ?1) FROM workspaces WHERE id = ?1"
    )
    path, state, sessions, entries = database.row(query, workspace)
    return path, state, sessions, entries


def session_names(database: Database, workspace: int) -> list[str]:
    """Also of the sessions that only memory still has."""
    return database.column(
        "SELECT name FROM sessions WHERE workspace = ?1"
        " UNION SELECT session FROM notes WHERE workspace = ?1"
        " UNION SELECT session FROM ledger WHERE workspace = ?1",
        workspace,
    )


def hand_over(database: Database, here: int, source: int) -> None:
    """Give `source` the folder of `here`, which keeps its own history but has no folder."""
    with database.transaction(durable=True):
        folder = database.row("SELECT identity, path FROM workspaces WHERE id = ?", here)
        database.execute("UPDATE workspaces SET identity = 'none:' || id WHERE id = ?", here)
        query = (
            "UPDATE workspaces SET identity = ?, path = ?,"
            " state = replace(state, 'removed', 'default') WHERE id = ?"
        )
        database.execute(query, *folder, source)
        invalidate(database, source)


def delete(database: Database, workspace: int) -> None:
    database.execute("DELETE FROM workspaces WHERE id = ?", workspace)


def delete_unrecorded(database: Database, workspace: int) -> None:
    database.execute(f"DELETE FROM workspaces WHERE id = ? AND NOT {_HAS_RECORD}", workspace)


def lock_path(database: Database, workspace: int) -> Path:
    return database.home / "run" / f"workspace-{workspace}.lock"


def lock_of(database: Database, workspace: int) -> FileLock:
    """Whoever reads or changes a workspace's timeline holds this, before the objects' lock."""
    return FileLock(lock_path(database, workspace))


@contextmanager
def locked(database: Database, workspace: int) -> Iterator[None]:
    with closing(lock_of(database, workspace)) as lock, lock.held():
        yield


def reload(database: Database, workspace: int) -> None:
    """Make every process drop what it holds in memory, and start again from the store."""
    database.execute("UPDATE workspaces SET reloads = reloads + 1 WHERE id = ?", workspace)


def invalidate(database: Database, workspace: int) -> None:
    """Drop the stat cache as well, so that the next snapshot reads every file."""
    with database.transaction():
        database.execute("DELETE FROM caches WHERE workspace = ?", workspace)
        reload(database, workspace)
