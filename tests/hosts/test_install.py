"""`install`, `uninstall` and `doctor`, on scratch homes."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support import tree_of

HOOKED = ["claude", "codex", "gemini", "copilot", "qwen"]
MINE = {"hooks": [{"type": "command", "command": "say done"}]}
HOMES = {
    "new": {},
    "empty files": {
        ".claude/settings.json": "{}",
        ".claude.json": "",
        ".codex/hooks.json": '{"hooks": {"Stop": []}}\n',
        ".codex/config.toml": "",
        ".gemini/settings.json": '{\n  "mcpServers": {}\n}\n',
    },
    "lived in": {
        ".claude/settings.json": json.dumps(
            {"permissions": {"allow": ["Bash(ls)"]}, "hooks": {"Stop": [MINE]}}, indent=4
        ),
        ".claude/skills/mine/SKILL.md": "Mine.",
        ".claude.json": '{"numStartups":3,"mcpServers":{"other":{"command":"x"}}}',
        ".codex/hooks.json": json.dumps({"hooks": {"Stop": [MINE]}}, indent="\t"),
        ".codex/config.toml": 'model="m" # 我的\n[mcp_servers.other]\ncommand="x"\n[tui]\na=1',
        ".gemini/settings.json": '// mine\n{\n  "ui": {"theme": "dark"} // why\n}\n',
        ".copilot/mcp-config.json": '{"mcpServers": {"other": {"command": "x"}}}',
        ".qwen/settings.json": json.dumps({"$version": 4, "hooks": {"Stop": [MINE]}}, indent=2),
    },
    "saved on Windows": {
        ".claude/settings.json": '\ufeff{\r\n  "model": "m"\r\n}\r\n',
        ".codex/config.toml": '\ufeffmodel = "m"\r\n',
    },
    "inline table": {".codex/config.toml": 'mcp_servers = { other = { command = "x" } }\n'},
    "dotted keys": {".codex/config.toml": 'mcp_servers.other.command = "x"\nmodel = "m"\n'},
}


@pytest.mark.parametrize("files", HOMES.values(), ids=HOMES)
def test_install_is_idempotent_and_uninstall_reverses_it(local, home, files):
    home.write(files)
    before = home.tree()
    local.cli("install", *HOOKED, "--yes")
    wired = home.tree()
    assert local.cli("install", *HOOKED).out.count("already wired up") == len(HOOKED)
    assert home.tree() == wired

    config = tomllib.loads(home.read(".codex/config.toml").removeprefix("\ufeff"))
    assert Path(config["mcp_servers"].pop("backtrail")["command"]).samefile(sys.executable)
    original = tomllib.loads(files.get(".codex/config.toml", "").removeprefix("\ufeff"))
    assert config == {"mcp_servers": {}} | original
    local.cli("uninstall")
    assert home.tree() == before


def test_settings_changed_since_are_kept(local, home):
    local.cli("install", "claude", "--yes")
    settings = json.loads(home.read(".claude/settings.json"))
    settings["hooks"]["Stop"][0]["hooks"] += MINE["hooks"]
    home.write({".claude/settings.json": json.dumps(settings | {"model": "m"})})
    local.cli("uninstall", "claude")
    assert json.loads(home.read(".claude/settings.json")) == {
        "hooks": {"Stop": [MINE]},
        "model": "m",
    }


def test_a_table_added_since_keeps_its_comment(local, home):
    local.cli("install", "codex", "--yes")
    mine = '\n# Why I trust it.\n[projects."/p"]\ntrust_level = "trusted"\n'
    home.write({".codex/config.toml": home.read(".codex/config.toml") + mine})
    local.cli("uninstall")
    assert home.read(".codex/config.toml") == mine


def test_it_finds_the_hosts_shows_the_changes_and_asks(local, home):
    assert "No coding agent" in local.cli("install", "--yes", code=1).err
    home.write({".gemini/settings.json": "{}", "bin/codex": "#!/bin/sh\nexit 1"})
    (home / "bin/codex").chmod(0o755)
    before = home.tree()
    shown = local.cli("install", code=2)
    assert (
        "edit   ~/.gemini/settings.json" in shown.out and "create ~/.codex/hooks.json" in shown.out
    )
    assert "Claude" not in shown.out and "--yes" in shown.err
    assert "relay.py" in local.cli("install", "--dry-run").out
    assert home.tree() == before


@pytest.mark.parametrize(
    ("host", "path", "content", "cause"),
    [
        ("claude", ".claude.json", '{"a": }', "line 1 column 7"),
        ("codex", ".codex/config.toml", "a = 1\nb =\n", "line 2"),
        ("codex", ".codex/config.toml", "mcp_servers = 1", "not a table"),
        ("gemini", ".gemini/settings.json", '{"hooks": []}', "not an object"),
    ],
)
def test_a_config_that_cannot_be_parsed_is_refused(local, home, host, path, content, cause):
    home.write({path: content})
    before = home.tree()
    refusal = local.cli("install", host, "--yes", code=1).err
    assert path in refusal and cause in refusal and home.tree() == before
    assert cause in local.cli("doctor", code=1).out


def test_links_modes_and_the_users_own_skill_are_kept(local, home):
    home.write({"dotfiles/settings.json": "{}\n", ".claude/skills/rollback/SKILL.md": "Mine."})
    (home / "dotfiles/settings.json").chmod(0o640)
    (home / ".claude/settings.json").symlink_to("../dotfiles/settings.json")
    before = home.tree()
    assert "is your own" in local.cli("install", "claude", "--yes").out
    assert "relay.py" in home.read("dotfiles/settings.json")
    assert home.read(".claude/skills/rollback/SKILL.md") == "Mine."
    local.cli("uninstall")
    assert home.tree() == before


def test_paths_with_spaces_and_quotes_and_moved_config_folders(local, home, tmp_path):
    odd = tmp_path / "it's a $HOME `x` 文件夹"
    env = {"BACKTRAIL_HOME": f"{odd}/state", "CLAUDE_CONFIG_DIR": f"{odd}/claude"}
    local.cli("install", "claude", "--yes", env=env)
    assert not home.tree() and (odd / "claude/.claude.json").exists()
    [group] = json.loads((odd / "claude/settings.json").read_text())["hooks"]["UserPromptSubmit"]
    event = {"session_id": "s", "hook_event_name": "UserPromptSubmit", "prompt": "hello"}
    command = group["hooks"][0]["command"]
    subprocess.run(command, shell=True, input=json.dumps(event).encode(), cwd=local.root)
    assert "hello" in local.cli("log", env=env).out


def test_the_applying_call_is_never_approved(local, home):
    local.cli("install", *HOOKED, "--yes")
    for path in (".claude/settings.json", ".gemini/policies/backtrail.toml", ".qwen/settings.json"):
        assert "rollback_preview" in home.read(path) and "rollback_apply" not in home.read(path)
    assert "trust" not in home.read(".gemini/settings.json") + home.read(".codex/config.toml")


SLOW = {
    "unended strings": ("claude", ".claude/settings.json", '"\\' * 500_000),
    "unended comments": ("gemini", ".gemini/settings.json", "/* " * 500_000),
    "a long dotted key": ("codex", ".codex/config.toml", "a." * 500_000 + "a = 1"),
    "a long number": ("codex", ".codex/config.toml", "a = " + "1" * 5000),
    "deep lists": ("dsh", ".dsh/cordis.patch.yml", "[" * 500_000),
}


@pytest.mark.parametrize(("host", "path", "content"), SLOW.values(), ids=SLOW)
def test_a_megabyte_that_would_take_hours_in_square_time_is_refused(
    local, home, host, path, content
):
    home.write({path: content})
    assert path in local.cli("install", host, "--yes", code=1).err


def test_uninstall_erases_stored_data_only_when_asked(local, home):
    local.write({"a": "a"})
    local.cli("save", "-m", "kept")
    local.cli("install", "claude", "--yes")
    local.cli("uninstall")
    local.cli("uninstall", "--erase", code=2)
    assert "kept" in local.cli("log").out
    local.cli("uninstall", "--erase", "--yes")
    assert "store.db" not in tree_of(Path(os.environ["BACKTRAIL_HOME"]))
    assert local.read("a") == "a"
