"""Random git commands by the agent and the user, with real git as the judge."""

import os
import random
import subprocess

import pytest
from git_support import ask, assert_sound, everything
from harness import cache
from support import GIT, Agent, Project

from backtrail.rewind.model import Redo, Rollback

ROUNDS = int(os.environ.get("BACKTRAIL_TEST_ROUNDS", "1"))
LAYOUTS = [
    ("system", "files", "sha1", "plain"),
    ("system", "files", "sha256", "submodule"),
    ("system", "files", "sha1", "worktree"),
    ("current", "reftable", "sha256", "plain"),
    ("current", "reftable", "sha1", "submodule"),
    ("current", "reftable", "sha1", "worktree"),
    ("current", "files", "sha256", "worktree"),
]
HISTORY = """seq 30 > a; echo b > b; mkdir d; echo x > d/x; git add -A; git commit -qm one
git checkout -qb x; echo x > b; git commit -qam x; git checkout -qb y HEAD~; echo y > b; echo y > y
git add -A; git commit -qm y; git checkout -q main; echo two >> a; git commit -qam two; git tag t"""
EDITS = [
    "echo {n} >> a",
    "echo {n} > b",
    "echo {n} > new{small}",
    "rm -rf d; echo {n} > d",
    "chmod +x b",
    "git add -A",
    "echo {n} >> a; git add a",
    "echo {n} > i{small}; git add -N i{small}",
    "git mv b moved",
    "git rm -qr --cached d",
    "echo {n} > b; git stash",
    "echo {n} > b; git commit -am {n}",
]
COMMANDS = [
    *EDITS,
    "git commit -m {n}",
    "git add -A; git commit -m {n}",
    "git commit -a --amend -m {n}",
    "git reset --hard HEAD~",
    "git reset --soft HEAD~",
    "git reset {branch}",
    "git checkout {branch}",
    "git checkout -f {branch}",
    "git checkout -B {branch}",
    "git checkout --detach {branch}",
    "git checkout --orphan o{n}",
    "git branch -D {branch}",
    "git branch -f {branch} t",
    "git branch -m {branch} {branch}/sub",
    "git tag -f t",
    "git tag -am {n} t{n}",
    "git tag -d t",
    "git stash -u",
    "git stash pop",
    "git stash drop stash@{{{small}}}",
    "git stash clear",
    "git merge {branch}",
    "git merge --squash {branch}",
    "git rebase --autostash {branch}",
    "git cherry-pick x y",
    "git revert {branch}",
    "git add -A; git rebase --continue || git commit -m {n}",
    "git rebase --abort || git merge --abort || git cherry-pick --abort",
    "git clean -fdx",
    "git pack-refs --all",
    "git reflog expire --expire=now HEAD --branches; git gc --prune=now",
    "git reflog expire --expire=now --all",
]


def quietly(folder, script):
    """Any command may fail, as a real one may."""
    return (
        f'(cd "{folder}" && {{ set +e; export GIT_EDITOR=true; {script}; }}) >/dev/null 2>&1 || :'
    )


def pick(rng, commands):
    n, small = rng.randrange(10**6), rng.randrange(2)
    return rng.choice(commands).format(n=n, small=small, branch=rng.choice(["main", "x", "y"]))


@pytest.fixture(params=LAYOUTS, ids="-".join)
def make(request, tmp_path, scratch_home, monkeypatch):
    """Makes a project, and gives it with the folders of its repositories."""
    program, refs, hash, shape = request.param
    monkeypatch.setenv("BACKTRAIL_SERVICE", "off")
    if program == "current":
        monkeypatch.setenv("PATH", str(cache.bin_dir("git")), prepend=os.pathsep)
        monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", refs)
    monkeypatch.setenv("GIT_DEFAULT_HASH", hash)

    def make(seed):
        first = tmp_path / f"{seed}"
        first.mkdir()
        script = f"git init -qb main; {HISTORY}"
        if shape == "submodule":
            script += "\ngit -c protocol.file.allow=always submodule add -q $PWD sub"
            script += "\ngit -C sub branch -q x origin/x; git commit -qm sub"
        elif shape == "worktree":
            script += f"\ngit checkout -qb parked; git worktree add -q {first}-linked main"
        define = f'git() {{ command {" ".join(GIT)} "$@"; }}\n'
        subprocess.run(["sh", "-ec", define + script], cwd=first, check=True)
        tops = [".", "sub"] if shape == "submodule" else ["."]
        return Project(f"{first}-linked" if shape == "worktree" else first), tops

    make.seeds = range(LAYOUTS.index(request.param) * 1000, 10**6)[
        int(os.environ.get("FROM", 0)) : 2 * ROUNDS
    ]
    return make


