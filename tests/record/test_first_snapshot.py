"""The agent does not wait for a first snapshot, and one that overlapped it is no "before"."""

import threading
import time

import pytest
from support import Agent, changes_in

from backtrail.capture.first_snapshot import FirstSnapshot
from backtrail.errors import NotFoundError


@pytest.fixture
def slow(local, resident, monkeypatch):
    """An agent in a workspace whose first snapshot lasts until `finish` is called."""
    gate, run = threading.Event(), FirstSnapshot._run
    monkeypatch.setattr(FirstSnapshot, "_run", lambda *given: (gate.wait(), run(*given)))
    local.write({"a": "a\n", "b": "b\n", "d/x": "x\n", ".env": "TOKEN=1\n"})
    engine, agent = local.ws.door, Agent(local)
    agent.recorder.start_session(agent.session, "test")
    assert not engine.wait_for_first_snapshot(0)
    agent.finish = lambda: (gate.set(), engine.wait_for_first_snapshot(30))
    yield agent
    agent.finish()


def test_a_snapshot_that_is_ready_before_the_first_write_is_the_turns_before(local, slow):
    turn = slow.prompt()
    slow.finish()
    assert slow.begin(command="make").warning == ""
    slow.run("rm b")
    slow.end()
    assert local.ws.show(turn, "b", before=True) == b"b\n"


def test_a_step_that_cannot_wait_protects_what_it_names(local, slow):
    before = local.tree()
    turn = slow.prompt()
    assert "only the files that the tool named" in slow.begin(command="rm -r d .env").warning
    slow.run("rm -r d .env")
    slow.end()
    slow.edit({"a": "new\n", "e/f/new": "new\n"})
    slow.shell("touch " + "n" * 300 + " || true")
    slow.finish()
    slow.shell("rm $(echo b)")
    slow.stop()
    with pytest.raises(NotFoundError, match="no whole snapshot"):
        local.ws.restore(turn, before=True)
    with pytest.raises(NotFoundError, match="no whole snapshot"):
        local.ws.restore(turn, step=1)
    plan = local.ws.rollback().plan
    assert local.tree() == before
    assert plan.remarks and [file.path for file in plan.files if file.private] == [".env"]


def test_a_snapshot_that_ends_during_such_a_step_does_not_record_its_change_twice(local, slow):
    slow.prompt()
    slow.begin(paths=("a",))
    slow.finish()
    local.ws.save()
    local.write({"a": "new\n"})
    slow.end()
    assert [(e.kind, changes_in(e)) for e in local.ws.log() if e.files] == [
        ("turn", {"a": "modified"})
    ]


def test_a_step_that_ran_before_its_snapshot_says_so(local):
    local.write({"a": "a\n"})
    agent = Agent(local)
    turn = agent.prompt()
    local.write({"a": "half\n"})
    assert "not fully protected" in agent.begin(command="make", deadline=time.time() - 1).warning
    local.write({"a": "whole\n"})
    agent.end()
    assert local.ws.show(turn, "a", before=True) == b"a\n"
    with pytest.raises(NotFoundError, match="no whole snapshot"):
        local.ws.restore(turn, step=1, before=True)
    plan = local.ws.rollback(dry_run=True).plan
    assert plan.remarks and "uncertain" in plan.conflicts[0].conflict
