"""What holds in every host with command hooks, shown on the real hosts."""

import re
import time

import psutil
import pytest
from harness.process import wait_until
from harness.script import Edit, Mcp, Say, Shell, Together, Write

from backtrail.platform.file_clock import CLOCK_SLACK

WINDOWS = {
    "claude": 1_000_000,
    "codex": 258_400,
    "gemini": 524_288,
    "copilot": 102_400,
    "qwen": 167_000,
}
NOTE = "## Goal\nPort the zebra parser {{ x }}.\n## Rejected\n- Regexes: too slow."


@pytest.fixture(params=WINDOWS)
def host(request, user, install):
    return install(request.param)


def ours(tool, **arguments):
    return Mcp("backtrail", tool, arguments)


def turns(user):
    return [entry for entry in user.json("log", "--steps") if entry["kind"] == "turn"]


def test_a_turn_is_recorded_and_rolled_back(host, user):
    user.write({"gone.txt": "a\n", "sub/kept.txt": "b\n", ".gitignore": "data/\n", "data/x": "c"})
    before = user.tree()
    host.prompt(
        "wreck things",
        Write("new.txt", "one\n"),
        Edit("new.txt", "one", "two"),
        Shell("rm -r gone.txt data; sed -i s/b/B/ sub/kept.txt"),
        Shell("echo oops-$((6 * 7)); exit 3"),
    )
    user.write({"mine.txt": "mine\n"})

    [turn] = turns(user)
    assert (turn["host"], turn["session"]) == (host.name, host.session_id)
    assert turn["text"] == "wreck things"
    assert [step["status"] or 0 for step in turn["steps"]] == [0, 0, 0, 3]
    assert user.json("recall", "oops-42")
    user.cli("rollback", "--yes")
    assert user.tree() == before | {"mine.txt": user.tree()["mine.txt"]}
    assert "Work was rolled back" in host.prompt("and now?")[0]
    doctor = {found["name"]: found for found in user.json("doctor")["hosts"]}[host.name]
    assert doctor["wired"] and doctor["reported"]


@pytest.mark.parametrize("host", ["copilot", "qwen"], indirect=True)
def test_parallel_calls_a_failed_edit_and_a_resumed_session(host, user):
    calls = [Shell("sleep 0.3; touch slow"), Shell("touch quick"), Write("written", "w")]
    host.prompt("first", Together(calls), Edit("absent", "a", "b"))
    user.write({"absent": "mine\n"})
    host.stop()
    host.prompt("second", Shell("rm quick"))
    second, first = turns(user)
    assert [file["path"] for file in first["files"]] == ["quick", "slow", "written"]
    assert first["session"] == second["session"] and not first["running"]
    user.cli("rollback", first["id"], "--yes")
    assert sorted(user.tree()) == ["absent"]


