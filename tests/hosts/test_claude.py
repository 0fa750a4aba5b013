"""What is particular to Claude Code."""

import re
import time

import pytest
from harness.process import wait_until
from harness.script import Mcp, Say, Shell, Tool
from harness.user import assert_only_the_agents_work_is_undone, edit_and_think


@pytest.fixture
def claude(user, install):
    return install("claude")


def note(text):
    return Mcp("backtrail", "checkpoint_write", {"content": text})


def changed(user, kind="turn"):
    entries = [entry for entry in user.json("log") if entry["kind"] == kind]
    return [[file["path"] for file in entry["files"]] for entry in entries]


def test_edits_during_a_wait_for_permission_are_the_users(claude, user):
    claude.on_permission = lambda _: edit_and_think(user) is None
    claude.prompt("go", Shell("touch agent.txt"))
    assert_only_the_agents_work_is_undone(user)


def test_they_stay_the_users_when_the_command_is_then_interrupted(claude, user):
    claude.on_permission = lambda _: edit_and_think(user) is None
    claude.begin("go", Shell("touch agent.txt; sleep 60"))
    wait_until((user / "agent.txt").exists)
    claude.abort()
    wait_until(lambda: not any(entry["running"] for entry in user.json("log")))
    assert_only_the_agents_work_is_undone(user)


def test_a_denied_tool_owns_nothing(claude, user):
    claude.on_permission = lambda _: user.write({"mine.txt": "mine\n"}) is not None
    claude.prompt("go", Shell("touch agent.txt"))
    assert (changed(user), changed(user, "outside")) == ([[]], [["mine.txt"]])


def test_reading_takes_no_step_and_cd_keeps_the_workspace(claude, user):
    user.write({"a.txt": "a\n", "sub/.gitignore": "*.db\n", "sub/x.db": "data"})
    user.git("init", "-q", "sub")
    read = Tool("Read", {"file_path": str(user / "a.txt")})
    claude.prompt("go", read, Shell("cd sub"), Shell("rm x.db ../a.txt"))
    assert [step["tool"] for step in user.json("log", "--steps")[0]["steps"]] == ["Bash", "Bash"]
    user.cli("rollback", "--yes")
    assert (user.read("a.txt"), user.read("sub/x.db")) == ("a\n", "data")


def test_a_sub_agent_gets_the_note_and_its_steps_join_the_turn(claude, user, model):
    task = Tool("Agent", {"description": "Help", "prompt": "SUB-TASK"})
    mark = "You are an agent for Claude Code"
    claude.begin("delegate", note("Zebras only."), task, Shell("touch sub.txt", when=mark))
    wait_until(lambda: any("<task-notification>" in r for r in model.requests) or not model.script)
    wait_until(lambda: changed(user) == [["sub.txt"]], lambda: changed(user))
    assert "Zebras only." in next(r for r in model.requests if mark in r)


def test_a_fork_inherits_the_note(claude, user):
    claude.prompt("go", note("Zebras only."))
    parent = claude.session_id
    claude.stop()
    claude.args = ["--fork-session"]
    read = claude.prompt("forked", Mcp("backtrail", "checkpoint_read"))[-1]
    assert claude.session_id != parent and "Your own earlier note" in read
    assert "Zebras only." in user.cli("memory", "read", "--session", claude.session_id).out


