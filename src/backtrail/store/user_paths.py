"""Resolves a path that a user typed against what a workspace has recorded."""

import os
from functools import partial

from backtrail import os_path, paths
from backtrail.errors import UsageError
from backtrail.paths import StrPath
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
    located = paths.locate(root, given, partial(is_recorded, database, workspace))
    if located is None:
        raise UsageError(PathCause.OUTSIDE(path=os.fspath(path), root=os.fsdecode(root)))
    return located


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
