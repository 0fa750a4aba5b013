"""A running session's transcript reaches memory, with the service and without."""

import pytest
from harness.process import wait_until
from saved_sessions import Claude, remembered


@pytest.fixture(params=["served", "local"])
def project(request):
    return request.getfixturevalue(request.param)


def test_an_answer_is_in_the_block_of_a_compaction_in_the_same_turn(project):
    claude = Claude(project)
    claude.prompt("pick a queue")
    claude.calls("AskUserQuestion", {})
    claude.hook("Stop")
    claude.gets("", toolUseResult={"answers": {"Which queue?": "rabbit_lazy"}})
    told = claude.hook("SessionStart", source="compact")
    assert "rabbit_lazy" in told and "Which queue?" in told


def test_a_reply_that_is_written_late_and_in_pieces_is_kept_once(project):
    claude = Claude(project)
    claude.prompt("why?")
    claude.says("A stale lockfile.")
    whole = claude.path.read_bytes()
    claude.path.write_bytes(whole[:-20])
    claude.hook("Stop", last_assistant_message="A stale lockfile.")
    assert remembered(project) == [("prompt", "why?"), ("reply", "A stale lockfile.")]
    claude.path.write_bytes(whole)
    claude.prompt("thanks")
    assert project.json("import", "--yes")["added"] == 0
    assert len(remembered(project)) == 3


def test_a_session_that_was_killed_still_gives_its_card(project):
    claude = Claude(project)
    claude.prompt("make the zebra parser stream")
    claude.says("The cause is a stale lockfile.")
    assert "stale lockfile" in Claude(project, "next").prompt("continue")


def test_the_service_reads_between_hooks(served):
    claude = Claude(served)
    claude.prompt("why?")
    claude.says("A stale lockfile.")
    claude.hook("PostToolUse", tool_name="Read")
    wait_until(lambda: served.json("recall", "lockfile"))


def test_what_was_said_during_a_pause_or_before_the_first_hook_stays_out(project):
    claude = Claude(project)
    claude.says("Before the first hook.")
    claude.prompt("one")
    project.cli("workspace", "pause")
    claude.prompt("in the pause")
    claude.says("Said in the pause.")
    claude.hook("Stop", last_assistant_message="Said in the pause.")
    project.cli("workspace", "enable")
    claude.prompt("two")
    claude.says("Afterwards.")
    claude.hook("Stop")
    assert [text for _, text in remembered(project)] == ["one", "two", "Afterwards."]
    assert project.json("import", "--yes")["added"] == 1
    assert "pause" not in str(remembered(project))


def test_import_does_not_bring_back_what_was_recorded_live_and_forgotten(local):
    claude = Claude(local)
    claude.prompt("a private matter")
    claude.says("A private answer.")
    claude.hook("Stop", last_assistant_message="A private answer.")
    local.cli("memory", "forget", "--yes", *(str(one["id"]) for one in local.json("memory list")))
    assert local.json("import", "--yes")["added"] == 0
