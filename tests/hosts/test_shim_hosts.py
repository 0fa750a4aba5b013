"""What holds alike in pi, DSH and OpenCode."""

import json
import re
import signal
import sys

import pytest
from harness.process import wait_until
from harness.script import Edit, Hang, Say, Shell, Tool, Write
from harness.shims import files, id_of, install, say, service, turns, wait_until_gone
from support import tree_of

LINES = "".join(f"line {number}\n" for number in range(1, 10))
OPENCODE_TOASTS = """
import { appendFileSync } from "node:fs";
export const Toasts = async () => ({ async event({ event }) {
  if (event.type === "tui.toast.show") appendFileSync(LOG, event.properties.message + "\\n");
} });
"""


@pytest.fixture(params=["pi", "dsh", "opencode"])
def host(request, make_host):
    return install(make_host(request.param))


def write_note(text):
    return Tool("checkpoint_write", {"content": text})


def test_turns_are_rolled_back_around_the_users_edit(host, project):
    (project / "keep.txt").write_text("mine\n")
    first = host.prompt("one", Write("a.txt", LINES))[0]
    assert "context-checkpoint" in first
    host.prompt("two", Edit("a.txt", "line 1", "agent"), Shell("rm keep.txt; echo b > b.txt"))
    host.begin("three", Shell("echo c > c.txt; exit 3"), Hang())
    host.model.wait_until_played()
    host.abort()
    (project / "a.txt").write_text(LINES.replace("line 1", "agent").replace("line 9", "user"))
    assert turns(host) == [
        ("one", ["a.txt"]),
        ("two", ["a.txt", "b.txt", "keep.txt"]),
        ("three", ["c.txt"]),
    ]

    before = files(project)
    assert "Rolled back turns" in say(host, f"/rollback {id_of(host, 'two')} yes")
    assert files(project) == {"a.txt": LINES.replace("line 9", "user"), "keep.txt": "mine\n"}
    assert "Work was rolled back" in host.prompt("four")[0]
    assert "Took back" in say(host, "/rollback redo yes")
    assert files(project) == before

    doctor = json.loads(host.run("backtrail", "doctor", "--json", check=False).stdout)
    [report] = [entry for entry in doctor["hosts"] if entry["name"] == host.name]
    assert report["wired"]
    assert report["reported"]


def system_prompt(request):
    """The latest: DSH keeps older ones in the conversation."""
    found = [m["content"] for m in request.body["messages"] if m["role"] in ("system", "developer")]
    return json.dumps([request.body.get("system"), *found])


def test_the_note_survives_three_compactions(host):
    for round in range(3):
        note = f"Goal: render {{{{ x }}}} and {{{{ a.b }}}} in round {round}"
        before, after = host.prompt(f"work on part {round}", write_note(note))
        assert "Saved generation" in after
        assert system_prompt(before) == system_prompt(after)
        host.prompt("more work " * 300)
        host.compact()
        [request] = host.prompt("go on")
        assert note in system_prompt(request)
        assert "The context was compacted" in request
    assert not any("Your note, generation" in side for side in host.model.of_kind("side"))


def test_pressure_is_told_once_from_real_token_counts(host):
    tokens = 600_000 if host.name == "dsh" else 80_000
    requests = host.prompt(
        "work",
        Shell("true"),
        Shell("true", tokens=tokens),
        Shell("true", tokens=tokens),
        Tool("context_status", tokens=tokens),
        Say("Done.", tokens=tokens),
    )
    assert "of the way to compaction" not in requests[1]
    assert requests[-1].text.count("of the way to compaction") == 1
    threshold = {"pi": "83,616", "dsh": "678,464", "opencode": "96,000"}[host.name]
    assert f"compacts at about {threshold}" in requests[-1]


def test_another_sessions_note_comes_as_a_card(host):
    note = {"content": "## Goal\nUse a leaky bucket", "keywords": ["rate limiter", "src/limit.py"]}
    host.prompt("start", Tool("checkpoint_write", note))
    host.new_session()
    first, second = host.prompt("Finish the rate limiter in src/limit.py", Tool("checkpoint_write"))
    assert "Use a leaky bucket" in first
    assert "content" in str(second.body["messages"][-1]["content"])


def test_changing_another_sessions_files_yields_its_card_within_the_turn(host):
    note = write_note("## Goal\nLimit logins\n## Rejected\nA leaky bucket")
    host.prompt("start", Shell("echo a > z.py"), note)
    host.new_session()
    first, *_, last = host.prompt("tidy up", Shell("echo b > z.py"), Shell("true"))
    assert "A leaky bucket" not in first
    assert last.text.count("A leaky bucket") == 1


def warnings(host):
    if host.name == "pi":
        return "\n".join(event["message"] for event in host.ui("notify"))
    if host.name == "dsh":
        return "".join(host.log)
    return (host.home / "toasts").read_text()


def test_the_host_goes_on_when_the_service_is_killed_hung_or_uninstalled(host, project, tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    [config] = host.config.glob("**/backtrail/config.js")
    config.write_text(re.sub('"python": .*', f'"python": "{python}",', config.read_text()))
    if host.name == "opencode":
        (host.home / "toasts").touch()
        plugin = OPENCODE_TOASTS.replace("LOG", json.dumps(str(host.home / "toasts")))
        (host.config / "plugins/toasts.js").write_text(plugin)
    state = host.env["BACKTRAIL_HOME"]

    def turn(name):
        host.prompt(name, Shell(f"touch {name}"))
        assert (project / name).exists()

    def kill():
        process = service(state)
        process.kill()
        wait_until_gone(process)

    def wait_for_warning(text):
        wait_until(lambda: text in warnings(host), lambda: warnings(host))

    turn("healthy")
    kill()
    turn("killed")
    wait_for_warning("had died")

    frozen = service(state)
    frozen.send_signal(signal.SIGSTOP)
    turn("hung")
    wait_for_warning("unprotected. The service does not answer")
    turn("thawed")
    wait_until_gone(frozen)

    python.rename(tmp_path / "gone")
    kill()
    turn("uninstalled")
    wait_for_warning("unprotected. The service cannot be started")
    host.stop()
    turn("restarted")
    (tmp_path / "gone").rename(python)
    turn("reinstalled")

    recorded = dict(turns(host))
    for name in ("healthy", "killed", "thawed", "reinstalled"):
        assert recorded[name] == [name]


@pytest.mark.parametrize("name", ["pi", "dsh", "opencode"])
def test_uninstall_leaves_the_configuration_as_it_was(make_host, name):
    host = make_host(name)
    before = tree_of(host.home)
    install(host)
    installed = tree_of(host.home)
    assert installed != before
    install(host)
    assert tree_of(host.home) == installed
    host.run("backtrail", "uninstall", name, "--yes")
    assert tree_of(host.home) == before
