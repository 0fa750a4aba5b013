"""Reads Codex CLI's rollouts, with completed items and with the older kinds of event."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from backtrail.hosts.apply_patch import patched_paths
from backtrail.hosts.readers.fields import Json, objects_at, text_at, text_in, texts_at
from backtrail.hosts.readers.files import first_record_with
from backtrail.hosts.readers.reader import SavedSession, SavedToolCall, TranscriptReader
from backtrail.hosts.transcript import dig, parse, time_of
from backtrail.memory import conversation as said

_FOLDERS = ("sessions", "archived_sessions")
_SHELLS = ("shell", "shell_command", "exec_command", "local_shell")
_EXITED = re.compile(r"(?ms)^(?:Process exited with code|Exit code:) (-?\d{1,9})$.*?^Output:\n?")
_APPROVAL = "Implement the plan."
_EDITOR_PREAMBLE = "## My request for Codex:"


class CodexReader(TranscriptReader):
    host = "codex"

    def __init__(self, root: Path, session: str = "", folder: str = "") -> None:
        super().__init__(root, session, folder)
        self._turns: list[tuple[int, int]] = []
        """For each prompt that stands, the number of its record and where its items begin."""
        self._plan = ""
        """Proposed, and not yet answered."""

    @classmethod
    def transcripts(cls, config: Path, environment: Mapping[str, str]) -> Iterator[SavedSession]:
        found: dict[str, SavedSession] = {}
        paths = (path for name in _FOLDERS for path in (config / name).rglob("rollout-*.jsonl*"))
        for path in sorted(paths, key=lambda path: path.name):
            about = first_record_with(path, "payload", "cwd").get("payload", {})
            if (id := text_at(about, "id")) and not dig(about, "source", kind=dict):
                found.setdefault(id, SavedSession([], id, about["cwd"])).paths.append(path)
            elif not about:
                yield SavedSession([path], path.stem, "")
        yield from found.values()

    @property
    def is_between_calls(self) -> bool:
        return not (self.calls or self._plan)

    def take(self, record: Json) -> None:
        payload = dig(record, "payload", kind=dict) or {}
        self.time, ordinal = time_of(record) or self.time, dig(record, "ordinal", kind=int) or 0
        self.key = text_at(payload, "call_id") or text_at(payload, "item", "id")
        # Older events have no id.
        self.key = self.key or f"{self.time}:{len(text_at(payload, 'message'))}"
        match payload.get("type") or record.get("type"):
            case "session_meta":
                self.branch = text_at(payload, "git", "branch")
                # After a rewind, the session goes on in a new file.
                if cut := dig(payload, "history_base", "end_ordinal_exclusive", kind=int):
                    self._drop_turns(sum(number >= cut for number, _ in self._turns))
            case "thread_rolled_back":
                self._drop_turns(dig(payload, "num_turns", kind=int) or 0)
            case "user_message":
                self._take_prompt(text_at(payload, "message"), ordinal)
            case "agent_message":
                self.add(said.AgentReply(text_at(payload, "message")))
            case "item_completed":
                self._take_item(dig(payload, "item", kind=dict) or {}, ordinal)
            case "function_call":
                self.calls[self.key] = SavedToolCall.of(
                    text_at(payload, "name"), payload.get("arguments")
                )
            case "custom_tool_call":
                self.calls[self.key] = SavedToolCall(text_at(payload, "name"), payload)
            case "function_call_output" | "custom_tool_call_output" if self.key in self.calls:
                self._take_result(self.calls.pop(self.key), text_in(payload, "output"))
            case "task_complete" | "turn_aborted":
                self.calls.clear()

    def _drop_turns(self, count: int) -> None:
        if dropped := self._turns[-count:] if count > 0 else []:
            self.undo(dropped[0][1])
            del self._turns[-count:]

    def _take_prompt(self, text: str, ordinal: int) -> None:
        self._turns.append((ordinal, len(self.items)))
        self.add(said.UserPrompt(text.rpartition(_EDITOR_PREAMBLE)[2].strip()))
        if self._plan and text.startswith(_APPROVAL):
            self.add(said.ApprovedPlan(self._plan), "plan")
        self._plan = ""

    def _take_item(self, item: Json, ordinal: int) -> None:
        match item.get("type"):
            case "UserMessage":
                self._take_prompt(text_in(item, "content"), ordinal)
            case "AgentMessage":
                self.add(said.AgentReply(text_in(item, "content")))
            case "Plan":
                self._plan = text_at(item, "text")
            case "CommandExecution" if item.get("status") != "declined":
                self.calls.pop(self.key, None)
                output, status = (
                    text_at(item, "aggregated_output"),
                    dig(item, "exit_code", kind=int),
                )
                self.add(said.CommandRun(_command_in(item), output, status, text_at(item, "cwd")))
            case "FileChange" if item.get("status") == "completed":
                self.calls.pop(self.key, None)
                self.add_edit(dig(item, "changes", kind=dict) or ())

    def _take_result(self, call: SavedToolCall, output: str) -> None:
        result = parse(output) if output.startswith("{") else {}
        status = dig(result, "metadata", "exit_code", kind=int)
        if not result and (exited := _EXITED.search(output[:500])):
            status, output = int(exited[1]), output[exited.end() :]
        if call.tool in _SHELLS and status is not None:
            printed = text_at(result, "output") if result else output
            self.add(
                said.CommandRun(_command_in(call.arguments), printed, status, call.text("workdir"))
            )
        elif call.tool == "apply_patch" and status == 0:
            self.add_edit(patched_paths(call.text("input")))
        elif call.tool == "update_plan" and output.startswith("Plan updated"):
            self.add_todos(objects_at(call.arguments, "plan"), "step")
        elif call.tool == "request_user_input":
            given = (
                texts_at(result, "answers", text_at(q, "id"), "answers") for q in call.questions
            )
            lines = ((line.removeprefix("user_note: ") for line in answer) for answer in given)
            self.add_answers(call, map("\n".join, lines))


def _command_in(given: Json) -> str:
    words = texts_at(given, "command")
    if len(words) == 3 and words[1] in ("-c", "-lc"):
        return words[2]
    return text_at(given, "cmd") or text_at(given, "command") or " ".join(words)


READER = CodexReader
