"""DeepSeek Harness's tools, and where it compacts."""

from collections.abc import Mapping
from typing import Any

from backtrail.hosts.plugins.adapter import SKILL, PluginAdapter
from backtrail.hosts.plugins.protocol import UsageReport
from backtrail.memory.model import Abilities
from backtrail.text.catalogue import N_

_HARMLESS = """
    read read_image glob grep lsp skill web_fetch web_search todo_write ask_user_question
    exit_plan_mode working_directory create_goal get_goal update_goal job_list job_output job_kill
    terminal_list terminal_read session_search session_trace session_event_read
    session_event_search session_event_trace
    subagent subagent_fork workflow ralph list_agents send_message interrupt_agent wait_agent report
"""


def _compacts_at(usage: UsageReport) -> float:
    policy = dict(usage.compaction)
    for own in policy.get("modelPolicies", ()):
        if f"{own.get('provider')}/{own.get('model')}" == usage.model:
            policy |= own
    if not policy.get("auto", True):
        return usage.window
    headroom: int = policy.get("headroomTokens", 65_536)
    ratio: float = policy.get("thresholdRatio", 0.8)
    return min(usage.window * ratio, usage.window - (usage.output or 0) - headroom)


def _edited_by_editor(given: Mapping[str, Any]) -> list[object]:
    return [] if given.get("command") == "view" else [given.get("path")]


def _skill() -> dict[str, str]:
    _, header, content = SKILL.read_text(encoding="utf-8").split("---\n", 2)
    return dict(line.split(": ", 1) for line in header.splitlines()) | {"content": content}


ADAPTER = PluginAdapter(
    name="dsh",
    abilities=Abilities(can_compact=True),
    # Sub-agents report their own steps.
    harmless=frozenset(_HARMLESS.split()),
    edits={
        "write": lambda given: [given.get("file_path")],
        "edit": lambda given: [given.get("file_path")],
        "str_replace_editor": _edited_by_editor,
    },
    compacts_at=_compacts_at,
    commands=("rollback", "checkpoints"),
    rewind_hint=N_("To match, rewind the conversation to"),
    needs_result=True,
    extras={"skill": _skill()},
)
