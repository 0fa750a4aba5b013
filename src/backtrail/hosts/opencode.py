"""OpenCode. It finds the shim in its `plugins` folder, so none of its settings are edited."""

from pathlib import Path

from backtrail.hosts import tools
from backtrail.hosts.patches import patched_paths
from backtrail.hosts.shims.host import ShimHost, ShimInstaller, skill_files
from backtrail.hosts.shims.protocol import Usage
from backtrail.hosts.wiring import Setup, Wiring
from backtrail.memory import tools as memory_tools
from backtrail.memory.model import Abilities

_MOST_OUTPUT = 32_000
_MOST_RESERVED = 20_000
_HARMLESS = """
    read glob grep list lsp skill question todowrite webfetch websearch plan_exit invalid task
    list_mcp_resources list_mcp_resource_templates read_mcp_resource
"""
_LOADER = b'export { Backtrail } from "../backtrail/index.js";\n'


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
        "apply_patch": lambda given: patched_paths(str(given.get("patchText"))),
    },
    compacts_at=_compacts_at,
    tools=(*memory_tools.TOOLS, *tools.TOOLS),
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


class _Installer(ShimInstaller):
    name = "opencode"
    title = "OpenCode"

    def folder(self, setup: Setup) -> Path:
        return setup.places.user_config / "opencode"

    def install(self, setup: Setup) -> Wiring:
        folder = self.folder(setup)
        files = HOST.files(folder / "backtrail", setup) | skill_files(folder / "backtrail")
        files[folder / "plugins" / "backtrail.js"] = _LOADER
        return Wiring(files)


INSTALLER = _Installer()
