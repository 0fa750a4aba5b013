"""Translates Cursor's hooks into the common events. It follows Cursor's documentation alone."""

import json
import re
from collections.abc import Iterator
from typing import Any

from backtrail.hosts import events
from backtrail.hosts.events import Event, Reply
from backtrail.hosts.hooks.adapter import HookAdapter, HookRun
from backtrail.hosts.readers.fields import texts_at
from backtrail.hosts.transcript import dig, parse
from backtrail.record.model import Outcome

_NOT_STEPS = "Read.*|Grep|Glob|List.*|Task|Todo.*|Ask.*|Web.*|Fetch.*|.*Search|Await.*"
_EDITS = ("Write", "Delete")


class CursorAdapter(HookAdapter):
    prompt_event = "beforeSubmitPrompt"
    before_shell = ("preToolUse", "Shell")
    windows_shell = "powershell"
    folder_argument = "working_directory"

    @classmethod
    def normalised(cls, request: HookRun, hook: dict[str, Any]) -> dict[str, Any]:
        """There is no reader for its transcripts."""
        return hook | {
            "session_id": hook.get("conversation_id") or hook.get("session_id"),
            "cwd": hook.get("cwd") or next(iter(texts_at(hook, "workspace_roots")), ""),
            "transcript_path": "",
        }

    @classmethod
    def encode(cls, answer: dict[str, Any]) -> str:
        output = answer.get("hookSpecificOutput", {})
        fields = {
            "continue": False if "decision" in answer else None,
            "permission": output.get("permissionDecision"),
            "user_message": answer.get("reason") or answer.get("systemMessage"),
            "agent_message": output.get("permissionDecisionReason"),
            "additional_context": output.get("additionalContext"),
        }
        return json.dumps({name: value for name, value in fields.items() if value is not None})

    @property
    def host(self) -> str:
        return "cursor"

    @property
    def host_pid(self) -> None:
        """The process that runs its hooks need not be the one that runs its tools."""
        return None

    def events(self) -> Iterator[Event]:
        is_step, key = not re.fullmatch(_NOT_STEPS, self.tool), self.text("tool_use_id")
        match self.event:
            case "sessionStart":
                yield events.SessionStarted()
            case "beforeSubmitPrompt":
                # It runs the hooks of every settings file, and a project's may repeat the user's.
                generation = self.text("generation_id")
                if not generation or generation != self.state.prompt:
                    yield events.TurnStarted(self.text("prompt"))
                self.state.prompt = generation
            case "preToolUse" if self.tool in _EDITS:
                yield self.step(key, None, (self.text("tool_input", "file_path"),))
            case "preToolUse" if is_step:
                command = self.text("tool_input", "command") if self.tool == "Shell" else ""
                yield self.step(key, None, (), command)
            case "postToolUse" if is_step:
                yield events.StepEnded(key, self._outcome())
                yield events.MessagesWanted()
            case "postToolUseFailure":
                yield events.StepEnded(key, self._outcome())
            case "stop":
                # Its documentation promises Claude Code's hooks no event for a failed tool.
                yield events.TurnEnded(interrupted=True)
            case "sessionEnd":
                yield from self.end_session()

    def output(self, reply: Reply) -> dict[str, Any]:
        self.warn_later(reply, self.event == "postToolUse")
        return super().output(reply)

    def _outcome(self) -> Outcome:
        result, error = parse(self.text("tool_output")), self.text("error_message")
        return Outcome(
            status=1 if error else dig(result, "exitCode", kind=int),
            output=error or dig(result, "stdout") or "",
            denied=self.text("failure_type") == "permission_denied",
            started=self.began_before("duration"),
        )
