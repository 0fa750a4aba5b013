"""Finds a session's own workspace: the one that it began in, which keeps its turns and memory.

Steps that work elsewhere are recorded there too; see `spanning`.
"""

import os
from contextlib import closing
from pathlib import Path

from backtrail import os_path
from backtrail.api import workspace_root
from backtrail.errors import explained
from backtrail.settings import Places
from backtrail.store.database import Database
from backtrail.store.roots import project_at
from backtrail.store.sessions import folders_of
from backtrail.store.steps import Steps
from backtrail.store.workspaces import deleted_in_turn, identity_of


def root_for(places: Places, session: str, cwd: str) -> Path:
    with explained(), closing(Database(places.home)) as database:
        for path, identity in folders_of(database, session):
            is_in_place = os_path.isdir(path) and identity_of(database, path) == identity
            deleted = None if is_in_place else deleted_in_turn(database, path)
            if is_in_place or (deleted and not _has_moved_on(database, deleted, places, cwd)):
                return Path(os.fsdecode(path))
    return workspace_root(cwd, places)


def _has_moved_on(database: Database, deleted: int, places: Places, cwd: str) -> bool:
    """The step that deleted its workspace is on record, and the agent is in another project."""
    if Steps(database, deleted).running() or not os_path.isdir(cwd):
        return False
    return project_at(database, Path(cwd).resolve(), places.user_home.resolve()) is not None
