"""Installs Backtrail in Qwen Code."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from backtrail.hosts.hooks.adapter import SERVER
from backtrail.hosts.hooks.command_file import DESCRIPTION, PROMPT, add_command
from backtrail.hosts.hooks.installer import OURS, TIMEOUT_SECONDS, HookInstaller
from backtrail.hosts.install.json_file import JsonFile
from backtrail.hosts.install.layers import Layers
from backtrail.hosts.qwen.adapter import NOT_STEPS
from backtrail.text.causes.hosts import HostsCause

_SYSTEM = Path(
    {"darwin": "/Library/Application Support/QwenCode", "win32": "C:/ProgramData/qwen-code"}.get(
        sys.platform, "/etc/qwen-code"
    )
)
_COMMAND = f'---\n# {OURS}\ndescription: "{DESCRIPTION}"\n---\n{PROMPT}\n'


class QwenInstaller(HookInstaller):
    name = "qwen"
    title = "Qwen Code"
    server_options: ClassVar[Mapping[str, Any]] = {"alwaysLoadTools": True}
    has_allow_list = True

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
