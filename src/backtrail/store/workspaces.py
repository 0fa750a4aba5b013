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

State = Literal["default", "enabled", "paused", "removed"]

KNOWN = (
    "(state IN ('enabled', 'paused') OR (state = 'default' AND (head IS NOT NULL OR last_entry"
    " OR EXISTS (SELECT 1 FROM caches WHERE workspace = workspaces.id)"
    " OR EXISTS (SELECT 1 FROM ledger WHERE workspace = workspaces.id))))"
)
"""SQL for a workspace that was recorded in or chosen, and not just looked at."""


class Registration(NamedTuple):
    state: State
    head: int | None
    epoch: int
    identity: str


def is_recording(state: State, settings: Settings) -> bool:
    """Whether a turn would be recorded. In a removed workspace, the next one starts it again."""
    return state == "enabled" or (state != "paused" and settings.auto_enable)


def find_root(database: Database, start: Path, user_home: Path) -> Path:
    """Going up from `start`: the first git top level or known workspace, else `start`."""
    start = Path(os.path.realpath(start))
    if not start.is_dir():
        raise RefusedError(f"There is no folder {start}.")
    user_home = Path(os.path.realpath(user_home))
    off_limits = {user_home, *user_home.parents, Path("/")}
    for folder in (start, *start.parents):
        if folder in off_limits:
            break
        if os.path.lexists(folder / ".git") or _is_known(database, folder):
            return folder
    if start in off_limits:
        what = "your home folder" if start == user_home else "a folder that holds your home"
        raise RefusedError(
            f"{start} is {what}, which Backtrail never takes as a workspace.",
            "Change to a project folder, or name one with -C.",
        )
    return start


def _is_known(database: Database, folder: Path) -> bool:
    query = f"SELECT 1 FROM workspaces WHERE identity = ? AND {KNOWN}"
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


def registration(database: Database, workspace: int) -> Registration | None:
    row = database.row(
        "SELECT state, head, epoch, identity FROM workspaces WHERE id = ?", workspace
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
    database.execute("UPDATE workspaces SET epoch = epoch + 1 WHERE id = ?", workspace)


def invalidate(database: Database, workspace: int) -> None:
    """Drop the stat cache as well, so that the next snapshot reads every file."""
    with database.transaction():
        database.execute("DELETE FROM caches WHERE workspace = ?", workspace)
        reload(database, workspace)
