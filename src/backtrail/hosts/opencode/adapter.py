"""OpenCode's tools, and where it compacts."""

import sys

from backtrail.hosts import tools
from backtrail.hosts.apply_patch import patched_paths
from backtrail.hosts.plugins.adapter import PluginAdapter
from backtrail.hosts.plugins.protocol import ToolStart, UsageReport
from backtrail.memory.model import Abilities

_MOST_OUTPUT = 32_000
_MOST_RESERVED = 20_000
_HARMLESS = """
    read glob grep list lsp skill question todowrite webfetch websearch plan_exit invalid task
    list_mcp_resources list_mcp_resource_templates read_mcp_resource
"""


def _compacts_at(usage: UsageReport) -> float:
    if usage.compaction.get("auto") is False:
        return usage.window
    output = min(usage.output or _MOST_OUTPUT, _MOST_OUTPUT)
    reserved: int = usage.compaction.get("reserved", min(_MOST_RESERVED, output))
    return usage.input - reserved if usage.input else usage.window - output


def _shell_of(step: ToolStart) -> str:
    """Its tool is called bash, whichever shell runs the line."""
    default = "powershell" if sys.platform == "win32" else "bash"
    return (step.environment or {}).get("SHELL") or default


ADAPTER = PluginAdapter(
    name="opencode",
    abilities=Abilities(),
    harmless=frozenset(_HARMLESS.split()),
    edits={
        "write": lambda given: [given.get("filePath")],
        "edit": lambda given: [given.get("filePath")],
        "apply_patch": lambda given: patched_paths(str(given.get("patchText"))),
    },
    compacts_at=_compacts_at,
    shell_of=_shell_of,
    tools=tools.TOOLS,
    extras={
        "needsApproval": tools.APPLY,
        "unapproved": "OpenCode did not ask the user, so nothing was changed. "
        "They can roll back with /rollback.",
        # Titles and summaries are written without the note.
        "sidePrompts": ["You are a title generator", "You are a context summarization agent"],
        # OpenCode sends every command to the model.
        "afterCommand": "That is the output of the user's /rollback command, which they can see. "
        "It is not a task. Call no tool, and reply with the one word OK.",
    },
)
