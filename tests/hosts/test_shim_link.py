"""The shims' transport, in Node, against the real service."""

import json
import sys
from contextlib import closing
from pathlib import Path

import pytest
from harness.process import Process
from harness.shims import service, turns
from support import stop_services

import backtrail.hosts
from backtrail.platform.locks import FileLock

LINK = Path(backtrail.hosts.__file__).with_name("plugins") / "link.js"
DRIVER = f"""
import {{ execFileSync }} from "node:child_process";
import {{ createInterface }} from "node:readline";
import {{ Link }} from {json.dumps(LINK.as_uri())};
const link = new Link({{ host: "pi", python: {json.dumps(sys.executable)} }}, process.cwd());
createInterface({{ input: process.stdin }}).on("line", async (line) => {{
  const {{ blockedBy, ...event }} = JSON.parse(line);
  if (blockedBy) execFileSync(blockedBy[0], blockedBy.slice(1));
  const reply = await link.send({{ session: "s" }}, event);
  console.log(JSON.stringify({{ type: "reply", ...reply }}));
}});
"""


@pytest.fixture
def host(make_host, request):
    return make_host("pi", env={"BACKTRAIL_SERVICE": getattr(request, "param", "on")})


@pytest.fixture
def node(host):
    command = ["node", "--input-type=module", "--eval", DRIVER]
    with closing(Process(command, host.project, host.env, [], [], lambda _: None)) as process:
        yield process


def reply(node):
    return node.expect(lambda _: True)


def send(node, **event):
    node.send(**event)
    return reply(node)


@pytest.mark.parametrize("host", ["on", "off"], indirect=True)
def test_an_open_link_does_not_keep_the_host_alive(node):
    assert send(node, type="turn", prompt="x" * 3_000_000 + "\ud800")["notices"] == []
    node.popen.stdin.close()
    assert node.popen.wait(20) == 0


def test_it_reconnects_quietly_after_the_service_has_left(host, node):
    state = host.env["BACKTRAIL_HOME"]
    send(node, type="turn", prompt="before")
    stop_services(state)
    assert send(node, type="turn", prompt="after")["notices"] == []
    assert turns(host) == [("before", []), ("after", [])]

    stop_services(state)
    send(node, type="end")
    assert not list(Path(state).glob("run/*.sock"))


def test_a_goodbye_starts_no_service_when_the_host_has_not_seen_it_leave(host, node):
    send(node, type="turn", prompt="before")
    # Node cannot see the socket close while it waits for this command.
    send(node, type="end", blockedBy=[sys.executable, "-m", "backtrail", "stop"])
    assert not list(Path(host.env["BACKTRAIL_HOME"]).glob("run/*.sock"))


def test_a_busy_service_is_waited_for(host, node):
    state = Path(host.env["BACKTRAIL_HOME"])
    send(node, type="start")
    before = service(state)
    [path] = state.glob("run/workspace-*.lock")
    with closing(FileLock(path)) as lock, lock.held():
        node.send(type="turn", prompt="slow")
        # Longer than a frozen service is given.
        host.run("sleep", "7")
    assert reply(node)["notices"] == []
    assert service(state) == before


def test_a_turn_that_could_not_be_reported_is_reported_late(host, node):
    settings = Path(host.env["BACKTRAIL_HOME"], "config.toml")
    settings.parent.mkdir()
    settings.write_text("broken =")
    [notice] = send(node, type="turn", prompt="missed")["notices"]
    assert "unprotected" in notice["text"]
    assert "config.toml" in notice["text"]
    assert send(node, type="tool", name="context_status")["result"]["isError"]
    settings.unlink()
    assert send(node, type="turn", prompt="next")["status"]["text"] == "● following"
    assert turns(host) == [("missed", []), ("next", [])]
