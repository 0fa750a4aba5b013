"""What is particular to GitHub Copilot CLI."""

import json

import pytest
from harness.process import wait_until
from harness.script import Mcp, Say, Shell, Tool
from harness.user import assert_only_the_agents_work_is_undone, edit_and_think
from support import LOST, Project, loses_a_file


@pytest.fixture
def copilot(user, install):
    return install("copilot")


def note(text):
    return Mcp("backtrail", "checkpoint_write", {"content": text})


def turns(user):
    entries = [entry for entry in user.json("log") if entry["kind"] == "turn"]
    return {turn["text"]: [file["path"] for file in turn["files"]] for turn in entries}


def remembered(user, kind):
    return [item["text"] for item in user.json("memory list", "--kind", kind)]


def test_only_the_applying_call_needs_permission(copilot):
    copilot.permissions = []
    apply = Mcp("backtrail", "rollback_apply", {"plan": "x"})
    _, noted, applied = copilot.prompt("go", note("Zebras only."), apply)
    assert "Permission denied" not in noted and "Permission denied" in applied


def test_a_server_with_a_similar_name_is_not_approved(local):
    call = {"session_id": "s", "hook_event_name": "PreToolUse", "tool_name": "backtrail-db-drop"}
    assert not local.cli("hook", "copilot", input=json.dumps(call).encode()).out


def test_sub_agents_get_the_note_and_their_steps_join_the_turn(copilot, user):
    def task(prompt):
        about = {"agent_type": "general-purpose", "name": prompt, "description": "Help"}
        return Tool("task", {"prompt": prompt, **about})

    work = [task("outer"), Shell("touch outer; sleep 0.3"), task("inner"), Shell("touch inner")]
    requests = copilot.prompt("delegate", note("Zebras only."), *work)
    assert "Zebras only." in requests[2] and "As a sub-agent" in requests[2]
    assert turns(user) == {"delegate": ["inner", "outer"]}


def test_a_patch_names_its_files(copilot, user):
    copilot.env |= {"COPILOT_MODEL": "gpt-5.4", "COPILOT_PROVIDER_WIRE_API": "responses"}
    outside = copilot.home / "notes.txt"
    outside.write_text("mine\n")
    patch = f"*** Begin Patch\n*** Add File: a\n+x\n*** Delete File: {outside}\n*** End Patch\n"
    copilot.prompt("go", Tool("apply_patch", patch))
    assert (user / "a").exists() and not outside.exists()
    user.cli("rollback", "--yes")
    assert not user.tree() and outside.read_text() == "mine\n"


def test_claude_codes_hooks_in_a_project_record_nothing(copilot, user):
    copilot.env["CLAUDE_CONFIG_DIR"] = str(user / ".claude")
    copilot.run("backtrail", "install", "claude", "--yes")
    copilot.trust_project()
    copilot.prompt("go", Shell("touch a"))
    [turn] = [entry for entry in user.json("log", "--steps") if entry["kind"] == "turn"]
    assert (turn["host"], len(turn["steps"])) == ("copilot", 1)


@pytest.mark.parametrize("broken", ["backtrail/config.toml", "packages/msgspec.py"])
def test_a_broken_backtrail_says_so_and_denies_nothing(copilot, user, tmp_path, broken):
    user.cli("stop")
    Project(tmp_path).write({broken: "= broken"})
    copilot.env["PYTHONPATH"] = str(tmp_path / "packages")
    copilot.prompt("go", Shell("touch done"))
    assert (user / "done").exists() and "this turn is unprotected" in str(copilot.log)


def test_permission_the_guard_rewind_and_the_slash_command_on_a_terminal(copilot, user, model):
    def ask(prompt, *actions, shows="Do you want"):
        model.queue(*actions)
        terminal.submit(prompt)
        terminal.wait_for(shows)
        terminal.settled()

    def choose(downs=0, words=""):
        terminal.press(*["Down"] * downs)
        terminal.settled()
        terminal.type(words)
        terminal.settled()
        terminal.press("Enter")

    with copilot.terminal() as terminal:
        ask("to be allowed", note("First note."), Shell("touch agent.txt"), Say("Touched it."))
        edit_and_think(user)
        choose()
        terminal.wait_for("Touched it.")
        assert_only_the_agents_work_is_undone(user)

        ask("to be refused", note("Kept note."), Shell("npm install"), Say("Understood."))
        user.write({"mine.txt": "changed\n"})
        choose(2, "use pnpm")
        terminal.wait_for("Understood.")
        assert "use pnpm" in wait_until(lambda: remembered(user, "rejection"))[0]
        assert turns(user)["to be refused"] == []

        form = {"properties": {"queue": {"type": "string", "enum": ["rabbit", "redis"]}}}
        question = Tool("ask_user", {"message": "Which queue?", "requestedSchema": form})
        ask("to be asked", question, shows="redis")
        choose()
        assert wait_until(lambda: remembered(user, "answer"))[0].startswith("rabbit")

        ask("to be guarded", Shell(loses_a_file(user)), shows="Backtrail could not undo this")
        terminal.press("Escape")
        wait_until(lambda: not user.json("log")[0]["running"], terminal.screen)
        assert (user / LOST).exists()
        terminal.settled()

        ask("to be dropped", note("Dropped note."), Shell("touch shell.txt"), Say("Made it."))
        choose()
        terminal.wait_for("Made it.")
        ask("/rewind", shows="Rewind to a previous point")
        choose()
        terminal.wait_for("Conversation only")
        choose()
        terminal.wait_for("Rewound the conversation")
        terminal.clear_input()
        ask("go on", Say("Heard it."), shows="Heard it.")
        assert "the rewind left changes in 1 file (shell.txt)" in terminal.screen()
        assert "turns that are gone from it: shell.txt" in model.last

        requests = len(model.requests)
        id = next(entry["id"] for entry in user.json("log") if entry["text"] == "to be dropped")
        ask(f"/rollback {id}", shows="send: /rollback yes")
        ask("/rollback yes", shows="/rollback redo takes this back")
        assert not (user / "shell.txt").exists() and len(model.requests) == requests

        ask("/plan plan it", Tool("exit_plan_mode", {"summary": "Two phases"}), shows="Suggest")
        choose(1)
        wait_until(lambda: not user.json("log")[0]["running"], terminal.screen)
        terminal.settled()

        ask("/fork", shows="Forked from")
        ask("forked", Say("Forked it."), shows="Forked it.")
    fork, *_, parent = (entry["session"] for entry in user.json("log") if entry["kind"] == "turn")
    assert fork != parent and "Kept note." in user.cli("memory", "read", "--session", fork).out
    assert remembered(user, "plan") == ["Two phases"] and "plan it" in remembered(user, "prompt")
    assert not any("/rollback" in text for text in remembered(user, "reply"))
