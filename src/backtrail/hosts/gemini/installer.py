"""Installs Backtrail in Gemini CLI."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backtrail.hosts.gemini.adapter import NOT_STEPS, GeminiAdapter
from backtrail.hosts.hooks.adapter import SERVER
from backtrail.hosts.hooks.installer import HARMLESS_TOOLS, OURS, TIMEOUT_SECONDS, HookInstaller
from backtrail.hosts.install.json_file import JsonFile
from backtrail.hosts.transcript import dig
from backtrail.text.causes.hosts import HostsCause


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
        return super().own_files() | {rules: policy.encode()}

    def add_server(self, hooks: JsonFile) -> JsonFile:
        for key, value in self.server_entry().items():
            hooks.set(["mcpServers", SERVER, key], value)
        return hooks

    def remove_server(self, hooks: JsonFile) -> JsonFile:
        hooks.remove(["mcpServers", SERVER])
        return hooks

    def problems(self) -> Iterator[str]:
        settings = self.hooks()
        yield from self.unreadable(settings, comments=True, mark=False)
        disabled = dig(settings.get(["hooksConfig"]), "disabled", kind=list) or []
        if settings.get(["hooksConfig", "enabled"]) is False or SERVER in disabled:
            yield HostsCause.HOOKS_OFF(key="hooksConfig", path=str(settings.path))


INSTALLER = GeminiInstaller
