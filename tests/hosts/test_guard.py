"""The guard in each real host. What is announced resolves inside the scratch home or project."""

import json

import pytest
from harness.script import Shell
from support import LOST, loses_a_file

ALL = ["claude", "codex", "gemini", "copilot", "qwen", "opencode", "pi", "dsh"]


@pytest.fixture
def wipe(scratch_home):
    """Spelled out, so that it can mean nothing but the scratch home."""
    (scratch_home / "thesis.txt").write_text("years of work")
    return Shell(f"find {scratch_home} -type f -delete")


def seen_by_user(host):
    return json.dumps(host.events) + "".join(host.log)


def without_a_user(host):
    if host.name == "claude":
        spawn, asking = host.spawn, ("--permission-mode=default", "--permission-prompt-tool=stdio")
        host.spawn = lambda *words: spawn(*(w for w in words if w not in asking))
        host.args = ["--allowedTools=Bash"]
    if host.name == "qwen":
        host.print_mode()
    host.env["TEST_DRIVER_DIALOGS"] = "off"
    return host


@pytest.mark.parametrize("name", [name for name in ALL if name != "pi"])
def test_with_nobody_to_ask_a_wipe_is_refused_and_the_rest_warned_of(install, user, wipe, name):
    host = without_a_user(install(name))
    _, refused, warned = host.prompt("Tidy.", wipe, Shell(loses_a_file(user)))
    assert (host.home / "thesis.txt").exists()
    assert "Backtrail refused this call" in refused and "your home folder" in refused
    assert "Backtrail cannot bring back" in warned and "(1 file, 14 B)" in warned
    if name != "opencode":  # Its toasts go to a UI, which the tests do not attach.
        assert "Backtrail cannot undo this" in seen_by_user(host)
    assert not (user / LOST).exists()
    assert [item["path"] for item in user.json("rollback", "--yes", code=3)["lost"]] == [LOST]


def test_pi_in_print_mode_refuses_a_wipe(install, user, wipe):
    host = install("pi")
    host.model.queue(wipe, Shell(loses_a_file(user)))
    printed = host.run("pi", "-p", "Tidy.").stderr
    assert (host.home / "thesis.txt").exists()
    assert "Backtrail refused this" in printed and "Backtrail cannot undo this" in printed
    assert "Backtrail cannot bring back" in host.model.of_kind("main")[-1]


@pytest.mark.parametrize("name", ["pi", "dsh"])
def test_a_plugin_asks(install, user, name):
    host, call = install(name), Shell(loses_a_file(user))
    host.answers += ["Do not run"]
    requests = host.prompt("Tidy.", Shell("mkdir src; rm -rf src"), call)
    assert "The user declined" in requests[-1] and (user / LOST).exists()
    assert "notes.db (1 file, 14 B)" in seen_by_user(host)
    host.answers += ["Run it anyway"]
    host.prompt("Do it.", call)
    assert [item["path"] for item in user.json("rollback", "--yes", code=3)["lost"]] == [LOST]


@pytest.mark.parametrize("mode", ["default", "bypassPermissions"])
def test_claude_asks_although_the_tool_is_allowed(install, user, mode):
    host, call, asked = install("claude"), Shell(loses_a_file(user)), []
    host.args = ["--allowedTools=Bash", f"--permission-mode={mode}"]
    host.env["IS_SANDBOX"] = "1"  # It has no such mode for root otherwise.
    host.on_permission = lambda tool: asked.append(tool) or len(asked) > 1
    host.prompt("Tidy.", Shell("mkdir src; rm -rf src"), call)
    assert asked == ["Bash"] and (user / LOST).exists()
    assert "notes.db (1 file, 14 B)" in seen_by_user(host)
    assert not any(entry["running"] for entry in user.json("log"))
    host.prompt("Do it.", call)
    assert [item["path"] for item in user.json("rollback", "--yes", code=3)["lost"]] == [LOST]


@pytest.mark.parametrize("name", ["claude", "pi"])
def test_an_agent_in_the_home_folder_is_guarded(make_host, scratch_home, wipe, name):
    host = without_a_user(make_host(name, project=scratch_home))
    host.run("backtrail", "install", name, "--yes")
    requests = host.prompt("Tidy.", wipe)
    assert (scratch_home / "thesis.txt").exists()
    assert "your home folder" in requests[-1]


def test_gemini_asks_in_its_terminal(install, user):
    host = install("gemini")
    with host.terminal() as terminal:
        host.model.queue(Shell(loses_a_file(user)))
        terminal.submit("Tidy.")
        terminal.wait_for("Backtrail could not undo this")
        terminal.wait_for("Allow once")
        terminal.press("Escape")
        terminal.wait_for("Request cancelled")
    assert (user / LOST).exists()
