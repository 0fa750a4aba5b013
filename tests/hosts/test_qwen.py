"""What is particular to Qwen Code."""

import time

import pytest
from harness.process import wait_until
from harness.script import Mcp, Say, Shell, Tool
from harness.user import assert_only_the_agents_work_is_undone, edit_and_think
from support import LOST, loses_a_file


@pytest.fixture
def qwen(user, install):
    return install("qwen")


def note(text):
    return Mcp("backtrail", "checkpoint_write", {"content": text})


def test_a_sub_agent_gets_the_note_and_its_steps_join_the_turn(qwen, user):
    qwen.args = ["--allowed-tools=run_shell_command"]
    about = {"subagent_type": "general-purpose", "description": "Help", "run_in_background": False}
    task = Tool("agent", {"prompt": "SUB-TASK", **about})
    requests = qwen.prompt("delegate", note("Zebras only."), task, Shell("touch sub.txt"))
    assert "Zebras only." in requests[3] and "Saved generation" not in requests[3]
    [turn] = user.json("log")
    assert [file["path"] for file in turn["files"]] == ["sub.txt"]


def test_the_guard_asks_a_client_although_the_tool_is_allowed(qwen, user):
    call, asked = Shell(loses_a_file(user)), []
    qwen.args = ["--allowed-tools=run_shell_command"]
    qwen.on_permission = lambda tool: asked.append(tool) or len(asked) > 1
    qwen.prompt("Tidy.", call)
    assert len(asked) == 1 and (user / LOST).exists()
    qwen.prompt("Do it.", call)
    assert [item["path"] for item in user.json("rollback", "--yes", code=3)["lost"]] == [LOST]


def test_a_fork_inherits_the_note(qwen, user):
    qwen.prompt("go", note("Zebras only."))
    parent = qwen.session_id
    qwen.stop()
    qwen.args = ["--fork-session"]
    qwen.prompt("forked")
    assert qwen.session_id != parent
    assert "Zebras only." in user.cli("memory", "read", "--session", qwen.session_id).out


def test_the_note_follows_a_compaction_in_the_middle_of_a_turn(qwen, model):
    qwen.prompt("remember", note("Zebras only."), Say("word " * 2000))
    requests = qwen.prompt("go", Shell("true", tokens=170_000), Tool("glob", {"pattern": "*"}))
    assert model.of_kind("compaction") and "Zebras only." in requests[-1]


def test_permission_the_guard_rewind_and_the_slash_command_on_a_terminal(qwen, user, model):
    def ask(prompt, *actions, shows="Yes, allow"):
        model.queue(*actions)
        terminal.submit(prompt)
        terminal.wait_for(shows)
        terminal.settled()

    def confirm(shows):
        terminal.press("Enter")
        terminal.wait_for(shows)
        terminal.settled()

    with qwen.terminal() as terminal:
        ask("to be allowed", Shell("touch agent.txt"), Say("Touched it."))
        edit_and_think(user)
        confirm("Touched it.")
        assert_only_the_agents_work_is_undone(user)

        terminal.submit("/clear")
        wait_until(lambda: "Touched it." not in terminal.settled(), terminal.screen)
        terminal.settled()
        ask("to be kept", note("Kept note."), Say("Noted it."), shows="Noted it.")
        ask("to be dropped", note("Dropped note."), Shell("touch shell.txt"), Say("Made it."))
        confirm("Made it.")
        wait_until(lambda: "esc to cancel" not in terminal.settled(), terminal.screen)
        terminal.press("Escape")
        time.sleep(0.2)
        terminal.press("Escape")
        terminal.wait_for("Rewind Conversation")
        terminal.settled()
        confirm("Restore conversation only")
        confirm("rewound")
        terminal.clear_input()
        ask("go on", Say("Heard it."), shows="the rewind left changes in 1 file (shell.txt)")
        assert "turns that are gone from it: shell.txt" in model.last

        requests = len(model.of_kind("main"))
        turn = next(entry for entry in user.json("log") if entry["text"] == "to be dropped")
        assert "Kept note." in user.cli("memory", "read", "--session", turn["session"]).out
        ask(f"/rollback {turn['id']}", shows="send: /rollback yes")
        ask("/rollback yes", shows="/rollback redo takes this back")
        assert sorted(user.tree()) == ["mine.txt"] and len(model.of_kind("main")) == requests

        ask("to be guarded", Shell(loses_a_file(user)))
        confirm("Backtrail could not undo this")
        user.write({"mine.txt": "changed\n"})
        terminal.press("Escape")
        terminal.wait_for("- Shell")
        wait_until(lambda: user.json("log")[0]["kind"] == "outside", lambda: user.json("log"))
        turn = next(entry for entry in user.json("log") if entry["text"] == "to be guarded")
        assert not turn["files"]
    assert (user / LOST).exists()
