"""`doctor` names what keeps a host from recording, and claims no report that was not made."""

import json
import os
from pathlib import Path

import pytest
from support import Project

from backtrail.hosts import registry
from backtrail.service.environment import find_places

OFF = '{"disableAllHooks": true}'
MANAGED = "~/etc/claude/managed-settings.json"
GEMINI_OFF = '{"hooksConfig": {"enabled": false}}'
PI = "~/.pi/agent/settings.json"
# The host, a file in the home folder or the project, its content, and what is to be named.
OBSTACLES = [
    ("claude", ".claude/settings.json", OFF, "disableAllHooks"),
    ("claude", ".claude/settings.local.json", "\ufeff" + OFF, "disableAllHooks"),
    ("claude", MANAGED, OFF, "disableAllHooks"),
    ("claude", MANAGED, '{"allowManagedHooksOnly": true}', "allowManagedHooksOnly"),
    ("claude", MANAGED, '{"strictPluginOnlyCustomization": ["hooks"]}', "strictPlugin"),
    ("claude", "~/etc/claude/managed-settings.d/10.json", OFF, "disableAllHooks"),
    ("gemini", ".gemini/settings.json", GEMINI_OFF, "hooksConfig"),
    ("gemini", "~/etc/gemini/settings.json", GEMINI_OFF, "hooksConfig"),
    ("gemini", "~/etc/gemini/system-defaults.json", GEMINI_OFF, "hooksConfig"),
    ("gemini", ".gemini/settings.json", '{"hooksConfig": {"disabled": ["backtrail"]}}', "disabled"),
    ("gemini", "~/.gemini/trustedFolders.json", '{"/": "DO_NOT_TRUST"}', "not trusted"),
    ("copilot", "~/.copilot/settings.json", OFF, "disableAllHooks"),
    ("copilot", ".github/copilot/settings.local.json", OFF, "disableAllHooks"),
    ("qwen", ".qwen/settings.json", OFF, "disableAllHooks"),
    ("qwen", "~/etc/qwen/settings.json", '{"tools": {"executionSandbox": {"a": 1}}}', "Sandbox"),
    ("pi", PI, '{"extensions": ["-extensions/backtrail/index.js"]}', "plugin off"),
    ("pi", PI, '{"extensions": ["!extensions/**"]}', "plugin off"),
]
HARMLESS = [
    ("claude", ".claude/settings.json", '{"allowManagedHooksOnly": true}'),
    ("claude", MANAGED, '{"strictPluginOnlyCustomization": ["skills"]}'),
    ("claude", ".claude", "a file"),
    ("gemini", "~/.gemini/trustedFolders.json", '{"/elsewhere": "DO_NOT_TRUST"}'),
    ("pi", PI, '{"extensions": ["!extensions/**", "+extensions/backtrail/index.js"]}'),
    ("pi", PI, '{"extensions": ["!extensions/*", "", 5]}'),
]


@pytest.fixture
def doctor(local, home):
    def doctor(host, *, where=local, env=None):
        report = json.loads(where.cli("doctor", "--json", code=None, env=env).out)
        return next(found for found in report["hosts"] if found["name"] == host)

    return doctor


def write(local, home, path, content):
    (home if path.startswith("~") else local).write({path.removeprefix("~/"): content})


def hook(project, **fields):
    event = {"session_id": "s", "cwd": str(project.root), **fields}
    project.cli("hook", "claude", input=json.dumps(event).encode())


@pytest.mark.parametrize(("host", "path", "content", "cause"), OBSTACLES)
def test_an_obstacle_is_named_with_its_file(local, home, host, path, content, cause):
    local.cli("install", host, "--yes")
    write(local, home, path, content)
    out = local.cli("doctor", code=1).out
    assert cause in out and path.removeprefix("~") in out and " wired up," not in out


@pytest.mark.parametrize(("host", "path", "content"), HARMLESS)
def test_a_setting_without_effect_is_no_obstacle(local, home, host, path, content):
    local.cli("install", host, "--yes")
    write(local, home, path, content)
    assert "wired up, has not reported yet" in local.cli("doctor").out


def test_the_users_own_settings(local, home):
    local.cli("install", "claude", "gemini", "dsh", "--yes")
    assert local.cli("doctor").out.count("wired up, has not reported") == 3
    for path, addition, cause in [
        (".claude/settings.json", '"disableAllHooks": true,', "disableAllHooks"),
        (".claude/settings.json", "// a comment\n", "remove its comments"),
        (".gemini/settings.json", '"hooksConfig": {"enabled": false},', "hooksConfig"),
    ]:
        home.write({path: home.read(path).replace("{", "{" + addition, 1)})
        assert cause in local.cli("doctor", code=1).out
    patch = ".dsh/cordis.patch.yml"
    home.write({patch: home.read(patch) + "- {id: backtrail, disabled: true}\n"})
    (home / ".gemini/policies/backtrail.toml").unlink()
    out = local.cli("doctor", code=1).out
    assert "incomplete or out of date" in out and "turns the plugin off" in out


