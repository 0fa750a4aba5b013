"""What a shell line names, and what is kept of it."""

import os

import pytest
from support import Agent

from backtrail.shell.mentions import mentions_in


@pytest.mark.parametrize(
    "line",
    [
        "git clean -qfdx -e keep",
        "git -C app clean -qfdx",
        "git -c core.quotepath=off clean -qfdx",
        "git stash -qa",
        "timeout 60 rm -r app",
        "nice -n 5 sh -c 'rm -r app'",
        "eval 'rm -r app'",
        "rm -r a*/d?ta/",
    ],
)
def test_ignored_files_that_a_line_removes_come_back(local, line):
    local.write({".gitignore": "data/\n", "app/x": "x\n", "app/data/only.csv": "1\n"})
    agent = Agent(local)
    agent.run("git init -q; git add -A; git commit -qm start")
    before = local.tree()
    agent.turn(line)
    assert not (local / "app/data").exists()
    local.ws.rollback()
    assert local.tree() == before


def test_a_recursive_chmod_is_undone_for_ignored_files_too(local):
    local.write({".gitignore": ".env\ndata/\n", ".env": "A=1\n", "data/x": "1\n"})
    before = local.tree()
    Agent(local).turn("chmod -R 777 .")
    local.ws.rollback()
    assert local.tree() == before


def test_all_globs_of_a_line_share_one_budget(tmp_path, monkeypatch):
    for n in range(400):
        (tmp_path / str(n // 20) / str(n)).mkdir(parents=True)
    opened, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: opened.append(path) or scandir(path))
    line = "rm " + " ".join(f"*/*/*/{n}" for n in range(1000)) + " last"
    assert mentions_in(line, str(tmp_path), "/").swept[-1] == str(tmp_path / "last")
    assert 400 < len(opened) < 5000