def test_the_note_comes_back_after_a_compaction(host, user):
    requests = host.prompt(
        "never use tabs",
        ours("checkpoint_write", content=NOTE),
        *[Shell("sleep 0.2", tokens=WINDOWS[host.name] // 5 * 3)] * 2,
    )
    assert "over 50% of the way to compaction" in requests[-1]
    assert "zebra" in user.cli("memory", "read", "--session", host.session_id).out

    host.compact()
    [request] = host.prompt("carry on")
    assert request.text.count("Port the zebra parser {{ x }}.\n") == 1
    assert "never use tabs" in request


@pytest.mark.parametrize("host", ["claude", "codex"], indirect=True)
def test_a_compaction_in_the_middle_of_a_turn_costs_no_turn(host, model):
    host.prompt("remember", ours("checkpoint_write", content=NOTE))
    requests = host.prompt("go", Shell("true", tokens=WINDOWS[host.name] - 9000), Shell("true"))
    assert model.of_kind("compaction") and len(requests) == 3
    assert "Port the zebra parser {{ x }}.\n" in requests[1] and "Carry on" in requests[1]


def test_the_model_rolls_back_its_own_session_in_two_calls(host, user):
    host.prompt("first session", Shell("echo 1 > first.txt"))
    host.new_session()
    host.prompt("second session", Shell("echo 2 > second.txt"))
    user.turn("echo 3 > other.txt")
    previewed = host.prompt("undo that", ours("rollback_preview"))[-1]
    plan = re.search(r"Roll back turn \d+: 1 file \(second.txt\) \[\w+\]", previewed.text)[0]
    assert "delete second.txt" in previewed and (user / "second.txt").exists()

    asked = []
    host.on_permission = lambda tool: asked.append(tool) is None
    done = host.prompt("yes", ours("rollback_apply", plan=plan), ours("list_turns"))[-1]
    assert "1 file changed" in done and "this session, rolled back" in done
    assert sorted(user.tree()) == ["first.txt", "other.txt"]
    assert len(asked) == (host.name in ("claude", "qwen"))


# Qwen Code shows the answer only on a terminal, where its own tests look for it.
@pytest.mark.parametrize("host", ["claude", "codex", "gemini", "copilot"], indirect=True)
def test_the_rollback_command_needs_no_model(host, user, model):
    command = "$rollback" if host.name == "codex" else "/rollback"
    host.prompt("work", Shell("echo 1 > made.txt"))
    requests = len(model.requests)
    host.prompt(command)
    assert "D made.txt" in f"{host.events}{host.log}"
    assert (user / "made.txt").exists()
    host.prompt(f"{command} yes")
    assert not user.tree() and len(model.requests) == requests
    assert "Work was rolled back" in host.prompt("and now?")[0]


@pytest.mark.parametrize("host", ["claude", "codex", "copilot", "qwen"], indirect=True)
def test_esc_then_rollback(host, user):
    user.write({"a.txt": "a\n", "b.txt": "b\n"})
    host.begin("go", Shell("rm a.txt; touch begun; sleep 60"))
    wait_until((user / "begun").exists)
    host.abort()
    wait_until(lambda: not turns(user)[0]["running"])
    time.sleep(4 * CLOCK_SLACK)
    user.write({"b.txt": "mine\n"})
    user.cli("rollback", "--yes")
    assert {path: user.read(path) for path in user.tree()} == {"a.txt": "a\n", "b.txt": "mine\n"}


def test_a_missing_package_does_not_block_the_host(host, user):
    own_files = {"codex": "hooks.json", "copilot": "hooks/backtrail.json"}
    config = host.config / own_files.get(host.name, "settings.json")
    config.write_text(config.read_text().replace("/backtrail/relay.py", "/gone/relay.py"))
    if host.name == "codex":
        host.trust_hooks()
    if host.name == "qwen":
        host.print_mode()
    host.prompt("go", Shell("touch done"), Say("Finished."))
    assert (user / "done").exists()
    assert "this turn is unprotected" in f"{host.events}{host.log}"


def test_a_task_begun_in_claude_code_yields_a_card_in_pi(user, install):
    note = ours("checkpoint_write", content=NOTE, topic="Zebra parser", keywords=["zebra parser"])
    install("claude").prompt("start", note)
    [request] = install("pi").prompt("finish the zebra parser")
    assert 'kind="card"' in request and "Regexes: too slow" in request


def test_changing_another_sessions_files_yields_its_card_within_the_turn(host):
    host.prompt("start", Shell("echo a > z.py"), ours("checkpoint_write", content=NOTE))
    host.new_session()
    first, *_, last = host.prompt("tidy up", Shell("echo b > z.py"), Shell("true"))
    assert "Regexes: too slow" not in first
    assert last.text.count("Regexes: too slow") == 1


def test_two_hosts_share_one_timeline_and_one_memory(user, install, host_env):
    claude, codex = install("claude"), install("codex")
    note = ours("checkpoint_write", content=NOTE, topic="Zebra parser", keywords=["zebra parser"])
    claude.prompt("start", Shell("echo c > claude.txt"), note)
    requests = codex.prompt("finish the zebra parser", Shell("echo x > codex.txt"))
    assert 'kind="card"' in requests[0] and "Regexes: too slow" in requests[0]

    assert "Several sessions" in user.cli("rollback", "--yes", code=2).err
    user.cli("rollback", "--yes", "--session", claude.session_id)
    assert sorted(user.tree()) == ["codex.txt"]

    claude.stop()
    codex.stop()
    service = user.json("status")["service"]

    def left_behind():
        processes = psutil.process_iter(["cmdline"])
        return {p.pid for p in processes if host_env["BACKTRAIL_HOME"] in (p.info["cmdline"] or [])}

    wait_until(lambda: left_behind() == {service}, left_behind)