def agent_works(rng, project, tops):
    """Returns the state before, the first turn and what was run."""
    agent = Agent(project)
    ran = [quietly(rng.choice(tops), pick(rng, EDITS)) for _ in range(rng.randrange(4))]
    agent.run("\n".join(ran))
    before, turns = everything(project.root, *tops[1:]), []
    for _ in range(rng.randint(1, 2)):
        steps = [quietly(rng.choice(tops), pick(rng, COMMANDS)) for _ in range(rng.randint(1, 4))]
        if rng.random() < 0.08:
            steps.append("rm -rf .git")
        turns.append(agent.turn(*steps))
        ran += ["-- turn", *steps]
    return before, turns[0], "\n".join(ran)


def differences(found, expected):
    pairs = zip([*found[0], found[1]], [*expected[0], expected[1]], strict=True)
    return [
        (key, one.get(key), other.get(key))
        for one, other in ((one or {}, other or {}) for one, other in pairs)
        for key in one | other
        if one.get(key) != other.get(key)
    ]


def test_alone_the_agents_work_goes_back_and_comes_again(make):
    for seed in make.seeds:
        project, tops = make(seed)
        with project:
            before, first, ran = agent_works(random.Random(seed), project, tops)
            after = everything(project.root, *tops[1:])
            for request, state in ((Rollback(entry=first), before), (Redo(), after)):
                result = project.ws.rewinder.apply(request)
                assert (result.exit_code, result.plan.git_kept) == (0, []), (
                    f"seed {seed}\n{ran}\n{result}"
                )
                wrong = differences(everything(project.root, *tops[1:]), state)
                assert not wrong, f"seed {seed}, {request}\n{ran}\n{wrong}"
                if (project / ".git").exists():
                    assert_sound(project.root)


USER = [
    "echo mine{n} > mine{n}; git add mine{n}; git commit -m mine{n}",
    "echo mine{n} > mine{n}; git add mine{n}",
    "sed -i '1s/$/ mine{n}/' a; git add a",
    "echo mine{n} >> a; git add a",
    "echo mine{n} > b; git stash push -m mine{n}",
    "git branch mine{n}",
    "git checkout -b mine{n}",
    "git checkout {branch}",
    "git commit --amend -m mine{n}",
]


def users_work(root):
    """The user's commits, branches, stashes and staged words."""
    found = [
        ask(
            root, "log", "--format=commit:%s:%H", "--branches", "--tags", "--ignore-missing", "HEAD"
        ),
        ask(root, "for-each-ref", "--format=%(refname):%(objectname)", "refs/heads"),
        ask(root, "stash", "list", "--format=stash:%H:%gs").replace(" ", ":"),
        ask(root, "grep", "--cached", "-ho", "mine[0-9]*"),
    ]
    return {word for word in " ".join(found).split() if "mine" in word}


def test_nothing_of_the_users_is_lost(make):
    for seed in make.seeds:
        project, tops = make(seed)
        with project:
            rng = random.Random(-seed)
            _, first, ran = agent_works(rng, project, tops)
            for request in (Rollback(entry=first), Redo()):
                top = rng.choice(tops)
                own = [quietly(top, pick(rng, USER)) for _ in range(rng.randint(1, 2))]
                Agent(project).run("\n".join(own))
                ran += "\n".join(["\n-- user", *own])
                work = [users_work(project / top) for top in tops]
                result = project.ws.rewinder.apply(request, "skip")
                assert not result.failed, f"seed {seed}\n{ran}\n{result.failed}"
                for top, had in zip(tops, work, strict=True):
                    assert had <= users_work(project / top), f"seed {seed}, {request}\n{ran}"
                if (project / ".git").exists():
                    assert_sound(project.root)
                if result.entry is None:
                    break
