"""Reads Qwen Code's chats."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from backtrail.hosts.readers.fields import Json, objects_at, text_at
from backtrail.hosts.readers.files import first_record_with
from backtrail.hosts.readers.reader import SavedSession, SavedToolCall, TranscriptReader
from backtrail.hosts.transcript import dig, time_of
from backtrail.memory import conversation as said

EDITS = {"write_file": "file_path", "edit": "file_path", "notebook_edit": "notebook_path"}
"""The tools, and their argument that names the file."""
_MID_TURN = "mid_turn_user_message"


def is_prompt(record: Json) -> bool:
    return record.get("type") == "user" and not record.get("subtype")


def shell_result(text: str) -> tuple[str, int | None]:
    """The output and the exit status in what the model is told of a command."""
    report, found, ending = text.rpartition("\nExit Code: ")
    code = re.match(r"\d{1,3}\b", ending)
    if not (found and code):
        return text, None
    output = report.partition("\nOutput: ")[2].removesuffix("\nError: (none)")
    return "" if output == "(empty)" else output, int(code[0])


class QwenReader(TranscriptReader):
    host = "qwen"

    def __init__(self, root: Path, session: str = "", folder: str = "") -> None:
        super().__init__(root, session, folder)
        self._prompts: dict[str, int] = {}
        """Where the items of the prompt that follows each record begin."""
        self._commands: dict[str, str] = {}
        """Slash commands by their record, which the prompt that one expands to follows."""

    @classmethod
    def transcripts(cls, config: Path, environment: Mapping[str, str]) -> Iterator[SavedSession]:
        folder = Path(environment.get("QWEN_RUNTIME_DIR") or config)
        for path in folder.glob("projects/*/chats/*.jsonl"):
            yield SavedSession([path], path.stem, text_at(first_record_with(path, "cwd"), "cwd"))

    def is_on_timeline(self, item: said.Item) -> bool:
        """What is typed during a turn runs no hook."""
        return super().is_on_timeline(item) and not (item.key or "").endswith(_MID_TURN)

    def take(self, record: Json) -> None:
        if record.get("isSidechain"):
            return
        self.key, self.time = text_at(record, "uuid"), time_of(record) or self.time
        parts = objects_at(record, "message", "parts")
        texts = [text_at(part, "text") for part in parts if not part.get("thought")]
        typed = text_at(record, "systemPayload", "displayText") or next(iter(texts), "")
        parent = text_at(record, "parentUuid")
        match text_at(record, "subtype") or record.get("type"):
            case "user":
                self.calls.clear()
                self._prompts[parent] = len(self.items)
                self.add(said.UserPrompt(self._commands.get(parent) or typed))
            case "slash_command":
                is_sent = dig(record, "systemPayload", "sentToModel", kind=bool)
                if is_sent or (is_sent is None and parent in self._commands):
                    self._commands[self.key] = text_at(record, "systemPayload", "rawCommand")
            case "mid_turn_user_message":
                self.add(said.UserPrompt(typed), _MID_TURN)
            case "rewind":
                self.undo(self._prompts.get(parent, len(self.items)))
            case "assistant":
                self.branch = text_at(record, "gitBranch")
                self.add(said.AgentReply("".join(texts).strip()))
                for made in (dig(part, "functionCall", kind=dict) for part in parts):
                    if made:
                        call = SavedToolCall.of(text_at(made, "name"), made.get("args"))
                        self.calls[text_at(made, "id")] = call
            case "tool_result":
                for number, part in enumerate(parts):
                    if (id := text_at(part, "functionResponse", "id")) in self.calls:
                        self._take_result(self.calls.pop(id), record, part, number)

    def _take_result(self, call: SavedToolCall, record: Json, part: Json, number: int) -> None:
        response = dig(part, "functionResponse", "response", kind=dict)
        result = dig(record, "toolCallResult", kind=dict) or {}
        if call.tool == "run_shell_command" and result.get("executionStatus") != "not_started":
            output, status = shell_result(text_at(response, "output") or text_at(response, "error"))
            run = said.CommandRun(call.text("command"), output, status, call.text("directory"))
            self.add(run, number)
        match call.tool if result.get("status") == "success" else "":
            case tool if tool in EDITS:
                self.add_edit([call.text(EDITS[tool])], number)
            case "todo_write":
                self.add_todos(objects_at(call.arguments, "todos"), "content", number)
            case "ask_user_question":
                for index, one in enumerate(objects_at(result, "resultDisplay", "answers")):
                    answered = said.QuestionAnswered(
                        text_at(one, "question"), text_at(one, "answer")
                    )
                    self.add(answered, f"{number}.{index}")
            case "exit_plan_mode" if "approved" in text_at(result, "resultDisplay", "message"):
                self.add(said.ApprovedPlan(text_at(result, "resultDisplay", "plan")), number)


READER = QwenReader
