"""The agents' notes: a line of generations for each session."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from backtrail.store.database import Database
from backtrail.store.ledger import MaskFor
from backtrail.store.parameters import AMONG, among
from backtrail.store.projects import IN_PROJECT, MEMBERS

GENERATIONS = 20


class NoteRow(NamedTuple):
    session: str
    generation: int
    author: str
    time: float
    turn: int | None
    last_entry: int
    undone: bool
    root: bytes | None
    workspace: int
    terms: str
    topic: str
    keywords: str
    text: str

    @property
    def age(self) -> float:
        return time.time() - self.time


class TaskSummary(NamedTuple):
    """What another session's work is about."""

    time: float
    session: str
    terms: str
    is_brief: bool = False


_COLUMNS = ", ".join(NoteRow._fields)


class Notes:
    """Reads the whole project's notes, masked. Lists are newest first."""

    def __init__(self, database: Database, workspace: int, mask_for: MaskFor) -> None:
        self._database = database
        self._workspace = workspace
        self._mask_for = mask_for

    def _select(self, condition: str, *values: Any, limit: int = -1) -> list[NoteRow]:
        query = f"SELECT {_COLUMNS} FROM notes WHERE {IN_PROJECT} AND {condition} ORDER BY id DESC"
        rows = self._database.rows(f"{query} LIMIT {limit}", self._workspace, *values)
        return list(map(self._masked, map(NoteRow._make, rows)))

    def _masked(self, note: NoteRow) -> NoteRow:
        mask = self._mask_for(note.workspace, False)
        topic, keywords, text = map(mask, (note.topic, note.keywords, note.text))
        return note._replace(topic=topic, keywords=keywords, text=text)

    def _newest(self, condition: str, *values: Any) -> NoteRow | None:
        return next(iter(self._select(condition, *values, limit=1)), None)

    def all(self) -> list[NoteRow]:
        return self._select("1")

    def of(self, session: str, limit: int = -1) -> list[NoteRow]:
        return self._select("session = ?", session, limit=limit)

    def current(self, session: str) -> NoteRow | None:
        return self._newest("session = ? AND NOT undone", session)

    def latest(self) -> NoteRow | None:
        return self._newest("NOT undone AND author = session")

    def at_entry(self, entry: int, session: str | None) -> NoteRow | None:
        return self._newest(
            "workspace = ?1 AND (?2 IS NULL OR session = ?2) AND (last_entry <= ?3 OR turn = ?3)"
            # A note that is undone now still stood then, unless a rewind had already taken it.
            " AND NOT coalesce((SELECT undone FROM flips WHERE workspace = notes.workspace"
            "  AND entry = turn AND change IS NULL AND rewind <= ?3 ORDER BY rewind DESC), 0)",
            session,
            entry,
        )

    def sessions(self) -> list[str]:
        query = f"SELECT session FROM notes WHERE workspace IN {MEMBERS}"
        return self._database.column(f"{query} GROUP BY 1 ORDER BY max(id) DESC", self._workspace)

    def summaries(self, limit: int) -> list[TaskSummary]:
        """Of each session's own current note."""
        query = (
            "SELECT time, session, terms FROM notes WHERE id IN (SELECT max(id) FROM notes"
            f" WHERE workspace IN {MEMBERS} AND NOT undone AND author = session"
            " GROUP BY session ORDER BY 1 DESC LIMIT ?2) ORDER BY id DESC"
        )
        return [TaskSummary(*row) for row in self._database.rows(query, self._workspace, limit)]

    def terms_before(self, moment: float, sessions: Sequence[str]) -> list[str]:
        query = f"SELECT terms FROM notes WHERE {IN_PROJECT} AND session {AMONG} AND time <= ?"
        return self._database.column(query, self._workspace, among(sessions), moment)

    def add(self, note: NoteRow) -> None:
        query = f"INSERT INTO notes ({_COLUMNS}) VALUES (?{', ?' * (len(note) - 1)})"
        self._database.execute(query, *note)
        # However many notes one turn writes, its rollback must find the one from before it.
        line = f"FROM notes WHERE {IN_PROJECT} AND session = ?2"
        fallback = f"SELECT max(id) {line} AND NOT undone AND turn IS NOT ?3"
        kept_first = f"SELECT id {line} ORDER BY id IS ({fallback}) DESC, id DESC"
        query = f"DELETE FROM notes WHERE id IN ({kept_first} LIMIT -1 OFFSET {GENERATIONS})"
        self._database.execute(query, self._workspace, note.session, note.turn)

    def rewrite(self, note: NoteRow) -> None:
        query = "UPDATE notes SET terms = ?, topic = ?, keywords = ?, text = ?"
        query += " WHERE workspace = ? AND session = ? AND generation = ?"
        self._database.execute(query, *note[-4:], note.workspace, note.session, note.generation)

    def inherit(self, session: str, parent: str, last_turn: int) -> None:
        """Unless `session` has written a note of its own, its line becomes `parent`'s."""
        if not self._newest("session = ? AND author = session", session):
            self.delete(session)
            earlier = self._select("session = ? AND coalesce(turn, 0) <= ?", parent, last_turn)
            for note in reversed(earlier):
                self.add(note._replace(session=session))

    def set_undone(self, turns: Sequence[int], undone: bool) -> set[str]:
        """Returns the sessions with a note from one of `turns`."""
        query = f"UPDATE notes SET undone = ? WHERE workspace = ? AND turn {AMONG}"
        query += " RETURNING session"
        return set(self._database.column(query, undone, self._workspace, among(turns)))

    def delete(self, session: str) -> None:
        query = f"DELETE FROM notes WHERE {IN_PROJECT} AND session = ?"
        self._database.execute(query, self._workspace, session)

    def delete_written_by(self, author: str) -> None:
        """With the copies that forks have."""
        query = f"DELETE FROM notes WHERE {IN_PROJECT} AND author = ?"
        self._database.execute(query, self._workspace, author)

    def delete_own(self) -> None:
        """Those that were written in this workspace."""
        self._database.execute("DELETE FROM notes WHERE workspace = ?", self._workspace)
