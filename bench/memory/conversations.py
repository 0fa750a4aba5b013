"""Claude Code transcripts for the memory benchmarks, read as `backtrail import` reads them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from backtrail.hosts.claude.reader import ClaudeReader
from backtrail.memory.conversation import Item

# Not the product's own pattern, which would flatter it.
NAME = re.compile(
    r"(?<=`)[^`\s]{2,80}(?=`)|[\w.@-]+(?:/[\w.@-]+)*/[\w.@-]*\w|\b[\w-]{2,}(?:\.[A-Za-z]\w+)+"
    r"|\b[A-Za-z]\w*_\w+|\b[A-Za-z]*[a-z][A-Z]\w*|(?<![\w-])--[a-z][\w-]+",
    re.ASCII,
)


class Conversation(NamedTuple):
    path: Path
    items: list[Item]
    compactions: list[int]
    """How many items came before each."""
    summaries: list[str]
    branches: list[tuple[float, str]]
    """Each git branch that it was on, and since when."""

    def branch_at(self, time: float) -> str:
        named = [(since, name) for since, name in self.branches if name != "HEAD"] or [(0, "main")]
        return next((name for since, name in reversed(named) if since <= time), named[0][1])

    @property
    def session(self) -> str:
        return self.path.stem


def _parsed(line: bytes) -> dict:
    try:
        return json.loads(line)
    except ValueError:
        return {}


def read(path: Path) -> Conversation:
    lines = path.read_bytes().splitlines()
    records = [record for line in lines if (record := _parsed(line))]
    folder = next((record["cwd"] for record in records if record.get("cwd")), "/")
    reader, compactions, summaries, branches = ClaudeReader(Path(folder), path.stem), [], [], []
    for record in records:
        if record.get("isCompactSummary"):
            compactions.append(len(reader.items))
            summaries.append(str(record["message"]["content"]))
        reader.take(record)
        branch = record.get("gitBranch")
        if branch and reader.items and (not branches or branches[-1][1] != branch):
            branches.append((reader.items[-1].time, branch))
    return Conversation(path, reader.items, compactions, summaries, branches)


def read_project(folder: Path) -> list[Conversation]:
    """Oldest first."""
    found = (read(path) for path in sorted(folder.glob("*.jsonl")))
    return sorted((one for one in found if one.items), key=lambda one: one.items[0].time or 0)


def read_projects(folders: list[str]) -> Iterator[list[Conversation]]:
    return (read_project(Path(folder)) for folder in folders)


def share(part: float, whole: float) -> str:
    return f"{part:,} of {whole:,} ({part / whole:.0%})" if whole else "none to count"
