"""Rolling back one step, all but some paths, or some hunks; and a session's net work."""

import random

import pytest
from support import Agent, numbered

from backtrail import ConflictError, Rollback
from backtrail.errors import NotFoundError, UsageError
from backtrail.history.blame import blame


@pytest.fixture
def agent(local):
    local.write({"a": numbered(30), "b": numbered(5)})
    return Agent(local)


def containing(*words):
    return lambda hunk: any(f"+{word}\n".encode() in hunk.patch.hunks for word in words)


def state(project, id):
    entry = project.ws.history.entry(id)
    return "undone" if entry.undone else "partly" if entry.partly_undone else "in effect"


def test_one_step_goes_and_the_others_stay(local, agent):
    start = local.tree()
    turn = agent.turn({"a": numbered(30, l2="one")}, {"a": numbered(30, l2="one", l20="two")})
    agent.turn("rm b")
    after = local.tree()
    assert "Rolled back step 1 of turn" in local.cli("rollback", turn, "--step", 1, "-y").out
    assert local.read("a") == numbered(30, l20="two") and not (local / "b").exists()
    log = local.cli("log", "--steps").out
    assert "partly rolled back" in log and "step 1 edit a  rolled back" in log
    local.ws.redo()
    assert (local.tree(), state(local, turn)) == (after, "in effect")
    local.ws.rollback(turn, step=2)
    local.ws.rollback(turn)
    assert (local.tree(), state(local, turn)) == (start, "undone")
    assert "has no step 7" in local.cli("rollback", turn, "--step", 7, "-y", code=None).err


def test_excepted_paths_stay_and_can_go_later(local, agent):
    start = local.tree()
    turn = agent.turn("rm b; mkdir -p d/e; echo 1 > d/e/kept; echo 2 > d/gone; echo x >> a")
    local.cli("rollback", "--except", "e", "--except", "../a", "-y", cwd=local / "d")
    assert sorted(local.tree()) == ["a", "b", "d", "d/e", "d/e/kept"]
    assert local.read("a").endswith("x\n") and state(local, turn) == "partly"
    local.ws.rollback()
    assert local.tree() == start


def test_a_mistyped_exception_undoes_nothing(local, agent):
    agent.turn("echo x >> a")
    with pytest.raises(NotFoundError, match="did not change A"):
        local.ws.rollback(exclude=["A"])


@pytest.mark.parametrize(
    "steps",
    [["mv a c"], ["cp a c; rm a"], ["mv a c; sed -i 2s/.*/x/ c"], ["cp a c", "rm a"]],
    ids=str,
)
@pytest.mark.parametrize(
    ("part", "name"),
    [
        ({"exclude": ["a"]}, "c"),
        ({"exclude": ["c"]}, "c"),
        ({"paths": ["c"]}, "a"),
        ({"step": 1}, "a"),
        ({"choose": lambda hunk: not hunk.renamed_from}, "c"),
        ({"choose": lambda hunk: hunk.renamed_from == "a"}, "a"),
    ],
)
def test_a_rename_goes_back_whole_or_not_at_all(local, agent, steps, part, name):
    agent.turn(*steps, "echo x >> b")
    local.ws.rollback(**part)
    assert local.tree().keys() - {"b"} == {name}


@pytest.mark.parametrize("script", ["mv a b", "mv a c; echo new > a"])
def test_moved_content_is_never_left_without_a_name(local, agent, script):
    agent.turn(script)
    after = local.tree()
    local.ws.rollback(exclude=["a"])
    assert local.tree() == after


def test_hunks_name_their_turns_and_what_stays_shows_in_log_and_blame(local, agent):
    first = agent.turn({"a": numbered(30, l2="one", l28="also")})
    second = agent.turn({"a": numbered(30, l2="one", l4="two", l28="also")})
    top, bottom = local.ws.rewinder.hunks(Rollback(entry=first))
    assert [[turn.id for turn in h.turns] for h in (*top.parts, bottom)] == [
        [first],
        [second],
        [first],
    ]
    assert top.patch.hunks == b"@@ -1,7 +1,7 @@\n 1\n-2\n+one\n 3\n-4\n+two\n 5\n 6\n 7\n"

    local.ws.rollback(first, choose=containing("one"))
    assert local.read("a") == numbered(30, l4="two", l28="also")
    assert (state(local, first), state(local, second)) == ("partly", "in effect")
    lines = blame(local.ws.lookups, "a")
    assert {line.content: line.origin.entry for line in lines if line.origin} == {
        b"two": second,
        b"also": first,
    }
    local.ws.rollback()
    local.ws.rollback()
    assert local.read("a") == numbered(30)


def test_the_user_rewrites_a_hunk_that_was_undone(local, agent):
    agent.turn({"a": numbered(30, l2="bad", l20="good")})
    local.ws.rollback(choose=containing("bad"))
    local.write({"a": numbered(30, l2="mine", l20="good")})
    local.ws.rollback()
    assert local.read("a") == numbered(30, l2="mine")


def test_hunks_of_a_file_that_the_user_renamed(local, agent):
    turn = agent.turn({"a": numbered(30, l2="bad", l20="good")})
    agent.run("mv a c")
    local.ws.rollback(choose=containing("bad"))
    assert local.read("c") == numbered(30, l20="good") and state(local, turn) == "partly"
    local.ws.rollback()
    assert local.read("c") == numbered(30)


