"""What a shell line names, and what is kept of it."""

import pytest
from support import Agent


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
