"""pi. It finds the shim in its `extensions` folder, so none of its settings are edited."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from backtrail.hosts.shims.host import ShimHost, ShimInstaller, host_folder, skill_files
from backtrail.hosts.shims.protocol import Usage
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


class _Installer(ShimInstaller):
    name = "pi"
    title = "pi"

    def folder(self, setup: Setup) -> Path:
        return host_folder(setup, "PI_CODING_AGENT_DIR", "~/.pi/agent")

    def install(self, setup: Setup) -> Wiring:
        folder = self.folder(setup) / "extensions" / "backtrail"
        return Wiring(HOST.files(folder, setup) | skill_files(folder))


INSTALLER = _Installer()
