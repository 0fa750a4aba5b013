"""What the readers of all hosts' transcripts have in common."""

import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, cast

import msgspec
import zstandard
from msgspec.structs import replace

from backtrail import os_path
from backtrail.hosts.transcript import dig, parse
from backtrail.memory import conversation as said
from backtrail.store.parameters import storable

Json = dict[str, Any]
"""One record of a transcript, or an object in one."""
_STATUSES: dict[str, said.TodoStatus] = {
    "in_progress": "active",
    "completed": "done",
    "cancelled": "dropped",
    "deleted": "dropped",
}
_TEXT_PARTS = ("text", "Text", "input_text")
_OPENING_RECORDS = 200
_decode = msgspec.json.Decoder(dict).decode


class SavedSession(NamedTuple):
    """A session that a host has saved."""

    paths: list[Path]
    """Oldest first."""
    session: str
    folder: str
    """Where the session started. Empty if the file is too damaged to say."""
    time: float = 0
    """When it was last written, if its files do not say."""


class SavedToolCall(NamedTuple):
    tool: str
    arguments: Json

    def text(self, *keys: str) -> str:
        return text_at(self.arguments, *keys)

    @property
    def questions(self) -> list[Json]:
        return objects_at(self.arguments, "questions")


class TranscriptReader:
    """Collects `items` from a transcript's records, which it takes in order."""

    host: ClassVar[str]

    def __init__(self, root: Path, session: str = "", folder: str = "") -> None:
        self.root = root
        self.session = session
        self.folder = folder
        """What relative paths start from."""
        self.branch = ""
        self.items: list[said.Item] = []
        self.damaged = 0
        self.calls: dict[str, SavedToolCall] = {}
        """The tool calls that have no result yet."""
        self.key = ""
        self.time: float | None = None
        """`take` sets both for the items that it adds."""

    @classmethod
    def transcripts(cls, config: Path, environment: Mapping[str, str]) -> Iterator[SavedSession]:
        """Every session that the host has saved, bar its sub-agents'. `config` is its folder."""
        raise NotImplementedError

    def take(self, record: Json) -> None:
        raise NotImplementedError

    def read(self, path: Path) -> None:
        try:
            for line in _lines(path):
                self.take_line(line)
        except (OSError, zstandard.ZstdError):
            self.damaged += 1

    @property
    def is_between_calls(self) -> bool:
        """Whether another reader could start at the next record and miss nothing."""
        return not self.calls

    def take_line(self, line: bytes) -> None:
        if record := record_in(line):
            self.take(record)
        elif line.strip():
            self.damaged += 1

    def take_unreported(self) -> list[said.Item]:
        """Gives up `items`, without those that a hook or a plugin has put on the timeline."""
        items, self.items = self.items, []
        return [item for item in items if not self.is_on_timeline(item)]

    def is_on_timeline(self, item: said.Item) -> bool:
        return isinstance(item, said.UserPrompt | said.CommandRun | said.FilesEdited)

    def add(self, item: said.Item, part: object = "") -> None:
        """`part` tells apart the items of one record."""
        key = f"{self.host}:{self.key}:{part}" if self.key else None
        if isinstance(item, said.CommandRun):
            item = replace(item, folder=os_path.join(self.folder, item.folder))
        self.items.append(replace(item, key=key, time=self.time))

    def add_edit(self, paths: Iterable[str], part: object = "") -> None:
        named = (self.root / self.folder / path for path in paths if path and "\0" not in path)
        # The root has no links in it, but the folder that the host was started in may.
        whole = (Path(os_path.realpath(one.parent), one.name) for one in named if _is_text(one))
        if inside := [p.relative_to(self.root) for p in whole if p.is_relative_to(self.root)]:
            self.add(said.FilesEdited([path.as_posix() for path in inside]), part)

    def add_answers(self, call: SavedToolCall, answers: Iterable[str]) -> None:
        """To the call's `questions`, in their order."""
        for number, (asked, answer) in enumerate(zip(call.questions, answers, strict=False)):
            self.add(said.QuestionAnswered(text_at(asked, "question"), answer), number)

    def undo(self, start: int, end: int | None = None) -> None:
        """The host's own rewind has dropped these items."""
        self.items[start:end] = [replace(item, undone=True) for item in self.items[start:end]]


def _is_text(path: Path) -> bool:
    return storable(str(path)) == str(path)


def record_in(line: bytes) -> Json:
    try:
        return _decode(line)
    except (ValueError, RecursionError):
        # JavaScript writes half a character as an escape, which the fast decoder refuses.
        return parse(line)


def text_at(value: Any, *keys: str) -> str:
    return dig(value, *keys) or ""


def objects_at(value: Any, *keys: str) -> list[Json]:
    return [one for one in dig(value, *keys, kind=list) or () if isinstance(one, dict)]


def texts_at(value: Any, *keys: str) -> list[str]:
    return [one for one in dig(value, *keys, kind=list) or () if isinstance(one, str)]


def text_in(value: Any, *keys: str) -> str:
    """Of a message's content, which is a string or a list of parts."""
    parts = objects_at(value, *keys)
    texts = (text_at(part, "text") for part in parts if part.get("type", "text") in _TEXT_PARTS)
    return text_at(value, *keys) or "\n".join(filter(None, texts))


def todo_status(word: str) -> said.TodoStatus:
    return _STATUSES.get(word, "open")


def todo_list(todos: list[Json], field: str) -> said.TodoList:
    return said.TodoList(
        [said.Todo(text_at(todo, field), todo_status(text_at(todo, "status"))) for todo in todos]
    )


def call_with(tool: str, arguments: object) -> SavedToolCall:
    """Some hosts keep the arguments as JSON text."""
    given = parse(arguments) if isinstance(arguments, str) else arguments
    return SavedToolCall(tool, given if isinstance(given, dict) else {})


def seconds_at(value: Any, *keys: str) -> float | None:
    """Of a time that is given in milliseconds."""
    milliseconds = dig(value, *keys, kind=(int, float))
    return milliseconds / 1000 if milliseconds and 0 < milliseconds < 2**53 else None


def first_record_with(path: Path, *keys: str) -> Json:
    """Among the opening ones. Empty if there is none, or the file cannot be read."""
    with suppress(OSError, zstandard.ZstdError):
        for line in islice(_lines(path), _OPENING_RECORDS):
            if dig(record := record_in(line), *keys):
                return record
    return {}


def _lines(path: Path) -> Iterator[bytes]:
    if not path.is_file():
        raise FileNotFoundError(path)
    with path.open("rb") as file:
        if path.suffix in (".zst", ".zstd"):
            stream = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            yield from io.BufferedReader(cast(io.RawIOBase, stream))
        else:
            yield from file
