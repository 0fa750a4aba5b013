"""Tools wait for the source. Large data is listed later, and a shell step waits for that."""

import time

import psutil
import pytest
from harness.process import wait_until
from support import Agent, changes_in

from backtrail.api import Workspace
from backtrail.capture import limits, listing
from backtrail.capture.scanner import Scan
from backtrail.engine import Engine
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


class TestAfterARestart:
    @pytest.fixture
    def restarted(self, local, agent):
        """In the middle of a turn. The user has changed data and source meanwhile."""
        # A stamp is trusted only once its file is a moment old.
        time.sleep(0.1)
        agent.prompt()
        agent.shell("true")
        places = local.ws.door.places
        local.ws.close()
        local.write({"data/0/0/0": "mine", "data/1/1/1": "mine", "b": "mine"})
        local._workspace = Workspace(local.root, places, Engine(local.root, places, resident=True))
        return Agent(local)

    def outside_paths(self, project):
        entries = (entry for entry in project.ws.log() if entry.kind == "outside")
        return {path for entry in entries for path in changes_in(entry)}

    def test_an_edit_waits_only_for_source_and_what_it_names(self, local, restarted, monkeypatch):
        before, listed, visit = local.tree(), set(), Scan._visit
        monkeypatch.setattr(Scan, "_visit", lambda *given: (listed.add(given[2]), visit(*given))[1])
        restarted.edit({"a": "new"})
        assert listed == {b""}
        restarted.edit({"data/0/0/0": "new", "data/0/new/file": "new"})
        assert b"data/0/0" in listed and b"data/1" not in listed
        restarted.shell(WIPE)
        restarted.stop()
        assert self.outside_paths(local) == {"data/0/0/0", "data/1/1/1", "b"}
        assert local.ws.rollback().exit_code == 0
        assert local.tree() == before

    def test_the_service_catches_up_and_watches_again(self, local, restarted):
        restarted.edit({"a": "new"})
        assert not local.ws.status().watching
        while local.ws.door.prepare_data(0):
            pass
        assert local.ws.status().watching
        assert self.outside_paths(local) == {"data/0/0/0", "data/1/1/1", "b"}
        before = local.tree()
        restarted.turn(WIPE)
        assert local.ws.rollback().exit_code == 0
        assert local.tree() == before
