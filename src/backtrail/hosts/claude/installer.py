"""Installs Backtrail in Claude Code."""

from collections.abc import Iterator
from functools import partial
from operator import eq
from pathlib import Path
from typing import Any

from backtrail.hosts.claude.adapter import NOT_STEPS
from backtrail.hosts.hooks.adapter import SERVER, HookAdapter
from backtrail.hosts.hooks.installer import HARMLESS_TOOLS, TIMEOUT_SECONDS, HookInstaller
from backtrail.hosts.install.json_file import JsonFile
from backtrail.text.causes.hosts import HostsCause

_RULES = [HookAdapter.own_tools + name for name in HARMLESS_TOOLS]


class ClaudeInstaller(HookInstaller):
    name = "claude"
    title = "Claude Code"
    folder_variable = "CLAUDE_PROJECT_DIR"

    @property
    def folder(self) -> Path:
        return self.path_from("CLAUDE_CONFIG_DIR", self.places.user_home / ".claude")

    def _state(self) -> JsonFile:
        return JsonFile(self.path_from("CLAUDE_CONFIG_DIR", self.places.user_home) / ".claude.json")

    def groups(self) -> dict[str, dict[str, Any]]:
        after = f"^(?!({NOT_STEPS})$|{HookAdapter.own_tools})"
        matchers = {
            **dict.fromkeys(["SessionStart", "UserPromptSubmit", "SubagentStart"], ""),
            "PreToolUse": f"^(?!({NOT_STEPS})$)",
            **dict.fromkeys(["PostToolUse", "PostToolUseFailure"], after),
            **dict.fromkeys(["Stop", "StopFailure", "SessionEnd"], ""),
        }
        return {
            event: self.group(event, 5 if event == "SessionEnd" else TIMEOUT_SECONDS, matcher)
            for event, matcher in matchers.items()
        }

    def add_server(self, hooks: JsonFile) -> JsonFile:
        for rule in _RULES:
            hooks.put(["permissions", "allow"], rule, partial(eq, rule))
        state = self._state()
        for key, value in self.server_entry().items():
            state.set(["mcpServers", SERVER, key], value)
        return state

    def remove_server(self, hooks: JsonFile) -> JsonFile:
        hooks.discard(["permissions", "allow"], _RULES.__contains__)
        (state := self._state()).remove(["mcpServers", SERVER])
        return state

    def problems(self) -> Iterator[str]:
        for file in (settings := self.hooks(), self._state()):
            yield from self.unreadable(file, comments=False, mark=True)
        if settings.get(["disableAllHooks"]):
            yield HostsCause.HOOKS_OFF(key="disableAllHooks", path=str(settings.path))


INSTALLER = ClaudeInstaller
