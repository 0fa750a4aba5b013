"""A rollback that is killed between any two of its writes is finished by the next command."""

import shutil
import signal
import subprocess
import sys

import pytest
from git_support import assert_sound, everything
from support import Agent, Project

# Kills itself after so many writes, by git or to a file.
ROLLBACK = """
import itertools, os, signal, sys
import backtrail
from backtrail.git.program import Git
from backtrail.platform.folders import FolderHandle

count = itertools.count(1)

def dying(write):
    def wrapper(*arguments, **keywords):
        result = write(*arguments, **keywords)
        if next(count) == int(sys.argv[1]):
            os.kill(os.getpid(), signal.SIGKILL)
        return result
    return wrapper

Git.write, FolderHandle.replace = dying(Git.write), dying(FolderHandle.replace)
backtrail.open(".").rollback()
"""
HISTORY = """git init -qb main --template=; echo a > a; git add a; git commit -qm one; git branch f
echo 1 > a; git stash -q; echo 2 > a; git stash -q; echo b > b; git add b; git gc -q"""
TURNS = {
    "refs, index and stash": (
        "git checkout -qb new; echo new > a; git commit -qam new; git branch -qD f main\n"
        "git stash drop -q stash@{1}; git config a.b c; git reflog expire --expire=now HEAD\n"
        "git gc -q --prune=now",
        1,
    ),
    "a deleted repository": ("echo new > a; rm -rf .git", 4),
    "a new and a moved repository": ("git init -q --template= new; mv lib moved", 1),
}


def prepare(root, script):
    with Project(root) as project:
        Agent(project).run(f"{HISTORY}; git init -q --template= lib; touch lib/x")
        before = everything(root, "lib", "moved", "new")
        Agent(project).turn(script)
        return before, everything(root, "lib", "moved", "new")


def is_killed(root, after_writes):
    done = subprocess.run([sys.executable, "-c", ROLLBACK, str(after_writes)], cwd=root)
    assert done.returncode in (0, -signal.SIGKILL)
    return bool(done.returncode)


@pytest.mark.parametrize(("script", "stride"), TURNS.values(), ids=TURNS)
def test_the_journal_settles_every_kill(local, tmp_path, script, stride):
    for writes in range(1, 100, stride):
        root = tmp_path / f"killed-{writes}"
        before, after = prepare(root, script)
        if not is_killed(root, writes):
            break
        with Project(root) as project:
            if project.ws.log()[0].kind != "rollback":
                # It was still planning, with objects that it had written to a scratch folder.
                assert everything(root, "lib", "moved", "new") == after, writes
                continue
            assert everything(root, "lib", "moved", "new") == before, writes
            assert_sound(root)
            project.ws.redo()
            assert everything(root, "lib", "moved", "new") == after, writes
        shutil.rmtree(root)
    assert writes > 3


def test_a_commit_made_before_the_journal_is_settled_stays(local):
    prepare(local.root, "echo new > a; git commit -qam new")
    assert is_killed(local.root, 1)
    local.git("commit", "-qm", "mine", "--allow-empty")
    local.ws.redo()
    assert local.git("log", "--format=%s").split() == ["mine", "new", "one"]
    assert local.git("status", "--short") == "?? lib/\n"
