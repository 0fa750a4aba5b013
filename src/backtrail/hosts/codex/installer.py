"""Installs Backtrail in Codex CLI."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from backtrail.hosts import tools
from backtrail.hosts.codex.adapter import STEPS
from backtrail.hosts.hooks import installer
from backtrail.hosts.hooks.adapter import SERVER
from backtrail.hosts.install.installer import DesiredFiles, Setup
from backtrail.hosts.install.json_file import JsonFile
from backtrail.hosts.install.toml_file import TomlFile
from backtrail.hosts.transcript import dig

_SERVER = ("mcp_servers", SERVER)


class CodexInstaller(installer.HookInstaller):
    name = "codex"
    title = "Codex"

    def folder(self, setup: Setup) -> Path:
        return setup.folder("CODEX_HOME", setup.places.user_home / ".codex")

    def _files(self, setup: Setup) -> tuple[JsonFile, TomlFile]:
        folder = self.folder(setup)
        return JsonFile(folder / "hooks.json"), TomlFile(folder / "config.toml")

    def _groups(self, setup: Setup) -> dict[str, dict[str, Any]]:
        names = "SessionStart UserPromptSubmit SubagentStart PreToolUse PostToolUse Stop"
        timeouts = dict.fromkeys(names.split(), installer.TIMEOUT_SECONDS)
        return {
            event: installer.hook_group(
                installer.hook_command(setup, self.name, warns=event == "UserPromptSubmit"),
                timeout,
                STEPS if event.endswith("ToolUse") else "",
            )
            for event, timeout in (timeouts | {"Interrupt": 3, "SessionEnd": 3}).items()
        }

    def install(self, setup: Setup) -> DesiredFiles:
        hooks, config = self._files(setup)
        installer.set_hooks(hooks, self._groups(setup))
        entry = installer.server_entry(setup, self.name) | {"env_vars": ["BACKTRAIL_SERVICE"]}
        for key, value in entry.items():
            config.set([*_SERVER, key], value)
        modes = dict.fromkeys(installer.HARMLESS_TOOLS, "approve") | {tools.APPLY: "prompt"}
        for name, mode in modes.items():
            # What the user has chosen since stays.
            if config.get([*_SERVER, "tools", name, "approval_mode"]) is None:
                config.set([*_SERVER, "tools", name, "approval_mode"], mode)
        return self.wiring(setup, hooks, config, wired=True)

    def uninstall(self, setup: Setup) -> DesiredFiles:
        hooks, config = self._files(setup)
        installer.set_hooks(hooks, {})
        config.remove(_SERVER)
        return self.wiring(setup, hooks, config, wired=False)

    def problems(self, setup: Setup) -> list[str]:
        hooks, config = self._files(setup)
        found = installer.unreadable(hooks, self.title, comments=False, mark=False)
        if config.get(["features", "hooks"]) is False:
            found.append(f"`hooks = false` in {config.path} turns the hooks off.")
        if not all(
            _is_trusted(hooks, config, event, group) for event, group in self._groups(setup).items()
        ):
            found.append(
                "Codex skips hooks until you trust them. Start `codex`, and approve Backtrail's "
                "in the review that it offers, or with /hooks."
            )
        return found


def _is_trusted(hooks: JsonFile, config: TomlFile, event: str, group: dict[str, Any]) -> bool:
    """Codex keeps a hash of each approved hook under the hook's place in the file."""
    label = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", event).lower()
    present = hooks.get(["hooks", event], [])
    place = f"{label}:{present.index(group) if group in present else -1}:0"
    identity = group | {"event_name": label, "hooks": [group["hooks"][0] | {"async": False}]}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    wanted = f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"
    return any(
        dig(state, "trusted_hash") == wanted and state.get("enabled") is not False
        for path in (hooks.path, hooks.path.parent.resolve() / hooks.path.name)
        for state in [config.get(["hooks", "state", f"{path}:{place}"])]
    )


INSTALLER = CodexInstaller()