def test_the_stronger_file_decides_also_from_a_subfolder(local, doctor):
    local.cli("install", "claude", "--yes")
    local.write({".claude/settings.json": OFF, "src/a": ""})
    local.cli("save")
    assert doctor("claude", where=Project(local / "src"))["problems"]
    local.write({".claude/settings.local.json": '{"disableAllHooks": false}'})
    assert not doctor("claude")["problems"]


def test_gemini_takes_the_longest_rule_of_trust(local, home, doctor):
    local.cli("install", "gemini", "--yes")
    assert "will ask whether to trust" in doctor("gemini")["notes"][0]
    rules = {"/": "DO_NOT_TRUST", str(local / "src"): "TRUST_PARENT"}
    home.write({".gemini/trustedFolders.json": json.dumps(rules)})
    assert doctor("gemini")["problems"] == doctor("gemini")["notes"] == []


@pytest.mark.parametrize(
    ("host", "name"),
    [
        ("claude", "CLAUDE_CODE_SAFE_MODE"),
        ("gemini", "GEMINI_RESTRICTED_MODE"),
        ("qwen", "QWEN_CODE_SAFE_MODE"),
        ("opencode", "OPENCODE_PURE"),
    ],
)
def test_a_variable_that_turns_it_off(local, doctor, host, name):
    local.cli("install", host, "--yes")
    assert name in doctor(host, env={name: "true"})["problems"][0]


def test_codex_reads_its_flags_from_each_level(local, home):
    local.cli("install", "codex", "--yes")
    installer = registry.installer("codex", find_places(), os.environ)
    installer.system_folder, installer.project_folders = home / "etc/codex", [local.root]

    def problems():
        return " ".join(installer.problems())

    local.write({".codex/config.toml": "[features]\ncodex_hooks = false\n"})
    assert "until you trust them" in problems() and "hooks off" not in problems()
    trust = f'\n[projects."{local.root}"]\ntrust_level = "trusted"\n'
    home.write({".codex/config.toml": home.read(".codex/config.toml") + trust})
    assert f'"features.codex_hooks" in {local.root}' in problems()
    home.write({"etc/codex/requirements.toml": "allow_managed_hooks_only = true\n"})
    assert "allow_managed_hooks_only" in problems()
    hooks = json.loads(home.read(".codex/hooks.json"))
    hooks["hooks"]["Stop"].append({"hooks": [{"type": "http"}]})
    home.write({".codex/hooks.json": json.dumps(hooks)})
    assert "ignores all of" in problems()


@pytest.mark.parametrize(
    ("host", "path"),
    [
        ("claude", ".claude/settings.json"),
        ("copilot", ".copilot/hooks/backtrail.json"),
        ("opencode", ".config/opencode/backtrail/config.js"),
    ],
)
def test_an_interpreter_that_is_gone_and_another_store(local, home, doctor, host, path):
    local.cli("install", host, "--yes")
    moved = doctor(host, env={"BACKTRAIL_HOME": str(home / "other")})
    assert f"another store, in {os.environ['BACKTRAIL_HOME']}" in moved["problems"][0]
    python = registry.installer(host, find_places(), {}).python
    home.write({path: home.read(path).replace(python, str(home / "old/python"))})
    assert "old/python, which is gone" in doctor(host)["problems"][0]
    local.cli("install", host, "--yes")
    assert not doctor(host)["problems"]


def test_only_a_turn_in_this_workspace_counts_as_its_report(local, home, tmp_path):
    local.cli("install", "claude", "--yes")
    hook(local, hook_event_name="SessionStart")
    assert "has not reported yet" in local.cli("doctor").out
    hook(Project(tmp_path / "other"), hook_event_name="UserPromptSubmit", session_id="t")
    assert "has not reported in this workspace" in local.cli("doctor").out
    assert "last reported" in local.cli("doctor", cwd=Path.home()).out
    hook(local, hook_event_name="UserPromptSubmit")
    assert "last reported" in local.cli("doctor").out
    local.cli("workspace", "pause")
    assert "Recording is off" in local.cli("doctor", code=1).out


def test_broken_settings_are_named_and_hide_no_report(local, doctor):
    local.cli("install", "claude", "pi", "--yes")
    hook(local, hook_event_name="UserPromptSubmit")
    (settings := find_places().settings).write_text("guard =")
    out = local.cli("doctor", code=1).out
    assert f"{settings} are broken" in out and "Fix or delete" in out and "reported" not in out
    assert out.count("keeps it from recording") == 2 and doctor("claude")["reported_here"]
    assert "are broken" not in local.cli("doctor", code=1, env={"LC_ALL": "zh_CN.UTF-8"}).out


def test_cursor_is_not_taken_for_claude(local, doctor):
    local.cli("install", "claude", "--yes")
    for event in ("sessionStart", "beforeSubmitPrompt"):
        hook(local, hook_event_name=event, cursor_version="2026.08.11", prompt="work")
    report = doctor("claude")
    assert report["reported"] is None and not report["problems"]
    assert "Cursor runs" in report["notes"][0]
