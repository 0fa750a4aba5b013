"""Tools wait for the source. Large data is listed later, and a shell step waits for that."""

import time

import psutil
import pytest
from harness.process import wait_until
from support import Agent

from backtrail.capture import limits, listing
from backtrail.record import protection_ahead, targets

WIPE = "ls | grep data | xargs -I@ find @ -name '*3' -type f -delete"


@pytest.fixture
def agent(local, resident, monkeypatch):
    """In a session whose first snapshot has put off `data`."""
    monkeypatch.setattr(listing, "SLICE_NAMES", 20)
    local.write({".gitignore": "data/\nsmall/\n", "a": "a", "small/a": "a"})
    local.write({f"data/{n % 3}/{n % 4}/{n}": str(n) for n in range(60)})
    agent = Agent(local)
    agent.recorder.start_session(agent.session, "test")
    assert local.ws.door.wait_for_first_snapshot(30)
    return agent


def data_files(project):
    return sum(group.count for group in project.ws.overview.coverage("data").groups)


def test_an_edit_does_not_wait_for_it_and_may_change_it(local, agent):
    before = local.tree()
    agent.turn({"a": "new", "data/0/0/0": "new", "data/new/file": "new"})
    assert data_files(local) == 1
    assert local.ws.rollback().exit_code == 0
    assert local.tree() == before


def test_a_shell_step_waits_for_all_of_it(local, agent):
    before = local.tree()
    agent.turn({"data/0/0/0": "new"}, WIPE)
    assert [entry.kind for entry in local.ws.log()] == ["turn"]
    assert local.ws.rollback().exit_code == 0
    assert local.tree() == before


def test_a_restore_to_before_it_was_listed_brings_back_what_went_later(local, agent):
    before = local.tree()
    turn = agent.turn({"a": "new"}, WIPE)
    assert local.ws.restore(turn, before=True).exit_code == 0
    assert local.tree() == before


def test_the_service_lists_and_holds_it_while_the_model_thinks(local, agent, monkeypatch):
    monkeypatch.setattr(protection_ahead, "MANY_FILES", 10)
    engine, before = local.ws.door, local.tree()
    agent.prompt()
    while engine.prepare_data(0):
        pass
    assert data_files(local) == 60
    wait_until(lambda: len(open_in(local.root)) == 61, str, 30)
    agent.shell(WIPE)
    agent.stop()
    assert not engine.prepare_data(0) and not open_in(local.root)
    local.ws.rollback()
    assert local.tree() == before


def open_in(root, process=None):
    files = (process or psutil.Process()).open_files()
    return [file for file in files if file.path.startswith(f"{root}/")]


def test_a_shell_step_that_cannot_wait_says_so_and_still_protects_the_source(local, agent):
    agent.prompt()
    begun = agent.begin(command="rm -r data", deadline=time.time() + 5)
    assert "data" in begun.warning and [hazard.path for hazard in begun.hazards] == ["data"]
    agent.run(f"rm a; {WIPE}")
    agent.end()
    agent.stop()
    result = local.ws.rollback()
    assert result.exit_code and [note.path for note in result.plan.lost] == ["data"]
    assert local.read("a") == "a"


@pytest.mark.parametrize("folder", ["data", "../photos"])
def test_a_folder_past_its_limit_is_named_at_once_and_by_the_rollback(local, monkeypatch, folder):
    monkeypatch.setattr(limits, "MAX_FILES", 20)
    monkeypatch.setattr(targets, "MOST_NAMES", 20)
    local.write({".gitignore": "data/\n"} | {f"{folder}/d/{n}": "old" for n in range(30)})
    Agent(local).turn(f"echo new > a; ./tidy {folder} || true")
    for said in (local.ws.overview.notices(), local.ws.rollback().plan.remarks):
        assert [folder.strip(".") in text and "not watched" in text for text in said] == [True]


def test_the_real_service_holds_from_the_prompt_until_the_turn_ends(served):
    served.write({".gitignore": "data/\n"} | {f"data/{n % 9}/{n}": "x" for n in range(4100)})
    served.cli("config", "data_budget_mb", "0")
    agent = Agent(served)
    agent.recorder.start_session(agent.session, "test")
    agent.prompt()
    service = psutil.Process(served.ws.status().service)
    wait_until(lambda: len(open_in(served.root, service)) > 100, str, 60)
    agent.shell("rm $(echo data)/3/3")
    agent.stop()
    assert not open_in(served.root, service)
    assert served.ws.rollback().exit_code == 0 and served.read("data/3/3") == "x"
