"""Reads GitHub Copilot CLI's logs of events."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from backtrail.hosts.apply_patch import patched_paths
from backtrail.hosts.readers.fields import Json, text_at
from backtrail.hosts.readers.files import first_record_with
from backtrail.hosts.readers.reader import SavedSession, SavedToolCall, TranscriptReader
from backtrail.hosts.transcript import dig, time_of
from backtrail.memory import conversation as said

_EXIT = re.compile(r"\n?<(?:shellId: \S+ completed|exited) with exit code (\d{1,3})>")
_FROM_HOOKS = re.compile(r'\n\nTool "[^"\n]+" succeeded\. Additional guidance')
_ANSWER = re.compile(r"(?s)User (?:responded|selected):\s*(.+)")
_FEEDBACK = re.compile(r"(?s)(?:User feedback|the following feedback): (.+)")
_PLAN_FEEDBACK = re.compile(r"(?s)Plan not approved\. User feedback:\s*(.+)\n\nPlease update")


def edited_paths(arguments: object) -> tuple[str, ...]:
    """Of an edit tool, which names a file or holds a patch."""
    patch = dig(arguments) or dig(arguments, "input")
    return patched_paths(patch) if patch else (text_at(arguments, "path"),)


def shell_result(text: str) -> tuple[str, int | None]:
    """The output and the exit status in what the model is told of a command."""
    endings = list(_EXIT.finditer(text))
    return (text[: endings[-1].start()], int(endings[-1][1])) if endings else (text, None)


class CopilotReader(TranscriptReader):
    host = "copilot"

    def __init__(self, root: Path, session: str = "", folder: str = "") -> None:
        super().__init__(root, session, folder)
        self._is_hooks_turn = False
        """A hook answers the prompt, and that is logged as if the model had."""

    @classmethod
    def transcripts(cls, config: Path, environment: Mapping[str, str]) -> Iterator[SavedSession]:
        for path in config.glob("session-state/*/events.jsonl"):
            keys = "data", "context", "cwd"
            folder = text_at(first_record_with(path, *keys), *keys)
            yield SavedSession([path], path.parent.name, folder)

    @property
    def is_between_calls(self) -> bool:
        return not (self.calls or self._is_hooks_turn)

    def take(self, record: Json) -> None:
        data = dig(record, "data", kind=dict) or {}
        if record.get("agentId") or data.get("parentToolCallId"):
            return
        self.key, self.time = text_at(record, "id"), time_of(record) or self.time
        match record.get("type"):
            case "session.start" | "session.resume":
                self.branch = text_at(data, "context", "branch")
            case "hook.end" if data.get("hookType") == "userPromptSubmitted":
                self._is_hooks_turn = bool(dig(data, "output", "handled", kind=bool))
            case "user.message" if not (self._is_hooks_turn or data.get("isAutopilotContinuation")):
                if data.get("source", "user") == "user":
                    self.add(said.UserPrompt(text_at(data, "content")))
            case "assistant.message":
                if not self._is_hooks_turn:
                    self.add(said.AgentReply(text_at(data, "content").strip()))
                self._is_hooks_turn = False
            case "tool.execution_start":
                tool, arguments = text_at(data, "toolName"), data.get("arguments")
                given = {"input": arguments} if isinstance(arguments, str) else arguments
                self.calls[text_at(data, "toolCallId")] = SavedToolCall.of(tool, given)
            case "tool.execution_complete":
                if call := self.calls.pop(text_at(data, "toolCallId"), None):
                    self._take_result(call, data)
            case "abort":
                self.calls.clear()

    def _take_result(self, call: SavedToolCall, data: Json) -> None:
        output = _FROM_HOOKS.split(text_at(data, "result", "content"))[0]
        if not data.get("success"):
            words = _FEEDBACK.search(text_at(data, "error", "message"))
            if words and text_at(data, "error", "code") == "denied":
                refused = f"{call.tool} {call.text('command') or call.text('path')}".strip()
                self.add(said.Rejection(refused, words[1]))
            return
        match call.tool:
            case "bash" | "powershell":
                self.add(said.CommandRun(call.text("command"), *shell_result(output)))
            case "create" | "edit" | "apply_patch":
                self.add_edit(edited_paths(call.arguments))
            case "ask_user" if answer := _ANSWER.match(output):
                question = call.text("message") or call.text("question")
                self.add(said.QuestionAnswered(question, answer[1]))
            case "exit_plan_mode" if output.startswith("Plan approved"):
                self.add(said.ApprovedPlan(call.text("summary")))
            case "exit_plan_mode" if words := _PLAN_FEEDBACK.match(output):
                self.add(said.Rejection(call.tool, words[1]))


READER = CopilotReader
