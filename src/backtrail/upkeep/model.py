"""What the keeper reports. Paths are text, from `os.fsdecode`."""

from datetime import datetime
from typing import Literal

from msgspec import Struct


class WorkspaceInfo(Struct, frozen=True):
    id: int
    path: str
    recording: bool
    missing: bool
    """Its folder is no longer at `path`."""
    sessions: int
    entries: int
    active: datetime | None
    size: int | None = None
    """Stored bytes that its history needs. Shared content counts for each workspace."""

    @property
    def state(self) -> Literal["missing", "recording", "paused"]:
        if self.missing:
            return "missing"
        return "recording" if self.recording else "paused"


class Removal(Struct, frozen=True):
    """What removing a workspace would do."""

    workspace: WorkspaceInfo
    deletes_data: bool
    records_again: bool
    """The next turn there would start a new record."""


class Collection(Struct, frozen=True):
    """`scanned`, `freed` and `live` count objects."""

    scanned: int
    freed: int
    live: int
    dropped_entries: int
    freed_bytes: int
    store_bytes: int
    budget_bytes: int
    problem: str | None = None
    """Why the store is still over its budget."""


class Affected(Struct, frozen=True):
    workspace: str
    entry: int
    paths: list[str]
    """The first few that cannot be read back."""


class Verification(Struct, frozen=True):
    ok: bool
    objects: int
    damaged: int
    """Objects that did not match their hash, or that history needs and the store lacks."""
    affected: list[Affected]
    database: list[str]
    """What SQLite finds wrong with its own file."""


class Copy(Struct, frozen=True, order=True):
    workspace: str
    path: str


class Purge(Struct, frozen=True):
    path: str
    versions: int
    copies: list[Copy]
    """Other paths that lose their versions with the same content."""
    remaining: list[Copy]
    """Other paths that keep the same content in the store."""
