"""What the readers of all hosts' transcripts have in common."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

import zstandard
from msgspec.structs import replace

from backtrail import os_path
from backtrail.hosts.readers.fields import Json, objects_at, text_at
from backtrail.hosts.readers.files import lines_of, record_in
from backtrail.hosts.transcript import parse
from backtrail.memory import conversation as said
from backtrail.store.parameters import storable

_STATUSES: dict[str, said.TodoStatus] = {
    "in_progress": "active",
    "completed": "done",
    "cancelled": "dropped",
    "deleted": "dropped",
}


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

    @classmethod
    def of(cls, tool: str, arguments: object) -> Self:
        """Some hosts keep the arguments as JSON text."""
        given = parse(arguments) if isinstance(arguments, str) else arguments
        return cls(tool, given if isinstance(given, dict) else {})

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
            for line in lines_of(path):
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

    def add_todos(self, todos: list[Json], field: str, part: object = "") -> None:
        listed = [said.Todo(text_at(t, field), todo_status(text_at(t, "status"))) for t in todos]
        self.add(said.TodoList(listed), part)

    def undo(self, start: int, end: int | None = None) -> None:
        """The host's own rewind has dropped these items."""
        self.items[start:end] = [replace(item, undone=True) for item in self.items[start:end]]


def _is_text(path: Path) -> bool:
    return storable(str(path)) == str(path)


def todo_status(word: str) -> said.TodoStatus:
    return _STATUSES.get(word, "open")
