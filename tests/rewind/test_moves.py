"""A move is undone by moving back, whatever the coverage of either end."""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import pytest
from msgspec.structs import replace
from store_support import sql
from support import Agent, Project

from backtrail import ConflictError
from backtrail.store.nodes import pack_node, unpack_node

LONG_AGO = 0.03
"""More than a tick of the clock that files are dated by."""


@pytest.fixture(params=["copied", "uncopied"])
def agent(request, local):
    if request.param == "uncopied":
        local.cli("config", "data_budget_mb", "0")
        local.cli("config", "rescue_disk_percent", "0")
    local.write({".gitignore": "data/\nout/\n", ".backtrailignore": "tapes/\n*.iso\n"})
    local.write({"data/a": "a" * 600, "data/deep/b": "b", "out/o": "o", "src/s": "s"})
    local.write({"tapes/t": "t", "tapes/deep/u": "u", "disk.iso": "iso", "node_modules/m/n": "n"})
    time.sleep(LONG_AGO)
    return Agent(local)


def unseen(agent, script):
    """A turn whose command gives nothing away."""
    agent.prompt()
    agent.begin(command="make")
    agent.run(script)
    agent.end()
    agent.stop()


MOVES = [
    "mv data dataset",
    "mv data out/",
    "mv data/a src/",
    "mv data/a data/c",
    "mv data/a x; mv out/o data/a; mv x out/o",
    "mv data old; mkdir data; echo new > data/a",
    "mv data/a x; rm -r src; mv x src",
    "mv data/a x; mkdir data/a; mv x data/a/a",
    "mv data/a src/s",
    "mv data/a a.iso",
    "mv src data/",
    "mv tapes reels",
    "mv tapes data/",
    "mv disk.iso disk",
    "mv disk.iso other.iso",
    "mv node_modules modules",
    "mv node_modules src/",
    "chmod -R go-r data",
]


@pytest.mark.parametrize("script", MOVES)
def test_it_goes_back_and_forth(local, agent, script):
    # A file that the turn makes needs room in the store, or it is not deleted.
    if "echo" in script:
        local.cli("config", "rescue_disk_percent", "25")
    before = local.tree()
    unseen(agent, script)
    after = local.tree()
    result = local.ws.rollback()
    assert (local.tree(), result.exit_code) == (before, 0)
    if "tapes" not in script and "iso" not in script and "modules" not in script:
        local.ws.redo()
        assert local.tree() == after


def test_through_the_command_line(project):
    project.write({".gitignore": "data/\n"})
    project.write({"data/big": os.urandom(1000) * 120_000, "data/small": "s"})
    inode, before = (project / "data/big").stat().st_ino, project.tree()
    project.cli("run", "--", "mv", "data", "dataset")
    assert "dataset → data" in project.cli("rollback", "--yes").out
    assert project.tree() == before
    assert (project / "data/big").stat().st_ino == inode


@pytest.mark.parametrize(
    "script", ["mv tapes/t .", "mv node_modules/m src/", "mv data/a tapes/", "mv ../thesis.txt ."]
)
def test_a_named_move_from_where_no_snapshot_looks(local, agent, script):
    (local / "../thesis.txt").write_text("years of work")
    before = local.tree()
    agent.turn(script)
    assert local.ws.rollback().exit_code == 0
    assert (local.tree(), local.read("../thesis.txt")) == (before, "years of work")


def test_data_that_was_moved_out_of_the_workspace(local, agent, tmp_path):
    before = local.tree()
    agent.turn(f"mv data {tmp_path}/away")
    assert local.ws.rollback().exit_code == 0
    assert (local.tree(), (tmp_path / "away").exists()) == (before, False)


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="needs a second file system")
def test_a_move_between_file_systems(local):
    other = Path(tempfile.mkdtemp(dir="/dev/shm"))
    try:
        (other / "thesis.txt").write_text("years of work")
        Agent(local).turn(f"mv {other}/thesis.txt .")
        assert local.ws.rollback().exit_code == 0
        assert ((other / "thesis.txt").read_text(), local.tree()) == ("years of work", {})
    finally:
        shutil.rmtree(other)


@pytest.mark.parametrize("source", ["../thesis.txt", "tapes/t", "node_modules/m/n"])
@pytest.mark.parametrize("to", ["new", "data/new"])
def test_what_arrives_from_an_unknown_place_is_not_deleted_as_new(local, agent, source, to):
    (local / "../thesis.txt").write_text("years of work")
    time.sleep(LONG_AGO)
    content = local.read(source)
    unseen(agent, f"mv {source} {to}; echo own > own")
    [kept] = local.ws.rollback().plan.kept
    assert (kept.path, local.read(to), (local / "own").exists()) == (to, content, False)
    local.ws.restore(1, before=True)
    assert local.read(to) == content


def test_nor_is_it_overwritten_unasked(local, agent):
    unseen(agent, "mv tapes/t src/s")
    with pytest.raises(ConflictError):
        local.ws.rollback()
    assert local.read("src/s") == "t"


def test_a_copy_that_keeps_its_times_is_new(local, agent):
    before = local.tree()
    unseen(agent, "cp -a tapes/t copy; tar c src | tar x -C out; ln tapes/t link")
    local.cli("config", "rescue_disk_percent", "25")
    local.ws.rollback()
    assert local.tree() == before


@pytest.mark.parametrize("old", ["data/a", "src/s"])
@pytest.mark.parametrize("path", ["new", "old"])
def test_half_a_move_never_leaves_neither_name(local, agent, old, path):
    content = local.read(old)
    agent.turn(f"mv {old} between", "mv between new")
    assert local.ws.rollback(paths=["new" if path == "new" else old]).exit_code == 0
    assert local.read(old) == content


