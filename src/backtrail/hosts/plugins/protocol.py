"""What a plugin sends, as JSON in a frame, and what it is told in return."""

import json
from typing import Any, Literal

import msgspec
from msgspec import Struct

from backtrail.hosts import events
from backtrail.hosts.guard import GuardAction, Ruling
from backtrail.record.model import Outcome
from backtrail.text.catalogue import _
from backtrail.text.message import in_english

Tone = Literal["text", "muted", "accent", "success", "warning", "error"]


class _Message(Struct, rename="camel", omit_defaults=True):
    pass


class _Event(_Message, tag=str.lower):
    pass


class Ping(_Event):
    """Answered once the engine is free."""


class SessionStart(_Event, tag="start"):
    parent: str | None = None
    parent_file: str | None = None
    """The parent's transcript, from a host that does not give its id."""
    kept: list[str] = []
    """The keys of the prompts that a fork has kept."""
    renamed: dict[str, str] = {}
    """Their keys in the fork, where those differ."""
    consent: str | None = None


class Prompt(_Event, tag="turn"):
    prompt: str = ""


class SubagentStart(_Event, tag="agent"):
    """The sub-agent that sends this has been given work."""


class ToolStart(_Event, tag="step"):
    key: str
    tool: str
    cwd: str
    input: Any = None
    read_only: bool = False
    pid: int | None = None
    environment: dict[str, str] | None = None
    means: GuardAction = "warn"
    """The most that the plugin can do about the call. "warn" also follows the user's yes."""


class ToolEnd(_Event, tag="stepped"):
    key: str
    outcome: Outcome = Outcome()


class UserCommand(_Event):
    """A shell line of the user's own is about to run."""

    key: str
    line: str
    cwd: str


class UserCommandEnded(_Event):
    key: str


class UsageReport(_Message):
    tokens: int
    window: int
    model: str = ""
    input: int | None = None
    output: int | None = None
    """The model's limits, in tokens."""
    compaction: dict[str, Any] = {}
    """The host's settings for it, as they are."""


class MessagesQuery(_Event, tag="brief"):
    """The host can append text to the conversation now."""

    prompt: str = ""
    usage: UsageReport | None = None
    with_block: bool = False
    can_compact: bool = False


class BlockQuery(_Event, tag="block"):
    pass


class OwnToolCall(_Event, tag="tool"):
    name: str
    input: Any = None


class _Interactive(_Event):
    can_ask: bool = False
    busy: bool = False
    """The agent is working, so files must not move."""


class Command(_Interactive, kw_only=True):
    name: str
    line: str = ""
    branch: list[str] = []
    """The keys of the prompts that the host can take the conversation back to."""
    place: str | None = None
    """Where the conversation is now, in the host's own terms."""


class Navigation(_Interactive, tag="move"):
    """A move from one list of prompts to another. Without `consent` it only asks."""

    left: list[str] | None = None
    """By default all of the session's."""
    reached: list[str] = []
    partway: bool = False
    """It ends in the middle of a turn."""
    is_done: bool = False
    """It can no longer be cancelled."""
    place: str | None = None
    consent: str | None = None


class Answer(_Interactive, kw_only=True):
    token: str
    choice: int | None = None


class Reverted(_Event):
    """The host has itself taken back the messages from `key` on or, with none, put them back."""

    key: str | None = None


PluginEvent = (
    Ping
    | SessionStart
    | events.SessionEnded
    | Prompt
    | events.PromptNamed
    | events.TurnEnded
    | SubagentStart
    | ToolStart
    | ToolEnd
    | UserCommand
    | UserCommandEnded
    | MessagesQuery
    | BlockQuery
    | events.Compacted
    | events.Said
    | OwnToolCall
    | Command
    | Navigation
    | Answer
    | Reverted
    | events.PromptDeleted
)


class PluginRequest(_Message):
    host: str
    session: str
    event: PluginEvent
    agent: str = ""
    deadline: float | None = None
    locale: str = ""


class Line(_Message):
    text: str
    tone: Tone


class Notification(_Message):
    text: str
    level: Literal["info", "warning", "error"]


class Choice(_Message):
    word: str
    """Picks it as an argument."""
    label: str
    detail: str = ""


class MenuPage(_Message):
    """Hosts preselect the first choice, so that one is never destructive."""

    title: str
    body: list[Line]
    choices: list[Choice]


class Destination(_Message, kw_only=True):
    """Where to take the conversation: to just before a prompt, or to a place it has been."""

    key: str | None = None
    place: str | None = None
    otherwise: Notification


class OwnToolOutput(_Message):
    text: str
    is_error: bool


class Response(_Message):
    notices: list[Notification] = []
    status: Line | None = None
    ignored: bool = False
    """The step is not recorded, so its end need not be reported."""
    block: str | None = None
    messages: str = ""
    summary: str = ""
    """Compact now. A host that has to be given a summary uses this one."""
    result: OwnToolOutput | None = None
    dialog: MenuPage | None = None
    token: str = ""
    consent: str | None = None
    """To be sent back once the conversation has moved."""
    cancel: bool = False
    destination: Destination | None = None
    refusal: str = ""
    """For the model: the call must not run, unless there is a `dialog` and the user allows it."""
    caution: str = ""
    """For the model, after the call."""

    def add_ruling(self, ruling: Ruling | None) -> None:
        if ruling is None:
            return
        if ruling.action == "ask":
            choices = [Choice("no", _("Do not run it")), Choice("yes", _("Run it anyway"))]
            body = [Line(line, "warning") for line in ruling.lines]
            self.dialog = MenuPage(ruling.heading, body, choices)
        else:
            self.notices.append(Notification(ruling.text, "warning"))
        if ruling.action == "warn":
            self.caution = ruling.for_model
        else:
            self.refusal = ruling.for_model


class Greeting(_Message):
    """The gateway's first frame. With no address and no refusal, it serves by itself."""

    installation: str = ""
    address: str = ""
    refusal: str = ""
    """In English, since a model may read it."""
    translated_refusal: str = ""
    notices: list[Notification] = []


decode = msgspec.json.Decoder(PluginRequest).decode


def encode(message: Struct) -> bytes:
    # Unlike msgspec, `json` can write the surrogates that stand for a path's undecodable bytes.
    return json.dumps(msgspec.to_builtins(message, enc_hook=in_english)).encode()
