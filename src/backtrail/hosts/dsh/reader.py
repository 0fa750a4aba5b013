"""Reads DeepSeek Harness's session logs, and the events that its plugin passes on."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from backtrail.hosts.readers.fields import Json, objects_at, seconds_at, text_at, text_in, texts_at
from backtrail.hosts.readers.files import first_record_with
from backtrail.hosts.readers.reader import SavedSession, SavedToolCall, TranscriptReader
from backtrail.hosts.transcript import dig, parse
from backtrail.memory import conversation as said

_EXITED = re.compile(r"\s*\[exit code: (\d{1,3})\]\Z")
_FEEDBACK = re.compile(r"(?s)The user chose to keep planning; their feedback: (.+)")


class DshReader(TranscriptReader):
    host = "dsh"

    @classmethod
    def transcripts(cls, config: Path, environment: Mapping[str, str]) -> Iterator[SavedSession]:
        for folder in config.glob("sessions/*/*/"):
            # An upgrade leaves the log in its older formats beside the new one.
            logs = [
                (first_record_with(path, "cwd"), path) for path in folder.glob("session.*jsonl*")
            ]
            if logs := [log for log in logs if dig(log[0], "id")]:
                first, path = max(logs, key=lambda log: dig(log[0], "version", kind=int) or 0)
                if first.get("origin") != "subagent":
                    yield SavedSession([path], first["id"], first["cwd"])

    def take(self, record: Json) -> None:
        data = dig(record, "data", kind=dict) or {}
        self.time = seconds_at(record, "time") or self.time
        self.key = text_at(data, "message", "id") or text_at(data, "id") or str(self.time)
        match record.get("type"):
            case "working-directory/change":
                self.folder = text_at(data, "cwd")
            case "user/message" if dig(data, "source", "kind") == "user":
                self.add(said.UserPrompt(text_in(data, "content")))
            case "assistant/message":
                self.add(said.AgentReply(text_in(data, "message", "content")))
            case "todo/write":
                self.add_todos(objects_at(data, "todos"), "content", record.get("seq"))
            case "tool/call":
                call = SavedToolCall.of(text_at(data, "name"), data.get("arguments"))
                self.calls[text_at(data, "callId")] = call
            case "tool/result":
                if asked := self.calls.pop(text_at(data, "message", "source", "callId"), None):
                    # Version 0.1 wraps the result in a block.
                    blocks = objects_at(data, "message", "content")
                    wrapped = (block for block in blocks if block.get("type") == "tool-result")
                    self._take_result(asked, next(wrapped, data["message"]))

    def _take_result(self, call: SavedToolCall, result: Json) -> None:
        output = text_in(result, "content")
        if result.get("isError"):
            if call.tool == "exit_plan_mode" and (words := _FEEDBACK.search(output)):
                self.add(said.Rejection(call.tool, words[1]))
            return
        match call.tool:
            case "bash" | "pwsh":
                exited = _EXITED.search(output[-40:])
                # A command that was killed, or goes on as a job, ends in a remark in brackets.
                is_open = output.endswith("]") or call.arguments.get("run_in_background")
                status = int(exited[1]) if exited else None if is_open else 0
                self.add(
                    said.CommandRun(call.text("command"), output, status, call.text("workdir"))
                )
            case "edit" | "write":
                self.add_edit([call.text("file_path")])
            case "exit_plan_mode" if output.startswith("Plan approved"):
                self.add(said.ApprovedPlan(call.text("plan")))
            case "ask_user_question":
                answers = {
                    text_at(one, "id"): [*texts_at(one, "selected"), text_at(one, "custom")]
                    for one in objects_at(parse(output), "answers")
                }
                given = (answers.get(text_at(asked, "id"), []) for asked in call.questions)
                self.add_answers(call, ("\n".join(lines).strip() for lines in given))


READER = DshReader