@pytest.mark.parametrize("old", ["data/a", "src/s"])
def test_if_the_old_name_is_taken_the_file_stays(local, agent, old):
    content = local.read(old)
    agent.turn(f"mv {old} new")
    local.write({old: "the user's"})
    result = local.ws.rollback(on_conflict="skip")
    assert ({note.path for note in result.skipped}, result.plan.lost) == ({old, "new"}, [])
    assert (local.read(old), local.read("new")) == ("the user's", content)


def test_a_restore_moves_back_too(local, agent):
    before = local.tree()
    agent.turn("mv data dataset")
    assert local.ws.restore(1, before=True).exit_code == 0
    assert local.tree() == before


def test_a_nested_repository_moves_back_with_its_history(local):
    local.write({"lib/a": "a"})
    agent = Agent(local)
    agent.run("cd lib; git init -q; git add .; git commit -qm start")
    time.sleep(LONG_AGO)
    agent.turn("mv lib moved")
    assert local.ws.rollback().exit_code == 0
    assert os.listdir(local.root) == ["lib"]
    assert "start" in local.git("-C", "lib", "log")


def test_what_version_0_1_recorded_as_new_stays_if_it_is_older(local):
    local.write({"../thesis.txt": "years of work", "a": "renamed"})
    time.sleep(LONG_AGO)
    unseen(Agent(local), "mv ../thesis.txt .; mv a b; echo own > own")
    for id, after in sql("SELECT id, after FROM changes WHERE after IS NOT NULL"):
        old = pack_node(replace(unpack_node(after), attributes=None)).hex()
        sql(f"UPDATE changes SET after = x'{old}', standing = 0, origin = NULL WHERE id = {id}")
    local.cli("rollback", "--yes")
    assert set(local.tree()) == {"a", "thesis.txt"}


def test_a_project_that_a_turn_renames_is_no_new_folder(local):
    local.write({"src/a": "a"})
    local.turn("touch b")
    local.cli("run", "--", "sh", "-c", "cd ..; mv project renamed", code=None)
    moved = Project(local.root.with_name("renamed"))
    moved.cli("rollback", "--yes")
    assert set(moved.tree()) == {"src", "src/a"}


def test_an_environment_moves_back_with_its_folder(local):
    local.write({"app/a": "a", "app/env/pyvenv.cfg": "home", "app/env/lib/site.py": "site"})
    before = local.tree()
    time.sleep(LONG_AGO)
    local.turn("mv app backend")
    after = local.tree()
    local.cli("rollback", "--yes")
    assert local.tree() == before
    local.cli("redo", "--yes")
    assert local.tree() == after


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a coarse clock for files")
def test_a_new_file_is_the_turns_although_the_files_clock_lags(local, monkeypatch):
    ahead = time.time
    monkeypatch.setattr(time, "time", lambda: ahead() + 0.5)
    Agent(local).turn("echo new > made")
    assert local.ws.rollback().exit_code == 0
    assert not (local / "made").exists()


CHAINS = [
    ("data/a", "data/b", "data/c"),
    ("src/s", "t", "u"),
    ("data", "d", "e"),
    ("src", "l", "m"),
]


@pytest.mark.parametrize(("a", "b", "c"), CHAINS)
def test_the_first_of_two_moves_alone_is_a_conflict_and_stays_pending(local, agent, a, b, c):
    before = local.tree()
    first, second = agent.turn(f"mv {a} {b}"), agent.turn(f"mv {b} {c}")
    after = local.tree()
    assert c in local.cli("rollback", first, "--only", "--yes", code=3).out
    assert local.tree() == after
    local.cli("rollback", first, "--only", "--yes", "--on-conflict", "skip", code=3)
    local.cli("rollback", second, "--only", "--yes")
    local.cli("rollback", first, "--only", "--yes")
    assert local.tree() == before


def test_forcing_it_gives_the_first_name(local, agent):
    before = local.tree()
    first = agent.turn("mv src/s t")
    agent.turn("mv t u")
    local.cli("rollback", first, "--only", "--yes", "--on-conflict", "force")
    assert local.tree() == before


def test_a_name_that_the_user_gave_it_since_is_kept_and_said(local, agent):
    agent.turn("mv src/s t")
    agent.run("mv t u")
    assert {"path": "src/s", "reason": "moved to u since"} in local.json("rollback", "--yes")[
        "kept"
    ]


@pytest.mark.parametrize("moved", ["src", "src/s", "data", "data/a", "src data"])
def test_what_was_moved_in_among_dependencies_leaves_nothing_there(local, agent, moved):
    before = local.tree()
    agent.turn(f"mv {moved} node_modules/")
    after = local.tree()
    result = local.ws.rollback()
    assert (local.tree(), result.exit_code, result.plan.uncovered) == (before, 0, [])
    local.ws.redo()
    assert local.tree() == after


@pytest.mark.parametrize(
    ("script", "stays"),
    [
        ("echo new > node_modules/m/new", "node_modules/m/new"),
        ("mv src/s node_modules/; echo more >> node_modules/s", "node_modules/s"),
        ("mv src node_modules/; touch node_modules/src/new", "node_modules/src"),
    ],
)
def test_what_stays_among_dependencies_is_named(local, agent, script, stays):
    agent.turn(script)
    assert stays in local.cli("rollback", "--yes").out.partition("left as they are")[2]
    assert local.read("src/s") == "s"
