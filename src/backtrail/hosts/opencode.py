"""OpenCode. It finds the shim in its `plugins` folder, so none of its settings are edited."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from backtrail.hosts.protocol import Usage
from backtrail.hosts.shimhost import SKILL, ShimHost
from backtrail.hosts.wiring import Setup, Wiring
from backtrail.memory.model import Abilities

_MOST_OUTPUT = 32_000
_MOST_RESERVED = 20_000
_PATCHED = re.compile(r"^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.+)$", re.MULTILINE)
_HARMLESS = """
    read glob grep list lsp skill question todowrite webfetch websearch plan_exit invalid task
    list_mcp_resources list_mcp_resource_templates read_mcp_resource
"""
_LOADER = b'export { Backtrail } from "../backtrail/index.js";\n'


def _patched(given: Mapping[str, Any]) -> list[str]:
    return [path.strip() for path in _PATCHED.findall(str(given.get("patchText")))]


def _compacts_at(usage: Usage) -> float:
    if usage.compaction.get("auto") is False:
        return usage.window
    output = min(usage.output or _MOST_OUTPUT, _MOST_OUTPUT)
    reserved: int = usage.compaction.get("reserved", min(_MOST_RESERVED, output))
    return usage.input - reserved if usage.input else usage.window - output


HOST = ShimHost(
    name="opencode",
    abilities=Abilities(),
    harmless=frozenset(_HARMLESS.split()),
    edits={
        "write": lambda given: [given.get("filePath")],
        "edit": lambda given: [given.get("filePath")],
        "apply_patch": _patched,
    },
    compacts_at=_compacts_at,
    extras={
        # Titles and summaries are written without the note.
        "sidePrompts": ["You are a title generator", "You are a context summarization agent"],
        # OpenCode sends every command to the model.
        "afterCommand": "That is the output of the user's /rollback command, which they can see. "
        "It is not a task. Call no tool, and reply with the one word OK.",
    },
)


class _Installer:
    name = "opencode"
    title = "OpenCode"

    def _folder(self, setup: Setup) -> Path:
        return setup.places.user_config / "opencode"

    def is_present(self, setup: Setup) -> bool:
        return self._folder(setup).is_dir() or setup.has_program("opencode")

    def install(self, setup: Setup) -> Wiring:
        folder = self._folder(setup)
        files = HOST.files(folder / "backtrail", setup)
        files[folder / "backtrail" / "skills" / SKILL.parent.name / SKILL.name] = SKILL.read_bytes()
        files[folder / "plugins" / "backtrail.js"] = _LOADER
        return Wiring(files, ("Restart any OpenCode that is running.",))

    def uninstall(self, setup: Setup) -> Wiring:
        return Wiring(dict.fromkeys(self.install(setup).files))

    def problems(self, setup: Setup) -> list[str]:
        return []


INSTALLER = _Installer()
