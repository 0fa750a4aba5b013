"""Memory as files: Markdown for people, a file for each session, and JSON lines for programs."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from backtrail.errors import explained
from backtrail.memory.model import MemoryItem
from backtrail.platform.files import write_atomically
from backtrail.text.display import plain


def files_of(items: Sequence[MemoryItem]) -> dict[str, bytes]:
    """The content of each file, by its name."""
    ordered = sorted(items, key=lambda item: (item.time, item.id))
    sessions = defaultdict(list)
    for item in ordered:
        sessions[item.session].append(item)
    files = {"records.jsonl": msgspec.json.Encoder().encode_lines(ordered)}
    for session, own in sessions.items():
        title = f"# Session {plain(session)}" if session else "# Pins"
        text = "\n\n".join([title, *map(_section, own)])
        files[_file_name(session, own[0])] = f"{text}\n".encode()
    return files


def _file_name(session: str, first: MemoryItem) -> str:
    """The hash keeps apart names that differ only in case, or in what a file name cannot hold."""
    if not session:
        return "pins.md"
    readable = re.sub(r"[^A-Za-z0-9_-]+", "-", session)[:40]
    return f"{first.time:%Y-%m-%d}-{readable}-{hashlib.sha256(session.encode()).hexdigest()[:8]}.md"


def _section(item: MemoryItem) -> str:
    """The text is a block quotation, so none of its lines can be taken for a heading of ours."""
    remarks = [
        f"{item.time:%Y-%m-%d %H:%M} UTC",
        f"turn {item.entry}" if item.entry else "",
        "all projects" if item.everywhere else "",
        "rolled back" if item.undone else "",
    ]
    lines = (f"> {plain(line, keep=chr(9))}".rstrip() for line in item.text.split("\n"))
    title = f"## {item.id}: {item.kind} ({', '.join(filter(None, remarks))})"
    return "\n".join([title, "", *lines])


def write(folder: Path, files: Mapping[str, bytes]) -> None:
    with explained():
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            write_atomically(folder / name, content)
