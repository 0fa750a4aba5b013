"""Replays pi conversations, and counts the user's identifiers that survive the last compaction.

Usage: python bench/memory/replay.py SESSION.jsonl...

No note is written, so the ledger alone has to keep the thread. Each conversation is also compacted
once more at its very end, which is the harder case.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

from scratch import scratch_workspace

from backtrail import Outcome, ToolCall, Workspace
from backtrail.memory.model import ANY_HOST, Abilities

HOSTS = {"12,000 characters": ANY_HOST, "9,500 bytes": Abilities(max_bytes=9_500)}
# Not the product's own pattern, which would flatter it.
IDENTIFIER = re.compile(
    r"(?<=`)[^`\s]{2,80}(?=`)|[\w.@-]+(?:/[\w.@-]+)*/[\w.@-]*\w|\b[\w-]{2,}(?:\.[A-Za-z]\w+)+"
    r"|\b[A-Za-z]\w*_\w+|\b[A-Za-z]*[a-z][A-Z]\w*|(?<![\w-])--[a-z][\w-]+",
    re.ASCII,
)


def text_of(message: dict[str, Any]) -> str:
    content = message["content"]
    return content if isinstance(content, str) else "".join(c.get("text", "") for c in content)


def share(typed: set[str], kept: set[str]) -> str:
    return f"{len(kept)}/{len(typed)} ({len(kept) / len(typed):.0%})"


def compact(workspace: Workspace, typed: set[str], when: str, summary: str | None) -> None:
    print(f"  {when}")
    for name, host in HOSTS.items():
        workspace.memory.compacted("pi")
        text = workspace.memory.messages("pi", host, with_block=True)
        print(f"    injected within {name}: {share(typed, {i for i in typed if i in text})}")
    if summary is not None:
        print(f"    in pi's own summary: {share(typed, {i for i in typed if i in summary})}")


def replay(workspace: Workspace, path: str) -> None:
    recorder = workspace.recorder
    typed: set[str] = set()
    commands: dict[str, str] = {}
    for line in Path(path).read_text("utf-8").splitlines():
        record = json.loads(line)
        message = record.get("message", {})
        if record["type"] == "compaction":
            compact(workspace, typed, "at a compaction of its own", record["summary"])
        elif message.get("role") == "user":
            recorder.begin_turn(text_of(message), "pi")
            typed.update(IDENTIFIER.findall(text_of(message)))
        elif message.get("role") == "assistant":
            calls = (part for part in message["content"] if part.get("name") == "bash")
            commands |= {call["id"]: call["arguments"].get("command", "") for call in calls}
        elif command := commands.get(message.get("toolCallId")):
            # The folder is an empty one, so nothing that the command names is there. It is not run.
            recorder.begin_step(ToolCall(tool="bash", command=command), "pi")
            recorder.end_step(
                "", Outcome(status=int(message["isError"]), output=text_of(message)), "pi"
            )
    compact(workspace, typed, "at the end", None)
    recall = workspace.memory.recall
    found = {i for i in typed if any(m.kind == "prompt" and i in m.text for m in recall(i))}
    print(f"  recall finds the prompt: {share(typed, found)}", *sorted(typed - found))


if __name__ == "__main__":
    for session in sys.argv[1:]:
        print(Path(session).name)
        with scratch_workspace() as scratch:
            replay(scratch, session)
