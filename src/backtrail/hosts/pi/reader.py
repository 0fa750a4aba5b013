"""Reads pi's session files, and the messages that its extension passes on."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from backtrail.hosts.readers.fields import Json, objects_at, seconds_at, text_at, text_in
from backtrail.hosts.readers.files import first_record_with
from backtrail.hosts.readers.reader import SavedSession, SavedToolCall, TranscriptReader
from backtrail.hosts.transcript import dig
from backtrail.memory import conversation as said

_EXITED = re.compile(r"\s*Command exited with code (\d{1,3})\Z")


class PiReader(TranscriptReader):
    """pi leaves questions and to-dos to extensions. Those of its own examples are understood."""

    host = "pi"

    def __init__(self, root: Path, session: str = "", folder: str = "") -> None:
        super().__init__(root, session, folder)
        self._entries: dict[str, tuple[str, int, int]] = {}
        """For each entry, its parent and where its items begin and end."""

    @classmethod
    def transcripts(cls, config: Path, environment: Mapping[str, str]) -> Iterator[SavedSession]:
        folder = Path(environment.get("PI_CODING_AGENT_SESSION_DIR") or config / "sessions")
        for path in sorted(folder.rglob("*.jsonl")):
            if (first := first_record_with(path, "cwd")).get("type") == "session":
                yield SavedSession([path], text_at(first, "id") or path.stem, first["cwd"])
            else:
                yield SavedSession([path], path.stem, "")

    def read(self, path: Path) -> None:
        """The conversation is the branch of the tree that leads to the last entry."""
        super().read(path)
        id = next(reversed(self._entries), "")
        while id in self._entries:
            id = self._entries.pop(id)[0]
        # A chain that a damaged line has broken says nothing of what came before.
        for _, start, end in () if id else self._entries.values():
            self.undo(start, end)

    def take(self, record: Json) -> None:
        start = len(self.items)
        if record.get("type") == "message":
            self._take_message(dig(record, "message", kind=dict) or {})
        if "parentId" in record:
            entry = text_at(record, "parentId"), start, len(self.items)
            self._entries[text_at(record, "id")] = entry

    def _take_message(self, message: Json) -> None:
        role, id = text_at(message, "role"), text_at(message, "toolCallId")
        self.time, text = seconds_at(message, "timestamp") or self.time, text_in(message, "content")
        # An extension sees a message before it has an entry's id.
        self.key = f"{self.time}:{role}:{id or len(text)}"
        if role == "user":
            self.add(said.UserPrompt(text))
        elif role == "assistant":
            self.add(said.AgentReply(text))
            for block in objects_at(message, "content"):
                if block.get("type") == "toolCall":
                    call = SavedToolCall.of(text_at(block, "name"), block.get("arguments"))
                    self.calls[text_at(block, "id")] = call
        elif role == "toolResult":
            call = self.calls.pop(id, SavedToolCall(text_at(message, "toolName"), {}))
            self._take_result(call, text, message)

    def _take_result(self, call: SavedToolCall, output: str, message: Json) -> None:
        details = dig(message, "details", kind=dict) or {}
        if message.get("isError"):
            if call.tool in ("bash", "powershell") and (exited := _EXITED.search(output[-40:])):
                printed = output.removesuffix(exited[0])
                self.add(said.CommandRun(call.text("command"), printed, int(exited[1])))
        elif call.tool in ("bash", "powershell"):
            self.add(said.CommandRun(call.text("command"), output, 0))
        elif call.tool in ("edit", "write"):
            self.add_edit([call.text("path")])
        elif "todos" in details:
            todos = objects_at(details, "todos")
            listed = [
                said.Todo(text_at(t, "text"), "done" if t.get("done") else "open") for t in todos
            ]
            self.add(said.TodoList(listed))
        elif "question" in details:
            self.add(
                said.QuestionAnswered(text_at(details, "question"), text_at(details, "answer"))
            )
        elif not details.get("cancelled"):
            asked = {
                text_at(q, "id"): text_at(q, "prompt") for q in objects_at(details, "questions")
            }
            for answer in objects_at(details, "answers"):
                if question := asked.get(id := text_at(answer, "id")):
                    self.add(said.QuestionAnswered(question, text_at(answer, "label")), id)


READER = PiReader
