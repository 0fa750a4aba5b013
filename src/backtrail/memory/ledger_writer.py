"""Writes what the timeline reports into memory. The agent waits while this runs."""

import os
import time
from collections import defaultdict
from collections.abc import Sequence

from backtrail.memory import records
from backtrail.memory.injection_state import LAST_TURN, RewindNotice
from backtrail.memory.tables import Tables
from backtrail.memory.text import shorten
from backtrail.record.listener import RewindReport, StepReport
from backtrail.record.model import FileChange
from backtrail.store.changes import Changes
from backtrail.store.database import Database
from backtrail.store.entries import Entries
from backtrail.store.ledger import Record
from backtrail.store.spans import Spans
from backtrail.text.display import plain
from backtrail.text.entries import sample

_REWINDS_TOLD = 5
_ANCESTORS = 20
_FIRST_FILES = 8


def _paths(files: Sequence[FileChange]) -> list[str]:
    """Only the first few may fit in a message, so those are from all over the project."""
    chosen = dict.fromkeys([*sample(files, _FIRST_FILES), *sample(files, records.FILE_LIMIT)])
    return [plain(file.path) for file in chosen]


def mirror_note(tables: Tables, session: str) -> None:
    """Keep a session's own current note, and no older one, where a search finds it."""
    tables.ledger.delete_note(session)
    if (note := tables.notes.current(session)) and note.author == session:
        record = Record(session, "note", note.time, note.turn, note.text, workspace=note.workspace)
        tables.ledger.add(record)


class LedgerWriter:
    """The timeline's listener."""

    def __init__(self, database: Database, workspace: int) -> None:
        self._where = database, workspace
        self._entries, self._changes = Entries(database, workspace), Changes(database, workspace)

    def session_forked(self, session: str, parent: str, last_turn: int = LAST_TURN) -> None:
        if session == parent:
            return
        tables = Tables(*self._where)
        is_whole = last_turn == LAST_TURN
        last_turn = min(last_turn, self._entries.last_id())
        tables.notes.inherit(session, parent, last_turn)
        inherited = tables.state(parent)
        with tables.editing_state(session) as state:
            lineage = [pair for pair in inherited.lineage(parent) if pair[0] != session]
            state.ancestors = [(name, min(turn, last_turn)) for name, turn in lineage[:_ANCESTORS]]
            state.compactions, state.cards = inherited.compactions, inherited.cards
            state.rewinds, state.sent_in = inherited.rewinds, inherited.sent_in
            state.forget_sent(lambda turn: turn > last_turn)
            state.drop_block()
            # The copied conversation holds the parent's record, and a second would contradict it.
            has_record = bool(inherited.block and inherited.block.tier == "full")
            state.block_sent = is_whole and inherited.block_sent and has_record
            state.pins = inherited.pins if is_whole else {}

    def turn_begun(self, session: str, turn: int, prompt: str) -> None:
        tables = Tables(*self._where)
        record = records.worded(tables, Record(session, "prompt", time.time(), turn), prompt)
        if record.text.strip():
            tables.ledger.add(record)

    def step_ended(self, report: StepReport) -> None:
        tables, files = Tables(*self._where), "\n".join(_paths(report.files))
        record = Record(report.session, "edit", time.time(), report.turn, files=files)
        if report.command:
            record = record._replace(kind="command", status=report.status)
            tables.ledger.add(
                records.ran(tables, record, report.command, report.output, report.is_private)
            )
        elif files:
            tables.ledger.add(record)

    def rewound(self, report: RewindReport) -> None:
        tables = Tables(*self._where)
        reason = tables.incoming(report.reason)
        undone, redone = self._by_session(report.undone), self._by_session(report.redone)
        for turns_of, flag in ((undone, True), (redone, False)):
            for session, turns in turns_of.items():
                tables.ledger.set_undone(session, turns, flag)
        attempts = dict(undone) if report.kind != "redo" else {}
        if report.kind == "rollback" and report.session and not undone:
            attempts[report.session] = []  # Only some of a turn's files went back.
        for session, turns in attempts.items():
            _add_attempt(tables, report, reason, session, turns)
        moved = _move_notes(tables, report.undone, True) | _move_notes(tables, report.redone, False)
        files = _paths(report.files), len(report.files)
        live = self._changes.live_sessions_that_changed(map(os.fsencode, files[0]))
        for session in {*undone, *redone, *moved, *attempts, *live}:
            turns = list(map(self._known_as, undone.get(session) or redone.get(session) or []))
            with tables.editing_state(session) as state:
                rewind = RewindNotice(report.kind, reason, *files, turns, session in moved)
                # "Do not repeat it" must not reach the agent for work that is back in effect.
                taken_back = ("rollback", turns, rewind.files) if report.kind == "redo" else None
                due = [r for r in state.rewinds if (r.kind, r.turns, r.files) != taken_back]
                state.rewinds = [*due, rewind][-_REWINDS_TOLD:]
                if turns or session in moved:
                    state.drop_block()

    def conversation_rewound(self, session: str, turns: Sequence[int]) -> None:
        """The host has dropped these turns from the conversation, and left the files."""
        tables = Tables(*self._where)
        tables.ledger.set_undone(session, turns, True)
        _move_notes(tables, turns, True)
        with tables.editing_state(session) as state:
            state.forget_sent(turns.__contains__)
            state.drop_block()

    def _known_as(self, turn: int) -> int:
        """The agent knows a turn's part in a worktree by the number of the whole turn."""
        lead = Spans(*self._where).lead_of(turn)
        return lead.entry if lead else turn

    def _by_session(self, turns: Sequence[int]) -> dict[str, list[int]]:
        sessions = defaultdict(list)
        for turn in self._entries.with_ids(turns):
            if turn.session:
                sessions[turn.session].append(turn.id)
        return sessions


def _move_notes(tables: Tables, turns: Sequence[int], undone: bool) -> set[str]:
    """Returns the sessions whose current note that changes."""
    moved = tables.notes.set_undone(turns, undone)
    for session in moved:
        mirror_note(tables, session)
    return moved


def _add_attempt(
    tables: Tables, report: RewindReport, reason: str, session: str, turns: list[int]
) -> None:
    prompts = tables.ledger.of_turns(session, "prompt", turns[:3])
    text = " / ".join(shorten(prompt.text, 300) for prompt in prompts) or "changes to files"
    entry, files = turns[0] if turns else report.entry, "\n".join(_paths(report.files))
    tables.ledger.add(Record(session, "attempt", time.time(), entry, text, reason, files))
