"""What each session has been told, and what is still due."""

import sys
from collections.abc import Callable

import msgspec

from backtrail.memory.model import Injection, TokenUsage
from backtrail.store.ledger import Lineage

LAST_TURN = sys.maxsize


class RewindNotice(msgspec.Struct):
    """A rollback, restore or redo that the session has yet to hear of."""

    kind: str
    reason: str
    files: list[str]
    file_count: int
    turns: list[int]
    note_moved: bool


class InjectionState(msgspec.Struct, omit_defaults=True):
    ancestors: list[tuple[str, int]] = []
    block: Injection | None = None
    """Frozen until a compaction or a rewind clears it."""
    block_sent: bool = False
    """It went out as a message, in a host with no other channel."""
    compactions: int = 0
    waking: bool = False
    booked: bool = False
    usage: TokenUsage | None = None
    reminded: int = 0
    """The highest level, in percent, since the last compaction."""
    rewinds: list[RewindNotice] = []
    cards: list[str] = []
    """The sessions that it has been sent a card for."""
    pointers: list[str] = []
    sent_in: dict[str, int] = {}
    """The turn in which each of those cards and pointers went out."""
    files_judged: list[str] = []
    """Its changed files, when they were last compared with other sessions' notes."""
    steps_judged: int = 0
    """How many of its first steps have been compared with other sessions' briefs."""
    judgement: str = ""
    """What the relevance gate made of the latest prompt, or of the files since."""
    pins: dict[int, int] = {}
    """The pins that it has been told since its last compaction, each with a hash of its text."""

    def lineage(self, session: str) -> Lineage:
        return [(session, LAST_TURN), *self.ancestors]

    def forget_sent(self, is_gone: Callable[[int], bool]) -> None:
        """What went out in a turn that has left the conversation can be earned again."""
        gone = {session for session, turn in self.sent_in.items() if is_gone(turn)}
        self.cards = [session for session in self.cards if session not in gone]
        self.pointers = [session for session in self.pointers if session not in gone]

    def drop_block(self) -> None:
        self.block, self.block_sent = None, False
