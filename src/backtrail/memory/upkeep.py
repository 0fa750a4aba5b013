"""Keeps memory within its bound, and forgets on request. Call these outside a transaction."""

import os
import re
from collections.abc import Callable, Iterable

from backtrail.memory import relevance
from backtrail.memory.briefings import Briefing, Briefings
from backtrail.memory.injection import SESSIONS_KEPT
from backtrail.memory.ledger import Ledger
from backtrail.memory.messages import how_to_read
from backtrail.memory.notes import Notes
from backtrail.memory.text import clean
from backtrail.memory.wrapper import escape
from backtrail.privacy.redaction import MASK
from backtrail.store.database import Database
from backtrail.text.display import plain

LEDGER_RECORDS = 100_000
LEDGER_CHARACTERS = 100_000_000
_TELLTALE_CHARACTERS = 8
"""A shorter line is too common to show that a text quotes a file."""
_BATCH = 500


def trim(database: Database, workspace: int) -> None:
    """Drop what is over the bound, oldest first, and index what is new."""
    ledger = Ledger(database, workspace)
    stale = database.column(
        "SELECT session FROM notes WHERE workspace = ?"
        " GROUP BY session ORDER BY max(id) DESC LIMIT -1 OFFSET ?",
        workspace,
        SESSIONS_KEPT,
    )
    for session in stale:
        with database.transaction():
            database.execute(
                "DELETE FROM notes WHERE workspace = ? AND session = ?", workspace, session
            )
            ledger.mirror_note(session, None, None)
    over = database.column(
        "SELECT id FROM (SELECT id, count(*) OVER newer AS records, sum(size) OVER newer AS size"
        " FROM (SELECT id, length(text) + length(detail) + length(files) AS size FROM ledger"
        "  WHERE workspace = ?) WINDOW newer AS (ORDER BY id DESC))"
        " WHERE records > ? OR size > ? ORDER BY id",
        workspace,
        LEDGER_RECORDS,
        LEDGER_CHARACTERS,
    )
    ledger.delete(over)
    database.execute(
        "DELETE FROM briefings WHERE rowid IN (SELECT rowid FROM briefings WHERE workspace = ?"
        " ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
        workspace,
        SESSIONS_KEPT,
    )
    ledger.index()


def forget_session(database: Database, workspace: int, session: str) -> None:
    """Forks keep the notes that they inherited."""
    pointer = escape(how_to_read(session))

    def quotes_it(briefing: Briefing, block: str) -> bool:
        return session in dict(briefing.ancestors) or pointer in block

    _forget(database, workspace, "session = ?", session)
    _remove_copies(database, workspace, quotes_it)


def forget_workspace(database: Database, workspace: int) -> None:
    """Call before the workspace's row is deleted, which would leave its terms in the index."""
    _forget(database, workspace, "1")
    _remove_copies(database, workspace)


def _forget(database: Database, workspace: int, condition: str, *values: str) -> None:
    ledger = Ledger(database, workspace)
    ledger.delete(sorted(ledger.ids(condition, *values)))
    with database.transaction():
        for table in ("notes", "briefings"):
            query = f"DELETE FROM {table} WHERE workspace = ? AND {condition}"
            database.execute(query, workspace, *values)


def _remove_copies(
    database: Database,
    workspace: int,
    quotes_it: Callable[[Briefing, str], bool] = lambda *_: True,
    mask: Callable[[str], str] = str,
) -> None:
    """Frozen blocks quote what was deleted, and FTS5 keeps its terms until segments are merged."""
    briefings = Briefings(database, workspace)
    with database.transaction():
        for session in briefings.sessions():
            with briefings.editing(session) as briefing:
                if briefing.block and quotes_it(briefing, briefing.block.text):
                    briefing.block = None
                briefing.judgement = ""
                for rewind in briefing.rewinds:
                    rewind.reason = mask(rewind.reason)
        # Merging leaves a lone segment as it is, so make sure of a second.
        database.execute("INSERT INTO ledger_index (rowid, terms) VALUES (0, '_')")
    with database.transaction():
        database.execute(
            "INSERT INTO ledger_index (ledger_index, rowid, terms) VALUES ('delete', 0, '_')"
        )
        database.execute("INSERT INTO ledger_index (ledger_index) VALUES ('optimize')")


def purge_path(
    database: Database, workspace: int, path: bytes, contents: Iterable[bytes] = ()
) -> None:
    """Remove whatever may hold the content of `path`, a file or a folder.

    Any command may have printed it, so all stored output goes, and so do the commands that named
    or changed it. Lines of `contents`, its stored versions, are masked in prompts and notes.
    """
    shown = plain(os.fsdecode(path))
    name = re.escape(clean(os.fsdecode(os.path.basename(path))))
    named = re.compile(rf"(?<![\w.-]){name}(?![\w.-])")
    changed = re.compile(rf"^{re.escape(shown)}(?:/|$)", re.M)
    mask = masker(contents)
    ledger = Ledger(database, workspace)
    ids = sorted(ledger.ids("1"))
    for start in range(0, len(ids), _BATCH):
        with database.transaction():
            for record in ledger.by_id(ids[start : start + _BATCH]):
                text, detail = mask(record.text), mask(record.detail)
                if record.kind == "command":
                    detail = ""
                    if named.search(record.text) or changed.search(record.files):
                        text = MASK
                elif record.kind == "prompt":
                    detail = "\n".join(filter(text.__contains__, record.detail.splitlines()))
                if (text, detail) != (record.text, record.detail):
                    ledger.rewrite(record._replace(text=text, detail=detail))
    _mask_notes(database, workspace, mask)
    _remove_copies(database, workspace, mask=mask)


def _mask_notes(database: Database, workspace: int, mask: Callable[[str], str]) -> None:
    with database.transaction():
        for note in Notes(database, workspace).select("1"):
            text, topic, keywords = masked = mask(note.text), mask(note.topic), mask(note.keywords)
            if masked != (note.text, note.topic, note.keywords):
                branch, files = relevance.branch_of(note.terms), relevance.files_of(note.terms)
                database.execute(
                    "UPDATE notes SET text = ?, topic = ?, keywords = ?, terms = ?"
                    " WHERE workspace = ? AND session = ? AND generation = ?",
                    *masked,
                    relevance.describe(text, topic, keywords.splitlines(), branch, files),
                    workspace,
                    note.session,
                    note.generation,
                )


def masker(contents: Iterable[bytes]) -> Callable[[str], str]:
    """Masks each line of a text that holds a line of `contents`, or a value assigned in one."""
    telltales: dict[str, set[str]] = {}
    for content in contents:
        for line in content.decode(errors="replace").splitlines():
            for piece in (line.strip(), line.partition("=")[2].strip(" \t\"';,")):
                if len(piece) >= _TELLTALE_CHARACTERS:
                    telltales.setdefault(piece[:_TELLTALE_CHARACTERS], set()).add(piece)

    def mask(text: str) -> str:
        starts = (text[at : at + _TELLTALE_CHARACTERS] for at in range(len(text)))
        quoted = (piece for start in telltales.keys() & starts for piece in telltales[start])
        for piece in sorted(quoted, key=len, reverse=True):
            text = text.replace(piece, MASK)
        return text

    return mask if telltales else str
