"""What version 0.1 installed and stored, after the package was upgraded in place.

The fixture holds every file that its `install` wrote, with placeholders for the machine's paths.
"""

import json
import os
from contextlib import closing
from pathlib import Path

import apsw
import pytest
import zstandard
from harness.script import Shell
from harness.shims import turns
from store_support import keeper

import backtrail
from backtrail.engine import Engine
from backtrail.hosts import registry
from backtrail.hosts.conversation import Conversation
from backtrail.hosts.dispatcher import Dispatcher
from backtrail.hosts.plugins.server import PluginServer
from backtrail.hosts.state import HookState, SubagentTurns
from backtrail.service.environment import find_places
from backtrail.ui import menus

TESTS = Path(__file__).parents[1]

OLD_HOSTS = ["claude", "codex", "gemini", "opencode", "pi", "dsh"]


def unpacked(path):
    return zstandard.decompress((TESTS / path).read_bytes())


def install_old(home, state, only=""):
    """Adds to the settings that a host's driver has written."""
    python = registry.installer("pi", find_places(), {}).python
    paths = {"PYTHON": python, "PACKAGE": backtrail.__path__[0], "HOME": home, "STATE": state}
    for name, text in json.loads(unpacked("hosts/fixtures/installed-by-0.1.json.zst")).items():
        if only not in name:
            continue
        for placeholder, value in paths.items():
            text = text.replace(f"@{placeholder}@", str(value))
        top, _, rest = name.partition("/")
        path = Path(paths[top.upper()], rest)
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and path.suffix == ".json":
            text = json.dumps(json.loads(path.read_text()) | json.loads(text))
        elif path.exists():
            text = f"{path.read_text()}\n{text}"
        path.write_text(text)


@pytest.mark.parametrize("host", OLD_HOSTS, indirect=True)
def test_each_host_goes_on_recording(scratch_home, host):
    install_old(host.home, host.env["BACKTRAIL_HOME"], only=host.name)
    if host.name == "codex":
        host.trust_hooks()
    host.prompt("work", Shell("touch made"))
    assert turns(host) == [("work", ["made"])]
    report = json.loads(host.run("backtrail", "doctor", "--json").stdout)
    [ours] = [found for found in report["hosts"] if found["name"] == host.name]
    assert ours["wired"] and ours["reported_here"] and "another version" in ours["notes"][0]


def test_install_updates_it_and_keeps_the_hooks_that_were_trusted(local, home):
    install_old(home.root, os.environ["BACKTRAIL_HOME"])
    edited = [".claude.json", ".codex/hooks.json", ".codex/config.toml"]
    before = [home.read(path) for path in edited]
    local.cli("install", "--yes")
    assert [home.read(path) for path in edited] == before
    assert "PostToolBatch" in json.loads(home.read(".claude/settings.json"))["hooks"]
    report = local.json("doctor", code=1)
    found = [host for host in report["hosts"] if host["name"] in OLD_HOSTS]
    assert all(host["wired"] and "version" not in str(host["notes"]) for host in found)
    local.cli("uninstall")
    assert not home.tree()


def test_uninstall_removes_all_of_it(local, home):
    install_old(home.root, os.environ["BACKTRAIL_HOME"])
    local.cli("uninstall")
    assert not home.tree()


@pytest.fixture
def resumed(local):
    """The format-1 store, whose session "first" has the live turn 2, with a plugin's facts."""
    store = Path(os.environ["BACKTRAIL_HOME"], "store.db")
    store.parent.mkdir()
    store.write_bytes(unpacked("store/fixtures/format-1.db.zst"))
    facts = {
        "marks": [["one", 2, 1]],
        "place 4": "leaf",
        "agent a b": 2,
        "hooks": {"window": 9},
        "previewed plan": None,
    }
    with closing(apsw.Connection(str(store))) as database:
        rows = [(name, json.dumps(value).encode()) for name, value in facts.items()]
        database.executemany("INSERT OR REPLACE INTO session_facts VALUES (1, 'first', ?, ?)", rows)
    keeper().relink(local.root, 1)
    local.ws.restore(2)
    return local


def test_a_resumed_session_still_rewinds(resumed):
    recorder = resumed.ws.recorder
    assert recorder.session_state("first", SubagentTurns).turns == {"a b": 2}
    assert recorder.session_state("first", HookState).window == 9
    assert Conversation(resumed.ws, "first").place_before(4) == "leaf"
    assert not (resumed / "crowded/7").exists()
    with closing(Engine(resumed.root, find_places())) as engine:
        server = PluginServer(Dispatcher(engine), menus)

        def move(**fields):
            request = {"host": "pi", "session": "first", "event": {"type": "move", **fields}}
            return server.answer(json.dumps(request).encode())

        move(consent=move(left=["one"]).consent)
    assert (resumed / "crowded/7").exists()
