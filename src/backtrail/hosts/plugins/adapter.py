"""What a host with a plugin has to say about itself."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from backtrail import os_path
from backtrail.hosts.plugins.protocol import ToolStart, UsageReport
from backtrail.memory.model import Abilities, ToolSpec
from backtrail.memory.tools import SKILLS, TOOLS
from backtrail.record.model import ToolCall
from backtrail.shell.model import language_of

SKILL = SKILLS / "context-checkpoint" / "SKILL.md"


@dataclass(frozen=True)
class PluginAdapter:
    name: str
    abilities: Abilities
    harmless: frozenset[str]
    """Tools that write nothing in a workspace themselves."""
    edits: Mapping[str, Callable[[Mapping[str, Any]], Iterable[object]]]
    """For each edit tool, the paths in its input."""
    compacts_at: Callable[[UsageReport], float]
    tools: Sequence[ToolSpec] = tuple(TOOLS)
    """Ours, for its model."""
    shell_of: Callable[[ToolStart], str] = attrgetter("tool")
    """The name of the shell that runs a tool's line."""
    commands: tuple[str, ...] = ("rollback",)
    rewind_hint: str = ""
    """How its user rewinds the conversation, where the plugin cannot."""
    needs_result: bool = False
    """It shows a command that says nothing as completed, even one that was cancelled."""
    extras: Mapping[str, object] = field(default_factory=dict)
    """More for its plugin to read."""

    def own_tool(self, name: str) -> ToolSpec | None:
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
            shell=language_of(self.shell_of(step)),
            cwd=os_path.join(step.cwd, folder) if isinstance(folder, str) else step.cwd,
            environment=step.environment,
            agent=agent,
            pid=step.pid,
            writer="children" if step.tool in ("bash", "shell", "pwsh", "powershell") else "caller",
            has_hooks=True,
            deadline=deadline,
        )
