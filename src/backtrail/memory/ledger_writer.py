"""Writes what the timeline reports into memory. The agent waits while this runs."""

import os
from collections import defaultdict
from collections.abc import Sequence

from backtrail.memory.injection_state import LAST_TURN, RewindNotice
from backtrail.memory.tables import Tables
from backtrail.memory.terms import identifiers
from backtrail.memory.text import ELLIPSIS, both_ends, shorten
from backtrail.record.listener import RewindReport, StepReport
from backtrail.record.model import FileChange
from backtrail.store.changes import Changes
from backtrail.store.database import Database
from backtrail.store.entries import Entries
from backtrail.text.display import plain

PROMPT_LIMIT = 100_000
OUTPUT_LIMIT = 1_000
_OUTPUT_MARGIN = 300
"""Read along with the tail, so that a secret that starts before it is still recognised."""
_FILE_LIMIT = 100
_IDENTIFIER_LIMIT = 200
_REWINDS_TOLD = 5
_ANCESTORS = 20


def _paths(files: Sequence[FileChange]) -> list[str]:
    return [plain(file.path) for file in files[:_FILE_LIMIT]]


class LedgerWriter:
    """The timeline's listener."""

    def __init__(self, database: Database, workspace: int) -> None:
        self._tables = Tables(database, workspace)
        self._ledger, self._notes = self._tables.ledger, self._tables.notes
        self._entries, self._changes = Entries(database, workspace), Changes(database, workspace)

    def session_forked(self, session: str, parent: str, last_turn: int = LAST_TURN) -> None:
        if session == parent:
            return
        last_turn = min(last_turn, self._entries.last_id())
        self._notes.inherit(session, parent, last_turn)
        inherited = self._tables.state(parent)
        with self._tables.editing_state(session) as state:
            lineage = [pair for pair in inherited.lineage(parent) if pair[0] != session]
            state.ancestors = [(name, min(turn, last_turn)) for name, turn in lineage[:_ANCESTORS]]
            state.compactions, state.cards = inherited.compactions, inherited.cards
            state.rewinds, state.sent_in = inherited.rewinds, inherited.sent_in
            state.forget_sent(lambda turn: turn > last_turn)
            state.drop_block()

    def turn_begun(self, session: str, turn: int, prompt: str) -> None:
        text = self._tables.incoming(both_ends(prompt, PROMPT_LIMIT))
        if text.strip():
            names = "\n".join(identifiers(text)[:_IDENTIFIER_LIMIT])
            self._ledger.add(session, "prompt", turn, text, names)

    def step_ended(self, report: StepReport) -> None:
        files = "\n".join(_paths(report.files))
        if report.command:
            command, output = self._tables.incoming(report.command), self._tail(report.output)
            self._ledger.add(
                report.session, "command", report.turn, command, output, files, report.status
            )
        elif files:
            self._ledger.add(report.session, "edit", report.turn, "", files=files)

    def _tail(self, output: str) -> str:
        start = max(0, len(output) - OUTPUT_LIMIT - _OUTPUT_MARGIN)
        # The first word may be the end of a secret, with nothing left to recognise it by.
        text = "".join(output[start:].split(maxsplit=1)[1:]) if start else output
        text = self._tables.incoming(text).strip()
        return ELLIPSIS + text[-OUTPUT_LIMIT:] if start or len(text) > OUTPUT_LIMIT else text

    def rewound(self, report: RewindReport) -> None:
        reason = self._tables.incoming(report.reason)
        undone, redone = self._by_session(report.undone), self._by_session(report.redone)
        for turns_of, flag in ((undone, True), (redone, False)):
            for session, turns in turns_of.items():
                self._ledger.set_undone(session, turns, flag)
        attempts = dict(undone) if report.kind != "redo" else {}
        if report.kind == "rollback" and report.session and not undone:
            attempts[report.session] = []  # Only some of a turn's files went back.
        for session, turns in attempts.items():
            self._add_attempt(report, reason, session, turns)
        moved = self._move_notes(report.undone, True) | self._move_notes(report.redone, False)
        files = _paths(report.files), len(report.files)
        live = self._changes.live_sessions_that_changed(map(os.fsencode, files[0]))
        for session in {*undone, *redone, *moved, *attempts, *live}:
            turns = undone.get(session) or redone.get(session) or []
            with self._tables.editing_state(session) as state:
                rewind = RewindNotice(report.kind, reason, *files, turns, session in moved)
                state.rewinds = [*state.rewinds, rewind][-_REWINDS_TOLD:]
                if turns or session in moved:
                    state.drop_block()

    def conversation_rewound(self, session: str, turns: Sequence[int]) -> None:
        """The host has dropped these turns from the conversation, and left the files."""
        self._ledger.set_undone(session, turns, True)
        self._move_notes(turns, True)
        with self._tables.editing_state(session) as state:
            state.forget_sent(turns.__contains__)
            state.drop_block()

    def _move_notes(self, turns: Sequence[int], undone: bool) -> set[str]:
        """Returns the sessions whose current note that changes."""
        moved = self._notes.set_undone(turns, undone)
        for session in moved:
            note = self._notes.current(session)
            own = note.text if note and note.author == session else None
            self._ledger.set_note(session, note.turn if note else None, own)
        return moved

    def _by_session(self, turns: Sequence[int]) -> dict[str, list[int]]:
        sessions = defaultdict(list)
        for turn in self._entries.with_ids(turns):
            if turn.session:
                sessions[turn.session].append(turn.id)
        return sessions

    def _add_attempt(
        self, report: RewindReport, reason: str, session: str, turns: list[int]
    ) -> None:
        prompts = self._ledger.prompts_of(session, turns, 3)
        text = " / ".join(shorten(prompt.text, 300) for prompt in prompts) or "changes to files"
        files = "\n".join(_paths(report.files))
        self._ledger.add(
            session, "attempt", turns[0] if turns else report.entry, text, reason, files
        )
