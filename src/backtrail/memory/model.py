"""What callers tell memory, and what it reports."""

import sys
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from backtrail.errors import RefusedError
from backtrail.store.ledger import RecordKind
from backtrail.text.causes.memory import MemoryCause

NOTE_LIMIT = 60_000
"""Characters. A longer note is refused."""
INJECTION_LIMIT = 12_000
"""Characters of a note, or of a note and the ledger together, that are injected."""

Tier = Literal["full", "card", "pointer", "none"]
Origin = Literal["user", "agent", "tool"]
"""Whose words a record holds. Its kind alone decides that."""


def note_too_long() -> RefusedError:
    return RefusedError(MemoryCause.NOTE_TOO_LONG(limit=NOTE_LIMIT))


class Abilities(Struct, frozen=True, kw_only=True):
    """What a host can take and do. The defaults suit one with no limits of its own."""

    max_characters: int = sys.maxsize
    max_bytes: int = sys.maxsize
    """Of one injection, in UTF-8."""
    can_compact: bool = False
    """It calls `Memory.take_booking`, and then compacts."""
    hides_tools: bool = False
    """The model is not shown the tools until it asks for them."""


ANY_HOST = Abilities()


class Note(Struct, frozen=True):
    session: str
    generation: int
    time: datetime
    topic: str
    keywords: list[str]
    text: str
    turn: int | None
    """The turn whose rollback takes this note back."""
    undone: bool


class Injection(Struct, frozen=True):
    tier: Tier
    reason: str
    text: str


class Match(Struct, frozen=True):
    entry: int | None
    session: str
    text: str
    """The record, or the part of a long one that matched."""
    kind: RecordKind
    time: datetime
    exact: bool
    undone: bool
    id: int
    origin: Origin


class MemoryItem(Struct, frozen=True):
    """One thing that is remembered."""

    id: int
    kind: RecordKind
    origin: Origin
    session: str
    """Empty for a pin."""
    entry: int | None
    time: datetime
    text: str
    editable: str | None
    """The text that `ws.memory.edit` would replace. None for a record of what a tool did."""
    undone: bool
    everywhere: bool
    """It is a pin for all projects."""


class Excerpt(Struct, frozen=True):
    """A record, with what was said around it, oldest first."""

    before: list[MemoryItem]
    item: MemoryItem
    after: list[MemoryItem]


class RememberedSession(Struct, frozen=True):
    name: str
    host: str
    time: datetime
    """Of its latest record."""


class TokenUsage(Struct, frozen=True):
    tokens: int
    window: int
    compacts_at: int


class ContextStatus(Struct, frozen=True):
    usage: TokenUsage | None
    """None until the host reports it, also after each compaction."""
    compactions: int
    booked: bool
    note: Note | None
    tier: Tier
    reason: str


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    schema: dict[str, Any]
    read_only: bool


class ToolResult(Struct, frozen=True):
    text: str
    is_error: bool = False
