"""Claude Code's hooks, given the payloads that Cursor documents. Cursor itself is not run."""

import json
import subprocess
from pathlib import Path

import pytest

from backtrail.service.environment import find_places


@pytest.fixture
def cursor(served):
    served.cli("install", "claude", "--yes")
    settings = json.loads((Path.home() / ".claude/settings.json").read_text())
    command = settings["hooks"]["Stop"][0]["hooks"][0]["command"]

    def send(event, **fields):
        common = {"conversation_id": "c", "generation_id": "g", "cursor_version": "3.1.0"}
        common |= {"workspace_roots": [str(served.root)], "transcript_path": None}
        payload = json.dumps(common | {"hook_event_name": event, **fields}).encode()
        done = subprocess.run(
            command, shell=True, input=payload, capture_output=True, cwd=Path.home() / ".claude"
        )
        return json.loads(done.stdout or "{}")

    return send


def shell(command, id="t", **arguments):
    return {
        "tool_name": "Shell",
        "tool_input": {"command": command, **arguments},
        "tool_use_id": id,
    }


def test_a_turn_is_recorded_once_under_its_own_name(cursor, served):
    served.write({"old.txt": "old\n"})
    for _ in range(2):
        cursor("beforeSubmitPrompt", prompt="work")
    cursor("preToolUse", **shell("rm old.txt"))
    (served / "old.txt").unlink()
    result = json.dumps({"exitCode": 2, "stdout": "gone"})
    cursor("postToolUse", **shell("rm old.txt"), tool_output=result, duration=5)
    cursor("preToolUse", tool_name="Read", tool_use_id="r")
    cursor("preToolUse", **shell("make", "denied"))
    served.write({"mine.txt": "mine\n"})
    cursor("postToolUseFailure", **shell("make", "denied"), failure_type="permission_denied")
    write = {"tool_name": "Write", "tool_input": {"file_path": str(served / "new.txt")}}
    cursor("preToolUse", **write, tool_use_id="never ended")
    served.write({"new.txt": "new\n"})
    cursor("stop", status="aborted")

    [turn] = [entry for entry in served.json("log", "--steps") if entry["kind"] == "turn"]
    assert (turn["host"], turn["session"], turn["text"]) == ("cursor", "c", "work")
    assert turn["steps"][0]["status"] == 2 and not turn["running"]
    preview = cursor("beforeSubmitPrompt", prompt="/rollback")
    assert preview["continue"] is False and "D new.txt" in preview["user_message"]
    cursor("beforeSubmitPrompt", prompt="/rollback yes")
    assert sorted(served.tree()) == ["mine.txt", "old.txt"]


def test_a_fault_is_told_in_its_own_shape(cursor):
    find_places().settings.write_text("guard =")
    assert "unprotected" in cursor("beforeSubmitPrompt", prompt="work")["user_message"]


def test_a_wipe_is_refused(cursor, scratch_home):
    """It is only announced."""
    answer = cursor("preToolUse", **shell("find . -delete", working_directory=str(scratch_home)))
    assert answer["permission"] == "deny" and "your home folder" in answer["agent_message"]
