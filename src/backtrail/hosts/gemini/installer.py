"""Installs Backtrail in Gemini CLI."""

import json
from pathlib import Path
from typing import Any

from backtrail.hosts.gemini.adapter import NOT_STEPS, GeminiAdapter
from backtrail.hosts.hooks import installer
from backtrail.hosts.hooks.adapter import SERVER
from backtrail.hosts.install.installer import DesiredFiles, Setup
from backtrail.hosts.install.json_file import JsonFile
from backtrail.hosts.transcript import dig


class GeminiInstaller(installer.HookInstaller):
    name = "gemini"
    title = "Gemini CLI"

    def folder(self, setup: Setup) -> Path:
        return setup.folder("GEMINI_CLI_HOME", setup.places.user_home) / ".gemini"

    def _groups(self, setup: Setup) -> dict[str, dict[str, Any]]:
        matchers = {
            **dict.fromkeys(["SessionStart", "BeforeAgent", "BeforeModel"], ""),
            "BeforeTool": f"^(?!({NOT_STEPS})$)",
            "AfterTool": f"^(?!({NOT_STEPS})$|{GeminiAdapter.own_tools})",
            **dict.fromkeys(["Notification", "AfterAgent", "SessionEnd"], ""),
        }
        return {
            event: installer.hook_group(
                installer.hook_command(setup, self.name, warns=event == "BeforeAgent"),
                installer.TIMEOUT_SECONDS * 1000,
                matcher,
                name=SERVER,
            )
            for event, matcher in matchers.items()
        }

    def own_files(self, setup: Setup) -> dict[Path, bytes]:
        # Trusting the whole server would also approve the tool that changes files.
        policy = (
            f'# {installer.OURS}\n[[rule]]\nmcpName = "{SERVER}"\n'
            f"toolName = {json.dumps(installer.HARMLESS_TOOLS)}\n"
            'decision = "allow"\npriority = 100\n'
        )
        rules = self.folder(setup) / "policies" / f"{SERVER}.toml"
        return super().own_files(setup) | {rules: policy.encode()}

    def install(self, setup: Setup) -> DesiredFiles:
        settings = JsonFile(self.folder(setup) / "settings.json")
        installer.set_hooks(settings, self._groups(setup))
        for key, value in installer.server_entry(setup, self.name).items():
            settings.set(["mcpServers", SERVER, key], value)
        return self.wiring(setup, settings, wired=True)

    def uninstall(self, setup: Setup) -> DesiredFiles:
        settings = JsonFile(self.folder(setup) / "settings.json")
        installer.set_hooks(settings, {})
        settings.remove(["mcpServers", SERVER])
        return self.wiring(setup, settings, wired=False)

    def problems(self, setup: Setup) -> list[str]:
        settings = JsonFile(self.folder(setup) / "settings.json")
        found = installer.unreadable(settings, self.title, comments=True, mark=False)
        disabled = dig(settings.get(["hooksConfig"]), "disabled", kind=list) or []
        if settings.get(["hooksConfig", "enabled"]) is False or SERVER in disabled:
            found.append(f'"hooksConfig" in {settings.path} turns the hooks off.')
        return found


INSTALLER = GeminiInstaller()
