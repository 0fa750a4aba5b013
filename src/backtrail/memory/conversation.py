"""What a host's hooks or transcript can tell memory of a conversation, through `ws.memory.add`."""

from typing import Literal

from msgspec import Struct

TodoStatus = Literal["open", "active", "done", "dropped"]


class _Item(Struct, frozen=True, kw_only=True):
    key: str | None = None
    """The host's own id for it, unique in the project. What has a known key is not added again."""
    time: float | None = None
    """In seconds since 1970; by default, now. It decides the order, and the turn."""
    undone: bool = False
    """The host's own rewind has dropped it from the conversation."""


class UserPrompt(_Item, frozen=True):
    text: str


class AgentReply(_Item, frozen=True):
    """What the agent said to the user. Not its reasoning."""

    text: str


class QuestionAnswered(_Item, frozen=True):
    question: str
    text: str


class Rejection(_Item, frozen=True):
    """The words with which the user refused a tool call."""

    call: str
    text: str


class ApprovedPlan(_Item, frozen=True):
    text: str


class Todo(Struct, frozen=True):
    text: str = ""
    status: TodoStatus | None = "open"
    id: str = ""


class TodoList(_Item, frozen=True):
    """The whole list, which replaces the last."""

    todos: list[Todo]


class TodoChange(_Item, frozen=True):
    """Adds one to-do, or changes the one with its id. No text, or no status, keeps the old one."""

    todo: Todo


class CommandRun(_Item, frozen=True):
    """Left out if the timeline recorded its turn, as is an `FilesEdited`."""

    text: str
    output: str = ""
    status: int | None = None
    folder: str = ""
    """Where it ran; by default the workspace's root."""


class FilesEdited(_Item, frozen=True):
    paths: list[str]
    """From the workspace's root."""


Item = (
    UserPrompt
    | AgentReply
    | QuestionAnswered
    | Rejection
    | ApprovedPlan
    | TodoList
    | TodoChange
    | CommandRun
    | FilesEdited
)
