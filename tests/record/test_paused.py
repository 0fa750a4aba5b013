"""While recording is off, looking stores nothing."""

import pytest
from store_support import sql
from support import numbered


@pytest.fixture
def paused(project):
    project.write({"a": numbered()})
    project.turn("sed -i s/^1$/agent/ a")
    project.cli("workspace", "pause")
    project.write({"a": numbered(l1="agent", l9="user"), "new": "unrecorded\n", ".env": "K=hush"})
    return project


def stored():
    tables = ("objects", "snapshots", "entries", "changes", "private_paths", "copies")
    return [sql(f"SELECT count(*) FROM {table}") for table in tables]


def test_looking_shows_the_present(paused):
    before = stored()
    diff = paused.cli("diff", 1, "--now").out
    assert "+unrecorded" in diff and "hush" not in diff
    assert "merged" in paused.cli("rollback", "--dry-run").out
    assert "new" in paused.cli("restore", 1, "--dry-run").out
    for command in ("log", "status", "blame a", "export 1", "show 1 a", "rollback"):
        paused.cli(*command.split(), code=None)
    assert stored() == before


def test_a_rollback_stores_only_what_it_replaces(paused):
    paused.cli("rollback", "--yes")
    assert paused.read("a") == numbered(l9="user")
    paused.cli("show", 3, "new", code=1)
    paused.cli("workspace", "enable")
    paused.turn("rm new")
    paused.cli("rollback", "--yes")
    assert paused.read("new") == "unrecorded\n"
    paused.cli("redo", "--yes")
    paused.cli("redo", "--yes")
    assert paused.read("a") == numbered(l1="agent", l9="user")
