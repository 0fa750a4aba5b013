"""Transcripts as the hosts write them, now and in older versions: imported, and followed."""

import json
from pathlib import Path

from saved_sessions import Claude, remembered, stamp, write_lines

REFUSED = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected. "
    "To tell you how to proceed, the user said:\n"
)


def test_a_session_of_claude_code_2_0_is_imported_once(local):
    claude = Claude(local)
    claude.write("user", "<command-name>/clear</command-name>")
    claude.write("user", "<ide_selection>x</ide_selection>fix it <private>my pin 4711</private>")
    claude.says("A sub-agent's words.", isSidechain=True)
    claude.calls("AskUserQuestion", {})
    claude.gets('User has answered your questions: "A or B?"="B". You can now continue.')
    claude.calls("Bash", {"command": "rm -r x"})
    claude.gets(f"{REFUSED}move it instead", is_error=True)
    claude.calls("Bash", {"command": "cat notes"})
    claude.gets(f"{REFUSED}a file's words")
    claude.calls("ExitPlanMode", {"plan": "First the parser."})
    claude.gets("User has approved your plan.")
    claude.calls("TodoWrite", {"todos": [{"content": "Parser", "status": "in_progress"}]})
    claude.gets("Todos have been modified")
    with claude.path.open("ab") as file:
        file.write(b'{"type": "user", "mess\xff\n[1]\n\n')
    fork = claude.last
    claude.write("user", "try regexes")
    claude.last = fork
    claude.write("user", "<command-message>go</command-message><command-name>/go</command-name>")
    claude.says("The key is sk-ant-api03-" + "aB3x" * 20)
    claude.write("user", "This session is being continued", isCompactSummary=True)

    assert "Add --yes" in local.cli("import", code=2).err
    assert "1 session" in local.cli("import", "--dry-run").out and not remembered(local)
    assert "Skipped 2 damaged lines" in local.cli("import", "--yes").out
    found = remembered(local)
    kinds = [
        "prompt",
        "answer",
        "rejection",
        "command",
        "plan",
        "todos",
        "prompt",
        "prompt",
        "reply",
    ]
    assert [row[0] for row in found] == kinds
    assert found[0][1].startswith("fix it") and found[7] == ("prompt", "/go")
    assert found[1:3] == [
        ("answer", "B\nIn answer to: A or B?"),
        ("rejection", "move it instead\nOn refusing: Bash rm -r x"),
    ]
    assert found[6] == ("prompt", "try regexes", "undone")
    assert "4711" not in str(found) and "aB3xaB3x" not in str(found)

    local.cli("memory", "forget", str(local.json("recall", "regexes")[0]["id"]), "--yes")
    assert local.json("import", "--yes")["added"] == 0
    local.cli("clear", "--session", "s", "--yes")
    assert local.json("import", "--yes")["added"] == 0


def test_import_keeps_to_the_project_and_its_worktrees(local, tmp_path):
    local.git("init")
    local.git("commit", "--allow-empty", "-m", "first")
    local.git("worktree", "add", str(tmp_path / "tree"))
    (tmp_path / "other").mkdir()
    folders = {
        "tree": "tree",
        "removed": "project/.claude/worktrees/x",
        "other": "other",
        "gone": "x",
    }
    for name, folder in folders.items():
        Claude(local, name, tmp_path / folder).write("user", f"said in {name}")

    report = local.json("import", "claude", "--yes")
    assert (report["added"], report["elsewhere"], report["unplaced"]) == (2, 1, 1)
    local.cli("workspace", "pause", str(tmp_path / "other"))
    assert "other was left out" in local.cli("import", "--all", "--yes", code=1).err
    assert [text for _, text in remembered(local)] == ["said in tree", "said in removed"]


