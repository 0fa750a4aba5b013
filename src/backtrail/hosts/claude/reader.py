"""Reads Claude Code's transcripts, from version 2.0 on."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from backtrail.hosts.readers.fields import Json, objects_at, text_at, text_in
from backtrail.hosts.readers.files import first_record_with
from backtrail.hosts.readers.reader import (
    SavedSession,
    SavedToolCall,
    TranscriptReader,
    todo_status,
)
from backtrail.hosts.transcript import dig, time_of
from backtrail.memory import conversation as said

_NOT_TYPED = re.compile(
    r"\s*(?:<(?:local-command-|bash-|task-notification|teammate-message|user-memory-input)"
    r"|\[Request interrupted by user|\{\"task_id\":)"
)
_ADDED = re.compile(r"(?s)\A(?:\s*<(system[-_](?:reminder|instruction)|ide_\w+)>.*?</\1>)+")
_COMMAND = re.compile(r"(?s)<command-(?:name|args)>(.*?)</command-")
_QUEUED = "queued"
_REFUSED = "The user doesn't want to proceed with this tool use."
_USER_SAID = re.compile(r"(?s)the user said:\n(?!The user wants to clarify)(.+)")
_ANSWERED = re.compile(r'"(.+?)"="(.*?)"(?=, "|\. | user notes)')


class ClaudeReader(TranscriptReader):
    host = "claude"

    def __init__(self, root: Path, session: str = "", folder: str = "") -> None:
        super().__init__(root, session, folder)
        self._prompts: dict[str, int] = {}
        """Where the items of the prompt that follows each record begin."""
        self._queued: list[tuple[str, float | None]] = []

    @classmethod
    def transcripts(cls, config: Path, environment: Mapping[str, str]) -> Iterator[SavedSession]:
        for path in config.glob("projects/*/*.jsonl"):
            first = first_record_with(path, "cwd")
            if first and not first.get("isSidechain"):
                yield SavedSession([path], path.stem, first["cwd"])
            elif not first_record_with(path, "type"):
                yield SavedSession([path], path.stem, "")

    @property
    def is_between_calls(self) -> bool:
        return not (self.calls or self._queued)

    def is_on_timeline(self, item: said.Item) -> bool:
        return super().is_on_timeline(item) and not (item.key or "").endswith(_QUEUED)

    def take(self, record: Json) -> None:
        kind = record.get("type")
        if record.get("isSidechain") or record.get("isMeta") or record.get("isCompactSummary"):
            return
        self.key, self.time = text_at(record, "uuid"), time_of(record) or self.time
        if kind == "user" and self.calls and self.items:
            # Parallel calls' results may be stamped out of order, which would muddle the to-dos.
            self.time = max(self.time or 0, self.items[-1].time or 0) or None
        if kind == "assistant":
            self.branch = "" if record.get("gitBranch") == "HEAD" else text_at(record, "gitBranch")
            self._take_reply(record)
        elif kind == "user":
            if results := [b for b in _blocks(record) if b.get("type") == "tool_result"]:
                for number, result in enumerate(results):
                    self._take_result(record, result, number)
            else:
                self._take_prompt(record)
        elif kind == "queue-operation":
            self._take_queued(record)

    def _take_reply(self, record: Json) -> None:
        text = text_in(record, "message", "content").strip()
        if text and dig(record, "message", "model") != "<synthetic>":
            self.add(said.AgentReply(text))
        for block in _blocks(record):
            if block.get("type") == "tool_use":
                call = SavedToolCall.of(text_at(block, "name"), block.get("input"))
                self.calls[text_at(block, "id")] = call

    def _take_prompt(self, record: Json) -> None:
        if not (text := _typed(text_in(record, "message", "content"))):
            return
        self.calls.clear()
        self._queued.clear()
        # After a rewind, the next prompt follows the same record as the first that was dropped.
        if parent := text_at(record, "parentUuid"):
            self.undo(self._prompts.get(parent, len(self.items)))
            self._prompts[parent] = len(self.items)
        plan = text_at(record, "planContent")
        self.add(said.ApprovedPlan(plan) if plan else said.UserPrompt(text))

    def _take_queued(self, record: Json) -> None:
        """What is typed during a turn, and removed from the queue into it, has no other record."""
        operation = record.get("operation")
        if operation == "enqueue":
            self._queued.append((_typed(text_in(record, "content")), self.time))
        elif operation == "popAll":
            self._queued.clear()
        elif operation == "remove" and "content" in record:
            # Newer versions say what was removed and why, and run the prompt's hook for it.
            self._queued.clear()
            if record.get("reason") == "absorbed_mid_turn":
                self.key = text_at(record, "commandUuid") or str(self.time)
                self.add(said.UserPrompt(_typed(text_in(record, "content"))))
        elif self._queued:
            text, typed_at = self._queued.pop(0)
            if text and operation == "remove":
                self.key = f"{text_at(record, 'sessionId')}:{typed_at}"
                self.add(said.UserPrompt(text), _QUEUED)

    def _take_result(self, record: Json, block: Json, part: int) -> None:
        call = self.calls.pop(text_at(block, "tool_use_id"), SavedToolCall("", {}))
        output, result = text_in(block, "content"), dig(record, "toolUseResult", kind=dict) or {}
        path = call.text("file_path") or call.text("notebook_path")
        command, folder = call.text("command"), text_at(record, "cwd")
        if block.get("is_error"):
            if words := _refusal_words(record, output):
                refused = f"{call.tool} {call.text('command') or path}".strip()
                self.add(said.Rejection(refused, words), part)
            elif call.tool in ("Bash", "PowerShell") and (
                code := re.match(r"Exit code (\d{1,3})\n?", output)
            ):
                self.add(said.CommandRun(command, output[code.end() :], int(code[1]), folder))
            return
        match call.tool:
            case "Bash" | "PowerShell":
                is_running = result.get("backgroundTaskId") or result.get("interrupted")
                self.add(said.CommandRun(command, output, None if is_running else 0, folder), part)
            case "Write" | "Edit" | "MultiEdit" | "NotebookEdit":
                self.add_edit([path], part=part)
            case "AskUserQuestion":
                answers = dig(result, "answers", kind=dict) or dict(_ANSWERED.findall(output))
                for number, question in enumerate(answers):
                    answer = text_at(answers, question)
                    notes = text_at(result, "annotations", question, "notes").strip()
                    text = answer if notes in answer else f"{answer}\n{notes}"
                    self.add(said.QuestionAnswered(question, text), f"{part}.{number}")
            case "ExitPlanMode":
                self.add(said.ApprovedPlan(text_at(result, "plan") or call.text("plan")), part)
            case "TodoWrite":
                self.add_todos(objects_at(call.arguments, "todos"), "content", part)
            case "TaskCreate":
                todo = said.Todo(call.text("subject"), "open", text_at(result, "task", "id"))
                self.add(said.TodoChange(todo), part)
            case "TaskUpdate" if result.get("success", True):
                status = todo_status(call.text("status")) if call.text("status") else None
                todo = said.Todo(call.text("subject"), status, call.text("taskId"))
                self.add(said.TodoChange(todo), part)


def _blocks(record: Json) -> list[Json]:
    return objects_at(record, "message", "content")


def _refusal_words(record: Json, output: str) -> str:
    if output.startswith(_REFUSED):
        words = _USER_SAID.search(output)
        return words[1].strip() if words else ""
    # An editor or another front end passes the words on bare.
    is_users = dig(record, "permissionDecision", "source") == "user_reject"
    return output if is_users and record.get("holdsPersonsWords") else ""


def _typed(text: str) -> str:
    """The user's own words in a message, as the prompt's hook gets them."""
    text = _ADDED.sub("", text).strip()
    if text.startswith("<command-message>"):
        return " ".join(_COMMAND.findall(text)).strip()
    # A command whose name comes first is the host's own, and does not reach the model.
    return "" if text.startswith("<command-name>") or _NOT_TYPED.match(text) else text


READER = ClaudeReader
