"""Writes transcripts as a host would, and lists what memory has made of them."""

import json
import time
from datetime import UTC, datetime
from pathlib import Path


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


class Claude:
    """Writes a session as Claude Code 2.0 does, and runs its hooks."""

    def __init__(self, project, session="s", folder=None):
        self.project, self.session, self.folder = project, session, folder or project.root
        self.path = Path.home() / f".claude/projects/p/{session}.jsonl"
        self.last, self.count = None, 0

    def write(self, type, content, **fields):
        self.count += 1
        record = {
            "parentUuid": self.last,
            "uuid": f"{self.session}-{self.count}",
            "cwd": str(self.folder),
            "timestamp": stamp(time.time()),
            "type": type,
            "message": {"role": type, "content": content},
        }
        write_lines(self.path, [record | fields])
        self.last = record["uuid"]

    def says(self, text, **fields):
        self.write("assistant", [{"type": "text", "text": text}], **fields)

    def calls(self, tool, given):
        self.write("assistant", [{"type": "tool_use", "id": "t", "name": tool, "input": given}])

    def gets(self, output, is_error=False, **fields):
        block = {"type": "tool_result", "tool_use_id": "t", "content": output, "is_error": is_error}
        self.write("user", [block], **fields)

    def hook(self, event, **fields):
        whole = {"session_id": self.session, "cwd": str(self.folder), "hook_event_name": event}
        payload = json.dumps(whole | {"transcript_path": str(self.path)} | fields)
        return self.project.cli("hook", "claude", input=payload.encode()).out

    def prompt(self, text):
        told = self.hook("UserPromptSubmit", prompt=text)
        self.write("user", text)
        return told


def remembered(project):
    items = sorted(project.json("memory list"), key=lambda item: item["time"])
    return [(item["kind"], item["text"], *["undone"][: item["undone"]]) for item in items]
