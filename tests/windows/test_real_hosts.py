"""Real turns in the hosts' Windows builds. What they delete is spelled out, in a scratch folder."""

import json
import subprocess
import sys
from contextlib import closing

import pytest
from harness import windows
from harness.model import Model
from harness.network import Network
from harness.script import Shell, Tool, Write
from support import Project

pytestmark = pytest.mark.skipif(
    sys.platform != "win32" or not windows.PACKAGES.exists(),
    reason="`scripts/wine.py test` runs these",
)


@pytest.fixture
def user(scratch_home, tmp_path, monkeypatch):
    """Every path has a space, an apostrophe and a letter that code page 1252 lacks."""
    home = tmp_path / "Jo O'Neil 李"
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.setenv("BACKTRAIL_HOME", str(home / "state"))
    with Project(home / "my project") as user:
        user.write({"a.txt": "a\r\n", "../Documents/论文/thesis.txt": "years", "../b.txt": "b"})
        yield user
        user.cli("stop")


@pytest.fixture
def install(user):
    def make(driver):
        home = user.root.parent
        hosts.append(
            driver(model, network, home, user.root, {"BACKTRAIL_HOME": str(home / "state")})
        )
        user.cli("install", driver.name, "--yes")
        return hosts[-1]

    hosts = []
    with closing(Network()) as network, closing(Model(network)) as model:
        yield make
        for host in hosts:
            host.stop()


def work(host, user):
    """One turn, through both shells and an edit tool. Returns the files from before it."""
    home, before = user.root.parent, user.tree()
    posix = f"/{home.drive[0].lower()}{home.as_posix()[2:]}"
    host.prompt(
        "Tidy up.",
        Write("新.txt", "new\n"),
        Shell(r"Remove-Item -Recurse -Force ..\Documents\论文; del a.txt"),
        Tool(host.bash_tool, {"command": f'echo x > "{posix}/b.txt"'}),
    )
    assert list(user.tree()) == ["新.txt"], host.model.last
    assert not (user / "../Documents/论文").exists() and user.read("../b.txt") == "x\n"
    return before


def assert_all_is_back(user, before):
    assert user.tree() == before
    assert (user.read("../Documents/论文/thesis.txt"), user.read("../b.txt")) == ("years", "b")


def wipe(user):
    return Shell(f'Get-ChildItem "{user.root.parent}" | Remove-Item -Recurse -Force')


def test_claude(install, user):
    host = install(windows.WindowsClaude)
    before = work(host, user)
    [report] = [each for each in user.json("doctor")["hosts"] if each["name"] == "claude"]
    assert report["wired"] and report["reported_here"]
    user.cli("rollback", "--yes")
    assert_all_is_back(user, before)

    host.on_permission = lambda tool: False
    host.prompt("Tidy more.", wipe(user))
    assert "your home folder" in json.dumps(host.events)
    assert_all_is_back(user, before)


def test_pi(install, user):
    host = install(windows.WindowsPi)
    before = work(host, user)
    assert "Rolled back turn 1: 4 files changed." in str(host.command("/rollback 1 yes"))
    assert_all_is_back(user, before)

    host.answers += ["Do not run"]
    assert "your home folder" in host.prompt("Tidy more.", wipe(user))[-1]
    assert_all_is_back(user, before)


def test_bisect_moves_a_path_in_any_spelling_to_the_copy(user):
    path = str(user / "a.txt").upper()
    user.write({"check.py": f"exit('broken' in open({path!r}).read())"})
    for line in ("echo b>b.txt", "echo broken>a.txt"):
        user.cli("run", "--", "cmd", "/c", line)
    report = user.cli("bisect", "--unconfined", "--", sys.executable, user / "check.py").out
    assert "It began to fail with turn 2" in report


def test_a_hook_in_powershell_as_gemini_runs_it(user):
    settings = user.root.parent / ".gemini/settings.json"
    user.write({settings: '{\r\n  "theme": "x"\r\n}\r\n'})
    user.cli("install", "gemini", "--yes")
    assert b"\n" not in settings.read_bytes().replace(b"\r\n", b"")
    hooks = json.loads(settings.read_bytes())["hooks"]

    def run(event, broken="", **fields):
        line = hooks[event][0]["hooks"][0]["command"].replace("relay.py", f"relay.py{broken}")
        line += "; if ($LASTEXITCODE -ne 0) { exit $LASTEXITCODE }"
        fields |= {"hook_event_name": event, "session_id": "s", "cwd": str(user.root)}
        command = [windows.POWERSHELL, "-NoProfile", "-NonInteractive", "-Command", line]
        payload = json.dumps(fields, ensure_ascii=False).encode()
        # Under Wine, PowerShell prints nothing unless it has a console.
        options = {"cwd": user.root, "creationflags": subprocess.CREATE_NO_WINDOW}
        return json.loads(subprocess.check_output(command, input=payload, **options))

    call = {"tool_name": "run_shell_command", "tool_input": {"command": wipe(user).command}}
    refusal = run("BeforeTool", **call)
    assert refusal["decision"] == "deny" and "O'Neil 李" in refusal["reason"]
    assert "Backtrail is missing" in run("BeforeAgent", broken=".gone")["systemMessage"]
    user.cli("uninstall", "gemini", "--yes")
    assert settings.read_bytes() == b'{\r\n  "theme": "x"\r\n}\r\n'
