"""What is particular to Codex."""

import re

import pytest
from harness.process import wait_until
from harness.script import Edit, Mcp, Shell, Tool
from harness.user import assert_only_the_agents_work_is_undone, edit_and_think


@pytest.fixture
def codex(user, install):
    return install("codex")


@pytest.fixture
def asking(codex):
    codex.settings |= {"approval_policy": "on-request", "sandbox_mode": "read-only"}
    return codex


def escalated(command):
    why = {"sandbox_permissions": "require_escalated", "justification": "To write."}
    return Tool("exec_command", {"cmd": command, "login": False, **why})


def note(text):
    return Mcp("backtrail", "checkpoint_write", {"content": text})


def changed(user):
    turns = [entry for entry in user.json("log") if entry["kind"] == "turn"]
    return [[file["path"] for file in turn["files"]] for turn in turns]


def test_doctor_catches_hooks_that_await_trust(make_host, user):
    codex = make_host("codex")
    assert "until you trust them" in codex.run("backtrail", "install", "codex", "--yes").stdout
    assert "until you trust them" in user.cli("doctor", code=1).out
    codex.trust_hooks()
    user.cli("doctor")
    # Moving the state changes the commands, which voids the trust.
    elsewhere = {"BACKTRAIL_HOME": str(codex.home / "moved")}
    assert "until you trust them" in user.cli("install", "codex", "--yes", env=elsewhere).out


def test_edits_during_a_wait_for_permission_are_the_users(asking, user):
    asking.on_permission = lambda _: edit_and_think(user) is None
    asking.prompt("go", escalated("touch agent.txt"))
    assert_only_the_agents_work_is_undone(user)


def test_a_denied_command_and_a_failed_patch_own_nothing(asking, user):
    asking.on_permission = lambda _: user.write({"mine.txt": "mine\n"}) is not None
    asking.prompt("go", Edit("mine.txt", "absent", "new"), escalated("touch agent.txt"))
    assert (user / "mine.txt").exists() and changed(user) == [[]]


def test_only_the_applying_call_asks(asking, user):
    asked = []
    asking.on_permission = lambda question: asked.append(question) is None
    asking.prompt("go", escalated("touch agent.txt"), note("A note."))
    preview = asking.prompt("$rollback that", Mcp("backtrail", "rollback_preview"))[-1]
    plan = re.search(r"Roll back turn \d+: 1 file \(agent.txt\) \[\w+\]", preview.text)[0]
    asking.prompt("yes", Mcp("backtrail", "rollback_apply", {"plan": plan}))
    assert "Call `rollback_preview`" in preview
    assert len(asked) == 2 and "rollback_apply" in asked[1] and not user.tree()


def test_a_commands_own_folder_and_a_command_that_outlasts_its_call(codex, user):
    user.write({".gitignore": "data/\n", "sub/data/x": "precious"})
    arguments = {"workdir": "sub", "login": False, "yield_time_ms": 250}
    slow = Tool("exec_command", {"cmd": "sleep 1; rm -r data", **arguments})
    codex.prompt("go", slow, Shell("while [ -d sub/data ]; do sleep 0.1; done"))
    user.cli("rollback", "--yes")
    assert user.read("sub/data/x") == "precious"


def test_a_sub_agent_gets_the_note_and_its_steps_join_the_turn(codex, user, model):
    spawn = Tool("spawn_agent", {"message": "SUB-TASK"}, namespace="multi_agent_v1")
    wait = Shell("until [ -e sub.txt ]; do sleep 0.1; done", when="delegate it")
    codex.prompt("delegate it", note("Zebras only."), spawn, wait, Shell("touch sub.txt"))
    wait_until(lambda: changed(user) == [["sub.txt"]], lambda: changed(user))
    assert any("Zebras only.\n" in r for r in model.requests if "x-openai-subagent" in r.headers)


def test_a_fork_inherits_the_note(codex, user):
    codex.prompt("go", note("Zebras only."))
    codex.fork()
    codex.prompt("forked")
    assert "Zebras only." in user.cli("memory", "read", "--session", codex.session_id).out


def test_a_rewind_takes_memory_along_and_names_what_it_left(codex, user):
    codex.prompt("one", note("First note."))
    codex.prompt("two", note("Second note."), Shell("touch shell.txt"))
    codex.rewind()
    [request] = codex.prompt("three")
    assert "turns that are gone from it: shell.txt" in request
    assert "the rewind left changes in 1 file (shell.txt)" in str(codex.events)
    assert "First note." in user.cli("memory", "read", "--session", codex.session_id).out
