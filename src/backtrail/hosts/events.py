"""The common set of events that every host's own are translated into, and the reply to them.

Plugins send those that have a tag as they are, so the tag and the fields must stay.
"""

from typing import Any

from msgspec import Struct

from backtrail.hosts.guard import Means, Ruling
from backtrail.memory.model import ToolResult
from backtrail.record.model import Outcome, ToolCall


class Event(Struct):
    pass


class SessionStarted(Event):
    """New, resumed or forked. Repeating it does no harm."""

    parent: str | None = None


class SessionEnded(Event, tag="end"):
    pass


class TurnStarted(Event):
    prompt: str
    gets_key: bool = False
    """`PromptNamed` will follow."""


class PromptNamed(Event, tag="mark"):
    """The host's own key for the prompt that began the turn, and its number for that turn."""

    key: str
    number: int | None = None


class PromptDeleted(Event, tag="forget"):
    key: str


class ConversationRewound(Event):
    """It has lost the turns that began in this span. The user may have meant to keep the files."""

    since: float
    before: float


class RewindSuspected(Event):
    """The user may have rewound the conversation, and only the model can see whether they did."""


class TurnEnded(Event, tag="settled"):
    interrupted: bool = False


class AgentStarted(Event):
    """A sub-agent. Its steps belong to the turn that is running now, however late they come."""

    agent: str


class StepStarted(Event):
    """Only for tools that can write."""

    call: ToolCall
    means: Means = lambda: "warn"


class StepEnded(Event):
    key: str
    outcome: Outcome = Outcome()


class Said(Event, tag="said"):
    """One record of the conversation, in the form that the host's reader takes."""

    record: dict[str, Any]


class HooksEnded(Event):
    """The user's hooks on the steps that have ended are done too."""


class UsageReported(Event):
    tokens: int
    window: int
    compacts_at: int | None = None


class Compacted(Event, tag="compacted"):
    pass


class BlockWanted(Event):
    """The host keeps memory in its system prompt, and is putting that together."""


class BriefingWanted(Event):
    """A sub-agent inherits nothing, so it gets what the session would after a compaction."""

    agent: str = ""
    """If given, asking again gives the same text, so that the cached prompt holds."""


class MessagesWanted(Event):
    """The host can append text to the conversation now."""

    prompt: str = ""
    """What the user has just sent, which may earn a card."""
    with_block: bool = False
    can_compact: bool = False


class ToolCalled(Event):
    """The model has called one of our tools."""

    name: str
    arguments: dict[str, Any]
    is_approved: bool = False
    """The user is known to have said yes to this very call."""


class Reply(Struct):
    block: str | None = None
    messages: str = ""
    tool_result: ToolResult | None = None
    warnings: list[str] = []
    """For the user, and not the model."""
    compact: bool = False
    """The model has asked for a compaction, and the host should do it now."""
    unprotected: bool = False
    ruling: Ruling | None = None
    """The guard's. A refused call has no step; one that is asked about has."""
