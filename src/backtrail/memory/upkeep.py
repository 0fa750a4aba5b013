"""Keeps memory within its bound, and forgets on request. Call these outside a transaction."""

import os
import re
from collections.abc import Callable, Sequence

from backtrail import os_path
from backtrail.memory import search
from backtrail.memory.injection import relevance
from backtrail.memory.injection.messages import how_to_read
from backtrail.memory.injection_state import InjectionState
from backtrail.memory.markup import escape_tags
from backtrail.memory.tables import SESSIONS_KEPT, Tables
from backtrail.memory.text import clean
from backtrail.privacy.redaction import MASK
from backtrail.store import gaps
from backtrail.store.database import Database
from backtrail.store.ledger import Record
from backtrail.store.projects import members
from backtrail.store.sessions import Sessions
from backtrail.store.workspaces import all_ids
from backtrail.text.display import plain

LEDGER_RECORDS = 100_000
LEDGER_CHARACTERS = 100_000_000
_BATCH = 500
_Test = Callable[[str, InjectionState], bool]


def trim(database: Database, workspace: int) -> None:
    """Drop what is over the bound, oldest first, and index what is new."""
    tables = Tables(database, workspace)
    with tables.transaction():
        for session in tables.notes.sessions()[SESSIONS_KEPT:]:
            tables.notes.delete(session)
            tables.ledger.delete_note(session)
        for session in tables.injections.sessions()[SESSIONS_KEPT:]:
            tables.injections.delete(session)
    for batch in _batches(tables.ledger.ids_past(LEDGER_RECORDS, LEDGER_CHARACTERS)):
        tables.ledger.delete(batch)
    tables.briefs.delete_empty()
    search.index_backlog(tables)


def _batches(ids: list[int]) -> list[list[int]]:
    """Each is one transaction, so that other writers get their turn."""
    return [ids[start : start + _BATCH] for start in range(0, len(ids), _BATCH)]


def forget_session(database: Database, workspace: int, session: str) -> None:
    """Forks keep the notes that they inherited."""
    tables = Tables(database, workspace)
    gaps.add_cleared(database, workspace, session)
    for batch in _batches(tables.ledger.ids(session)):
        tables.ledger.delete(batch)
    tables.notes.delete(session)
    tables.injections.delete(session)
    _remove_copies(tables, _quoting({session}))


def forget_workspace(database: Database, workspace: int) -> None:
    """What the project's other worktrees have recorded stays."""
    tables = Tables(database, workspace)
    for batch in _batches(tables.ledger.own_ids()):
        tables.ledger.delete(batch)
    tables.notes.delete_own()
    for session in tables.injections.sessions():
        if not tables.ledger.latest(InjectionState().lineage(session), "prompt", 1):
            tables.injections.delete(session)
    _remove_copies(tables)


def remove_traces(tables: Tables, records: Sequence[Record]) -> None:
    """Of records that have just been edited or deleted."""
    quoting = _quoting({record.session for record in records})
    pins = {record.id for record in records if record.kind == "pin"}
    reasons = {record.detail for record in records if record.kind == "attempt"}
    is_global = any(record.workspace is None for record in records)
    for id in all_ids(tables.database) if is_global else [tables.workspace]:
        _drop_blocks(
            Tables(tables.database, id),
            lambda name, state: not pins.isdisjoint(state.pins) or quoting(name, state),
            lambda text: "" if text in reasons else text,
        )
    tables.index().compact()
    tables.database.empty_wal(wait=False)


def _quoting(sessions: set[str]) -> _Test:
    """Whether a session's block may quote one of `sessions`."""
    pointers = [escape_tags(how_to_read(session)) for session in sessions]

    def quotes(name: str, state: InjectionState) -> bool:
        text = state.block.text if state.block else ""
        family = dict(state.lineage(name))
        return not sessions.isdisjoint(family) or any(pointer in text for pointer in pointers)

    return quotes


def _remove_copies(
    tables: Tables, quotes_it: _Test = lambda *_: True, mask: Callable[[str], str] = str
) -> None:
    """Frozen blocks quote what was deleted, and so does the index."""
    tables.briefs.delete_empty()
    _drop_blocks(tables, quotes_it, mask)
    tables.index().compact()


def _drop_blocks(tables: Tables, quotes_it: _Test, mask: Callable[[str], str]) -> None:
    with tables.transaction():
        for session in tables.injections.sessions():
            with tables.editing_state(session) as state:
                if quotes_it(session, state):
                    state.block = None
                state.judgement = ""
                for rewind in state.rewinds:
                    rewind.reason = mask(rewind.reason)
                    rewind.files = list(map(mask, rewind.files))
        for workspace in members(tables.database, tables.workspace):
            Sessions(tables.database, workspace).drop_injected_text()


def purge_path(database: Database, workspace: int, path: bytes, mask: Callable[[str], str]) -> None:
    """Remove whatever may hold the content of `path`, a file or a folder.

    Any command may have printed it, so all stored output goes, and so do the commands that named
    or changed it. All other text passes through `mask`.
    """
    shown = plain(os.fsdecode(path))
    name = re.escape(clean(os.fsdecode(os_path.basename(path))))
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
                elif record.kind in ("prompt", "reply", "plan"):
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
