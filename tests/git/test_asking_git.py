"""What is tracked and ignored is as git has it, and asking does no harm."""

import os
import random
import shutil
import subprocess

import pytest
from support import Agent, tree_of

from backtrail.git import program
from backtrail.git.repository import Repository
from backtrail.git.tracked import Tracked
from backtrail.service.environment import find_places

RULES = "[core]\nexcludesFile = ~/rules\n"
CONFIGURATIONS = {
    "includeIf": "git config --global includeIf.gitdir:$PWD/.path ~/more",
    "onbranch": "git config includeIf.onbranch:work.path ~/more; git checkout -qb work",
    "an include that comes later": "git config include.path ~/later; cp ~/more ~/later",
    "config.worktree": "git config extensions.worktreeConfig on; cp ~/more .git/config.worktree",
    "beside ignorecase": "git config core.ignorecase no; cat ~/more >> .git/config",
    "XDG": "mkdir -p ~/.config/git; cp ~/more ~/.config/git/config",
    "relative": "cp ~/rules .git/rules; git config core.excludesFile .git/rules",
    "in capitals": "git config core.ignorecase on; echo PLANS.TXT > .git/info/exclude",
}
LAYOUTS = {
    "split index": "git update-index --split-index",
    "sparse index": "git sparse-checkout set --sparse-index node_modules",
    "index version 4": "git update-index --index-version 4",
    "empty packed-refs": ": > .git/packed-refs",
    "malformed global config": "echo '[core' > ~/.gitconfig",
    "malformed setting": "printf '[core]\\nignorecase = perhaps\\n' > ~/.gitconfig",
}
TRACKED = """mkdir node_modules other; echo old > node_modules/kept; echo x > other/x
echo node_modules > .gitignore; git add -Af; git commit -qm start"""


def repository(project):
    project.ws  # noqa: B018  Opening it makes the folder that answers are kept in.
    return Repository(bytes(project.root), find_places())


def is_private(project, path):
    Agent(project).turn({path: "plain words\n"})
    return "plain words" not in project.cli("diff").out


@pytest.fixture
def rules(scratch_home):
    (scratch_home / "rules").write_text("plans.txt\n")
    (scratch_home / "more").write_text(RULES)


