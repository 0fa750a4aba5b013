"""Projects: the worktrees of one repository. A project has the id of its main checkout."""

from backtrail import os_path
from backtrail.store import workspaces
from backtrail.store.database import Database

PROJECT = "(SELECT coalesce(project, id) FROM workspaces WHERE id = ?1)"
"""The project of the workspace that is a query's first parameter."""
MEMBERS = f"(SELECT id FROM workspaces WHERE project = {PROJECT} UNION ALL SELECT {PROJECT})"
IN_PROJECT = f"+workspace IN {MEMBERS}"
"""The plus leaves the choice of an index to the query's other conditions."""


def project_of(database: Database, workspace: int) -> int:
    return int(database.value(f"SELECT {PROJECT}", workspace) or workspace)


def members(database: Database, workspace: int) -> list[int]:
    """The workspaces of its project, with those whose folders are gone."""
    return database.column(f"SELECT * FROM {MEMBERS}", workspace)


def assign(database: Database, workspace: int, root: bytes, common: bytes) -> None:
    """`common` is git's common folder. One that is missing leaves the project as it was."""
    if not os_path.isdir(common):
        return
    parent, name = os_path.split(os_path.realpath(common))
    main = parent if name == b".git" else os_path.join(parent, name)
    project = workspace if main == root else workspaces.register(database, main)
    if project != project_of(database, workspace):
        query = "UPDATE workspaces SET project = nullif(?, id) WHERE id = ?"
        database.execute(query, project, workspace)
