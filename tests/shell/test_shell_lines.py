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


@pytest.mark.parametrize(
    "script",
    [
        "mv .env conf; echo more >> conf",
        "sed s/A/B/ .env > conf",
        "cat .env 2>&1 | tr A B | tee conf",
        "tr A B < .env > conf",
    ],
)
def test_a_file_written_from_a_private_one_is_private(local, script):
    local.write({".env": "A=hunter2\n"})
    turn = local.turn(f". ./.env; echo plain > other; {script}")
    exported = local.cli("export", turn).out
    assert "hunter2" not in exported and "+plain" in exported


def test_all_globs_of_a_line_share_one_budget(tmp_path, monkeypatch):
    for n in range(400):
        (tmp_path / str(n // 20) / str(n)).mkdir(parents=True)
    opened, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: opened.append(path) or scandir(path))
    line = "rm " + " ".join(f"*/*/*/{n}" for n in range(1000)) + " last"
    assert mentions_in(line, str(tmp_path), "/").swept[-1] == str(tmp_path / "last")
    assert 400 < len(opened) < 5000


@pytest.mark.parametrize(
    "script",
    [
        "echo hunter2 > .env",
        "echo hunter2 > .env.new; rm .env.new",
        "x=hunter2; echo $x | tee -a .env",
        "cat > .env <<END\nhunter2\nEND",
        "echo hunter2 > $(printf '\\56env')",
        "grep -c hunter2 .env || true",
        "sed -i s/none/hunter2/ .env",
    ],
)
def test_a_line_that_may_hold_private_content_is_not_kept(local, script):
    local.write({".env": "old\n"})
    turn = local.turn(f"touch made; {script}")
    told = [
        local.cli("log", "--steps", "--json"),
        local.cli("export", "--mbox", turn),
        local.cli("memory", "preview", "--session", "default"),
    ]
    assert "hunter2" not in "".join(done.out for done in told)
    assert local.json("recall", "hunter2", code=None) == []
    assert local.ws.history.entry(turn).text == "sh [redacted]"


def test_a_line_that_only_handles_a_private_file_is_kept(local):
    local.write({".env": "A=old\n", "a": "foo\n"})
    turn = local.turn("sed -i s/foo/bar/ a; . ./.env; grep -r bar .; rm .env")
    assert "s/foo/bar/" in local.ws.history.entry(turn).text
