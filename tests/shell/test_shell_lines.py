"""What a shell line names, and what is kept of it."""

import shutil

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


@pytest.mark.parametrize(
    "line",
    [
        "grep -rl mine ~/.site | xargs sed -i s/mine/lost/",
        "python3 clean.py",
        "tar xf site.tar -C ~",
        "patch -d ~/.site -p1 < fix.patch",
        "ln -s ~/.site new; rm new/*",
    ],
)
def test_a_file_outside_that_a_line_reaches_indirectly_comes_back(local, scratch_home, line):
    page = scratch_home / ".site/page"
    page.parent.mkdir()
    page.write_text("old\n")
    shutil.make_archive(local / "site", "tar", scratch_home, ".site")
    page.write_text("mine\n")
    local.write(
        {
            "clean.py": "import pathlib, shutil\nshutil.rmtree(pathlib.Path.home() / '.site')\n",
            "fix.patch": "--- a/page\n+++ b/page\n@@ -1 +1 @@\n-mine\n+lost\n",
        }
    )
    local.cli("run", "--", "sh", "-c", line)
    assert not page.exists() or page.read_text() != "mine\n"
    local.cli("rollback", "--yes")
    assert page.read_text() == "mine\n"
