"""Installs Backtrail in Claude Code."""

from functools import partial
from operator import eq
from pathlib import Path
from typing import Any

from backtrail.hosts.claude.adapter import NOT_STEPS
from backtrail.hosts.hooks import installer
from backtrail.hosts.hooks.adapter import SERVER, HookAdapter
from backtrail.hosts.install.installer import DesiredFiles, Setup
from backtrail.hosts.install.json_file import JsonFile


class ClaudeInstaller(installer.HookInstaller):
    name = "claude"
    title = "Claude Code"

    def folder(self, setup: Setup) -> Path:
        return setup.folder("CLAUDE_CONFIG_DIR", setup.places.user_home / ".claude")

    def _files(self, setup: Setup) -> tuple[JsonFile, JsonFile]:
        state = setup.folder("CLAUDE_CONFIG_DIR", setup.places.user_home) / ".claude.json"
        return JsonFile(self.folder(setup) / "settings.json"), JsonFile(state)

    def _groups(self, setup: Setup) -> dict[str, dict[str, Any]]:
        after = f"^(?!({NOT_STEPS})$|{HookAdapter.own_tools})"
        matchers = {
            **dict.fromkeys(["SessionStart", "UserPromptSubmit", "SubagentStart"], ""),
            "PreToolUse": f"^(?!({NOT_STEPS})$)",
            **dict.fromkeys(["PostToolUse", "PostToolUseFailure"], after),
            **dict.fromkeys(["Stop", "StopFailure", "SessionEnd"], ""),
        }
        return {
            event: installer.hook_group(
                installer.hook_command(
                    setup, self.name, folder="CLAUDE_PROJECT_DIR", warns=event == "UserPromptSubmit"
                ),
                5 if event == "SessionEnd" else installer.TIMEOUT_SECONDS,
                matcher,
            )
            for event, matcher in matchers.items()
        }

    def install(self, setup: Setup) -> DesiredFiles:
        settings, state = self._files(setup)
        installer.set_hooks(settings, self._groups(setup))
        for rule in _RULES:
            settings.put(["permissions", "allow"], rule, partial(eq, rule))
        for key, value in installer.server_entry(setup, self.name).items():
            state.set(["mcpServers", SERVER, key], value)
        return self.wiring(setup, settings, state, wired=True)

    def uninstall(self, setup: Setup) -> DesiredFiles:
        settings, state = self._files(setup)
        installer.set_hooks(settings, {})
        settings.discard(["permissions", "allow"], _RULES.__contains__)
        state.remove(["mcpServers", SERVER])
        return self.wiring(setup, settings, state, wired=False)

    def problems(self, setup: Setup) -> list[str]:
        files = settings, _ = self._files(setup)
        found = [
            problem
            for file in files
            for problem in installer.unreadable(file, self.title, comments=False, mark=True)
        ]
        if settings.get(["disableAllHooks"]):
            found.append(f'"disableAllHooks" in {settings.path} turns the hooks off.')
        return found


_RULES = [HookAdapter.own_tools + name for name in installer.HARMLESS_TOOLS]
INSTALLER = ClaudeInstaller()
