"""Installs Backtrail in Qwen Code."""

import sys
from collections.abc import Iterator
from functools import partial
from operator import eq
from pathlib import Path
from typing import Any

from backtrail.hosts.hooks.adapter import SERVER, HookAdapter
from backtrail.hosts.hooks.command_file import DESCRIPTION, PROMPT, add_command
from backtrail.hosts.hooks.installer import HARMLESS_TOOLS, OURS, TIMEOUT_SECONDS, HookInstaller
from backtrail.hosts.install.json_file import JsonFile
from backtrail.hosts.install.layers import Layers
from backtrail.hosts.qwen.adapter import NOT_STEPS
from backtrail.text.causes.hosts import HostsCause

_SYSTEM = Path(
    {"darwin": "/Library/Application Support/QwenCode", "win32": "C:/ProgramData/qwen-code"}.get(
        sys.platform, "/etc/qwen-code"
    )
)
_RULES = [HookAdapter.own_tools + name for name in HARMLESS_TOOLS]
_COMMAND = f'---\n# {OURS}\ndescription: "{DESCRIPTION}"\n---\n{PROMPT}\n'


class QwenInstaller(HookInstaller):
    name = "qwen"
    title = "Qwen Code"

    @property
    def folder(self) -> Path:
        return self.path_from("QWEN_HOME", self.places.user_home / ".qwen")

    def groups(self) -> dict[str, dict[str, Any]]:
        tools = f"^(?!({NOT_STEPS})$)"
        matchers = {
            **dict.fromkeys(["SessionStart", "UserPromptSubmit", "SubagentStart"], ""),
            **dict.fromkeys(["PreToolUse", "PostToolUse", "PostToolUseFailure"], tools),
            **dict.fromkeys(["PostToolBatch", "PostCompact", "Stop", "StopFailure"], ""),
            "SessionEnd": "",
        }
        shell = {"shell": self.windows_form} if sys.platform == "win32" else {}
        return {
            event: self.group(event, TIMEOUT_SECONDS, matcher, name=SERVER, **shell)
            for event, matcher in matchers.items()
        }

    def own_files(self) -> dict[Path, bytes]:
        # A skill's slash command writes its arguments to a file in the project.
        return add_command(super().own_files(), self.folder, "rollback.md", _COMMAND)

    def add_server(self, hooks: JsonFile) -> JsonFile:
        for rule in _RULES:
            hooks.put(["permissions", "allow"], rule, partial(eq, rule))
        for key, value in (self.server_entry() | {"alwaysLoadTools": True}).items():
            hooks.set(["mcpServers", SERVER, key], value)
        return hooks

    def remove_server(self, hooks: JsonFile) -> JsonFile:
        hooks.discard(["permissions", "allow"], _RULES.__contains__)
        hooks.remove(["mcpServers", SERVER])
        return hooks

    def _layers(self, folders: list[Path]) -> Layers:
        system = self.path_from("QWEN_CODE_SYSTEM_SETTINGS_PATH", _SYSTEM / "settings.json")
        beside = system.parent / "system-defaults.json"
        defaults = self.path_from("QWEN_CODE_SYSTEM_DEFAULTS_PATH", beside)
        project = [folder / ".qwen" / "settings.json" for folder in folders]
        return Layers(JsonFile, [defaults, self.folder / self.hooks_file, *project, system])

    def problems(self) -> Iterator[str]:
        yield from self.unreadable(self.hooks(), comments=True, mark=True)
        for value, key, path in (
            self._layers(self.project_folders).effective("disableAllHooks"),
            self._layers([]).effective("tools.executionSandbox"),
        ):
            if value:
                yield HostsCause.HOOKS_OFF(key=key, path=path)
        yield from self.switched_off_by("QWEN_CODE_SIMPLE", "QWEN_CODE_SAFE_MODE")


INSTALLER = QwenInstaller
