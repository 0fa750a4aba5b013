"""Writes what the timeline reports into memory. The agent waits while this runs."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence

from backtrail.memory.briefings import LAST_TURN, Briefings, Rewind
from backtrail.memory.ledger import Ledger
from backtrail.memory.notes import Notes
from backtrail.memory.terms import identifiers
from backtrail.memory.text import ELLIPSIS, both_ends, clean, shorten
from backtrail.privacy.private_paths import Privacy
from backtrail.privacy.redaction import MASK, redact
from backtrail.record.listener import RewindReport, StepReport
from backtrail.record.model import FileChange
from backtrail.store.database import Database
from backtrail.store.parameters import AMONG, among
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


def _tail(output: str) -> str:
    start = max(0, len(output) - OUTPUT_LIMIT - _OUTPUT_MARGIN)
    text = clean(output[start:])
    if start:
        # The first word may be the end of a secret, with nothing left to recognise it by.
        text = "".join(text.split(maxsplit=1)[1:])
    text = redact(text).strip()
    return ELLIPSIS + text[-OUTPUT_LIMIT:] if start or len(text) > OUTPUT_LIMIT else text


class LedgerWriter:
    """The timeline's listener."""

    def __init__(self, database: Database, workspace: int) -> None:
        self._database = database
        self._workspace = workspace
        self._ledger = Ledger(database, workspace)
        self._privacy = Privacy(database, workspace)
        self._notes = Notes(database, workspace)
        self._briefings = Briefings(database, workspace)

    def session_forked(self, session: str, parent: str, last_turn: int = LAST_TURN) -> None:
        if session == parent:
            return
        query = "SELECT last_entry FROM workspaces WHERE id = ?"
        last_turn = min(last_turn, self._database.value(query, self._workspace))
        self._notes.inherit(session, parent, last_turn)
        inherited = self._briefings.of(parent)
        with self._briefings.editing(session) as briefing:
            lineage = [pair for pair in inherited.lineage(parent) if pair[0] != session]
            briefing.ancestors = [
                (name, min(turn, last_turn)) for name, turn in lineage[:_ANCESTORS]
            ]
            briefing.compactions, briefing.cards = inherited.compactions, inherited.cards
            briefing.rewinds, briefing.sent_in = inherited.rewinds, inherited.sent_in
            briefing.unsend(lambda turn: turn > last_turn)
            briefing.thaw()

    def turn_begun(self, session: str, turn: int, prompt: str) -> None:
        prompt = both_ends(prompt, PROMPT_LIMIT)
        text = clean(prompt)
        if text != prompt:  # A colour code may have hidden a secret.
            text = redact(text)
        if text.strip():
            names = "\n".join(identifiers(text)[:_IDENTIFIER_LIMIT])
            self._ledger.add(session, "prompt", turn, text, names)

    def step_ended(self, report: StepReport) -> None:
        files = "\n".join(_paths(report.files))
        if report.command:
            command, output = clean(report.command), _tail(report.output)
            if self._privacy.among(os.fsencode(file.path) for file in report.files[:_FILE_LIMIT]):
                # A command that writes a private file may spell out its content.
                command, output = " ".join([*re.findall(r"^[\w./-]+", command), MASK]), ""
            self._ledger.add(
                report.session, "command", report.turn, command, output, files, report.status
            )
        elif files:
            self._ledger.add(report.session, "edit", report.turn, "", files=files)

    def rewound(self, report: RewindReport) -> None:
        reason = redact(clean(report.reason))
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
        for session in {*undone, *redone, *moved, *attempts, *self._working_on(report.files)}:
            turns = undone.get(session) or redone.get(session) or []
            with self._briefings.editing(session) as briefing:
                rewind = Rewind(
                    report.kind,
                    reason,
                    _paths(report.files),
                    len(report.files),
                    turns,
                    session in moved,
                )
                briefing.rewinds = [*briefing.rewinds, rewind][-_REWINDS_TOLD:]
                if turns or session in moved:
                    briefing.thaw()

    def conversation_rewound(self, session: str, turns: Sequence[int]) -> None:
        """The host has dropped these turns from the conversation, and left the files."""
        self._ledger.set_undone(session, turns, True)
        self._move_notes(turns, True)
        with self._briefings.editing(session) as briefing:
            briefing.unsend(turns.__contains__)
            briefing.thaw()

    def _move_notes(self, turns: Sequence[int], undone: bool) -> set[str]:
        """Returns the sessions whose current note that changes."""
        moved = set(self._notes.set_undone(turns, undone))
        for session in moved:
            note = self._notes.current(session)
            own = note.text if note and note.author == session else None
            self._ledger.mirror_note(session, note.turn if note else None, own)
        return moved

    def _by_session(self, turns: Sequence[int]) -> dict[str, list[int]]:
        query = f"SELECT session, id FROM entries WHERE workspace = ? AND id {AMONG} ORDER BY id"
        sessions = defaultdict(list)
        for session, turn in self._database.rows(query, self._workspace, among(turns)):
            if session:
                sessions[session].append(turn)
        return sessions

    def _add_attempt(
        self, report: RewindReport, reason: str, session: str, turns: list[int]
    ) -> None:
        condition = f"session = ? AND kind = 'prompt' AND entry {AMONG} ORDER BY entry LIMIT 3"
        prompts = self._ledger.select(condition, session, among(turns))
        text = " / ".join(shorten(prompt.text, 300) for prompt in prompts) or "changes to files"
        files = "\n".join(_paths(report.files))
        self._ledger.add(
            session, "attempt", turns[0] if turns else report.entry, text, reason, files
        )

    def _working_on(self, files: Sequence[FileChange]) -> set[str]:
        """The live sessions that have changed one of `files`, and so believe they know it."""
        query = (
            "SELECT DISTINCT name FROM changes c"
            " CROSS JOIN entries e ON e.workspace = c.workspace AND e.id = c.entry"
            " CROSS JOIN sessions s ON s.workspace = c.workspace AND s.name = e.session"
            " WHERE c.workspace = ? AND path = ? AND kind = 'turn' AND NOT ended"
        )
        paths = (os.fsencode(file.path) for file in files[:_FILE_LIMIT])
        return {
            name for path in paths for name in self._database.column(query, self._workspace, path)
        }
