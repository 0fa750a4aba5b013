"""Installs Backtrail in Gemini CLI."""

import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from backtrail import os_path
from backtrail.hosts.gemini.adapter import NOT_STEPS, GeminiAdapter
from backtrail.hosts.hooks.adapter import SERVER
from backtrail.hosts.hooks.command_file import (
    DESCRIPTION,
    PROMPT,
    add_command,
    rollback_skill,
)
from backtrail.hosts.hooks.installer import (
    HARMLESS_TOOLS,
    OURS,
    TIMEOUT_SECONDS,
    HookInstaller,
    is_ours,
)
from backtrail.hosts.install.installer import Contents, DesiredFiles
from backtrail.hosts.install.json_file import JsonFile
from backtrail.hosts.install.layers import Layers
from backtrail.text.causes.hosts import HostsCause

_SYSTEM = Path(
    {"darwin": "/Library/Application Support/GeminiCli", "win32": "C:/ProgramData/gemini-cli"}.get(
        sys.platform, "/etc/gemini-cli"
    )
)
_COMMAND = f'# {OURS}\ndescription = "{DESCRIPTION}"\nprompt = "{PROMPT}"\n'
_DISTRUSTING = {"GEMINI_RESTRICTED_MODE": "true", "GEMINI_CLI_TRUST_WORKSPACE": "false"}


class GeminiInstaller(HookInstaller):
    name = "gemini"
    title = "Gemini CLI"

    @property
    def folder(self) -> Path:
        return self.path_from("GEMINI_CLI_HOME", self.places.user_home) / ".gemini"

    def groups(self) -> dict[str, dict[str, Any]]:
        matchers = {
            **dict.fromkeys(["SessionStart", "BeforeAgent", "BeforeModel"], ""),
            "BeforeTool": f"^(?!({NOT_STEPS})$)",
            "AfterTool": f"^(?!({NOT_STEPS})$|{GeminiAdapter.own_tools})",
            **dict.fromkeys(["Notification", "AfterAgent", "SessionEnd"], ""),
        }
        return {
            event: self.group(event, TIMEOUT_SECONDS * 1000, matcher, name=SERVER)
            for event, matcher in matchers.items()
        }

    def own_files(self) -> dict[Path, bytes]:
        # Trusting the whole server would also approve the tool that changes files.
        policy = (
            f'# {OURS}\n[[rule]]\nmcpName = "{SERVER}"\n'
            f"toolName = {json.dumps(HARMLESS_TOOLS)}\n"
            'decision = "allow"\npriority = 100\n'
        )
        rules = self.folder / "policies" / f"{SERVER}.toml"
        files = super().own_files() | {rules: policy.encode()}
        # A skill's slash command hides from the prompt's hook what was typed.
        return add_command(files, self.folder, "rollback.toml", _COMMAND)

    def _without_old_skill(self) -> Contents:
        skill = rollback_skill(self.folder)
        return {skill: None} if is_ours(skill) else {}

    def still_works(self, path: Path, last_turn: float) -> bool:
        """A skill named rollback does the work of the command and of the other skill."""
        is_replaced = path.name in ("SKILL.md", "rollback.toml") and self._without_old_skill()
        return bool(is_replaced) or super().still_works(path, last_turn)

    def install(self) -> DesiredFiles:
        files, advice = super().install()
        return DesiredFiles(files | self._without_old_skill(), advice)

    def uninstall(self) -> Contents:
        return super().uninstall() | self._without_old_skill()

    def _layers(self, with_project: bool) -> Layers:
        system = self.path_from("GEMINI_CLI_SYSTEM_SETTINGS_PATH", _SYSTEM / "settings.json")
        beside = system.parent / "system-defaults.json"
        defaults = self.path_from("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", beside)
        folders = self.project_folders if with_project else []
        project = [folder / ".gemini" / "settings.json" for folder in folders]
        return Layers(JsonFile, [defaults, self.folder / self.hooks_file, *project, system])

    @property
    def _trust_file(self) -> Path:
        default = self.folder / "trustedFolders.json"
        return self.path_from("GEMINI_CLI_TRUSTED_FOLDERS_PATH", default)

    def _is_trusted(self) -> bool | None:
        """None if the user has not been asked. Of the rules that apply, the longest counts."""
        asks = self._layers(with_project=False).effective("security.folderTrust.enabled").value
        is_told = self.environment.get("GEMINI_CLI_TRUST_WORKSPACE") == "true"
        if asks is False or is_told or not self.project_folders:
            return True
        rules, here = JsonFile(self._trust_file).get([]), self.project_folders[-1]
        for path in sorted(rules, key=len, reverse=True):
            covered = os_path.dirname(path) if rules[path] == "TRUST_PARENT" else path
            with suppress(ValueError):
                if here.is_relative_to(os_path.realpath(covered)):
                    return bool(rules[path] != "DO_NOT_TRUST")
        return None

    def problems(self) -> Iterator[str]:
        yield from self.unreadable(self.hooks(), comments=True, mark=False)
        for name, value in _DISTRUSTING.items():
            if self.environment.get(name) == value:
                yield HostsCause.VARIABLE(name=name, host=self.title)
        if self._is_trusted() is False:
            yield HostsCause.FOLDER_UNTRUSTED(host=self.title, path=str(self._trust_file))
        layers = self._layers(with_project=True)
        enabled, key, path = layers.effective("hooksConfig.enabled")
        if enabled is False:
            yield HostsCause.HOOKS_OFF(key=key, path=path)
        for names, key, path in layers.every("hooksConfig.disabled"):
            if isinstance(names, list) and SERVER in names:
                yield HostsCause.HOOKS_OFF(key=key, path=path)

    def notes(self) -> Iterator[str]:
        if self._is_trusted() is None:
            yield HostsCause.FOLDER_UNDECIDED(host=self.title)
        for names, key, path in self._layers(with_project=True).every("mcp.excluded"):
            if isinstance(names, list) and SERVER in names:
                yield HostsCause.SERVER_OFF(key=key, path=path)


INSTALLER = GeminiInstaller
