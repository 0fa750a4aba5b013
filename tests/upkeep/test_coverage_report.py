"""`coverage`, its line in `status`, and what `log PATH` offers."""

import shlex
import time

import pytest
from store_support import configure
from support import Agent


def treatments(project, *path):
    return {g["treatment"]: g["paths"] for g in project.json("coverage", *path)["groups"]}


@pytest.fixture
def mixed(project):
    project.write(
        {
            ".gitignore": "data/\nnode_modules/\n",
            ".backtrailignore": "scratch/\n",
            "src/a.py": "a\n",
            "data/small/a.csv": "a\n",
            "data/video": bytes(2_000_000),
            "node_modules/x.js": "x\n",
            "scratch/y": "y\n",
        }
    )
    time.sleep(0.06)
    return project


def test_each_path_is_told_with_the_setting_that_changes_it(mixed):
    configure(data_budget_mb=1)
    mixed.turn("true")
    assert treatments(mixed) == {
        "source": [".backtrailignore", ".gitignore", "src/"],
        "copied": ["data/small/"],
        "held": ["data/video"],
        "rebuildable": ["node_modules"],
        "excluded": ["scratch"],
    }
    assert "data_budget_mb" in mixed.cli("coverage").out
    assert "1 file (2.0 MB) has no copy; `backtrail coverage`" in mixed.cli("status").out
    configure(data_budget_mb=1, rescue_disk_percent=0)
    assert treatments(mixed, "data/video") == {"unheld": ["data/video"]}
    assert "rescue_disk_percent" in mixed.cli("coverage", "data").out


def test_status_is_silent_when_all_is_protected(mixed):
    mixed.turn("true")
    assert "coverage" not in mixed.cli("status").out
    assert treatments(mixed, "data") == {"copied": ["data/"]}


def test_a_path_without_a_file_is_told_as_it_would_be_treated(mixed, scratch_home):
    assert treatments(mixed, "src/new.py") == {"source": ["src/new.py"]}
    assert treatments(mixed, "data/new.csv") == {"waiting": ["data/new.csv"]}
    assert treatments(mixed, "node_modules/x.js") == {"rebuildable": ["node_modules/x.js"]}
    assert list(treatments(mixed, scratch_home / ".bashrc")) == ["outside"]


def test_a_paused_workspace_is_not_called_protected(mixed):
    mixed.cli("workspace", "pause")
    assert "nothing is protected" in mixed.cli("coverage").out


@pytest.mark.parametrize("path", ["notes.txt", "new/notes.txt", "data/new/out.csv"])
def test_log_offers_a_file_that_was_made_and_deleted_within_one_turn(mixed, path):
    make = f"mkdir -p $(dirname {path}); echo first > {path}"
    Agent(mixed).turn(make, f"echo second > {path}", f"rm -rf {path} new", "echo b >> src/a.py")
    command = mixed.cli("log", path).out.rpartition("To bring it back: backtrail ")[2]
    name, *arguments = shlex.split(command)
    mixed.cli(name, "--yes", *arguments)
    assert mixed.read(path) == "second\n" and mixed.read("src/a.py") == "a\nb\n"


def test_log_offers_a_folder_that_was_seen_only_during_one_step(mixed):
    agent = Agent(mixed)
    turn = agent.prompt()
    agent.begin(command="./work")
    agent.run("mkdir tmp; echo draft > tmp/a")
    mixed.ws.log()
    agent.run("rm -r tmp")
    agent.end()
    agent.stop()
    assert f"backtrail restore {turn} -- tmp" in mixed.cli("log", "tmp").out
    mixed.cli("restore", turn, "--yes", "--", "tmp")
    assert mixed.read("tmp/a") == "draft\n"


def test_it_says_whether_the_data_behind_a_link_is_protected(local):
    local.write({".gitignore": "few\nmany\n", "../few/a": ""})
    local.write({f"../many/{number}": "" for number in range(2001)})
    for name in ("few", "many"):
        (local / name).symlink_to(f"../{name}")
    local.turn("true")
    groups = {group["treatment"]: group["paths"] for group in local.json("coverage")["groups"]}
    assert (groups["linked"], groups["beyond_link"]) == (["few"], ["many"])
    assert "Not protected" in local.cli("coverage").out
    assert "backtrail coverage" in local.cli("status").out
