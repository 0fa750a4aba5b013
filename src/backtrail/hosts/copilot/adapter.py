"""Translates GitHub Copilot CLI's hooks into the common events."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backtrail.hosts import events, tools
from backtrail.hosts.copilot.reader import edited_paths, shell_result
from backtrail.hosts.events import Event, Reply
from backtrail.hosts.guard import GuardAction
from backtrail.hosts.hooks.adapter import SERVER, HookAdapter, HookRun, digest
from backtrail.hosts.transcript import REWIND_BYTES, backwards, dig, latest, parse, time_of
from backtrail.record.model import Outcome
from backtrail.store.steps import Transcript

_NOT_STEPS = (
    "Read|Glob|Grep|WebFetch|WebSearch|AskUserQuestion|TodoWrite|Agent|skill|lsp|report_intent"
    "|sql|session_store_sql|(read|list|stop)_(bash|powershell)|(read|write)_agent|list_agents"
    "|exit_plan_mode|task_complete|tool_search.*|fetch_copilot_cli_documentation"
)
_SKILL = re.compile(r'The user explicitly invoked the "(/[^"\n]+)" skill\.')
_PLAN = re.compile(r"(?s)\A\[\[PLAN\]\] (?:I want to create .*?\n\nMy request: )?")
_ABOUT_CALLS = (b'{"type":"permission.completed"', b'{"type":"tool.execution_start"')
_COMPACTS_AT = 0.8
_RECENT_SESSIONS = 10


class CopilotAdapter(HookAdapter):
    own_tools = f"{SERVER}-"
    windows_shell = "powershell"

    @classmethod
    def normalised(cls, request: HookRun, hook: dict[str, Any]) -> dict[str, Any]:
        config = (request.variables() or {}).get("COPILOT_HOME") or Path.home() / ".copilot"
        sessions = Path(config, "session-state")
        session = dig(hook, "session_id") or ""
        if re.fullmatch(r"[\w-]+", parent := dig(hook, "parent_agent_id") or ""):
            session = _session_of(parent, sessions)
        prompt = _PLAN.sub("", dig(hook, "prompt") or "")
        if skill := _SKILL.match(prompt):
            words = prompt.partition("\nARGUMENTS: ")[2].removesuffix("</skill-context>")
            prompt = f"{skill[1]} {words}".strip()
        transcript = str(sessions / session / "events.jsonl")
        return hook | {"session_id": session, "transcript_path": transcript, "prompt": prompt}

    @classmethod
    def encode(cls, answer: dict[str, Any]) -> str:
        """What the user is to see comes first, as a line of progress."""
        output = answer.pop("hookSpecificOutput", {})
        message = answer.pop("systemMessage", "")
        lines = [message and {"type": "progress", "message": message}, answer | output]
        return "".join(f"{json.dumps(line)}\n" for line in lines if line)

    def events(self) -> Iterator[Event]:
        is_step = not self.is_own_tool and not re.fullmatch(_NOT_STEPS, self.tool)
        is_after_tool = self.event.startswith("PostToolUse")
        yield from self._denials()
        match self.event:
            case "SessionStart":
                yield events.SessionStarted(self._parent())
            case "UserPromptSubmit" if self.agent:
                yield events.AgentStarted(self.agent)
                yield events.BriefingWanted()
            # A background task's report is not the user's, and continues their last turn.
            case "UserPromptSubmit" if not self.text("prompt").startswith("<system_notification>"):
                self.state.begun = {}
                yield events.TurnStarted(self.text("prompt"))
                yield from self._memory(self.text("prompt"))
            case "PreToolUse" if is_step:
                self.state.begun = {**self.state.begun, self._key: self.request.sent}
                yield self._step()
            case _ if is_after_tool:
                if is_step:
                    yield self._end(self._key, self._outcome())
                if not self.agent:
                    yield from self._memory()
            case "PreCompact" if not self.agent:
                self.state.compacting = time_of(self.hook) or self.request.sent
            case "Stop" if not self.agent:
                # A denial may have yet to reach the transcript.
                yield events.TurnEnded(interrupted=bool(self.state.begun))
            case "SessionEnd":
                yield from self.end_session()

    def output(self, reply: Reply) -> dict[str, Any]:
        if self.event != "PreToolUse" or not self.is_own_tool:
            return super().output(reply)
        # It has no setting that approves a tool in every folder.
        is_harmless = self.tool != self.own_tools + tools.APPLY
        approval = {"permissionDecision": "allow"} if is_harmless else {}
        return {"modifiedArgs": self.stamped_input(), **approval}

    def withhold(self, text: str) -> dict[str, Any]:
        """It shows the text as Markdown."""
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        return {"handled": True, "responseContent": f"{fence}text\n{text}\n{fence}"}

    @classmethod
    def means(cls, request: HookRun, hook: dict[str, Any]) -> GuardAction:
        """With nobody to answer, it would take a question for a refusal."""
        is_alone = "--autopilot" in request.flags()
        return "ask" if request.is_interactive() and not is_alone else "refuse"

    def _parent(self) -> str | None:
        if self.text("source") != "resume":
            return None
        fork = latest(self.transcript, '"infoType":"fork"', until=b'{"type":"user.message"')
        ids = re.findall(r"\(([0-9a-f-]{36})\)", dig(fork, "data", "message") or "")
        return ids[-2] if len(ids) > 1 and ids[-1] == self.session else None

    @property
    def is_own_tool(self) -> bool:
        """Another server's name may begin as ours does, and its tools must not be approved."""
        return any(self.tool == self.own_tools + tool.name for tool in tools.TOOLS)

    @property
    def _key(self) -> str:
        """Hooks are not told a call's id."""
        return digest(self.hook.get("tool_input"))

    def _step(self) -> Event:
        transcript = Transcript(os.fsencode(self.transcript), interrupted=rb'^\{"type":"abort"')
        if self.tool in ("Write", "Edit"):
            return self.step(self._key, transcript, edited_paths(self.hook.get("tool_input")))
        command = self.text("tool_input", "command") if self.tool == "Bash" else ""
        return self.step(self._key, transcript, (), command)

    def _end(self, key: str, outcome: Outcome) -> Event:
        self.state.begun = {other: at for other, at in self.state.begun.items() if other != key}
        return events.StepEnded(key, outcome)

    def _permission(self, key: str) -> dict[str, Any]:
        """The record of the user's answer about a running call, if they were asked."""
        begun, answers = self.state.begun.get(key, 0), {}
        for line in backwards(self.transcript) if begun else ():
            if not line.startswith(_ABOUT_CALLS):
                continue
            record = parse(line)
            id, is_later = dig(record, "data", "toolCallId"), (time_of(record) or 0) > begun
            if is_later and record.get("type") == "permission.completed":
                answers[id] = record
            elif id in answers and digest(dig(record, "data", "arguments", kind=object)) == key:
                return answers[id]
            elif not (is_later or answers):
                break
        return {}

    def _denials(self) -> Iterator[Event]:
        """No hook reports them."""
        for key in self.state.begun:
            kind = dig(self._permission(key), "data", "result", "kind") or ""
            if kind.startswith(("denied", "cancelled")):
                yield self._end(key, Outcome(denied=True))

    def _outcome(self) -> Outcome:
        error = self.text("error")
        output, status = shell_result(self.text("tool_result", "text_result_for_llm"))
        started = time_of(self._permission(self._key))
        return Outcome(status=1 if error else status, output=error or output, started=started)

    def _memory(self, prompt: str = "") -> Iterator[Event]:
        ended = '{"type":"session.compaction_complete"'
        if self.state.compacting:
            # It compacts in the background, and no hook follows.
            record = latest(self.transcript, ended, until=b'{"type":"session.compaction_start"')
            if (time_of(record) or 0) >= self.state.compacting:
                self.state.compacting = 0
                if dig(record, "data", "success", kind=bool):
                    yield events.Compacted()
        marks = '{"type":"session.usage_record"', '"interactionType":"conversation-agent"'
        usage = dig(
            latest(self.transcript, *marks, until=ended.encode()), "data", "usage", kind=dict
        )
        tokens, window = (dig(usage, name, kind=int) for name in ("inputTokens", "maxPromptTokens"))
        if tokens and window:
            yield events.UsageReported(tokens, window, int(window * _COMPACTS_AT))
        yield events.MessagesWanted(prompt, with_block=True)

    def rewound(self) -> tuple[float, float] | None:
        """A rewind cuts the transcript short and adds a remark, which follows the last prompt."""
        if self.event != self.prompt_event or self.agent:
            return None
        rewind: dict[str, Any] = {}
        for line in backwards(self.transcript, REWIND_BYTES):
            if line.startswith(b'{"type":"session.info"') and b'"infoType":"rewind"' in line:
                rewind = rewind or parse(line)
            elif line.startswith((b'{"type":"user.message"', b'{"type":"session.start"')):
                since, until = time_of(parse(line)), time_of(rewind)
                return (since, until) if since and until else None
        return None


def _session_of(parent: str, sessions: Path) -> str:
    """A sub-agent's parent is the session, or another sub-agent that a session has started."""
    if os.path.isdir(sessions / parent):
        return parent
    recent = sorted(sessions.glob("*/events.jsonl"), key=os.path.getmtime)[-_RECENT_SESSIONS:]
    mark = f'"agentId":{json.dumps(parent)}'
    return next((path.parent.name for path in recent if latest(str(path), mark)), parent)


ADAPTER = CopilotAdapter
