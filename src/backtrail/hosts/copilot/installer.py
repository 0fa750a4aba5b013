"""Installs Backtrail in GitHub Copilot CLI."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backtrail.hosts.hooks.adapter import SERVER
from backtrail.hosts.hooks.installer import TIMEOUT_SECONDS, HookInstaller
from backtrail.hosts.install.json_file import JsonFile
from backtrail.hosts.install.layers import Layers
from backtrail.text.causes.hosts import HostsCause

_EVENTS = (
    "SessionStart UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure PreCompact Stop"
    " SessionEnd"
)
"""Spelled so, they get payloads that are like Claude Code's."""
_PROJECT_SETTINGS = [
    f"{folder}/{name}.json"
    for folder in (".claude", ".github/copilot")
    for name in ("settings", "settings.local")
]


class CopilotInstaller(HookInstaller):
    name = "copilot"
    title = "Copilot CLI"
    hooks_file = f"hooks/{SERVER}.json"

    @property
    def folder(self) -> Path:
        return self.path_from("COPILOT_HOME", self.places.user_home / ".copilot")

    def groups(self) -> dict[str, dict[str, Any]]:
        """No matchers: one that a version cannot compile would turn its hook off."""
        return {event: {"hooks": [self._handler(event)]} for event in _EVENTS.split()}

    def _handler(self, event: str) -> dict[str, Any]:
        """It denies a tool whose hook fails, and neither line can."""
        return {
            "type": "command",
            "command": self.start_of_relay(event, "bash")["command"],
            "powershell": self.start_of_relay(event, "powershell")["command"],
            "timeoutSec": TIMEOUT_SECONDS,
        }

    def servers(self, hooks: JsonFile) -> JsonFile:
        return JsonFile(self.folder / "mcp-config.json")

    def problems(self) -> Iterator[str]:
        project = [folder / name for folder in self.project_folders for name in _PROJECT_SETTINGS]
        for paths in ([self.folder / "settings.json", *project], [self.hooks().path]):
            is_off, key, path = Layers(JsonFile, paths).effective("disableAllHooks")
            if is_off is True:
                yield HostsCause.HOOKS_OFF(key=key, path=path)


INSTALLER = CopilotInstaller
