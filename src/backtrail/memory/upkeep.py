"""Keeps memory within its bound, and forgets on request. Call these outside a transaction."""

import os
import re
from collections.abc import Callable

from backtrail.memory import search
from backtrail.memory.injection import relevance
from backtrail.memory.injection.messages import how_to_read
from backtrail.memory.injection_state import InjectionState
from backtrail.memory.markup import escape
from backtrail.memory.tables import SESSIONS_KEPT, Tables
from backtrail.memory.text import clean
from backtrail.privacy.redaction import MASK
from backtrail.store.database import Database
from backtrail.text.display import plain

LEDGER_RECORDS = 100_000
LEDGER_CHARACTERS = 100_000_000
_BATCH = 500


def trim(database: Database, workspace: int) -> None:
    """Drop what is over the bound, oldest first, and index what is new."""
    tables = Tables(database, workspace)
    with tables.transaction():
        for session in tables.notes.sessions()[SESSIONS_KEPT:]:
            tables.notes.delete(session)
            tables.ledger.set_note(session, None, None)
        for session in tables.injections.sessions()[SESSIONS_KEPT:]:
            tables.injections.delete(session)
    for batch in _batches(tables.ledger.ids_past(LEDGER_RECORDS, LEDGER_CHARACTERS)):
        tables.ledger.delete(batch)
    search.index_backlog(tables)


def _batches(ids: list[int]) -> list[list[int]]:
    """Each is one transaction, so that other writers get their turn."""
    return [ids[start : start + _BATCH] for start in range(0, len(ids), _BATCH)]


def forget_session(database: Database, workspace: int, session: str | None) -> None:
    """Forks keep the notes that they inherited."""
    tables, pointer = Tables(database, workspace), escape(how_to_read(session or ""))
    for batch in _batches(tables.ledger.ids(session)):
        tables.ledger.delete(batch)
    tables.notes.delete(session)
    tables.injections.delete(session)
    _remove_copies(tables, lambda state, text: session in dict(state.ancestors) or pointer in text)


def forget_workspace(database: Database, workspace: int) -> None:
    forget_session(database, workspace, None)


def _remove_copies(
    tables: Tables,
    quotes_it: Callable[[InjectionState, str], bool] = lambda *_: True,
    mask: Callable[[str], str] = str,
) -> None:
    """Frozen blocks quote what was deleted, and so does the index."""
    with tables.transaction():
        for session in tables.injections.sessions():
            with tables.editing_state(session) as state:
                if state.block and quotes_it(state, state.block.text):
                    state.block = None
                state.judgement = ""
                for rewind in state.rewinds:
                    rewind.reason = mask(rewind.reason)
                    rewind.files = list(map(mask, rewind.files))
    tables.index.compact()


def purge_path(database: Database, workspace: int, path: bytes, mask: Callable[[str], str]) -> None:
    """Remove whatever may hold the content of `path`, a file or a folder.

    Any command may have printed it, so all stored output goes, and so do the commands that named
    or changed it. All other text passes through `mask`.
    """
    shown = plain(os.fsdecode(path))
    name = re.escape(clean(os.fsdecode(os.path.basename(path))))
    named = re.compile(rf"(?<![\w.-]){name}(?![\w.-])")
    changed = re.compile(rf"^{re.escape(shown)}(?:/.*|$)", re.M)
    tables = Tables(database, workspace, masked=False)
    for batch in _batches(tables.ledger.ids()):
        with tables.transaction():
            for record in tables.ledger.with_ids(batch):
                text, detail = mask(record.text), mask(record.detail)
                if record.kind == "command":
                    detail = ""
                    if named.search(record.text) or changed.search(record.files):
                        text = MASK
                elif record.kind == "prompt":
                    detail = "\n".join(filter(text.__contains__, record.detail.splitlines()))
                files = changed.sub(lambda _: shown, record.files)
                if (new := record._replace(text=text, detail=detail, files=files)) != record:
                    tables.ledger.rewrite(new)
    with tables.transaction():
        for note in tables.notes.all():
            text, topic, keywords = masked = mask(note.text), mask(note.topic), mask(note.keywords)
            branch, paths = relevance.branch_of(note.terms), relevance.files_of(note.terms)
            kept = [file for file in paths if not changed.match(file)]
            if masked != (note.text, note.topic, note.keywords) or kept != paths:
                terms = relevance.describe(text, topic, keywords.splitlines(), branch, kept)
                note = note._replace(text=text, topic=topic, keywords=keywords, terms=terms)
                tables.notes.rewrite(note)
    _remove_copies(tables, mask=lambda text: changed.sub(lambda _: shown, mask(text)))
