"""Ignored data has a history as source does, as far as it was copied."""

import pytest


@pytest.fixture
def edited(local):
    local.write({".gitignore": "data/\n", "data/rows": "good\n", "a": "1\n"})
    local.git("init", "-q")
    for script in ("echo 2 > a", "echo bad >> data/rows", "echo 3 > a"):
        local.turn(script)
    return local


def test_it_can_be_shown_compared_and_blamed(edited):
    assert edited.cli("show", 2, "data/rows", "--before", "--private").out == "good\n"
    assert edited.cli("show", 3, "data/rows", "--private").out == "good\nbad\n"
    assert "+bad" in edited.cli("diff", 1, 3, "--private").out
    lines = edited.cli("blame", "data/rows", "--private").out.splitlines()
    assert "before recording" in lines[0] and lines[1].split()[0] == "2"


def test_it_stays_private(edited):
    assert "bad" not in edited.cli("diff", 1, 3).out + edited.cli("export", 1, 3).out
    assert "private" in edited.cli("show", 3, "data/rows", code=None).err


def test_bisect_finds_a_change_to_it(edited):
    script = "git status && ! grep bad data/rows"
    assert edited.json("bisect", "--", "sh", "-c", script)["entry"] == 2


def test_log_offers_what_the_user_has_just_deleted(project):
    project.write({".gitignore": "data/\n", "data/a.csv": "1,2\n"})
    project.turn("true")
    (project / "data/a.csv").unlink()
    offer = project.cli("log", "data/a.csv").out.partition("To bring it back: backtrail restore")[2]
    project.cli("restore", "--yes", *offer.split())
    assert project.read("data/a.csv") == "1,2\n"
