import os
import random
import time

import pytest
from store_support import (
    bytes_on_disk,
    configure,
    home,
    ids,
    keeper,
    let_days_pass,
    record,
    sql,
    wait_for,
)
from support import Project

from backtrail.service.environment import find_places
from backtrail.upkeep import retention
from backtrail.upkeep.schedule import INTERVAL_SECONDS, Schedule

MB = 1_000_000


def test_keeps_thirty_days_and_the_ten_latest_sessions(local):
    old = [record(local, {"a": f"old {n}"}, f"old{n}") for n in range(12)]
    let_days_pass(29)
    assert keeper().collect().dropped_entries == 0
    let_days_pass(2)
    for n in range(10):
        local.ws.recorder.start_session(f"opened and closed {n}", "api")
    new = record(local, {"a": "new"}, "new")
    assert keeper().collect().dropped_entries == 3
    assert ids(local) == [*old[3:], new]
    local.ws.restore(old[3], before=True)
    assert local.read("a") == "old 2"


def test_the_standing_session_is_kept_day_by_day(local):
    configure(keep_sessions=2)
    turns = []
    for day in range(4):
        let_days_pass(40)
        turns.append(record(local, {"a": f"day {day}"}, "default"))
    keeper().collect()
    assert ids(local) == turns[2:]


def test_never_drops_an_active_session_a_save_or_a_pending_conflict(local):
    local.write({"a": "original\n"})
    resumed = record(local, {"r": "1"}, "resumed")
    save = local.ws.save()
    record(local, {"d": "1"}, "dropped")
    pending = record(local, {"a": "agent\n", "b": "agent\n"}, "pending")
    local.write({"a": "user\n"})
    assert local.ws.rollback(pending, on_conflict="skip").skipped
    let_days_pass(400)
    local.ws.recorder.start_session("resumed", "api")
    configure(keep_days=0, keep_sessions=0, store_budget_mb=0.001)
    assert keeper().collect().problem
    assert ids(local) == [resumed, save, pending]
    local.ws.rollback(pending, on_conflict="force")
    assert local.read("a") == "original\n"


def test_a_session_resumed_during_a_collection_stays(local, monkeypatch):
    turn, judge = record(local, {"a": "a"}), retention.judge
    let_days_pass(40)
    configure(keep_sessions=0)

    def judge_then_resume(*arguments):
        verdicts = judge(*arguments)
        assert [verdict.expired for verdict in verdicts] == [True]
        local.ws.recorder.start_session("agent", "api")
        return verdicts

    monkeypatch.setattr(retention, "judge", judge_then_resume)
    keeper().collect()
    assert local.ws.show(turn, "a") == b"a"


def test_memory_outlives_file_history(local):
    record(local, {"a": "a"})
    local.ws.memory.write("Goal: tame the zebra", session="agent")
    configure(keep_sessions=0)
    let_days_pass(40)
    assert keeper().collect().live == 0
    assert "zebra" in local.ws.memory.read(session="agent").text
    assert len(keeper().workspaces()) == 1


def test_weeks_beside_large_binaries_stay_within_the_budget(project):
    configure(store_budget_mb=8)
    turns = []
    for _ in range(21):
        let_days_pass(1.01)
        turns.append(record(project, {"model.bin": random.randbytes(1_200_000)}, "default"))
        assert keeper().collect(thorough=False).problem is None
        assert bytes_on_disk() <= 8 * MB
    kept = ids(project)
    assert len(kept) >= 4 and kept == turns[-len(kept) :]
    assert project.ws.rollback(kept[0]).exit_code == 0
    assert keeper().verify().ok


def test_over_budget_safety_snapshots_go_last(local):
    start, precious = record(local, {"a": "start"}, "first"), random.randbytes(MB)
    local.write({"mine": precious})
    safety = local.ws.restore(start).entry
    for n in range(4):
        record(local, {"b": random.randbytes(MB)}, f"later{n}")
    let_days_pass(2)
    configure(store_budget_mb=3.95)
    assert keeper().collect().problem is None
    assert safety in ids(local) and start not in ids(local)
    local.ws.redo()
    assert (local / "mine").read_bytes() == precious


