"""The agents' notes: a line of generations for each session."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from backtrail.store.database import Database
from backtrail.store.ledger import MakeMask
from backtrail.store.parameters import AMONG, among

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
    terms: str
    topic: str
    keywords: str
    text: str

    @property
    def age(self) -> float:
        return time.time() - self.time


class TaskSummary(NamedTuple):
    """What another session's note is about."""

    time: float
    session: str
    terms: str


_COLUMNS = ", ".join(NoteRow._fields)


class Notes:
    """Every text that is read passes through what `masker` returns. Lists are newest first."""

    def __init__(self, database: Database, workspace: int, masker: MakeMask) -> None:
        self._database = database
        self._workspace = workspace
        self._masker = masker

    def _select(self, condition: str, *values: Any, limit: int = -1) -> list[NoteRow]:
        query = f"SELECT {_COLUMNS} FROM notes WHERE workspace = ? AND {condition}"
        rows = self._database.rows(
            f"{query} ORDER BY id DESC LIMIT {limit}", self._workspace, *values
        )
        mask = self._masker() if rows else str
        return [NoteRow._make((*row[:-3], *map(mask, row[-3:]))) for row in rows]

    def _newest(self, condition: str, *values: Any) -> NoteRow | None:
        return next(iter(self._select(condition, *values, limit=1)), None)

    def all(self) -> list[NoteRow]:
        return self._select("1")

    def of(self, session: str, limit: int = -1) -> list[NoteRow]:
        return self._select("session = ?", session, limit=limit)

    def current(self, session: str) -> NoteRow | None:
        return self._newest("session = ? AND NOT undone", session)

    def at_entry(self, entry: int, session: str | None) -> NoteRow | None:
        return self._newest(
            "(?2 IS NULL OR session = ?2) AND (last_entry <= ?3 OR turn = ?3)"
            # A note that is undone now still stood then, unless a rewind had already taken it.
            " AND NOT coalesce((SELECT undone FROM flips WHERE workspace = notes.workspace"
            "  AND entry = turn AND change IS NULL AND rewind <= ?3 ORDER BY rewind DESC), 0)",
            session,
            entry,
        )

    def sessions(self) -> list[str]:
        query = "SELECT session FROM notes WHERE workspace = ? GROUP BY 1 ORDER BY max(id) DESC"
        return self._database.column(query, self._workspace)

    def summaries(self, limit: int) -> list[TaskSummary]:
        """Of each session's own current note."""
        query = (
            "SELECT time, session, terms FROM notes WHERE id IN ("
            " SELECT max(id) FROM notes WHERE workspace = ? AND NOT undone AND author = session"
            " GROUP BY session ORDER BY 1 DESC LIMIT ?) ORDER BY id DESC"
        )
        return list(map(TaskSummary._make, self._database.rows(query, self._workspace, limit)))

    def terms_before(self, moment: float, sessions: Sequence[str]) -> list[str]:
        query = f"SELECT terms FROM notes WHERE workspace = ? AND session {AMONG} AND time <= ?"
        return self._database.column(query, self._workspace, among(sessions), moment)

    def add(self, note: NoteRow) -> None:
        query = f"INSERT INTO notes (workspace, {_COLUMNS}) VALUES (?{', ?' * len(note)})"
        self._database.execute(query, self._workspace, *note)
        # However many notes one turn writes, its rollback must find the one from before it.
        self._database.execute(
            "DELETE FROM notes WHERE id IN (SELECT id FROM notes WHERE workspace = ?1"
            " AND session = ?2 ORDER BY id IS (SELECT max(id) FROM notes WHERE workspace = ?1"
            "  AND session = ?2 AND NOT undone AND turn IS NOT ?3) DESC, id DESC"
            f" LIMIT -1 OFFSET {GENERATIONS})",
            self._workspace,
            note.session,
            note.turn,
        )

    def rewrite(self, note: NoteRow) -> None:
        query = "UPDATE notes SET terms = ?, topic = ?, keywords = ?, text = ?"
        query += " WHERE workspace = ? AND session = ? AND generation = ?"
        self._database.execute(query, *note[-4:], self._workspace, note.session, note.generation)

    def inherit(self, session: str, parent: str, last_turn: int) -> None:
        """Unless `session` has written a note of its own, its line becomes `parent`'s."""
        if not self._newest("session = ? AND author = session", session):
            self.delete(session)
            for note in self._select("session = ? AND coalesce(turn, 0) <= ?", parent, last_turn)[
                ::-1
            ]:
                self.add(note._replace(session=session))

    def set_undone(self, turns: Sequence[int], undone: bool) -> set[str]:
        """Returns the sessions with a note from one of `turns`."""
        query = (
            f"UPDATE notes SET undone = ? WHERE workspace = ? AND turn {AMONG} RETURNING session"
        )
        return set(self._database.column(query, undone, self._workspace, among(turns)))

    def delete(self, session: str | None) -> None:
        query = "DELETE FROM notes WHERE workspace = ? AND coalesce(session = ?, 1)"
        self._database.execute(query, self._workspace, session)
