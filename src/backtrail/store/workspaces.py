"""The register of workspaces, which knows a folder by its identity and not by its path."""

import os
import shlex
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from backtrail import os_path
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
_SET_ASIDE = "identity LIKE 'none:%'"
_HAS_RECORD = f"({_KNOWN} OR state = 'removed')"


class Registration(NamedTuple):
    state: State
    head: int | None
    reloads: int
    identity: str


def is_recording(state: State, settings: Settings) -> bool:
    """Whether a turn would be recorded. In a removed workspace, the next one starts it again."""
    return state == "enabled" or (state != "paused" and settings.auto_enable)


def missing_root(database: Database, path: bytes) -> bytes | None:
    """The root of a recorded workspace that `path` was in, if that folder is gone."""
    while not os_path.lexists(path) and path != os_path.dirname(path):
        if recorded_at(database, path):
            return path
        path = os_path.dirname(path)
    return None


def why_missing(database: Database, root: bytes) -> RefusedError:
    for workspace in recorded_at(database, root)[:1]:
        if moved := moved_to(database, workspace):
            return RefusedError(StoreCause.MOVED(path=os.fsdecode(root), to=os.fsdecode(moved)))
    path = os.fsdecode(root)
    return RefusedError(StoreCause.FOLDER_GONE(path=path, quoted=shlex.quote(path)))


def moved_to(database: Database, workspace: int) -> bytes | None:
    """Where its folder is, if that was renamed within its parent and not used since."""
    path, identity = database.row("SELECT path, identity FROM workspaces WHERE id = ?", workspace)
    if not os_path.lexists(path):
        with suppress(OSError):
            for name in os.listdir(parent := os_path.dirname(path)):
                if folder_identity(other := os_path.join(parent, name)) == identity:
                    return bytes(other)
    return None


def deleted_in_turn(database: Database, root: bytes) -> int | None:
    """The workspace at `root`, if its folder is gone and the turn must still go on record."""
    query = (
        f"SELECT id FROM workspaces w WHERE path = ? AND NOT {_SET_ASIDE}"
        " AND (EXISTS (SELECT 1 FROM entries WHERE workspace = w.id AND open)"
        "  OR EXISTS (SELECT 1 FROM steps WHERE workspace = w.id AND open)) ORDER BY id DESC"
    )
    found = None if os_path.lexists(root) else database.value(query, root)
    return found if found and not moved_to(database, found) else None


def replaced_in_step(database: Database, root: bytes) -> int | None:
    """The workspace whose running step has put a new folder at `root`, as a fresh clone does."""
    query = (
        f"SELECT id FROM workspaces w WHERE path = ? AND NOT {_SET_ASIDE}"
        " AND EXISTS (SELECT 1 FROM steps WHERE workspace = w.id AND open) ORDER BY id DESC"
    )
    found = database.value(query, root)
    return found if found and os_path.isdir(root) and look_up(database, root) is None else None


def is_known(database: Database, folder: Path) -> bool:
    query = f"SELECT 1 FROM workspaces WHERE identity = ? AND {_KNOWN}"
    return bool(database.value(query, identity_of(database, os_path.to_bytes(folder))))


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
        and os_path.isdir(original)
        and folder_identity(original) == identity
        and not os_path.samefile(original, root)
    )


def register(database: Database, root: bytes) -> int:
    """The id of the workspace at `root`, which is noted if it is new or has moved."""
    if deleted := deleted_in_turn(database, root):
        return deleted
    if missing_root(database, root):
        raise why_missing(database, root)
    identity = identity_of(database, root)
    query = "SELECT id FROM workspaces WHERE identity = ? AND path = ?"
    if known := database.value(query, identity, root):
        return int(known)
    if replaced := replaced_in_step(database, root):
        database.execute("UPDATE workspaces SET identity = ? WHERE id = ?", identity, replaced)
        return replaced
    return int(
        database.value(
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


def head_of(database: Database, workspace: int) -> int:
    """Its latest snapshot, or 0."""
    return database.value("SELECT head FROM workspaces WHERE id = ?", workspace) or 0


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


def is_set_aside(database: Database, workspace: int) -> bool:
    """Whether another history has been given its folder."""
    query = f"SELECT {_SET_ASIDE} FROM workspaces WHERE id = ?"
    return bool(database.value(query, workspace))


def all_ids(database: Database) -> list[int]:
    return database.column("SELECT id FROM workspaces")


def recorded_roots(database: Database) -> list[tuple[int, bytes]]:
    return database.rows("SELECT id, path FROM workspaces WHERE last_entry")


def known_ids(database: Database) -> list[int]:
    return database.column(f"SELECT id FROM workspaces WHERE {_KNOWN}")


def has_record(database: Database, workspace: int) -> bool:
    """Whether it is known, or was removed with its data kept."""
    query = f"SELECT 1 FROM workspaces WHERE id = ? AND {_HAS_RECORD}"
    return bool(database.value(query, workspace))


def with_entries_at(database: Database, path: bytes) -> list[int]:
    return database.column("SELECT id FROM workspaces WHERE path = ? AND last_entry", path)


def recorded_at(database: Database, path: bytes) -> list[int]:
    """The workspaces that have or had `path`, latest first."""
    query = f"SELECT id FROM workspaces WHERE path = ? AND {_HAS_RECORD} ORDER BY id DESC"
    return database.column(query, path)


def stranded_at(database: Database, path: bytes) -> int | None:
    """The latest workspace that had `path`, and whose folder is no longer there."""
    return next((id for id in recorded_at(database, path) if not is_in_place(database, id)), None)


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
        " UNION SELECT session FROM ledger WHERE workspace = ?1 AND kind != 'pin'",
        workspace,
    )


def hand_over(database: Database, here: int, source: int) -> None:
    """Give `source` the folder of `here`, which keeps its own history but has no folder."""
    first, second = sorted((here, source))
    with locked(database, first), locked(database, second), database.transaction(durable=True):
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
    """A main checkout stays for as long as it joins worktrees into a project."""
    query = f"DELETE FROM workspaces WHERE id = ?1 AND NOT {_HAS_RECORD}"
    unused = "NOT EXISTS (SELECT 1 FROM workspaces WHERE project = ?1)"
    database.execute(f"{query} AND {unused}", workspace)


def lock_of(database: Database, workspace: int) -> FileLock:
    """Whoever reads or changes a workspace's timeline holds this, before the objects' lock."""
    return FileLock(database.home / "run" / f"workspace-{workspace}.lock")


def holding_lock_path(database: Database, workspace: int) -> Path:
    """A service locks this for as long as it may hold the workspace's data open."""
    return database.home / "run" / f"holding-{workspace}.lock"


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
