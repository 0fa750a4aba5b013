"""Resolves a path that a user typed against what a workspace has recorded."""

import os
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from backtrail import os_path, paths
from backtrail.errors import UsageError
from backtrail.paths import StrPath
from backtrail.platform.folders import FolderCursor
from backtrail.platform.names import folded
from backtrail.store import workspaces
from backtrail.store.database import Database
from backtrail.store.objects import Objects
from backtrail.store.trees import Trees
from backtrail.text.causes.privacy import PathCause


def locate(database: Database, workspace: int, path: StrPath) -> bytes:
    """Every command that takes a path calls this. `paths.locate` has the rule."""
    root, given = workspaces.path_of(database, workspace), os.fsencode(path)
    if b"\0" in given:
        raise UsageError(PathCause.NULL_CHARACTER())
    is_known = partial(is_recorded, database, workspace)
    located = paths.locate(root, given, is_known)
    if located is None:
        raise UsageError(PathCause.OUTSIDE(path=os.fspath(path), root=os.fsdecode(root)))
    return located if os_path.isabs(located) else _respelled(root, located, is_known)


def _respelled(root: bytes, path: bytes, is_known: Callable[[bytes], bool]) -> bytes:
    """As the disk spells it, where it ignores case or how an accent is encoded."""
    found, rest = b"", path.split(b"/") if path else []
    with suppress(OSError), FolderCursor(root) as cursor:
        while rest and (folder := cursor.at(found)).stamp(name := rest[0]):
            if not folder.stamps([name]):
                name = next((n for n in folder.names() if folded(n) == folded(name)), name)
            found, rest = paths.join(found, name), rest[1:]
    spellings = [paths.join(found, b"/".join(rest)) if rest else found]
    if rest and not path.isascii():
        # It is gone. People type composed letters, and macOS writes them decomposed.
        decomposed = os.fsencode(unicodedata.normalize("NFD", os.fsdecode(b"/".join(rest))))
        if not os_path.lexists(os_path.join(root, other := paths.join(found, decomposed))):
            spellings.append(other)
    if set(spellings) == {path}:
        return path
    return next(filter(is_known, [path, *spellings]), spellings[0])


def is_recorded(database: Database, workspace: int, path: bytes) -> bool:
    """Whether history has, or had until a purge, something at or below `path`."""
    within = "WHERE workspace = ?1 AND path >= ?2 AND path < ?4 AND (path = ?2 OR path > ?3)"
    tables = ("changes", "purged_paths", "private_paths", "copies")
    query = " UNION ALL ".join(f"SELECT 1 FROM {table} {within}" for table in tables)
    if database.value(f"{query} LIMIT 1", workspace, path, *paths.bounds_below(path)):
        return True
    if os_path.isabs(path):
        return False
    trees = Trees(Objects(database))
    query = "SELECT DISTINCT root FROM snapshots WHERE workspace = ?"
    nodes = (trees.find_intact(root, path) for root in database.column(query, workspace))
    return any(node and node.captured for node in nodes)