def test_over_budget_an_abandoned_workspace_goes_before_a_recent_one(local, tmp_path):
    with Project(tmp_path / "abandoned") as abandoned:
        content = random.randbytes(2 * MB)
        record(abandoned, {"a": content})
        let_days_pass(5)
        recent = record(local, {"a": random.randbytes(2 * MB)})
        let_days_pass(2)
        configure(store_budget_mb=3)
        assert keeper().collect().problem is None
        assert (ids(local), ids(abandoned)) == ([recent], [])
        assert abandoned.ws.show(abandoned.ws.save(), "a") == content


@pytest.mark.parametrize("days_ago", [0, 1.5], ids=["protected", "older"])
def test_over_budget_only_the_workspace_that_takes_the_space_pays(local, tmp_path, days_ago):
    start = record(local, {"a": "start"})
    local.write({"mine": "the only copy"})
    local.ws.restore(start)
    record(local, {"a": None})
    kept = ids(local)
    let_days_pass(2)
    with Project(tmp_path / "large") as large:
        for _ in range(4):
            record(large, {"data": random.randbytes(MB)})
        let_days_pass(days_ago)
        configure(store_budget_mb=3)
        assert bool(keeper().collect().problem) == (not days_ago)
    assert ids(local) == kept
    local.ws.redo()
    assert local.read("mine") == "the only copy"


def test_over_budget_what_a_rewind_removed_stays_for_keep_days(local):
    start, precious = record(local, {"a": "start"}), random.randbytes(2 * MB)
    local.write({"mine": precious})
    safety = local.ws.restore(start).entry
    configure(store_budget_mb=1, keep_sessions=0)
    let_days_pass(29)
    assert keeper().collect().problem
    assert local.ws.show(safety, "mine", before=True) == precious
    let_days_pass(2)
    assert keeper().collect().problem is None


def test_over_budget_history_that_would_free_nothing_stays(local):
    local.write({"data": random.randbytes(3 * MB)})
    turns = [record(local, {"a": f"{n}"}, "old") for n in range(3)]
    let_days_pass(2)
    turns.append(record(local, {"a": "new"}))
    configure(store_budget_mb=2)
    assert keeper().collect().problem
    assert ids(local) == turns


def test_a_budget_that_cannot_be_met_is_told_once_and_shown_in_status(local):
    configure(store_budget_mb=1)
    record(local, {"a": random.randbytes(2 * MB)})
    assert "over its budget" in local.cli("gc").err
    assert "over its budget" in local.cli("log").err
    keeper().collect()
    status = local.cli("status")
    assert "over its budget" in status.out and not status.err
    configure(store_budget_mb=5)
    keeper().collect()
    assert local.ws.status().warning is None


def test_gc_reports_and_gives_space_back(project):
    record(project, {"kept": "kept", "big": random.randbytes(5 * MB)}, "old")
    record(project, {"big": None}, "old")
    let_days_pass(40)
    turn = record(project, {"kept": "changed"})
    configure(keep_sessions=0)
    done = project.json("gc")
    assert done["scanned"] == done["freed"] + done["live"] and done["freed_bytes"] > 5 * MB
    assert bytes_on_disk() < MB
    assert project.ws.show(turn, "kept", before=True) == b"kept"
    assert keeper().collect().freed == 0


def make_due():
    stamp = Schedule(find_places()).stamp
    stamp.touch()
    os.utime(stamp, (0, time.time() - INTERVAL_SECONDS - 1))


def test_collection_runs_by_itself_and_not_again_at_once(project):
    configure(keep_sessions=0)
    record(project, {"a": "a"})
    let_days_pass(40)
    make_due()
    project.cli("status")
    wait_for(lambda: not sql("SELECT 1 FROM objects"))
    schedule = Schedule(find_places())
    started = schedule.stamp.stat().st_mtime_ns
    schedule.collect_if_due()
    assert schedule.stamp.stat().st_mtime_ns == started


def test_a_failed_collection_is_told(local):
    local.ws.save()
    (home() / "run" / "upkeep.lock").mkdir()
    make_due()
    Schedule(find_places()).collect_if_due()
    assert "could not be collected" in wait_for(lambda: local.ws.status().warning)
