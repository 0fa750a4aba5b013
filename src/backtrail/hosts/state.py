"""What is remembered of a session from one event to the next."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import field

from backtrail.store.sessions import SessionState


class HookState(SessionState, tag="hooks"):
    """Its values are replaced and never changed in place, so a shallow copy shows what differs."""

    pid: str = ""
    window: int = 0
    prompt: str = ""
    """The host's id for the prompt that began the latest turn."""
    examined: str = ""
    """The latest prompt or transcript that was examined for a rewind."""
    running: tuple[str, ...] = ()
    """The keys of the steps whose end no hook may report."""
    own_calls: tuple[str, ...] = ()
    """Digests of the running calls of our tools, for `caller_of`."""
    unbriefed: tuple[str, ...] = ()
    """The sub-agents that have yet to be given memory."""
    summaries: tuple[str, ...] = ()
    """Digests of the compactions' summaries that have been seen."""
    aside: str = ""
    """Text that goes with every request until the next compaction."""
    untold: str = ""
    """The guard's warnings that the model has yet to hear."""
    unshown: tuple[str, ...] = ()
    """Warnings for the user that wait for a hook whose text the host shows."""
    begun: Mapping[str, float] = field(default_factory=dict)
    """When each step began whose end has not been reported."""
    compacting: float = 0
    """When a compaction began whose end has not been seen."""


class PromptTurn(NamedTuple):
    key: str | None
    """The host's key for the prompt. None until the host has given it."""
    turn: int
    number: int | None = None


class ConversationState(SessionState, tag="conversation"):
    prompts: list[PromptTurn] | None = None
    """None until the session has had a prompt, or has inherited its parent's."""
    places: dict[int, str] = field(default_factory=dict)
    """Where the conversation was before each rewind that moved it, by the rewind's entry."""
    reverted: str | None = None
    """The first of the messages that the host has itself taken back."""
    unheard: str = ""
    """What the model has yet to hear of the files that a host's own rewind left."""


class SubagentTurns(SessionState, tag="subagents"):
    turns: dict[str, int | None] = field(default_factory=dict)


class SubagentBriefings(SessionState, tag="briefings"):
    texts: dict[str, str] = field(default_factory=dict)
