"""What each session has been told, and what is still due."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec

from backtrail.memory.ledger import Lineage
from backtrail.memory.model import Preview, Usage
from backtrail.store.database import Database

LAST_TURN = sys.maxsize


class Rewind(msgspec.Struct):
    """A rollback, restore or redo that the session has yet to hear of."""

    kind: str
    reason: str
    files: list[str]
    file_count: int
    turns: list[int]
    note_moved: bool


class Briefing(msgspec.Struct, omit_defaults=True):
    ancestors: list[tuple[str, int]] = []
    block: Preview | None = None
    """Frozen until a compaction or a rewind clears it."""
    block_sent: bool = False
    """It went out as a message, in a host with no other channel."""
    compactions: int = 0
    waking: bool = False
    booked: bool = False
    usage: Usage | None = None
    reminded: int = 0
    """The highest level, in percent, since the last compaction."""
    rewinds: list[Rewind] = []
    cards: list[str] = []
    """The sessions whose notes it has been sent a card for."""
    pointers: list[str] = []
    sent_in: dict[str, int] = {}
    """The turn in which each of those cards and pointers went out."""
    files_judged: list[str] = []
    """Its changed files, when they were last compared with other sessions' notes."""
    judgement: str = ""
    """What the relevance gate made of the latest prompt, or of the files since."""

    def lineage(self, session: str) -> Lineage:
        return [(session, LAST_TURN), *self.ancestors]

    def unsend(self, is_gone: Callable[[int], bool]) -> None:
        """What went out in a turn that has left the conversation can be earned again."""
        gone = {session for session, turn in self.sent_in.items() if is_gone(turn)}
        self.cards = [session for session in self.cards if session not in gone]
        self.pointers = [session for session in self.pointers if session not in gone]

    def thaw(self) -> None:
        self.block, self.block_sent = None, False


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Briefing).decode


class Briefings:
    def __init__(self, database: Database, workspace: int) -> None:
        self._database = database
        self._workspace = workspace

    def of(self, session: str) -> Briefing:
        query = "SELECT data FROM briefings WHERE workspace = ? AND session = ?"
        data = self._database.value(query, self._workspace, session)
        return _decode(data) if data else Briefing()

    @contextmanager
    def editing(self, session: str) -> Iterator[Briefing]:
        """Writes only what has changed, since most requests change nothing."""
        briefing = self.of(session)
        before = _encode(briefing)
        yield briefing
        if (data := _encode(briefing)) != before:
            query = "INSERT OR REPLACE INTO briefings VALUES (?, ?, ?)"
            self._database.execute(query, self._workspace, session, data)

    def sessions(self) -> list[str]:
        query = "SELECT session FROM briefings WHERE workspace = ?"
        return self._database.column(query, self._workspace)
