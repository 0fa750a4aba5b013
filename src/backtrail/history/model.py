"""What `Lookups` reports to blame, bisect and export."""

from datetime import datetime

from msgspec import Struct

from backtrail.store.entries import EntryKind
from backtrail.store.nodes import Node


class EditOrigin(Struct, frozen=True):
    """The entry, and the step in it, that made an edit."""

    entry: int
    kind: EntryKind
    session: str | None
    host: str | None
    time: datetime
    text: str
    step: int | None
    from_git: bool
    """A checkout or pull in that step brought it in."""


class Edit(Struct, frozen=True):
    path: bytes
    before: Node | None
    after: Node | None
    origin: EditOrigin
