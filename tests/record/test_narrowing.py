"""Without a watcher, an edit tool's step does not scan, and the record is right all the same."""

import random
import time

import pytest
from support import Agent, Project, changes_in, numbered

from backtrail.api import Workspace
from backtrail.capture.scanner import Scan
from backtrail.engine import Engine
from backtrail.errors import NotFoundError

SETTLED = 0.06
"""Until then a file's stamp is not trusted."""


@pytest.fixture
def agent(resident):
    resident.ws.places.settings.write_text("watch = false\n")
    resident.write({".gitignore": "*.o\n", "src/a": numbered(), "src/app.py": "x\n", "b": "b\n"})
    time.sleep(SETTLED)
    agent = Agent(resident)
    agent.id = agent.prompt()
    return agent


@pytest.fixture
def scans(agent, monkeypatch):
    seen, everything = [], Scan.everything
    monkeypatch.setattr(Scan, "everything", lambda scan: seen.append(everything(scan)))
    return seen


def record(agent):
    """The paths of the turn, and those of others."""
    agent.stop()
    ws = agent.project.ws
    others = {path for entry in ws.log() if entry.id != agent.id for path in changes_in(entry)}
    return set(changes_in(ws.history.entry(agent.id))), others


def test_changing_adding_and_deleting_need_no_scan(local, agent, scans):
    agent.edit({"src/a": "agent\n", "new/deep/c": "agent\n"})
    agent.edit({"src/a": "again\n", "src/d": "agent\n"})
    agent.begin(paths=("b",))
    agent.run("rm b")
    agent.end()
    assert not scans
    assert record(agent) == ({"src/a", "new/deep/c", "src/d", "b"}, set())


@pytest.mark.parametrize("then", ["stop", "shell"])
def test_what_it_did_not_look_at_is_the_users(local, agent, scans, then):
    local.write({"b": "user\n", "src/a": numbered(l1="user")})
    agent.edit({"src/a": numbered(l1="user", l9="agent")})
    assert not scans
    if then == "shell":
        agent.shell("true")
    assert record(agent) == ({"src/a"}, {"b", "src/a"})
    assert "b" in {kept.path for kept in local.ws.rollback().plan.kept}
    assert (local.read("b"), local.read("src/a")) == ("user\n", numbered(l1="user"))


def test_a_formatters_change_is_the_turns_although_the_next_edit_has_begun(local, agent, scans):
    for path in ("src/a", "b"):
        agent.begin(paths=(path,), has_hooks=True)
        local.write({path: "raw\n"})
        agent.end()
        local.write({path: "formatted\n"})
    local.ws.recorder.end_hooks(agent.session)
    assert not scans
    assert record(agent) == ({"src/a", "b"}, set())
    local.ws.rollback()
    assert (local.read("src/a"), local.read("b")) == (numbered(), "b\n")


def test_a_shell_step_that_died_keeps_its_changes(local, agent, monkeypatch):
    agent.begin("shell", command="make")
    local.write({"b": "built\n"})
    monkeypatch.setattr("backtrail.record.observer._ABANDONED_AFTER", 0)
    agent.begin(paths=("src/a",))
    assert record(agent) == ({"b"}, set())


def test_a_new_rule_is_obeyed(local, agent):
    local.write({".backtrailignore": "src/a\n"})
    agent.edit({"src/a": "never stored\n"})
    with pytest.raises(NotFoundError):
        local.ws.show(agent.id, "src/a")


@pytest.mark.parametrize(("move", "path"), [("mv b c", "c"), ("mv src lib", "lib/a")])
def test_both_ends_of_the_users_move_are_seen_together(local, agent, scans, move, path):
    agent.run(move)
    agent.begin(paths=(path,))
    assert len(scans) == 1


@pytest.mark.parametrize(("given", "searches"), [("@src/a", False), ("SRC/A", False), ("a", True)])
def test_the_users_edit_to_a_file_that_is_named_otherwise_stays(local, agent, given, searches):
    local.write({"src/a": numbered(l1="user")})
    agent.begin(paths=(given,), searches=searches)
    local.write({"src/a": numbered(l1="user", l9="agent")})
    agent.end()
    local.ws.rollback()
    assert local.read("src/a") == numbered(l1="user")


def test_a_failed_edit_does_not_take_the_users_earlier_change_to_a_namesake(local, agent):
    local.write({"src/app.py": "user\n"})
    time.sleep(SETTLED)
    agent.begin(paths=("app.py",))
    agent.end()
    assert record(agent) == (set(), {"src/app.py"})


def random_turn(project, seed):
    """What the turn owns, and the files after its rollback."""
    rng, agent = random.Random(seed), Agent(project)
    files = ["a", "b", "d/a", "d/c", "d/e/f", "g/h"]
    project.write(dict.fromkeys(files[:4], numbered()))
    turn = agent.prompt()

    def append(path, who):
        agent.run(f"mkdir -p $(dirname {path}); echo {who} {rng.random()} >> {path}")

    for _ in range(12):
        path, other = rng.sample(files, 2)
        match rng.choice(["edit"] * 4 + ["user", "user", "delete", "move", "shell"]):
            case "edit":
                agent.begin(paths=(path,), has_hooks=True)
                append(path, "agent")
                agent.end()
                if rng.random() < 0.4:
                    append(path, "formatter")
                project.ws.recorder.end_hooks(agent.session)
            case "user":
                append(path, "user")
            case "delete":
                agent.run(f"rm -f {path}")
            case "move":
                agent.run(f"mv {path} {other} 2>/dev/null || true")
            case "shell":
                agent.shell(f"mkdir -p $(dirname {path}); echo shell >> {path}")
    agent.stop()
    owned = changes_in(project.ws.history.entry(turn))
    project.ws.rollback(turn, on_conflict="skip")
    return owned, project.tree()


@pytest.mark.parametrize("seed", range(6))
def test_it_ends_as_if_every_snapshot_had_scanned(agent, tmp_path, seed):
    places, root = agent.project.ws.places, tmp_path / "narrow"
    with Project(root) as narrow, Project(tmp_path / "scanned") as scanned:
        narrow._workspace = Workspace(root, places, Engine(root, places, resident=True))
        assert random_turn(narrow, seed) == random_turn(scanned, seed)
