"""Installs Backtrail in Codex CLI."""

import hashlib
import json
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from backtrail.hosts import tools
from backtrail.hosts.codex.adapter import STEPS
from backtrail.hosts.hooks.adapter import SERVER
from backtrail.hosts.hooks.installer import (
    HARMLESS_TOOLS,
    TIMEOUT_SECONDS,
    HookInstaller,
    handlers_in,
)
from backtrail.hosts.install.json_file import JsonFile
from backtrail.hosts.install.layers import Layers
from backtrail.hosts.install.toml_file import TomlFile
from backtrail.hosts.transcript import dig
from backtrail.text.causes.hosts import HostsCause


class CodexInstaller(HookInstaller):
    name = "codex"
    title = "Codex"
    hooks_file = "hooks.json"
    server_key = ("mcp_servers", SERVER)
    server_options: ClassVar[Mapping[str, Any]] = {"env_vars": ["BACKTRAIL_SERVICE"]}
    system_folder = Path("C:/ProgramData/OpenAI/Codex" if sys.platform == "win32" else "/etc/codex")

    @property
    def folder(self) -> Path:
        return self.path_from("CODEX_HOME", self.places.user_home / ".codex")

    def _config(self) -> TomlFile:
        return TomlFile(self.folder / "config.toml")

    def groups(self) -> dict[str, dict[str, Any]]:
        names = "SessionStart UserPromptSubmit SubagentStart PreToolUse PostToolUse Stop"
        timeouts = dict.fromkeys(names.split(), TIMEOUT_SECONDS)
        return {
            event: self.group(event, timeout, STEPS if event.endswith("ToolUse") else "")
            for event, timeout in (timeouts | {"Interrupt": 3, "SessionEnd": 3}).items()
        }

    def servers(self, hooks: JsonFile) -> TomlFile:
        return self._config()

    def add_server(self, hooks: JsonFile) -> JsonFile | TomlFile:
        config = super().add_server(hooks)
        modes = dict.fromkeys(HARMLESS_TOOLS, "approve") | {tools.APPLY: "prompt"}
        for name, mode in modes.items():
            # What the user has chosen since stays.
            if config.get(key := [*self.server_key, "tools", name, "approval_mode"]) is None:
                config.set(key, mode)
        return config

    def _layers(self) -> Layers:
        config, system = self._config(), self.system_folder
        # It reads a project's settings only where the user trusts the project.
        trust = [config.get(["projects", str(f), "trust_level"]) for f in self.project_folders]
        folders = self.project_folders if "trusted" in trust else []
        project = [folder / ".codex" / "config.toml" for folder in folders]
        enforced = [system / "managed_config.toml", system / "requirements.toml"]
        return Layers(TomlFile, [system / "config.toml", config.path, *project, *enforced])

    def notes(self) -> Iterator[str]:
        value, key, path = self._layers().effective(f"mcp_servers.{SERVER}.enabled")
        if value is False:
            yield HostsCause.SERVER_OFF(key=key, path=path)

    def problems(self) -> Iterator[str]:
        hooks, config = self.hooks(), self._config()
        yield from self.unreadable(hooks, comments=False, mark=False)
        if any(dig(handler, "type") == "http" for handler in handlers_in(hooks)):
            yield HostsCause.HTTP_HOOK(host=self.title, path=str(hooks.path))
        value, key, path = self._layers().effective("features.codex_hooks", "features.hooks")
        if value is False:
            yield HostsCause.HOOKS_OFF(key=key, path=path)
        requirements = Layers(TomlFile, [self.system_folder / "requirements.toml"])
        value, key, path = requirements.effective("allow_managed_hooks_only")
        if value is True:
            yield HostsCause.HOOKS_OFF(key=key, path=path)
        if not all(_is_trusted(hooks, config, *hook) for hook in self.groups().items()):
            yield HostsCause.HOOKS_UNTRUSTED()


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


INSTALLER = CodexInstaller