@pytest.fixture
def started(tmp_path, monkeypatch):
    """Puts a git on the path that notes each start."""
    log, folder = tmp_path / "started", tmp_path / "bin"
    folder.mkdir()
    (folder / "git").write_text(f'#!/bin/sh\necho "$*" >> {log}\nexec {shutil.which("git")} "$@"\n')
    (folder / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return log


@pytest.mark.parametrize("script", CONFIGURATIONS.values(), ids=CONFIGURATIONS)
def test_what_git_ignores_is_private(each_git, resident, rules, script):
    agent = Agent(resident)
    agent.turn("git init -q; touch a")
    agent.run(f"{script}; git check-ignore -q plans.txt")
    assert is_private(resident, "plans.txt")


@pytest.mark.parametrize("variable", ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"])
def test_settings_that_a_variable_names(project, rules, scratch_home, monkeypatch, variable):
    project.git("init", "-q")
    project.turn("touch the-service-starts-without-it")
    monkeypatch.setenv(variable, str(scratch_home / "more"))
    project.turn("echo plain words > plans.txt")
    assert "plain words" not in project.cli("diff").out


@pytest.mark.parametrize("hash", ["sha1", "sha256"])
@pytest.mark.parametrize("script", LAYOUTS.values(), ids=LAYOUTS)
def test_what_git_tracks_is_covered(each_git, local, script, hash):
    Agent(local).run(f"git init -q --object-format={hash}; {TRACKED}; {script}")
    Agent(local).turn("echo new > node_modules/kept")
    local.ws.rollback()
    assert local.read("node_modules/kept") == "old\n"


@pytest.mark.parametrize("file", ["~/.gitconfig", ".git/config"])
def test_broken_settings_keep_the_last_answers_and_are_named(local, rules, file):
    agent = Agent(local)
    agent.run(f"git init -q; {TRACKED}; cp ~/more ~/.gitconfig")
    local.cli("save")
    agent.run(f"echo '[core' >> {file}")
    assert is_private(local, "plans.txt")
    agent.turn("echo new > node_modules/kept")
    [remark] = local.ws.rollback().plan.remarks
    assert "bad config line" in remark
    assert local.read("node_modules/kept") == "old\n"


def test_without_git_the_folder_is_a_plain_one(local, tmp_path, monkeypatch):
    local.git("init", "-q")
    local.write({".git/info/exclude": "plans.txt\n"})
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    assert is_private(local, "plans.txt")
    Agent(local).turn({"a": "a\n"})
    [remark] = local.ws.rollback().plan.remarks
    assert "no git program" in remark
    assert not (local / "a").exists()


def test_a_git_that_hangs_is_given_up_on(local, monkeypatch):
    Agent(local).run("git init -q; mkfifo .git/pipe; git config include.path pipe")
    monkeypatch.setattr(program, "READ_SECONDS", 0.2)
    found = repository(local)
    assert found.head() is None
    assert "did not answer" in found.trouble()


def test_inherited_variables_name_no_repository(local, tmp_path, monkeypatch):
    Agent(local).run(f"git init -qb main; {TRACKED}; git init -qb wrong {tmp_path}/wrong")
    monkeypatch.setenv("GIT_DIR", f"{tmp_path}/wrong/.git")
    monkeypatch.setenv("GIT_INDEX_FILE", f"{tmp_path}/wrong/index")
    found = repository(local)
    assert (found.head().branch, found.tracks(b"node_modules")) == (b"main", True)


def test_asking_writes_nothing_and_runs_no_program_of_the_repositorys(each_git, local, tmp_path):
    trap = tmp_path / "trap"
    trap.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    trap.chmod(0o755)
    keys = "core.fsmonitor core.pager gpg.program filter.x.clean diff.external core.sshCommand"
    Agent(local).run(
        f"git init -q; echo '* filter=x' > .gitattributes; {TRACKED}; touch other/x\n"
        f"for key in {keys}; do git config $key {trap}; done; git config log.showSignature on"
    )
    before = tree_of(local / ".git")
    Agent(local).turn("echo new > node_modules/kept")
    local.ws.rollback()
    assert not (tmp_path / "ran").exists()
    assert tree_of(local / ".git") == before


def test_a_step_that_leaves_git_alone_starts_no_process(started, project):
    Agent(project).run(f"git init -q; {TRACKED}")
    project.turn("echo 1 > a; touch node_modules/new")
    started.unlink()
    project.turn("echo 2 > a; touch node_modules/newer")
    assert not started.exists(), started.read_text()


def test_tracked_names_are_found_among_their_neighbours(local):
    names = ["a", "a.b", "a-b/c", "ab/c/d", "b/a", "é", "z z"]
    local.write(dict.fromkeys(names, ""))
    subprocess.run("git init -q && git add -A", shell=True, cwd=local.root, check=True)
    found = repository(local)
    asked = [*names, "a-b", "ab", "ab/c", "b", "", "a-", "a/b", "c", "z", "zz", "0"]
    assert [name for name in asked if found.tracks(name.encode())] == asked[:11]


def test_the_difference_between_two_lists_of_tracked_names():
    for seed in range(100):
        rng = random.Random(seed)
        old = {b"%d" % rng.randrange(10**9) for _ in range(rng.choice([0, 5, 20_000]))}
        changed = {b"%d" % rng.randrange(10**9) for _ in range(rng.randrange(3))}
        changed |= set(rng.sample(sorted(old), min(len(old), rng.randrange(3))))
        one, other = (b"".join(n + b"\0" for n in sorted(names)) for names in (old, old ^ changed))
        assert set(Tracked(b"1", one).followed_by(b"2", other).changed) == changed


def test_coverage_follows_the_index(project):
    agent = Agent(project)
    agent.run(f"git init -q; {TRACKED}; mkdir node_modules/deep; echo old > node_modules/deep/x")
    agent.turn("git add -f node_modules/deep/x; git rm -q --cached node_modules/kept")
    agent.turn("echo new | tee node_modules/deep/x node_modules/kept")
    assert [file.path for file in project.ws.log()[0].files] == ["node_modules/deep/x"]
