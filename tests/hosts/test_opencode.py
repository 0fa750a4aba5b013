import json
import re

import pytest
from harness.process import wait_until
from harness.script import Edit, Shell, Tool, Write
from harness.shims import files, install, log, say, turns

from backtrail.hosts.opencode.adapter import ADAPTER
from backtrail.hosts.plugins.protocol import ToolStart


@pytest.fixture
def opencode(make_host):
    return install(make_host("opencode"))


def test_sub_agents_and_failed_tools(opencode, project):
    task = Tool("task", {"description": "d", "prompt": "help", "subagent_type": "general"})
    first, *_ = opencode.prompt("delegate", Edit("absent", "a", "b"), task, Write("child", ""))
    assert turns(opencode) == [("delegate", ["child"])]
    schemas = {t["function"]["name"]: t["function"]["parameters"] for t in first.body["tools"]}
    assert schemas["checkpoint_write"]["required"] == ["content"]

    assert "/rollback history" in say(opencode, "/rollback")
    assert "D child" in say(opencode, "/rollback 1")
    assert files(project) == {"child": ""}
    assert len(turns(opencode)) == 1


def test_a_queued_message_begins_its_turn_when_it_is_delivered(opencode, project, tmp_path):
    gate = tmp_path / "gate"
    waiting = Shell(f"touch early; until [ -e {gate} ]; do sleep 0.02; done; touch late")
    opencode.begin("running", waiting, Write("queued", ""))
    wait_until((project / "early").exists)
    parts = [{"type": "text", "text": "queued"}]
    opencode.api("POST", f"/session/{opencode.session_id}/message", parts=parts, noReply=True)
    gate.touch()
    opencode.wait()
    assert turns(opencode) == [("running", ["early", "late"]), ("queued", ["queued"])]
    say(opencode, "/rollback 1 yes")
    assert files(project) == {}


def test_the_note_is_back_right_after_a_compaction_in_mid_turn(opencode):
    note = Tool("checkpoint_write", {"content": "Goal: written in this run"})
    requests = opencode.prompt("work", note, Shell("true", tokens=97_000), Shell("true"))
    assert opencode.model.of_kind("compaction")
    assert "written in this run" in str(requests[2].body["messages"][:2])


def test_edits_made_while_it_waits_for_permission_are_the_users(opencode, project):
    settings = json.loads(opencode.env["OPENCODE_CONFIG_CONTENT"]) | {"permission": {"bash": "ask"}}
    opencode.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(settings)
    for reply in ("once", "reject"):
        opencode.begin(reply, Shell(f"touch {reply}"))
        [asked] = wait_until(lambda: opencode.api("GET", "/permission"))
        (project / f"mine-{reply}").touch()
        # Whether it was made before the answer can be told only after a few clock ticks.
        opencode.run("sleep", "0.1")
        opencode.api("POST", f"/permission/{asked['id']}/reply", reply=reply)
        opencode.wait()
    wait_until(
        lambda: turns(opencode) == [("once", ["once"]), ("reject", [])], lambda: log(opencode)
    )


def test_its_own_revert_brings_memory_and_the_other_files_along(opencode, project):
    opencode.run("git", "init", "-q")
    (project / ".gitignore").write_text(".env\n")
    (project / ".env").write_text("A=1\n")
    for name, command in (("first", "true"), ("second", "rm .env"), ("third", "true")):
        note = Tool("checkpoint_write", {"content": f"Goal: note of {name}"})
        opencode.prompt(name, Shell(f"echo {name} > state; {command}"), note)
    latest = files(project)
    earlier = {".gitignore": ".env\n", ".env": "A=1\n", "state": "first\n"}

    def expect(wanted):
        wait_until(lambda: log(opencode) and files(project) == wanted, lambda: log(opencode), 30)

    opencode.revert("second")
    expect(earlier)
    opencode.api("POST", f"/session/{opencode.session_id}/unrevert")
    expect(latest)
    opencode.revert("second")
    [request] = opencode.prompt("instead")
    assert files(project) == earlier
    assert "Your note, generation 1" in request
    assert "note of third" not in request


def test_a_fork_inherits_the_note_as_it_was_at_the_cut(opencode, project):
    for name in ("first", "second", "third"):
        note = Tool("checkpoint_write", {"content": f"Goal: note of {name}"})
        opencode.prompt(name, Shell(f"touch {name}"), note)
    cut = opencode.prompts()[2]["info"]["id"]
    fork = opencode.api("POST", f"/session/{opencode.session_id}/fork", messageID=cut)
    opencode.session_id = fork["id"]
    opencode.stop()
    [request] = opencode.prompt("forked")
    assert "note of second" in str(request.body["messages"][:2])
    assert "note of third" not in request

    opencode.revert("second")
    wait_until(lambda: files(project).keys() == {"first", "third"}, lambda: log(opencode))


def preview_rollback(opencode):
    opencode.prompt("work", Shell("echo made > a"))
    _, listed, diffed, previewed = opencode.prompt(
        "undo it", Tool("list_turns"), Tool("diff_turns"), Tool("rollback_preview")
    )
    assert "added a" in listed
    assert "+made" in diffed
    plan = re.search('plan="(.+)"', previewed.body["messages"][-1]["content"])[1]
    return Tool("rollback_apply", {"plan": plan})


def test_the_model_rolls_back_only_with_the_users_approval(opencode, project):
    apply = preview_rollback(opencode)
    for reply, left in (("reject", {"a": "made\n"}), ("once", {})):
        opencode.begin(reply, apply)
        [asked] = wait_until(lambda: opencode.api("GET", "/permission"))
        assert asked["patterns"] == [apply.args["plan"]]
        assert (project / "a").exists()
        opencode.api("POST", f"/permission/{asked['id']}/reply", reply=reply)
        opencode.wait()
        assert files(project) == left


def test_an_agent_that_is_allowed_everything_cannot_roll_back_unasked(opencode, project):
    settings = json.loads(opencode.env["OPENCODE_CONFIG_CONTENT"])
    settings["agent"] = {"build": {"permission": {"*": "allow"}}}
    opencode.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(settings)
    assert "did not ask the user" in opencode.prompt("yes", preview_rollback(opencode))[-1]
    assert files(project) == {"a": "made\n"}


def test_a_patch_owns_the_paths_that_it_names():
    patch = "*** Begin Patch\n*** Update File: a b\r\n*** Move to: c\n+*** Add File: no\n"
    step = ToolStart(key="1", tool="apply_patch", cwd="/", input={"patchText": patch})
    assert ADAPTER.call_of(step, "", None).paths == ("a b", "c")
