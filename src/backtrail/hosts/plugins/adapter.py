"""What a host with a JavaScript shim has to say about itself, and the files that it is given."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from backtrail.hosts.install.installer import Setup
from backtrail.hosts.plugins.protocol import TokenUsage, ToolStart
from backtrail.memory.model import Abilities, Tool
from backtrail.memory.tools import SKILLS, TOOLS
from backtrail.record.model import ToolCall

SKILL = SKILLS / "context-checkpoint" / "SKILL.md"
_SOURCES = Path(__file__).parent
_COMMANDS = {
    "rollback": (
        "Take back the agent's turns, or manage Backtrail",
        ["history", "redo", "enable", "workspaces", "settings", "clear", "gc"],
    ),
    "checkpoints": ("Restore the files as they were before or after a turn", ["ID"]),
}


@dataclass(frozen=True)
class PluginAdapter:
    name: str
    abilities: Abilities
    harmless: frozenset[str]
    """Tools that write nothing in a workspace themselves."""
    edits: Mapping[str, Callable[[Mapping[str, Any]], Iterable[object]]]
    """For each edit tool, the paths in its input."""
    compacts_at: Callable[[TokenUsage], float]
    tools: Sequence[Tool] = tuple(TOOLS)
    """Ours, for its model."""
    commands: tuple[str, ...] = ("rollback",)
    rewind_hint: str = ""
    """How its user rewinds the conversation, where the shim cannot."""
    extras: Mapping[str, object] = field(default_factory=dict)
    """More for its shim to read."""

    def own_tool(self, name: str) -> Tool | None:
        return next((tool for tool in self.tools if tool.name == name), None)

    def call_of(self, step: ToolStart, agent: str, deadline: float | None) -> ToolCall | None:
        """None for a tool that cannot write."""
        if step.read_only or step.tool in self.harmless or self.own_tool(step.tool):
            return None
        given = step.input if isinstance(step.input, dict) else {}
        command, folder = (given.get(name) for name in ("command", "workdir"))
        paths = None
        if step.tool in self.edits:
            named = self.edits[step.tool](given)
            paths = tuple(path for path in named if isinstance(path, str) and path)
        return ToolCall(
            tool=step.tool,
            key=f"{agent}/{step.key}" if agent else step.key,
            paths=paths,
            command=command if isinstance(command, str) and paths is None else "",
            cwd=os.path.join(step.cwd, folder) if isinstance(folder, str) else step.cwd,
            agent=agent,
            pid=step.pid,
            deadline=deadline,
        )

    def files(self, folder: Path, setup: Setup, **manifest: object) -> dict[Path, bytes | None]:
        """The shim is copied, so that the host still starts when this package is gone."""
        config = {
            "host": self.name,
            "python": setup.python,
            "home": str(setup.places.home),
            "folder": str(folder),
            "tools": msgspec.to_builtins(self.tools),
            "commands": [
                {"name": name, "description": description, "words": words}
                for name, (description, words) in _COMMANDS.items()
                if name in self.commands
            ],
            **self.extras,
        }
        package = {"name": f"{self.name}-backtrail", "type": "module", "main": "index.js"}
        return {
            folder / "package.json": f"{json.dumps(package | manifest, indent=2)}\n".encode(),
            folder / "config.js": f"export default {json.dumps(config, indent=2)};\n".encode(),
            folder / "link.js": (_SOURCES / "link.js").read_bytes(),
            folder / "index.js": (_SOURCES.parent / self.name / "plugin.js").read_bytes(),
        }
