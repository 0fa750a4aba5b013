"""Merges follow renames of files and folders, whoever made them."""

import random

import pytest
from support import Agent, numbered

from backtrail import ConflictError

ORIGINAL = numbered(20)
OTHER = "other\n"


@pytest.fixture
def agent(local):
    local.write({"src/a.py": ORIGINAL, "src/other.py": OTHER})
    local.git("init", "-q")
    local.git("add", ".")
    local.git("commit", "-qm", "start")
    return Agent(local)


def files(project):
    return {path: node[2].decode() for path, node in project.tree().items() if node[0] == "file"}


def goes_back_to(project, expected, **how):
    """The rollback gives `expected`, leaves no empty folder, and is taken back exactly."""
    before = project.tree()
    result = project.ws.rollback(**how)
    assert (result.exit_code, files(project)) == (0, expected)
    assert project.tree().keys() - expected.keys() == {p.rpartition("/")[0] for p in expected} - {
        ""
    }
    project.ws.redo()
    assert project.tree() == before
    project.ws.rollback(**how)
    assert files(project) == expected


RENAMES = [
    ["mv src/a.py src/b.py"],
    ["git mv src/a.py src/b.py"],
    ["mv src/a.py src/b.py; sed -i 2s/.*/turn/ src/b.py"],
    ["mv src/a.py src/t.py", "sed -i 2s/.*/turn/ src/t.py", "mv src/t.py src/b.py"],
    [{"src/b.py": numbered(20, l2="turn")}, "rm src/a.py"],
]


@pytest.mark.parametrize("steps", RENAMES, ids=str)
def test_an_edit_follows_a_file_back_to_its_old_name(local, agent, steps):
    agent.turn(*steps)
    agent.run("sed -i 18s/.*/mine/ src/b.py")
    goes_back_to(local, {"src/a.py": numbered(20, l18="mine"), "src/other.py": OTHER})


@pytest.mark.parametrize(
    "script",
    [
        "mv src/a.py c.py",
        "git mv src/a.py c.py",
        "cp src/a.py c.py; rm src/a.py",
        "mv src/a.py c.py; sed -i 18s/.*/mine/ c.py",
    ],
)
def test_a_turns_edit_is_undone_under_the_users_new_name(local, agent, script):
    agent.turn({"src/a.py": numbered(20, l2="turn")})
    agent.run(script)
    wanted = numbered(20, l18="mine") if "mine" in script else ORIGINAL
    goes_back_to(local, {"c.py": wanted, "src/other.py": OTHER})


@pytest.mark.parametrize("move", ["mv", "git mv"])
def test_what_the_user_adds_to_a_renamed_folder_goes_with_it(local, agent, move):
    agent.turn(f"{move} src lib")
    local.write({"lib/new.py": "new\n", "lib/a.py": numbered(20, l5="mine")})
    wanted = {"src/a.py": numbered(20, l5="mine"), "src/other.py": OTHER, "src/new.py": "new\n"}
    goes_back_to(local, wanted)


def test_a_turn_is_undone_inside_a_folder_that_the_user_renamed(local, agent):
    agent.turn("sed -i 2s/.*/turn/ src/a.py; rm src/other.py; mkdir src/sub; echo n > src/sub/n")
    agent.run("mv src lib")
    goes_back_to(local, {"lib/a.py": ORIGINAL, "lib/other.py": OTHER})


@pytest.mark.parametrize(
    ("script", "wanted"),
    [
        ("mv src/b.py src/c.py", {"src/c.py": ORIGINAL, "src/other.py": OTHER}),
        ("mv src/b.py src/a.py", {"src/a.py": ORIGINAL, "src/other.py": OTHER}),
        ("mv src lib", {"lib/a.py": ORIGINAL, "lib/other.py": OTHER}),
    ],
)
def test_both_sides_rename(local, agent, script, wanted):
    agent.turn("mv src/a.py src/b.py; sed -i 2s/.*/turn/ src/b.py")
    agent.run(script)
    goes_back_to(local, wanted)


def test_a_rename_between_two_turns(local, agent):
    first = agent.turn("sed -i 2s/.*/one/ src/a.py")
    agent.run("mv src/a.py src/c.py")
    agent.turn("sed -i 3s/.*/two/ src/c.py", "mv src/c.py src/d.py")
    goes_back_to(local, {"src/c.py": ORIGINAL, "src/other.py": OTHER}, entry=first)


