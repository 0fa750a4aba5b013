"""The notes of one workspace: a line of generations for each session."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from backtrail.errors import RefusedError, UsageError
from backtrail.memory import sections
from backtrail.memory.model import NOTE_LIMIT, Note, note_too_long
from backtrail.memory.text import clean, one_line, shorten
from backtrail.privacy.redaction import redact
from backtrail.store.database import Database
from backtrail.store.parameters import AMONG, among

GENERATIONS = 20
CARD_DAYS = 7
_TOPIC_LIMIT = 300
_KEYWORDS_LIMIT = 50
_TITLE_CHARACTERS = 80


class NoteRow(NamedTuple):
    session: str
    generation: int
    author: str
    time: float
    turn: int | None
    last_entry: int
    undone: bool
    root: bytes | None
    topic: str
    keywords: str
    terms: str
    text: str

    @property
    def title(self) -> str:
        return shorten(self.topic or sections.purpose(self.text), _TITLE_CHARACTERS)

    @property
    def age(self) -> float:
        return time.time() - self.time

    def public(self) -> Note:
        return Note(
            self.session,
            self.generation,
            datetime.fromtimestamp(self.time, UTC),
            self.topic,
            self.keywords.splitlines(),
            self.text,
            self.turn,
            bool(self.undone),
        )


class Candidate(NamedTuple):
    """Another session's note, without its text."""

    id: int
    session: str
    is_recent: bool
    """Enough so for a card."""
    terms: str


_COLUMNS = ", ".join(NoteRow._fields)


def _oldest_for_a_card() -> float:
    return time.time() - CARD_DAYS * 86400


def checked_text(text: str) -> str:
    if "\0" in text:
        raise RefusedError("The note has null characters, so it is not text.", "Save it as UTF-8.")
    if len(text) > 2 * NOTE_LIMIT + 1 or len((text := clean(text)).rstrip("\n")) > NOTE_LIMIT:
        raise note_too_long()
    if not text.strip():
        raise RefusedError("The note is empty.", "The earlier one, if any, still stands.")
    return redact(text)


def checked_label(label: str) -> str:
    if len(label) > _TOPIC_LIMIT:
        raise UsageError(f"A topic or keyword may have at most {_TOPIC_LIMIT} characters.")
    return redact(one_line(clean(label)))


def checked_keywords(keywords: Sequence[str]) -> list[str]:
    keywords = [keywords] if isinstance(keywords, str) else keywords
    if len(keywords) > _KEYWORDS_LIMIT:
        raise UsageError(f"A note may have at most {_KEYWORDS_LIMIT} keywords.")
    return list(dict.fromkeys(filter(None, map(checked_label, keywords))))


class Notes:
    """Writers are called inside a transaction."""

    def __init__(self, database: Database, workspace: int) -> None:
        self._database = database
        self._workspace = workspace

    def select(self, condition: str, *values: Any) -> list[NoteRow]:
        query = f"SELECT {_COLUMNS} FROM notes WHERE workspace = ? AND {condition}"
        return list(map(NoteRow._make, self._database.rows(query, self._workspace, *values)))

    def latest(self, session: str, condition: str = "1", *values: Any) -> NoteRow | None:
        order = "ORDER BY generation DESC LIMIT 1"
        found = self.select(f"session = ? AND {condition} {order}", session, *values)
        return found[0] if found else None

    def current(self, session: str) -> NoteRow | None:
        return self.latest(session, "NOT undone")

    def candidates(self, limit: int) -> list[Candidate]:
        """Each session's own current note, newest first."""
        rows = self._database.rows(
            "SELECT id, session, time > ?, terms FROM notes WHERE id IN ("
            " SELECT max(id) FROM notes WHERE workspace = ? AND NOT undone AND author = session"
            " GROUP BY session ORDER BY 1 DESC LIMIT ?) ORDER BY id DESC",
            _oldest_for_a_card(),
            self._workspace,
            limit,
        )
        return list(map(Candidate._make, rows))

    def old_descriptions(self, sessions: Sequence[str]) -> list[str]:
        """Of every generation that is too old for a card."""
        query = f"SELECT terms FROM notes WHERE workspace = ? AND session {AMONG} AND time <= ?"
        return self._database.column(query, self._workspace, among(sessions), _oldest_for_a_card())

    def add(self, note: NoteRow) -> None:
        self._database.execute(
            f"INSERT INTO notes (workspace, {_COLUMNS}) VALUES (?{', ?' * len(note)})",
            self._workspace,
            *note,
        )
        # However many notes one turn writes, its rollback must find the one from before it.
        fallback = self.latest(note.session, "NOT undone AND turn IS NOT ?", note.turn)
        self._database.execute(
            "DELETE FROM notes WHERE id IN ("
            " SELECT id FROM notes WHERE workspace = ? AND session = ?"
            " ORDER BY generation IS ? DESC, generation DESC LIMIT -1 OFFSET ?)",
            self._workspace,
            note.session,
            fallback and fallback.generation,
            GENERATIONS,
        )

    def inherit(self, session: str, parent: str, last_turn: int) -> None:
        """Unless `session` has written a note of its own, its line becomes `parent`'s."""
        if self.latest(session, "author = session"):
            return
        query = "DELETE FROM notes WHERE workspace = ? AND session = ?"
        self._database.execute(query, self._workspace, session)
        condition = "session = ? AND coalesce(turn, 0) <= ? ORDER BY generation"
        for note in self.select(condition, parent, last_turn):
            self.add(note._replace(session=session))

    def set_undone(self, turns: Sequence[int], undone: bool) -> list[str]:
        """The sessions with a note from one of `turns`."""
        return self._database.column(
            f"UPDATE notes SET undone = ? WHERE workspace = ? AND turn {AMONG} RETURNING session",
            undone,
            self._workspace,
            among(turns),
        )
