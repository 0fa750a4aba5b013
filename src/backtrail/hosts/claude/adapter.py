"""Translates Claude Code's hooks into the common events."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace

from backtrail.hosts import events
from backtrail.hosts.claude.dialog_watch import DialogWatch, status_in
from backtrail.hosts.claude.skill_commands import commands_in_skill
from backtrail.hosts.cursor.adapter import CursorAdapter
from backtrail.hosts.events import Event, Reply
from backtrail.hosts.guard import GuardAction
from backtrail.hosts.hooks.adapter import ForeignEventError, HookAdapter, HookRun
from backtrail.hosts.transcript import (
    LAST_STEP_BYTES,
    REWIND_BYTES,
    backwards,
    dig,
    latest,
    parse,
    time_of,
)
from backtrail.record.model import Outcome
from backtrail.store.steps import Transcript

# An agent's own steps are reported, and a question would own what the user does meanwhile.
NOT_STEPS = (
    "Read|Glob|Grep|LSP|WebFetch|WebSearch|ToolSearch|TodoWrite|Agent|Workflow|ListAgents"
    "|Task[A-Za-z]*|Cron[A-Za-z]*|SendMessage|ScheduleWakeup|ReportFindings|AskUserQuestion"
    "|EnterPlanMode|ExitPlanMode|ListMcpResourcesTool|ReadMcpResourceTool"
)
_PATH_ARGUMENT = {
    "Write": "file_path",
    "Edit": "file_path",
    "MultiEdit": "file_path",
    "NotebookEdit": "notebook_path",
}
_COUNTED = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_RESERVED_TOKENS = 33_000
"""It compacts when about this much of the window is left."""
_HEADLESS = {"-p", "--print", "--output-format"}
_INTERRUPTED = rb'"text":"\[Request interrupted by user'
_SKILL = "Skill"
_watches: dict[str, DialogWatch] = {}
"""By session."""


class ClaudeAdapter(HookAdapter):
    @classmethod
    def for_event(cls, request: HookRun, hook: dict[str, Any]) -> type[HookAdapter]:
        # Copilot CLI runs a project's hooks, and in the home folder those are the user's.
        if "timestamp" in hook and b"COPILOT_PROJECT_DIR" in (request.environment or {}):
            raise ForeignEventError
        return CursorAdapter if "cursor_version" in hook else cls

    def events(self) -> Iterator[Event]:
        window = dig(self.hook, "context_window", "context_window_size", kind=int)
        if window and not self.agent:
            self.state.window = window
        is_step = not self.is_own_tool and not re.fullmatch(NOT_STEPS, self.tool)
        if self.tool == _SKILL:
            is_step = bool(self._commands_in(self.text("tool_input", "skill")))
        if self.state.running and not self.agent:
            # Nothing reports that the commands of a skill which the user typed have ended.
            self.state.running = ()
            yield events.StepEnded(_SKILL)
        match self.event:
            case "SessionStart" if self.agent:
                yield events.BriefingWanted()
            case "SessionStart":
                source = self.text("source")
                yield events.SessionStarted(self._parent() if source == "fork" else None)
                if source == "compact":
                    yield events.Compacted()
                else:
                    self._watch_dialogs()
                if source == "resume" and "--resume-session-at" in self.request.flags():
                    yield events.RewindSuspected()
                yield events.MessagesWanted(with_block=True)
            case "UserPromptSubmit":
                prompt = self.text("prompt")
                # A background task's report is not the user's, and continues their last turn.
                if not prompt.startswith("<task-notification>"):
                    if self._watch_dialogs():
                        yield events.RewindSuspected()
                    yield events.TurnStarted(prompt)
                    yield from self._usage()
                    yield events.MessagesWanted(prompt, with_block=True)
                    yield from self._typed_skill(prompt)
            case "PreToolUse" if is_step:
                yield self._step()
            case "PostToolUse" | "PostToolUseFailure" if is_step:
                yield events.StepEnded(self.text("tool_use_id"), self._outcome())
                if not self.agent:
                    yield from self._usage()
                    yield events.MessagesWanted(with_block=True)
            case "PostToolBatch" if not self.agent:
                yield events.HooksEnded()
            case "SubagentStart":
                yield events.AgentStarted(self.agent)
                yield events.BriefingWanted()
            case "Stop" | "StopFailure":
                yield events.TurnEnded()
            case "SessionEnd":
                self._end_watch()
                yield from self.end_session()

    def output(self, reply: Reply) -> dict[str, Any]:
        if self.event == "PreToolUse" and self.is_own_tool:
            return {"updatedInput": self.stamped_input()}
        return super().output(reply)

    @classmethod
    def means(cls, request: HookRun, hook: dict[str, Any]) -> GuardAction:
        """With nobody to answer, it would take a question for a refusal."""
        flags = request.flags()
        is_headless = flags & _HEADLESS and "--permission-prompt-tool" not in flags
        never_asks = hook.get("permission_mode") == "dontAsk"
        return "refuse" if is_headless or never_asks else "ask"

    def _end_watch(self) -> bool:
        watch = _watches.pop(self.session, None)
        return watch is not None and watch.end()

    def _watch_dialogs(self) -> bool:
        """Starts anew. Returns whether the user may have opened one since the last start."""
        saw_none = self._end_watch()
        status = Path(self.transcript).parent.parent.parent / f"sessions/{self.request.pid}.json"
        if status_in(status).get("entrypoint") != "cli":
            return False
        _watches[self.session] = DialogWatch(status)
        return not saw_none

    def _parent(self) -> str | None:
        """`/branch` notes it in the transcript; `--fork-session` only on the command line."""
        if copied := latest(self.transcript, '"forkedFrom":'):
            return cast(str | None, dig(copied, "forkedFrom", "sessionId"))
        words = set(self.request.command_line())
        own = [s.name for s in self.workspace.history.sessions() if s.host == "claude"]
        if {"-c", "--continue"} & words:
            return next((name for name in own if name != self.session), None)
        return next((name for name in own if {name, f"--resume={name}"} & words), None)

    @property
    def _agents_transcript(self) -> str:
        if not self.agent:
            return self.transcript
        return f"{self.transcript.removesuffix('.jsonl')}/subagents/agent-{self.agent}.jsonl"

    def _commands_in(self, skill: str) -> str:
        return commands_in_skill(skill, self.text("cwd"), self.transcript)

    def _typed_skill(self, prompt: str) -> Iterator[Event]:
        if prompt.startswith("/") and (commands := self._commands_in(prompt.split()[0])):
            self.state.running = (_SKILL,)
            transcript = Transcript(os.fsencode(self.transcript), interrupted=_INTERRUPTED)
            # The answer to a prompt can neither ask about a command nor refuse it.
            yield replace(self.step(_SKILL, transcript, (), commands), means=lambda: "warn")

    def _step(self) -> Event:
        key = self.text("tool_use_id")
        id = re.escape(key.encode())
        result = b'"tool_use_id":"%s"' % id
        transcript = Transcript(
            os.fsencode(self._agents_transcript),
            interrupted=result + rb'.*"toolDenialKind":|' + _INTERRUPTED,
            denied=result + rb'.*("toolDenialBeforeRun":true|Decision":\{"decision":"reject")',
            started=b'"type":"call-started".*"toolUseId":"%s"' % id,
        )
        path = self.text("tool_input", _PATH_ARGUMENT.get(self.tool, ""))
        is_shell = not self.tool.startswith("mcp__")
        command = self.text("tool_input", "command") if is_shell else ""
        if self.tool == _SKILL:
            command = self._commands_in(self.text("tool_input", "skill"))
        return self.step(key, transcript, (path,), command)

    def _outcome(self) -> Outcome:
        error = self.text("error")
        code = re.match(r"Exit code (\d{1,3})", error)
        output = [self.text("tool_response", stream) for stream in ("stdout", "stderr")]
        key = self.text("tool_use_id")
        # The call's own record comes before its start, so the search can end there.
        start = latest(
            self._agents_transcript,
            '"type":"call-started"',
            f'"toolUseId":"{key}"',
            until=f'"id":"{key}"'.encode(),
            limit=LAST_STEP_BYTES,
        )
        return Outcome(
            status=int(code[1]) if code else int(self.event == "PostToolUseFailure"),
            output="\n".join(filter(None, [error, *output])),
            started=time_of(start),
        )

    def _usage(self) -> Iterator[Event]:
        boundary = b'"subtype":"compact_boundary"'
        record = latest(self.transcript, '"type":"assistant"', '"usage":', until=boundary)
        tokens = sum(dig(record, "message", "usage", name, kind=int) or 0 for name in _COUNTED)
        if tokens and (window := self.state.window):
            yield events.UsageReported(tokens, window, max(window - _RESERVED_TOKENS, window // 2))

    def rewound(self) -> tuple[float, float] | None:
        """A rewind shows only in the next prompt's record, which skips its elder siblings."""
        prompt = self.text("prompt_id")
        if self.agent or self.event == "UserPromptSubmit" or prompt in ("", self.state.examined):
            return None
        lines = backwards(self.transcript, REWIND_BYTES)
        newest = next((parse(line) for line in lines if _is_prompt(line)), {})
        is_written = newest.get("promptId") == prompt
        # The transcript lags a little, so a turn's first hook may have to leave it to the second.
        if is_written or self.event.startswith("PostToolUse"):
            self.state.examined = prompt
        if not is_written:
            return None
        parent = f'"uuid":"{newest.get("parentUuid")}"'.encode()
        since = None
        for line in lines:
            if parent in line:
                break
            if _is_prompt(line):
                since = time_of(parse(line))
        else:
            since = None if newest.get("parentUuid") else since
        return (since, until) if since and (until := time_of(newest)) else None


def _is_prompt(line: bytes) -> bool:
    return b'"turnOrigin":' in line and b'"type":"user"' in line


ADAPTER = ClaudeAdapter
