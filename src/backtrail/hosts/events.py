"""The common set of events that every host's own are translated into, and the reply to them."""

from typing import Any

from msgspec import Struct

from backtrail.memory.model import ToolResult
from backtrail.record.model import Outcome, ToolCall


class SessionStarted(Struct):
    """New, resumed or forked. Repeating it does no harm."""

    parent: str | None = None


class SessionEnded(Struct):
    pass


class TurnStarted(Struct):
    prompt: str


class TurnEnded(Struct):
    interrupted: bool = False


class AgentStarted(Struct):
    """A sub-agent. Its steps belong to the turn that is running now, however late they come."""

    agent: str


class StepStarted(Struct):
    """Only for tools that can write."""

    call: ToolCall


class StepEnded(Struct):
    key: str
    outcome: Outcome = Outcome()


class UsageReported(Struct):
    tokens: int
    window: int
    compacts_at: int | None = None


class Compacted(Struct):
    pass


class BlockWanted(Struct):
    """The host keeps memory in its system prompt, and is putting that together."""


class MessagesWanted(Struct):
    """The host can append text to the conversation now."""

    prompt: str = ""
    """What the user has just sent, which may earn a card."""
    with_block: bool = False


class ToolCalled(Struct):
    """The model has called one of the memory tools."""

    name: str
    arguments: dict[str, Any]


Event = (
    SessionStarted
    | SessionEnded
    | TurnStarted
    | TurnEnded
    | AgentStarted
    | StepStarted
    | StepEnded
    | UsageReported
    | Compacted
    | BlockWanted
    | MessagesWanted
    | ToolCalled
)


class Reply(Struct):
    turn: int | None = None
    """The turn that was started, or that a started step belongs to."""
    block: str = ""
    messages: str = ""
    tool_result: ToolResult | None = None
    warnings: list[str] = []
    """For the user, and not the model."""
    paused: bool = False
    unprotected: bool = False