def test_hunks_that_were_counted_in_another_version_are_refused(local, agent):
    agent.turn({"a": numbered(30, l2="bad", l20="good")})

    def choose(hunk):
        local.write({"a": numbered(30, l2="2", l20="good", l30="mine")})
        return containing("bad")(hunk)

    with pytest.raises(ConflictError):
        local.ws.rollback(choose=choose)
    assert local.read("a") == numbered(30, l20="good", l30="mine")


def test_private_hunks_are_withheld_and_private_values_masked(local, agent):
    secret = "sk-live-0123456789abcdef"
    agent.turn({".env": f"API_KEY={secret}\n", "a": numbered(30, l2=secret)})
    hunks = local.ws.rewinder.hunks(Rollback())
    assert [hunk.patch.withheld for hunk in hunks] == ["private", None]
    assert secret not in repr(hunks)
    assert repr(local.ws.rewinder.hunks(Rollback(), private=True)).count(secret) == 2


@pytest.mark.parametrize("part", [{"exclude": ["b"]}, {"choose": containing("x")}])
def test_a_commit_stays_until_all_of_it_goes(local, agent, part):
    agent.run("git init -q; git add .; git commit -qm start")
    agent.turn("echo x >> a; echo y >> b; git commit -qam work")
    result = local.ws.rollback(**part)
    assert "stay" in result.plan.git_kept[0]
    assert local.git("log", "--format=%s") == "work\nstart\n"
    local.ws.rollback()
    assert (local.git("log", "--format=%s"), local.git("status", "-s")) == ("start\n", "")


def test_a_step_that_only_committed(local, agent):
    agent.run("git init -q; git add .; git commit -qm start")
    agent.turn("echo x >> a; git commit -qam one", "echo y >> b", "git commit -qam two")
    local.ws.rollback(step=3)
    assert (local.git("log", "--format=%s"), local.git("status", "-s")) == (
        "one\nstart\n",
        " M b\n",
    )
    local.ws.rollback()
    assert (local.git("log", "--format=%s"), local.git("status", "-s")) == ("start\n", "")


def test_a_sessions_net_work_holds_nobody_elses(local, agent):
    agent.turn("sed -i 2s/.*/one/ a; echo temporary > t; seq 9 > new")
    agent.run("sed -i 10s/.*/mine/ a; sed -i 1s/.*/mine/ new")
    Agent(local, "other").turn("sed -i 15s/.*/theirs/ a; echo x >> b")
    agent.turn("sed -i '20s/.*/two/;29s/.*/bad/' a; rm t; echo more >> new")
    local.ws.rollback(choose=containing("bad"))
    agent.turn("echo gone >> a")
    local.ws.rollback()
    out = local.cli("diff", "--session", "agent").out
    added = [line[1:] for line in out.splitlines() if line[:1] == "+" and line[:3] != "+++"]
    assert added == ["one", "two", *"123456789", "more"]
    assert [file.path for file in local.ws.diff(session="agent", paths=["new"])] == ["new"]
    with pytest.raises(UsageError):
        local.ws.diff(1, session="agent")


def random_text(rng, old=b""):
    """Few distinct lines, so that edits are ambiguous; sometimes without a last line feed."""
    lines = old.splitlines(keepends=True) or [b"x\n"] * rng.randint(0, 25)
    for _ in range(rng.randint(1, 5)):
        at = rng.randint(0, len(lines))
        words = [b"x\n", b"\n", b"}\r\n", b"%d\n" % rng.randrange(99)]
        lines[at : at + rng.randint(0, 2)] = rng.choices(words, k=rng.randint(0, 3))
    return b"".join(lines).removesuffix(b"\n" if rng.random() < 0.2 else b"")


def random_turn(rng, project, agent):
    turn = agent.prompt()
    for _ in range(rng.randint(1, 4)):
        there = sorted(path for path, node in project.tree().items() if node[0] == "file")
        new, old = f"{rng.choice(['', 'd/', 'd/e/'])}f{rng.randrange(999)}", rng.choice(there)
        if (kind := rng.random()) < 0.6:
            agent.edit({old: random_text(rng, (project / old).read_bytes())})
        elif kind < 0.75 or len(there) < 2:
            agent.edit({new: random_text(rng)})
        else:
            move = f"mkdir -p $(dirname {new}); mv {old} {new}"
            agent.shell(rng.choice([f"rm {old}", f"chmod +x {old}", move]))
    agent.stop()
    return turn


@pytest.mark.parametrize("seed", range(25))
def test_any_choices_and_then_a_whole_rollback_give_the_original(local, seed):
    rng, agent = random.Random(seed), Agent(local)
    local.write({name: random_text(rng) for name in ("a", "b", "d/c")})
    start, trees = local.tree(), []
    first, *_ = [random_turn(rng, local, agent) for _ in range(rng.randint(1, 3))]
    for _ in range(rng.randint(1, 4)):
        before, chosen = local.tree(), []

        def choose(hunk, chosen=chosen):
            chosen += [hunk] if rng.random() < 0.4 else []
            return hunk in chosen

        result = local.ws.rollback(first, choose=choose)
        assert result.exit_code == 0
        after = local.tree()
        changed = {p for p in {*before, *after} if before.get(p) != after.get(p)}
        names = {name for hunk in chosen for name in (hunk.file.path, hunk.renamed_from)}
        assert {p for p in changed if (before.get(p) or after[p])[0] == "file"} <= names
        assert {name for name in names if name and name[-1] != "/"} <= changed
        trees += [before] if result.entry else []
    before = local.tree()
    trees += [before] if local.ws.rollback(first).entry else []
    assert local.tree() == start
    for tree in reversed(trees):
        local.ws.redo()
        assert local.tree() == tree