def test_esc_the_slash_command_and_rewind_on_a_terminal(claude, user, model):
    with claude.terminal() as terminal:
        model.queue(note("First note."), Say("Noted it."))
        terminal.submit("remember")
        terminal.wait_for("Noted it.")

        model.queue(Shell("touch refused.txt"))
        terminal.submit("to be refused")
        terminal.wait_for("Do you want")
        user.write({"mine.txt": "mine\n"})
        wait_until(lambda: terminal.press("Escape") or "Interrupted" in terminal.settled())
        wait_until(lambda: changed(user) == [[], []], lambda: changed(user))

        model.queue(note("Second note."), Shell("touch shell.txt; sleep 60"))
        terminal.submit("to be interrupted")
        terminal.wait_for("Do you want")
        wait_until(lambda: terminal.press("Enter") or "Do you want" not in terminal.settled())
        wait_until((user / "shell.txt").exists)
        terminal.press("Escape")
        wait_until(lambda: not user.json("log")[0]["running"])
        assert [f["path"] for f in user.json("rollback", "--dry-run")["files"]] == ["shell.txt"]

        terminal.submit("/rewind")
        terminal.wait_for("(current)")
        terminal.press("Up")
        terminal.wait_for("❯ to be interrupted")
        terminal.press("Enter")
        terminal.wait_for("Restore conversation")
        terminal.press("Enter")
        wait_until(lambda: "Restore conversation" not in terminal.screen())
        terminal.clear_input()
        terminal.submit("/rollback nothing")
        terminal.wait_for("the rewind left changes in 1 file (shell.txt)")
        wait_until(lambda: "Call `rollback_preview`" in model.last, terminal.screen)
        terminal.wait_for("Done.")

        terminal.settled()
        requests = len(model.of_kind("main"))
        terminal.submit("/rollback history")
        terminal.wait_for("to be interrupted · shell.txt")
        assert len(model.of_kind("main")) == requests
        model.queue(Say("Heard it."))
        terminal.submit("go on")
        print(terminal.wait_for("Heard it."))
        assert "turns that are gone from it: shell.txt" in model.last
    session = user.json("log")[0]["session"]
    assert "First note." in user.cli("memory", "read", "--session", session).out


def test_a_rule_is_pinned_and_forgotten_with_no_model(claude, user, model):
    with claude.terminal() as terminal:
        terminal.submit("/rollback memory remember Zebras only.")
        terminal.submit(re.search("send: (.*only.)", terminal.wait_for("To go ahead"))[1])
        id = re.search(r"as record (\d+)", terminal.wait_for("Pinned for this project"))[1]
        terminal.submit(f"/rollback memory {id} forget")
        forget = re.search(
            r"/rollback (\w+) memory \d+ forget yes", terminal.wait_for("forget yes")
        )
        assert not model.of_kind("main")
        model.queue(Say("Heard it."))
        terminal.submit("go")
        terminal.wait_for("Heard it.")
        assert f"[pin {id}] Zebras only." in model.last and f"{forget[1]} memory" not in model.last
        terminal.submit(forget[0])
        terminal.wait_for("Forgot record")
        model.queue(Say("Heard that too."))
        terminal.submit("go on")
        terminal.wait_for("Heard that too.")
    assert "Zebras" not in user.cli("memory", "list").out


@pytest.mark.parametrize("service", ["on", "off"])
def test_the_agent_hears_of_a_rewind_before_its_next_reply(claude, user, model, service):
    def ask(prompt, *actions):
        model.queue(*actions, Say(f"Answered {prompt}."))
        terminal.submit(prompt)
        terminal.wait_for(f"Answered {prompt}.")
        # Until the turn's last hook has run, Esc would interrupt it.
        wait_until(
            lambda: "· done" in terminal.settled().rpartition("Answered")[2], terminal.screen
        )

    claude.args, claude.env["BACKTRAIL_SERVICE"] = ["--allowedTools=Bash"], service
    with claude.terminal() as terminal:
        ask("kept", Shell("touch kept.txt"))
        ask("dropped", Shell("touch shell.txt"))
        assert ("rewound" in model.last) == (service == "off")
        terminal.press("Escape")
        time.sleep(0.1)
        terminal.press("Escape")
        terminal.wait_for("(current)")
        terminal.settled()
        terminal.press("Up")
        terminal.press("Enter")
        terminal.wait_for("Restore conversation")
        terminal.press("Enter")
        wait_until(lambda: "Restore conversation" not in terminal.screen())
        terminal.clear_input()
        ask("next")
    assert "Answered dropped." not in model.last and '"dropped": shell.txt' in model.last


def test_the_agent_hears_of_a_resume_at_an_earlier_message(claude):
    claude.prompt("kept")
    kept = [event["uuid"] for event in claude.events if event["type"] == "assistant"][-1]
    claude.prompt("dropped", Shell("touch shell.txt"))
    claude.stop()
    claude.args = ["--resume-session-at", kept]
    assert '"dropped": shell.txt' in claude.prompt("next")[0]