@pytest.mark.parametrize(
    ("turn", "user", "now", "forced"),
    [
        (
            "mv src/a.py b; sed -i 2s/.*/turn/ b",
            "sed -i '2s/.*/x/;18s/.*/mine/' b",
            "b",
            "src/a.py",
        ),
        (
            "sed -i 2s/.*/turn/ src/a.py",
            "mv src/a.py c; sed -i '2s/.*/x/;18s/.*/mine/' c",
            "c",
            "c",
        ),
    ],
)
def test_a_conflict_leaves_one_file_whichever_way_it_is_decided(
    local, agent, turn, user, now, forced
):
    id = agent.turn(turn)
    agent.run(user)
    before = files(local)
    with pytest.raises(ConflictError):
        local.ws.rollback()
    assert local.ws.rollback(on_conflict="skip").exit_code == 3
    assert files(local) == before
    plan = local.ws.rollback(id, dry_run=True).plan
    assert local.ws.rewinder.apply(plan, "abort", force=[now]).exit_code == 0
    assert files(local) == {forced: numbered(20, l18="mine"), "src/other.py": OTHER}


def test_an_old_name_that_is_taken_again_is_a_conflict(local, agent):
    agent.turn("mv src/a.py src/b.py")
    local.write({"src/a.py": "mine\n", "src/b.py": numbered(20, l5="mine")})
    before = files(local)
    assert local.ws.rollback(on_conflict="skip").exit_code == 3
    assert files(local) == before


def test_a_new_file_that_the_user_renamed_is_asked_about(local, agent):
    agent.turn({"new.py": "new\n"})
    agent.run("mv new.py wanted.py")
    [conflict] = local.ws.rollback(dry_run=True).plan.conflicts
    assert (conflict.path, conflict.conflict) == ("wanted.py", "moved here from new.py since")


def test_ignored_files_follow_too(local, agent):
    local.write({".gitignore": "*.env\n", "a.env": ORIGINAL})
    agent.turn("mv src lib", "sed -i 2s/.*/turn/ a.env")
    agent.run("mv a.env b.env; echo secret > lib/c.env")
    wanted = {"src/a.py": ORIGINAL, "src/other.py": OTHER, ".gitignore": "*.env\n"}
    goes_back_to(local, wanted | {"b.env": ORIGINAL, "src/c.env": "secret\n"})


def test_an_unrelated_new_file_is_no_rename(local, agent):
    agent.turn("rm src/a.py; seq 100 120 > src/b.py")
    agent.run("echo mine >> src/b.py")
    assert [file.path for file in local.ws.rollback(dry_run=True).plan.conflicts] == ["src/b.py"]


def test_the_file_may_be_named_as_it_is_called_now(local, agent):
    turn = agent.turn("sed -i 2s/.*/turn/ src/a.py; echo more >> src/other.py")
    agent.run("mv src/a.py c.py")
    local.ws.rollback(turn, paths=["c.py"])
    assert files(local) == {"c.py": ORIGINAL, "src/other.py": "other\nmore\n"}


@pytest.mark.parametrize("seed", range(20))
def test_random_renames_by_both_sides_keep_one_copy_with_the_users_edits(local, seed):
    """Each edit has lines of its own, so none is a conflict."""
    rng, agent, names = random.Random(seed), Agent(local), iter(range(99))
    texts = [[f"file {n} line {line}\n" for line in range(60)] for n in range(4)]
    local.write({f"d{n % 2}/f{n}": "".join(text) for n, text in enumerate(texts)})
    free_lines, turns = iter(rng.sample(range(0, 60, 3), 20)), []

    def act(who):
        path, new = rng.choice(sorted(files(local))), f"n{next(names)}"
        folder = path.partition("/")[0]
        scripts = [
            f"mv {path} {folder}/{new}",
            f"mkdir {new}; mv {path} {new}/",
            f"mv {folder} {new}",
        ]
        if rng.random() < 0.5:
            return rng.choice(scripts)
        line = next(free_lines)
        if who == "user":
            texts[int(local.read(path).splitlines()[1].split()[1])][line] = "user\n"
        return f"sed -i {line + 1}s/.*/{who}/ {path}"

    for _ in range(rng.randint(1, 3)):
        turns.append(agent.prompt())
        for _ in range(rng.randint(1, 3)):
            agent.shell(act("turn"))
        agent.stop()
        for _ in range(rng.randint(0, 2)):
            agent.run(act("user"))
    before = local.tree()
    assert local.ws.rollback(turns[0]).exit_code == 0
    assert sorted(files(local).values()) == sorted(map("".join, texts))
    local.ws.redo()
    assert local.tree() == before
