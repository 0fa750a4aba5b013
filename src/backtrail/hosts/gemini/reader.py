"""Reads Gemini CLI's chats, as JSON Lines and as the single JSON object of older versions."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from backtrail.hosts.readers.fields import Json, objects_at, text_at, text_in
from backtrail.hosts.readers.files import first_record_with, record_in
from backtrail.hosts.readers.reader import SavedSession, SavedToolCall, TranscriptReader
from backtrail.hosts.transcript import parse, time_of
from backtrail.memory import conversation as said

_NOT_TYPED = re.compile(r"\s*(?:<(?:session_context|hook_context)>|System: Please continue)")
_ATTACHED = re.compile(r"\n?(?:--- Content from referenced files ---|<hook_context>)")
_FEEDBACK = re.compile(r"(?s)Plan rejected\. User feedback: (.*?)(?:\n\nThe plan is stored at|\Z)")
SUMMARY_THANKS = "Got it. Thanks for the additional context!"
"""What Gemini CLI has the model say to the summary of a compaction."""
EDITS = ("write_file", "replace")
_PLAN_CHARACTERS = 100_000


def shell_result(text: str) -> tuple[str, int | None]:
    """The output in what the model is told of a tool, and the exit status if that is named."""
    output = re.sub(r"</?untrusted_context>|Process Group PGID: \d+", "", text).strip()
    codes = re.findall(r"^Exit Code: (\d{1,3})$", output[-500:], re.M)
    return output, int(codes[-1]) if codes else None


class GeminiReader(TranscriptReader):
    """A message is written again whenever one of its tool calls changes."""

    host = "gemini"

    def __init__(self, root: Path, session: str = "", folder: str = "") -> None:
        super().__init__(root, session, folder)
        self._starts: dict[str, int] = {}
        """Where each message's items begin."""

    @classmethod
    def transcripts(cls, config: Path, environment: Mapping[str, str]) -> Iterator[SavedSession]:
        found: dict[str, SavedSession] = {}
        for path in sorted(config.glob("tmp/*/chats/session-*.json*")):
            with suppress(OSError, ValueError):
                folder = (path.parents[1] / ".project_root").read_text(encoding="utf-8").strip()
                about = (
                    _whole(path) if path.suffix == ".json" else first_record_with(path, "sessionId")
                )
                if (id := text_at(about, "sessionId")) and about.get("kind") != "subagent":
                    found.setdefault(id, SavedSession([], id, folder)).paths.append(path)
        yield from found.values()

    def read(self, path: Path) -> None:
        if path.suffix != ".json":
            return super().read(path)
        for message in objects_at(_whole(path), "messages"):
            self.take(message)
        return None

    def take(self, record: Json) -> None:
        self.key, self.time = text_at(record, "id"), time_of(record) or self.time
        if first_dropped := text_at(record, "$rewindTo"):
            self.undo(self._starts.get(first_dropped, len(self.items)))
        self._starts.setdefault(self.key, len(self.items))
        text = text_in(record, "displayContent") or text_in(record, "content")
        if record.get("type") == "user" and not _NOT_TYPED.match(text):
            self.add(said.UserPrompt(_ATTACHED.split(text)[0]))
        elif text == SUMMARY_THANKS and not record.get("model"):
            # The message before it was a compaction's summary, and not the user's.
            if self.items and isinstance(self.items[-1], said.UserPrompt):
                self.items.pop()
        # What Gemini CLI itself puts in the model's mouth names no model.
        elif record.get("type") == "gemini" and record.get("model"):
            self.add(said.AgentReply(text))
            for made in objects_at(record, "toolCalls"):
                self.key, self.time = text_at(made, "id"), time_of(made) or self.time
                self._take_call(SavedToolCall.of(text_at(made, "name"), made.get("args")), made)

    def _take_call(self, call: SavedToolCall, made: Json) -> None:
        result = next(iter(objects_at(made, "result")), {})
        output, code = shell_result(text_at(result, "functionResponse", "response", "output"))
        match call.tool if made.get("status") == "success" else "":
            case "run_shell_command":
                is_open = not output.startswith(("Output:", "Command:")) or "\nSignal: " in output
                status = code if is_open else code or 0
                self.add(
                    said.CommandRun(call.text("command"), output, status, call.text("dir_path"))
                )
            case tool if tool in EDITS:
                self.add_edit([call.text("file_path")])
            case "write_todos":
                self.add_todos(objects_at(call.arguments, "todos"), "description")
            case "ask_user":
                answers = parse(_ATTACHED.split(output)[0])
                numbers = map(str, range(len(call.questions)))
                self.add_answers(call, (text_at(answers, "answers", n) for n in numbers))
            case "exit_plan_mode":
                if words := _FEEDBACK.match(output):
                    self.add(said.Rejection(call.tool, words[1]))
                elif path := re.fullmatch(
                    r"Plan approved: (.+\.md)", text_at(made, "resultDisplay")
                ):
                    self.add(said.ApprovedPlan(_plan_in(Path(path[1]))))


def _whole(path: Path) -> Json:
    with suppress(OSError):
        return record_in(path.read_bytes()) if path.is_file() else {}
    return {}


def _plan_in(path: Path) -> str:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open(encoding="utf-8") as file:
                return file.read(_PLAN_CHARACTERS)
    return ""


READER = GeminiReader
