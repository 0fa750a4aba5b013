"""Reads the parts of OpenCode's messages, from its database or as its plugin passes them on."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from backtrail.hosts.apply_patch import patched_paths
from backtrail.hosts.readers.fields import Json, objects_at, seconds_at, text_at, texts_at
from backtrail.hosts.readers.files import record_in
from backtrail.hosts.readers.reader import SavedSession, SavedToolCall, TranscriptReader
from backtrail.hosts.transcript import dig
from backtrail.memory import conversation as said
from backtrail.store import opencode as database

_FEEDBACK = re.compile(r"(?s)The user rejected permission .*? with the following feedback: (.+)")


class OpenCodeReader(TranscriptReader):
    """A fork copies parts under new ids, so the keys are made from their times."""

    host = "opencode"

    @classmethod
    def transcripts(cls, config: Path, environment: Mapping[str, str]) -> Iterator[SavedSession]:
        data = environment.get("XDG_DATA_HOME") or Path(environment.get("HOME", ""), ".local/share")
        folder, named = Path(data, "opencode"), environment.get("OPENCODE_DB")
        for path in [folder / named] if named else folder.glob("opencode*.db"):
            with suppress(database.UnreadableError):
                for id, directory, time in database.sessions(path):
                    yield SavedSession([path], id, directory, time)

    def read(self, path: Path) -> None:
        try:
            for is_reverted, message, part in database.parts(path, self.session):
                start, record = (
                    len(self.items),
                    {"info": record_in(message), "part": record_in(part)},
                )
                self.damaged += not all(record.values())
                self.take(record)
                if is_reverted:
                    self.undo(start)
        except database.UnreadableError:
            self.damaged += 1

    def take(self, record: Json) -> None:
        part = dig(record, "part", kind=dict) or {}
        if part.get("type") == "tool":
            self.time = seconds_at(part, "state", "time", "end") or self.time
            self.key = f"{self.time}:{text_at(part, 'callID')}"
            state = dig(part, "state", kind=dict) or {}
            self._take_call(SavedToolCall.of(text_at(part, "tool"), state.get("input")), state)
        elif part.get("type") == "text":
            if (
                part.get("synthetic")
                or part.get("ignored")
                or dig(record, "info", "summary", kind=bool)
            ):
                return
            text, is_users = text_at(part, "text"), dig(record, "info", "role") == "user"
            created = seconds_at(record, "info", "time", "created")
            self.time = seconds_at(part, "time", "end") or created or self.time
            self.key = f"{self.time}:{len(text)}"
            if not dig(part, "metadata", "backtrail", kind=bool):
                self.add(said.UserPrompt(text) if is_users else said.AgentReply(text))

    def _take_call(self, call: SavedToolCall, state: Json) -> None:
        if words := _FEEDBACK.match(text_at(state, "error")):
            subject = call.text("command") or call.text("filePath")
            self.add(said.Rejection(f"{call.tool} {subject}".strip(), words[1]))
        match call.tool if state.get("status") == "completed" else "":
            case "bash":
                status = dig(state, "metadata", "exit", kind=int)
                output = text_at(state, "metadata", "output") or text_at(state, "output")
                self.add(
                    said.CommandRun(call.text("command"), output, status, call.text("workdir"))
                )
            case "edit" | "write" | "apply_patch":
                self.add_edit([call.text("filePath"), *patched_paths(call.text("patchText"))])
            case "todowrite":
                self.add_todos(objects_at(call.arguments, "todos"), "content")
            case "question":
                answers = dig(state, "metadata", "answers", kind=list) or []
                self.add_answers(call, (", ".join(texts_at(answer)) for answer in answers))


READER = OpenCodeReader
