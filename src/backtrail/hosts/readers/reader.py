"""What the readers of all hosts' transcripts have in common."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import msgspec
from msgspec.structs import replace

from backtrail.hosts.transcript import dig, parse
from backtrail.memory import conversation as said

Record = dict[str, Any]
_STATUSES: dict[str, said.TodoStatus] = {
    "in_progress": "active",
    "completed": "done",
    "cancelled": "dropped",
    "deleted": "dropped",
}
_decode = msgspec.json.Decoder(dict).decode


class Transcript(NamedTuple):
    """A session that a host has saved."""

    path: Path
    session: str
    folder: str
    """Where the session started."""


class Call(NamedTuple):
    tool: str
    arguments: Record

    def text(self, *keys: str) -> str:
        return text_at(self.arguments, *keys)


class Reader:
    """Collects `items` from a transcript's records, which it takes in order."""

    host: ClassVar[str]

    def __init__(self, root: Path, session: str = "") -> None:
        self.root = root
        self.session = session
        self.items: list[said.Item] = []
        self.damaged = 0
        self.calls: dict[str, Call] = {}
        """The tool calls that have no result yet."""
        self.key = ""
        self.time: float | None = None
        """`take` sets both for the items that it adds."""

    @classmethod
    def transcripts(cls, config: Path, environment: Mapping[str, str]) -> Iterator[Transcript]:
        """Every session that the host has saved, bar its sub-agents'. `config` is its folder."""
        raise NotImplementedError

    def take(self, record: Record) -> None:
        raise NotImplementedError

    def read(self, path: Path) -> None:
        with path.open("rb") as lines:
            for line in lines:
                self.take_line(line)

    def take_line(self, line: bytes) -> None:
        if record := record_in(line):
            self.take(record)
        elif line.strip():
            self.damaged += 1

    def add(self, item: said.Item, part: object = "") -> None:
        """`part` tells apart the items of one record."""
        key = f"{self.host}:{self.key}:{part}" if self.key else None
        self.items.append(replace(item, key=key, time=self.time))

    def add_edit(self, paths: Iterable[str], folder: str = "", part: object = "") -> None:
        whole = (Path(os.path.normpath(self.root / folder / path)) for path in paths if path)
        if inside := [p.relative_to(self.root) for p in whole if p.is_relative_to(self.root)]:
            self.add(said.Edit([path.as_posix() for path in inside]), part)

    def undo(self, start: int, end: int | None = None) -> None:
        """The host's own rewind has dropped these items."""
        self.items[start:end] = [replace(item, undone=True) for item in self.items[start:end]]


def record_in(line: bytes) -> Record:
    try:
        return _decode(line)
    except (ValueError, RecursionError):
        # JavaScript writes half a character as an escape, which the fast decoder refuses.
        return parse(line)


def text_at(value: Any, *keys: str) -> str:
    return dig(value, *keys) or ""


def objects_at(value: Any, *keys: str) -> list[Record]:
    return [one for one in dig(value, *keys, kind=list) or () if isinstance(one, dict)]


def text_in(value: Any, *keys: str) -> str:
    """Of a message's content, which is a string or a list of parts."""
    parts = objects_at(value, *keys)
    texts = (text_at(part, "text") for part in parts if part.get("type", "text") == "text")
    return text_at(value, *keys) or "\n".join(filter(None, texts))


def todo_status(word: str) -> said.TodoStatus:
    return _STATUSES.get(word, "open")


def todo_list(todos: list[Record], field: str) -> said.TodoList:
    return said.TodoList(
        [said.Todo(text_at(todo, field), todo_status(text_at(todo, "status"))) for todo in todos]
    )


def first_records(path: Path, limit: int = 1) -> Iterator[Record]:
    try:
        with path.open("rb") as lines:
            for _, line in zip(range(limit), lines, strict=False):
                yield record_in(line)
    except OSError:
        return
