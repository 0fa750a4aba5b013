"""Translates Qwen Code's hooks into the common events."""

import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from backtrail.hosts import events
from backtrail.hosts.events import Event, Reply
from backtrail.hosts.guard import GuardAction
from backtrail.hosts.hooks.adapter import HookAdapter, HookRun, digest, without
from backtrail.hosts.qwen.reader import EDITS, is_prompt, shell_result
from backtrail.hosts.transcript import (
    REWIND_BYTES,
    backwards,
    dig,
    latest,
    parse,
    record_at,
    time_of,
)
from backtrail.memory.model import Abilities
from backtrail.record.model import Outcome
from backtrail.shell.model import Language, language_of
from backtrail.store.steps import Transcript

NOT_STEPS = (
    "read_file|list_directory|glob|grep_search|lsp|web_fetch|web_search|zoom_image|display_image"
    "|tool_search|skill|todo_write|ask_user_question|enter_plan_mode|exit_plan_mode|agent|workflow"
    "|list_agents|send_message|create_sub_session|task_[a-z]+|team_[a-z_]+|cron_[a-z]+|loop_wakeup"
    "|[a-z]+_goal|structured_output|report_findings|read_mcp_resource"
)
_SHELLS = ("run_shell_command", "monitor")
_COMPACTS_AT, _RESERVED_TOKENS = 0.85, 33_000
"""It compacts at that share of the window, or with that much left if that comes first."""


class QwenAdapter(HookAdapter):
    abilities = Abilities(max_characters=90_000)
    warning_event = "Stop"
    before_shell = ("PreToolUse", *_SHELLS)
    folder_argument = "directory"

    def events(self) -> Iterator[Event]:
        is_step = not re.fullmatch(NOT_STEPS, self.tool)
        key = self.text("tool_call_id") or self.text("tool_use_id")
        match self.event:
            case "SessionStart":
                # Text given here goes into the system prompt, which a resumed session makes anew.
                opening = record_at(self.transcript)
                yield events.SessionStarted(dig(opening, "forkedFrom", "sessionId"))
            case "UserPromptSubmit" if prompt := self._new_prompt():
                self.state.own_calls = self.state.unbriefed = ()
                yield events.TurnStarted(prompt)
                yield from self._usage()
                yield events.MessagesWanted(prompt, with_block=True)
            case "PreToolUse" if self.is_own_tool:
                self.state.own_calls += (self._own_call,)
            case "PostToolUse" | "PostToolUseFailure" if self.is_own_tool:
                self.state.own_calls = without(self.state.own_calls, self._own_call)
            case "PreToolUse" if is_step:
                yield self._step(key)
            case "PostToolUse" | "PostToolUseFailure" if is_step:
                yield events.StepEnded(key, self._outcome())
                if self.hook.get("is_interrupt") and not self.agent:
                    yield events.TurnEnded(interrupted=True)
            case "PostToolBatch" if not self.agent:
                yield events.HooksEnded()
                yield from self._usage()
                yield events.MessagesWanted(with_block=True)
            case "PostCompact" if not self.agent:
                yield events.Compacted()
            case "SubagentStart":
                yield events.AgentStarted(self.agent)
                self.state.unbriefed += (self.agent,)
            # Text given at a sub-agent's start reaches only those whose definition asks for it.
            case "PostToolBatch" if self.agent in self.state.unbriefed:
                self.state.unbriefed = without(self.state.unbriefed, self.agent)
                yield events.BriefingWanted()
            case "Stop" | "StopFailure" if not self.agent:
                self.state.window = dig(self.hook, "context_limit", kind=int) or self.state.window
                yield events.TurnEnded()
            case "SessionEnd":
                yield from self.end_session()

    def output(self, reply: Reply) -> dict[str, Any]:
        self.warn_later(reply, self.event.startswith("PostTool"))
        ruled = [reply.ruling.text] if reply.ruling and reply.ruling.action != "ask" else []
        waiting = [*self.state.unshown, *ruled, *reply.warnings]
        is_shown = self.warns_at(self.event)
        reply.warnings, self.state.unshown = (waiting, ()) if is_shown else ([], tuple(waiting))
        return super().output(reply)

    @classmethod
    def means(cls, request: HookRun, hook: dict[str, Any]) -> GuardAction:
        """With nobody to answer, it would take a question for a refusal."""
        has_client = request.flags() & {"--acp", "--input-format"}
        return "ask" if has_client or request.is_interactive() else "refuse"

    @classmethod
    def shell_of(cls, request: HookRun, tool: str) -> Language:
        variables = {name.upper(): value for name, value in (request.variables() or {}).items()}
        is_bash = sys.platform != "win32" or re.match("MINGW|MSYS", variables.get("MSYSTEM", ""))
        return "bash" if is_bash else language_of(variables.get("COMSPEC", "cmd"))

    def _new_prompt(self) -> str:
        """The hook also runs whenever the host goes on with the same prompt."""
        id, submitted = self.text("prompt_id"), self.text("submitted_prompt")
        if self.agent or (not submitted and id and id == self.state.prompt):
            return ""
        self.state.prompt = id
        return submitted or self.text("prompt")

    @property
    def _own_call(self) -> str:
        return digest([self.tool.removeprefix(self.own_tools), self.hook.get("tool_input")])

    def _step(self, key: str) -> Event:
        result = b'"callId":"%s"' % re.escape(key.encode())
        transcript = Transcript(
            os.fsencode(self.transcript),
            interrupted=result + b',"status":"cancelled"',
            denied=result + b'.*"executionStatus":"not_started"',
        )
        command = self.text("tool_input", "command") if self.tool in _SHELLS else ""
        path = self.text("tool_input", EDITS.get(self.tool, ""))
        return self.step(key, transcript, (path,), command)

    def _outcome(self) -> Outcome:
        output, status = shell_result(
            self.text("error") or self.text("tool_response", "llmContent")
        )
        return Outcome(
            status=(status or 1) if self.event == "PostToolUseFailure" else status,
            output=output,
            started=self.began_before("duration_ms"),
        )

    def _usage(self) -> Iterator[Event]:
        boundary = b'"subtype":"chat_compression"'
        record = latest(self.transcript, '"type":"assistant"', '"usageMetadata":', until=boundary)
        tokens = dig(record, "usageMetadata", "promptTokenCount", kind=int)
        window = dig(record, "contextWindowSize", kind=int) or self.state.window
        if tokens and window:
            latest_at = window - _RESERVED_TOKENS if window > _RESERVED_TOKENS else window
            yield events.UsageReported(tokens, window, min(int(window * _COMPACTS_AT), latest_at))

    def rewound(self) -> tuple[float, float] | None:
        """A rewind appends a record that has the same parent as the first prompt to go."""
        if self.event != self.prompt_event or not self.text("prompt"):
            return None
        rewind: dict[str, Any] = {}
        for line in backwards(self.transcript, REWIND_BYTES):
            if b'"subtype":"rewind"' in line:
                # Of several in a row, the latest goes back furthest.
                rewind = rewind or parse(line)
            elif b'"type":"user"' in line and is_prompt(record := parse(line)):
                if not rewind or rewind.get("uuid") == self.state.examined:
                    break
                if record.get("parentUuid") == rewind.get("parentUuid"):
                    self.state.examined = dig(rewind, "uuid") or ""
                    since = time_of(record)
                    return (self.turn_of(since), self.request.sent) if since else None
        return None


ADAPTER = QwenAdapter
