"""Installs Backtrail in Claude Code."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from backtrail.hosts.claude.adapter import NOT_STEPS
from backtrail.hosts.hooks.adapter import HookAdapter
from backtrail.hosts.hooks.installer import TIMEOUT_SECONDS, HookInstaller
from backtrail.hosts.install.json_file import JsonFile
from backtrail.hosts.install.layers import Layers
from backtrail.text.causes.hosts import HostsCause

_MANAGED = Path(
    {
        "darwin": "/Library/Application Support/ClaudeCode",
        "win32": "C:/Program Files/ClaudeCode",
    }.get(sys.platform, "/etc/claude-code")
)


class ClaudeInstaller(HookInstaller):
    name = "claude"
    title = "Claude Code"
    guests: ClassVar[Mapping[str, str]] = {"cursor": "Cursor"}
    folder_variable = "CLAUDE_PROJECT_DIR"
    windows_form = "direct"
    has_allow_list = True

    @property
    def folder(self) -> Path:
        return self.path_from("CLAUDE_CONFIG_DIR", self.places.user_home / ".claude")

    def servers(self, hooks: JsonFile) -> JsonFile:
        return JsonFile(self.path_from("CLAUDE_CONFIG_DIR", self.places.user_home) / ".claude.json")

    def groups(self) -> dict[str, dict[str, Any]]:
        after = f"^(?!({NOT_STEPS})$|{HookAdapter.own_tools})"
        matchers = {
            **dict.fromkeys(["SessionStart", "UserPromptSubmit", "SubagentStart"], ""),
            "PreToolUse": f"^(?!({NOT_STEPS})$)",
            **dict.fromkeys(["PostToolUse", "PostToolUseFailure"], after),
            **dict.fromkeys(["PostToolBatch", "Stop", "StopFailure", "SessionEnd"], ""),
        }
        return {
            event: self.group(event, 5 if event == "SessionEnd" else TIMEOUT_SECONDS, matcher)
            for event, matcher in matchers.items()
        }

    def still_works(self, path: Path, last_turn: float) -> bool:
        """Turns are recorded without the hooks around skills and after a batch of tools."""
        hooks = self.hooks()
        if path != hooks.path:
            return super().still_works(path, last_turn)
        return all(
            str(group) in str(hooks.get(["hooks", event])).replace("|Skill|", "|")
            for event, group in self.groups().items()
            if event != "PostToolBatch"
        )

    def _managed_paths(self) -> list[Path]:
        folder = self.path_from("CLAUDE_CODE_MANAGED_SETTINGS_PATH", _MANAGED)
        drop_ins = sorted(folder.glob("managed-settings.d/[!.]*.json"))
        # The last is its copy of the settings that an organisation's server sends.
        return [folder / "managed-settings.json", *drop_ins, self.folder / "remote-settings.json"]

    def problems(self) -> Iterator[str]:
        for file in (hooks := self.hooks(), self.servers(hooks)):
            yield from self.unreadable(file, comments=False, mark=True)
        names = ("settings.json", "settings.local.json")
        project = [folder / ".claude" / name for folder in self.project_folders for name in names]
        layers = Layers(JsonFile, [hooks.path, *project, *self._managed_paths()])
        managed = Layers(JsonFile, self._managed_paths())
        for value, key, path in (
            layers.effective("disableAllHooks"),
            managed.effective("allowManagedHooksOnly"),
            managed.effective("strictPluginOnlyCustomization"),
        ):
            if value is True or (isinstance(value, list) and "hooks" in value):
                yield HostsCause.HOOKS_OFF(key=key, path=path)
        yield from self.switched_off_by("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")


INSTALLER = ClaudeInstaller