def test_older_rollouts_of_codex(local):
    def call(name, arguments, output):
        yield {
            "type": "function_call",
            "name": name,
            "arguments": json.dumps(arguments),
            "call_id": name,
        }
        yield {"type": "function_call_output", "call_id": name, "output": output}

    failed = json.dumps({"output": "1 failed", "metadata": {"exit_code": 1}})
    payloads = [
        {"type": "session_meta", "id": "c", "cwd": str(local.root)},
        {"type": "user_message", "message": "# Context\n## My request for Codex:\nplan it"},
        *call("shell", {"command": ["bash", "-lc", "pytest"]}, failed),
        {"type": "item_completed", "item": {"type": "Plan", "id": "p", "text": "Split it."}},
        {"type": "user_message", "message": "Implement the plan."},
        *call("update_plan", {"plan": [{"step": "Split", "status": "completed"}]}, "Plan updated"),
        {"type": "user_message", "message": "now merge"},
        {"type": "agent_message", "message": "Merged."},
        {"type": "thread_rolled_back", "num_turns": 1},
    ]
    records = [{"timestamp": stamp(1e9 + n), "payload": one} for n, one in enumerate(payloads)]
    write_lines(Path.home() / ".codex/archived_sessions/rollout-1.jsonl", records)
    local.cli("import", "codex", "--yes")
    found = remembered(local)
    assert found[0] == ("prompt", "plan it") and "[exit 1]" in found[1][1]
    assert {("plan", "Split it."), ("todos", "- [x] Split")} < set(found)
    assert found[-2:] == [("prompt", "now merge", "undone"), ("reply", "Merged.", "undone")]


def test_an_older_chat_of_gemini_with_its_plans(local, tmp_path):
    def exits(id, output, shown=""):
        result = [{"functionResponse": {"response": {"output": output}}}]
        call = {"id": id, "name": "exit_plan_mode", "status": "success", "result": result}
        return {
            "id": id,
            "type": "gemini",
            "model": "m",
            "toolCalls": [call | {"resultDisplay": shown}],
        }

    (tmp_path / "plan.md").write_text("Two phases.")
    messages = [
        {"id": "1", "type": "user", "content": "plan it"},
        exits("2", "Plan rejected. User feedback: too long\n\nThe plan is stored at: x"),
        exits("3", "Plan approved.", f"Plan approved: {tmp_path}/plan.md"),
    ]
    chats = Path.home() / ".gemini/tmp/project/chats"
    write_lines(chats / "session-1.json", [{"sessionId": "g", "messages": messages}])
    (chats.parent / ".project_root").write_text(str(local.root))
    local.cli("import", "gemini", "--yes")
    assert remembered(local) == [
        ("prompt", "plan it"),
        ("rejection", "too long\nOn refusing: exit_plan_mode"),
        ("plan", "Two phases."),
    ]


def test_a_branch_that_pi_has_left_is_marked(local):
    def entry(id, parent, role, text):
        message = {"role": role, "content": text, "timestamp": 1e12 + int(id)}
        return {"type": "message", "id": id, "parentId": parent, "message": message}

    header = {"type": "session", "id": "p", "cwd": str(local.root)}
    entries = [
        entry("1", None, "user", "a"),
        entry("2", "1", "user", "b"),
        entry("3", "1", "user", "c"),
    ]
    write_lines(Path.home() / ".pi/agent/sessions/x/1.jsonl", [header, *entries])
    local.cli("import", "pi", "--yes")
    assert remembered(local) == [("prompt", "a"), ("prompt", "b", "undone"), ("prompt", "c")]


def test_files_that_are_no_transcripts_stop_nothing(local):
    for name in (
        ".claude/projects/p/a.jsonl",
        ".codex/sessions/rollout-1.jsonl.zst",
        ".dsh/sessions/p/s/session.v4.jsonl.zstd",
        ".gemini/tmp/p/chats/session-1.json",
        ".local/share/opencode/opencode.db",
        ".pi/agent/sessions/p/a.jsonl",
    ):
        (Path.home() / name).parent.mkdir(parents=True)
        (Path.home() / name).write_bytes(b"\xff\x00 not this" * 500)
    claude = Claude(local)
    claude.write("user", "half a character: \ud83d")
    claude.write("assistant", [7, {"type": "tool_use", "id": [], "input": 3}], timestamp=[])
    report = local.json("import", "--yes")
    assert (report["added"], report["unplaced"]) == (1, 3)
