"""What is particular to Gemini CLI."""

import time

import pytest
from harness.process import wait_until
from harness.script import Mcp, Say, Shell, Tool
from harness.user import assert_only_the_agents_work_is_undone, edit_and_think

from backtrail.platform.process_activity import can_sample


@pytest.fixture
def gemini(user, install):
    return install("gemini")


def note(text):
    return Mcp("backtrail", "checkpoint_write", {"content": text})


def test_only_the_applying_call_needs_permission(gemini):
    # Without a terminal, Gemini CLI hides the tools that it would have to ask about.
    gemini.approval_mode = "default"
    [request] = gemini.prompt("go")
    names = {tool["name"] for tool in request.body["tools"][0]["functionDeclarations"]}
    assert "mcp_backtrail_rollback_preview" in names
    assert "mcp_backtrail_rollback_apply" not in names


def test_a_sub_agent_gets_the_note_and_the_cached_prefix_holds(gemini, user):
    task = Tool("invoke_agent", {"agent_name": "generalist", "prompt": "SUB-TASK"})
    done = Tool("complete_task", {"result": "Done."})
    requests = gemini.prompt("delegate", note("Zebras only."), task, Shell("touch sub.txt"), done)
    first, _, agent, agent_later, *_, last = (str(r.body["contents"][0]) for r in requests)
    assert "Zebras only." in agent and (agent, first) == (agent_later, last)
    assert [file["path"] for file in user.json("log")[0]["files"]] == ["sub.txt"]


def test_permission_esc_rewind_and_the_slash_command_on_a_terminal(gemini, user, model):
    def ask(prompt, *actions):
        model.queue(*actions)
        terminal.submit(prompt)
        terminal.wait_for("Allow once")

    def latest_turn():
        return next(entry for entry in user.json("log") if entry["kind"] == "turn")

    with gemini.terminal() as terminal:
        ask("to be allowed", Shell("touch agent.txt"), Say("Touched it."))
        if can_sample():
            time.sleep(0.2)
            user.write({"mine.txt": "mine\n"})
            time.sleep(0.2)
        else:
            edit_and_think(user)
        terminal.press("Enter")
        terminal.wait_for("Touched it.")
        assert_only_the_agents_work_is_undone(user)

        ask("to be refused", note("First note."), Shell("touch refused.txt"))
        user.write({"mine.txt": "changed\n"})
        terminal.press("Escape")
        terminal.wait_for("Request cancelled")
        wait_until(lambda: not latest_turn()["files"], latest_turn)

        ask("to be interrupted", note("Second note."), Shell("touch shell.txt; sleep 60"))
        terminal.press("Enter")
        wait_until((user / "shell.txt").exists)
        terminal.press("Escape")
        wait_until(lambda: terminal.screen().count("Request cancelled") == 2, terminal.screen)
        assert [f["path"] for f in user.json("rollback", "--dry-run")["files"]] == ["shell.txt"]

        terminal.submit("/rewind")
        terminal.wait_for("Stay at current position")
        terminal.press("Up")
        terminal.settled()
        terminal.press("Enter")
        terminal.wait_for("Rewind conversation")
        terminal.press("Enter")
        wait_until(lambda: "Rewind conversation" not in terminal.settled())
        terminal.clear_input()
        terminal.submit("/rollback nothing")
        terminal.wait_for("the rewind left changes in 1 file (shell.txt)")
        wait_until(lambda: "turns that are gone from it: shell.txt" in model.last)

        requests = len(model.requests)
        id = next(entry["id"] for entry in user.json("log") if entry["text"] == "to be interrupted")
        terminal.submit(f"/rollback {id}")
        terminal.wait_for("send: /rollback yes")
        terminal.submit("/rollback yes")
        terminal.wait_for("/rollback redo takes this back")
        terminal.wait_for("That only means that no model ran")
        assert not (user / "shell.txt").exists() and len(model.requests) == requests
    assert "First note." in user.cli("memory", "read", "--session", latest_turn()["session"]).out
