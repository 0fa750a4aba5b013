"""pi. It finds the shim in its `extensions` folder, so none of its settings are edited."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from backtrail.hosts.protocol import Usage
from backtrail.hosts.shimhost import SKILL, ShimHost, host_folder
from backtrail.hosts.wiring import Setup, Wiring
from backtrail.memory.model import Abilities

_RESERVED_TOKENS = 16_384


def _path(given: Mapping[str, Any]) -> list[str]:
    path = given.get("path")
    if not isinstance(path, str):
        return []
    if path.startswith("file://"):
        return [unquote(urlsplit(path).path)]
    return [os.path.expanduser(path) if path.startswith("~/") else path]


def _compacts_at(usage: Usage) -> float:
    settings = usage.compaction | usage.compaction.get("modelOverrides", {}).get(usage.model, {})
    reserved: int = settings.get("reserveTokens", _RESERVED_TOKENS)
    return usage.window - reserved if settings.get("enabled", True) else usage.window


HOST = ShimHost(
    name="pi",
    abilities=Abilities(can_compact=True),
    # The calls that `codemode` makes are reported one by one.
    harmless=frozenset({"read", "grep", "find", "ls", "tool_search", "codemode"}),
    edits={"edit": _path, "write": _path},
    compacts_at=_compacts_at,
)


class _Installer:
    name = "pi"
    title = "pi"

    def _folder(self, setup: Setup) -> Path:
        return host_folder(setup, "PI_CODING_AGENT_DIR", "~/.pi/agent")

    def is_present(self, setup: Setup) -> bool:
        return self._folder(setup).is_dir() or setup.has_program("pi")

    def install(self, setup: Setup) -> Wiring:
        folder = self._folder(setup) / "extensions" / "backtrail"
        files = HOST.files(folder, setup)
        files[folder / "skills" / SKILL.parent.name / SKILL.name] = SKILL.read_bytes()
        return Wiring(files, ("Restart any pi that is running.",))

    def uninstall(self, setup: Setup) -> Wiring:
        return Wiring(dict.fromkeys(self.install(setup).files))

    def problems(self, setup: Setup) -> list[str]:
        return []


INSTALLER = _Installer()
