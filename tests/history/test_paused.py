"""While recording is off, looking shows the present and stores none of it."""

import pytest
from store_support import sql

LOOKS = [
    ("diff", 1, "--now"),
    ("show", 1, "a"),
    ("blame", "a"),
    ("log", "a"),
    ("export", 1),
    ("status",),
    ("bisect", "--", "test", "!", "-e", "a"),
]


@pytest.fixture
def paused(project):
    project.turn("echo one > a")
    project.cli("workspace", "pause")
    project.write({"a": "one\ntwo\n", "new": "written while paused\n"})
    return project


def stored():
    return [sql(f"SELECT count(*) FROM {table}") for table in ("objects", "snapshots")]


@pytest.mark.parametrize("command", LOOKS, ids=lambda command: command[0])
def test_looking_stores_nothing(paused, command):
    before = stored()
    paused.cli(*command)
    assert stored() == before


def test_what_is_shown_is_the_present(paused):
    assert "+two" in paused.cli("diff", 1, "--now").out
    assert "two" in paused.cli("blame", "a").out
