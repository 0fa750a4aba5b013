"""Translates Gemini CLI's hooks into the common events."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from backtrail.hosts import events
from backtrail.hosts.events import Event, Reply
from backtrail.hosts.gemini.permission_wait import PermissionWait
from backtrail.hosts.gemini.reader import EDITS, SUMMARY_THANKS, shell_result
from backtrail.hosts.guard import GuardAction, Ruling
from backtrail.hosts.hooks.adapter import SERVER, START_MARGIN_SECONDS, HookAdapter, HookRun, digest
from backtrail.hosts.transcript import REWIND_BYTES, backwards, dig, latest, parse, time_of
from backtrail.memory.model import Abilities
from backtrail.record.model import Outcome
from backtrail.store.steps import Transcript
from backtrail.text.catalogue import _

NOT_STEPS = (
    "read_file|read_many_files|list_directory|glob|grep_search|web_fetch|google_web_search"
    "|update_topic|write_todos|tracker_[a-z_]+|ask_user|enter_plan_mode|exit_plan_mode"
    "|invoke_agent|complete_task|codebase_investigator|cli_help|get_internal_docs|activate_skill"
    "|list_background_processes|read_background_output|read_mcp_resource|list_mcp_resources"
)
_SHELL = "run_shell_command"
_WINDOW, _GEMMA_WINDOW = 1_048_576, 256_000
_waits: dict[str, dict[str, PermissionWait]] = {}
"""By session and command."""


class GeminiAdapter(HookAdapter):
    abilities = Abilities(max_characters=90_000)
    own_tools = f"mcp_{SERVER}_"
    prompt_event = "BeforeAgent"
    searches_for_files = True
    before_shell = ("BeforeTool", _SHELL)
    windows_shell = "powershell"
    folder_argument = "dir_path"

    def events(self) -> Iterator[Event]:
        is_step = not self.is_own_tool and not re.fullmatch(NOT_STEPS, self.tool)
        if self.event in ("BeforeAgent", "SessionEnd"):
            for refused in _waits.pop(self.session, {}).values():
                refused.end()
        match self.event:
            case "SessionStart":
                # Text given here can make a resumed session lose a prompt.
                yield events.SessionStarted()
            case "BeforeAgent":
                yield events.TurnStarted(self.text("prompt"))
                yield from self._usage()
                yield events.MessagesWanted(self.text("prompt"))
            case "BeforeModel":
                yield events.HooksEnded()
                if self._has_new_summary():
                    self.state.aside = ""
                    yield events.Compacted()
                    yield events.MessagesWanted()
                # A sub-agent is known only by its task.
                task = digest(self._opening)
                yield events.BlockWanted() if self._is_main_agent else events.BriefingWanted(task)
            case "BeforeTool" if is_step:
                self._end_wait()
                yield self._step()
            case "Notification" if self.host_pid and self.text("details", "type") == "exec":
                waits = _waits.setdefault(self.session, {})
                waits[self.text("details", "command")] = PermissionWait(self.host_pid)
            case "AfterTool" if is_step:
                yield events.StepEnded(self._key, self._outcome())
                yield from self._usage()
                yield events.MessagesWanted()
            case "AfterAgent":
                yield events.TurnEnded()
            case "SessionEnd":
                yield from self.end_session()

    def output(self, reply: Reply) -> dict[str, Any]:
        if self.event == "BeforeTool" and self.is_own_tool:
            return {"tool_input": self.stamped_input()}
        self.warn_later(reply, self.event == "AfterTool")
        if self.event != "BeforeModel":
            return super().output(reply)
        self.state.aside = reply.messages or self.state.aside
        aside = self.state.aside if self._is_main_agent else ""
        memory = "\n".join(filter(None, [reply.block, aside]))
        if not memory or dig(next(iter(self._messages), None), "role") != "user":
            return {}
        # Messages left out of the answer stay as they are, and the start of a request is cached.
        first = {"role": "user", "content": f"{memory}\n\n{self._opening}"}
        return {"llm_request": {"messages": [first]}}

    def withhold(self, text: str) -> dict[str, Any]:
        """It reports a failure after every kind of answer that keeps a prompt from the model."""
        remark = _(
            "Gemini CLI may add that this request failed. That only means that no model ran."
        )
        return super().withhold(f"{text}\n\n{remark}")

    @classmethod
    def means(cls, request: HookRun, hook: dict[str, Any]) -> GuardAction:
        """A headless run would wait for the answer for ever."""
        variables = request.variables() or {}
        is_in_ci = "true" in (variables.get("CI"), variables.get("GITHUB_ACTIONS"))
        return "ask" if not is_in_ci and request.is_interactive() else "refuse"

    @classmethod
    def ruling_fields(cls, ruling: Ruling) -> tuple[dict[str, Any], dict[str, Any]]:
        decisions = {
            "ask": {"decision": "ask"},
            "refuse": {"decision": "deny", "reason": ruling.for_model},
            "warn": {},
        }
        return {"systemMessage": ruling.text, **decisions[ruling.action]}, {}

    @property
    def _messages(self) -> list[Any]:
        return dig(self.hook, "llm_request", "messages", kind=list) or []

    @property
    def _opening(self) -> str:
        return dig(next(iter(self._messages), None), "content") or ""

    @property
    def _is_main_agent(self) -> bool:
        return self._opening.startswith("<session_context>")

    def _has_new_summary(self) -> bool:
        """No event follows a compaction."""
        opening = [dig(message, "content") or "" for message in self._messages[:4]]
        if SUMMARY_THANKS not in opening[1:]:
            return False
        summary = digest(opening[opening.index(SUMMARY_THANKS, 1) - 1][-2000:])
        if summary in self.state.summaries:
            return False
        # Several, because sub-agents have summaries of their own.
        self.state.summaries = (*self.state.summaries[-19:], summary)
        return True

    @property
    def _subject(self) -> str:
        name = "file_path" if self.tool in EDITS else "command" if self.tool == _SHELL else ""
        return self.text("tool_input", name)

    @property
    def _key(self) -> str:
        """Calls have no ids."""
        return f"{self.tool} {digest(self._subject)}"

    def _step(self) -> Event:
        # One record holds all the calls of a reply, so a denial must be shown to be this call's.
        mark = json.dumps(self._subject or self.tool, ensure_ascii=False)[-200:].lstrip('"')
        transcript = Transcript(
            os.fsencode(self.transcript),
            interrupted=rb'"type":"info","content":"Request cancelled',
            denied=re.escape(mark.encode())
            + rb'(?:(?!"status":|"name":).)*+"status":"(?:cancelled|error)"(?:(?!"status":).)*?'
            + rb'"error":"[^"]*(?:User denied execution|denied by policy|execution blocked)',
        )
        if self.tool in EDITS:
            return self.step(self._key, transcript, (self._subject,))
        return self.step(self._key, transcript, (), self._subject)

    def _end_wait(self) -> float | None:
        wait = _waits.get(self.session, {}).pop(self._subject, None)
        return wait.end() if wait else None

    def _outcome(self) -> Outcome:
        output, code = shell_result(self.text("tool_response", "llmContent"))
        failed = dig(self.hook, "tool_response", "error", kind=object) is not None
        # An edit takes no time, so it began about when it ended.
        latest_start = time_of(self.hook) if self.tool in EDITS else self._end_wait()
        return Outcome(
            status=int(failed) if code is None else code,
            output=output,
            started=latest_start and latest_start - START_MARGIN_SECONDS,
        )

    def _usage(self) -> Iterator[Event]:
        record = latest(self.transcript, '"type":"gemini"', '"tokens":{', until=b'"removeIds":')
        if tokens := dig(record, "tokens", "input", kind=int):
            window = _GEMMA_WINDOW if "gemma" in (dig(record, "model") or "") else _WINDOW
            yield events.UsageReported(tokens, window, window // 2)

    def rewound(self) -> tuple[float, float] | None:
        """A rewind appends a record that names the first message to go."""
        if self.event != "BeforeAgent":
            return None
        wanted, since = set(), None
        for line in backwards(self.transcript, REWIND_BYTES):
            if line.startswith(b'{"$rewindTo":'):
                wanted.add(dig(parse(line), "$rewindTo"))
            elif b'"type":"user"' in line[:120]:
                # A slash command's tool result can come between the rewind and its prompt.
                if not wanted and b'"functionResponse":' not in line[:200]:
                    break
                if (record := parse(line)).get("id") in wanted:
                    wanted.remove(record["id"])
                    since = time_of(record)
        return (self.turn_of(since), self.request.sent) if since else None


ADAPTER = GeminiAdapter
