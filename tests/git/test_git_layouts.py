"""When only files go back, what git brought in stays, wherever the repository keeps its refs."""

import os
import subprocess

import pytest
from harness import cache
from support import Agent

HISTORY = """export GIT_COMMITTER_DATE='2020-01-01 00:00 +0000'
echo a > a; echo b > b; git add -A; git commit -qm start; git checkout -qb other
echo other > a; echo c > c; git add -A; git commit -qm other; git checkout -q main"""


@pytest.fixture(params=["nested", "reftable", "nested reftable"])
def top(request, project, monkeypatch):
    monkeypatch.setenv("PATH", str(cache.bin_dir("git")), prepend=os.pathsep)
    folder = "lib/sub" if "nested" in request.param else "."
    options = ["--ref-format=reftable"] if "reftable" in request.param else []
    made = subprocess.run(["git", "init", "-qb", "main", *options, project / folder])
    if made.returncode:
        pytest.skip("reftable needs git 2.45")
    Agent(project).run(f"cd {folder}; {HISTORY}")
    return folder


def conflicts_in(project):
    return {
        f.path: f.conflict
        for f in project.ws.rollback(dry_run=True, files_only=True).plan.conflicts
    }


@pytest.mark.parametrize("command", ["git checkout -q other", "git pull -q . other"])
def test_what_git_brings_in_is_kept(project, top, command):
    Agent(project).turn(f"cd {top}; {command}; echo own > b; git commit -qam own")
    assert " added" in project.ws.rollback(files_only=True).plan.git_kept[-1]
    assert [project.read(f"{top}/{name}") for name in "abc"] == ["other\n", "b\n", "c\n"]


def test_being_on_another_branch_is_a_conflict(project, top):
    Agent(project).turn({f"{top}/new": "x\n"})
    project.git("-C", top, "checkout", "-q", "other")
    assert list(conflicts_in(project).values()) == ["made on main, but git is now on other"]


def test_a_branch_among_thousands_is_found(project, top):
    commit = project.git("-C", top, "rev-parse", "main").strip()
    updates = "".join(f"create refs/heads/feature-{n} {commit}\n" for n in range(2000))
    git = ["git", "-C", project / top]
    subprocess.run([*git, "update-ref", "--stdin"], input=updates.encode(), check=True)
    Agent(project).turn(f"cd {top}; git pull -q . other; git pack-refs --all; touch own")
    assert [file.path[-3:] for file in project.ws.rollback(files_only=True).changed] == ["own"]


@pytest.mark.parametrize("path", [".git/HEAD", "sub/.git"])
def test_a_pointer_that_a_crash_zeroed_does_no_harm(local, path):
    local.write({path: bytes(21), "a": "a\n"})
    Agent(local).turn("echo b > a")
    local.ws.rollback()
    assert local.read("a") == "a\n"


class TestWhenTheReflogDoesNotTell:
    @pytest.fixture
    def agent(self, local):
        agent = Agent(local)
        agent.run(f"git init -qb main; git config core.logAllRefUpdates false; {HISTORY}")
        return agent

    def test_what_git_may_have_brought_in_is_a_conflict(self, local, agent):
        agent.turn("git pull -q . other; echo own > b")
        assert set(conflicts_in(local)) == {"a", "c"}

    def test_the_steps_own_commit_is_undone(self, local, agent):
        agent.turn("echo own > b; git commit -qam own")
        local.ws.rollback()
        assert local.read("b") == "b\n"

    def test_a_merge_finished_in_a_later_step_is_a_conflict(self, local, agent):
        agent.run("echo mine > a; git commit -qam mine")
        agent.turn("! git merge -q other", {"a": "both\n"}, "git commit -qam merged")
        assert set(conflicts_in(local)) == {"a", "c"}

    def test_an_aborted_merge_comes_to_nothing(self, local, agent):
        agent.run("echo mine > a; git commit -qam mine")
        agent.turn("! git merge -q other", "git merge --abort; touch own")
        assert [file.path for file in local.ws.rollback().changed] == ["own"]
