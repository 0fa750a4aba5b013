"""Hooks, background commands and last-moment edits, in the real hosts."""

import json
import re
import shutil
import time

import pytest
from harness import shims
from harness.host import write_json
from harness.process import wait_until
from harness.script import Edit, Shell, Tool, Write

from backtrail.platform.process_activity import can_sample

needs_samples = pytest.mark.skipif(not can_sample(), reason="needs /proc/PID/io")
FORMAT = f"sleep 0.3; {shutil.which('ruff')} format --quiet --no-cache app.py"
PI_FORMATTER = f"""\
export default (pi) => pi.on("tool_result", async () => {{
  await pi.exec("sh", ["-c", {json.dumps(FORMAT)}]);
}});
"""


def owners_of_files(user):
    return {f["path"]: entry["kind"] for entry in user.json("log") for f in entry["files"]}


def assert_formatting_is_the_turns(host, user):
    host.prompt("write it", Write("app.py", "x=[1,\n2]\n"), Shell("true"))
    assert user.read("app.py") == "x = [1, 2]\n"
    [turn] = user.json("log")
    assert {line["entry"] for line in user.json("blame", "app.py")} == {turn["id"]}
    user.cli("rollback", "--yes")
    assert not user.tree()


@pytest.mark.parametrize("watch", ["on", "off"])
def test_a_formatter_hook_in_claude_code_is_the_steps(install, user, watch):
    user.cli("config", "watch", watch)
    claude = install("claude")
    settings = json.loads((claude.config / "settings.json").read_text())
    hook = {"matcher": "Write|Edit", "hooks": [{"type": "command", "command": FORMAT}]}
    settings["hooks"]["PostToolUse"].append(hook)
    write_json(claude.config / "settings.json", settings)
    assert_formatting_is_the_turns(claude, user)


@needs_samples
def test_a_formatter_extension_in_pi_is_the_steps(make_host, user):
    pi = shims.install(make_host("pi"))
    (pi.config / "extensions/format.js").write_text(PI_FORMATTER)
    assert_formatting_is_the_turns(pi, user)


def test_geminis_edit_of_a_file_that_it_finds_elsewhere(install, user):
    user.write({"src/app.py": "old\n"})
    install("gemini").prompt("go", Edit("app.py", "old", "new"), Write("@src/b.py", "b\n"))
    assert owners_of_files(user) == {"src/app.py": "turn", "src/b.py": "turn"}


@pytest.mark.parametrize("by", ["model", "user"])
def test_a_skills_own_command_is_the_turns(install, user, by):
    claude = install("claude")
    skill = claude.config / "skills/stamp/SKILL.md"
    skill.parent.mkdir(parents=True)
    header = "---\nname: stamp\ndescription: Stamps.\nallowed-tools: Bash\n---\n"
    skill.write_text(header + "Now: !`date > stamp.txt`\n")
    if by == "model":
        claude.prompt("go", Tool("Skill", {"skill": "stamp"}))
    else:
        claude.prompt("/stamp")
    assert owners_of_files(user) == {"stamp.txt": "turn"}


@needs_samples
@pytest.mark.parametrize("name", ["claude", "qwen"])
def test_a_background_command_is_the_turns(install, user, tmp_path, name):
    user.write({"a": "a\n"})
    script = f"until [ -e {tmp_path}/go ]; do sleep 0.2; done; rm a; echo x > $(echo late)"
    call = {
        "claude": Tool("Bash", {"command": script, "run_in_background": True}),
        "qwen": Tool("run_shell_command", {"command": script, "is_background": True}),
    }
    install(name).prompt("go", call[name])
    (tmp_path / "go").touch()
    wait_until((user / "late").exists)
    user.cli("save")
    assert owners_of_files(user) == {"a": "turn", "late": "turn"}


@needs_samples
def test_a_command_that_outlasts_copilots_wait_is_the_turns(install, user):
    user.write({"a": "a\n"})
    slow = {"command": "sleep 3; rm a; echo x > $(echo late)", "description": "Slow"}
    wait = Tool("read_bash", {"shellId": "0", "delay": 20})
    requests = install("copilot").prompt("go", Tool("bash", slow | {"initial_wait": 1}), wait)
    assert "still running after" in requests[1]
    assert owners_of_files(user) == {"a": "turn", "late": "turn"}


@needs_samples
def test_what_codex_types_into_an_older_shell_is_that_turns(install, user):
    codex = install("codex")
    start = {"cmd": "bash --norc", "tty": True, "login": False, "yield_time_ms": 250}
    reply = codex.prompt("open a shell", Tool("exec_command", start))[-1]
    shell = int(re.search(r"session ID (\d+)", reply.text)[1])
    typed = {"session_id": shell, "chars": "echo x > typed\n", "yield_time_ms": 500}
    codex.prompt("use it", Tool("write_stdin", typed))
    latest = user.json("log")[0]
    assert (latest["text"], len(latest["files"])) == ("use it", 1)
    user.cli("rollback", "--yes")
    assert not user.tree()


def test_a_command_that_outlives_esc_in_codex_is_named_and_can_be_stopped(install, user):
    user.write({"a": "a\n"})
    codex = install("codex")
    # Codex kills a command that is interrupted in its first moments.
    codex.begin("go", Shell("sleep 1; touch begun; sleep 60; rm a"))
    wait_until((user / "begun").exists)
    codex.abort()
    assert "Still running" in user.cli("rollback", "--dry-run").out
    assert user.json("rollback", "--yes", "--stop-commands")["running"] == []
    assert set(user.tree()) == {"a"}


@needs_samples
@pytest.mark.parametrize("tool", ["shell", "patch"])
def test_an_edit_just_before_approving_in_codex_is_the_users(install, user, tool):
    user.write({"a": "1\n2\n3\n4\n5\n6\n7\n"})
    codex = install("codex")
    codex.settings |= {"approval_policy": "on-request", "sandbox_mode": "read-only"}

    def approve(_):
        time.sleep(1.2)
        user.write({"a": "mine\n2\n3\n4\n5\n6\n7\n", "b": "mine\n"})
        # Longer than the service's half-second tick, and within the error of Codex's durations.
        time.sleep(0.9)
        return True

    codex.on_permission = approve
    escalated = {"sandbox_permissions": "require_escalated", "justification": "?", "login": False}
    shell = Tool("exec_command", {"cmd": "sed -i s/7/own/ a", **escalated})
    codex.prompt("go", shell if tool == "shell" else Edit("a", "7", "own"))
    assert "own" in user.read("a")
    user.cli("rollback", "--yes")
    assert (user.read("a"), user.read("b")) == ("mine\n2\n3\n4\n5\n6\n7\n", "mine\n")


@needs_samples
def test_pis_menu_stops_a_command_that_was_left_in_the_background(make_host, user):
    pi = shims.install(make_host("pi"))
    pi.prompt("go", Shell("touch made; nohup sleep 60 >/dev/null 2>&1 & sleep 0.5"))
    [command] = user.json("rollback", "--dry-run")["running"]
    pi.command(f"/rollback {command['turn']}", "Files only", "Stop")
    assert not user.tree()
    assert not user.json("rollback", "--dry-run", command["turn"])["running"]
