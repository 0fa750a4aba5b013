"""What the user does to memory by hand: pin a rule, and correct or forget a record."""

import re
import time
from collections.abc import Sequence

from backtrail.door import THE_USER, UNKNOWN_CALLER, caller
from backtrail.errors import NotFoundError, NotTheUserError, RefusedError
from backtrail.memory import records, upkeep
from backtrail.memory.model import MemoryItem
from backtrail.memory.tables import Tables
from backtrail.memory.terms import fold
from backtrail.memory.text import shorten
from backtrail.platform.running import ancestors_of, is_at_terminal
from backtrail.privacy.private_tags import without_private
from backtrail.record.model import STANDING_SESSION
from backtrail.store.database import Database
from backtrail.store.entries import Entries
from backtrail.store.ledger import Record
from backtrail.store.steps import Steps, running_anywhere
from backtrail.text.causes.memory import MemoryCause

PIN_LIMIT = 3_000
"""Characters of all the pins of a project, and of all those for every project."""
FORGOTTEN = "[forgotten]"
_ENTRY_TEXT = 4_000
_SPEAKS_FOR_USER = re.compile(r"\b(?:remember(?:_everywhere)?|memory\W+(?:edit|forget))\b")


def find(tables: Tables, ids: Sequence[int]) -> list[Record]:
    found = tables.ledger.with_ids([id for id in dict.fromkeys(ids) if 0 < id < 2**63])
    if missing := set(ids) - {record.id for record in found}:
        raise NotFoundError(MemoryCause.NO_RECORD(id=min(missing)))
    return found


def require_user(database: Database) -> None:
    """Refuses a caller that is part of an agent's step, in any project."""
    if (pid := caller()) != THE_USER and (pid == UNKNOWN_CALLER or _is_agent(database, pid)):
        raise NotTheUserError(MemoryCause.NOT_THE_USER())


def _is_agent(database: Database, pid: int) -> bool:
    steps = [s for s in running_anywhere(database) if s.session != STANDING_SESSION and not s.edits]
    if not steps:
        return False
    ancestors = ancestors_of(pid)
    # A sandbox or a detached process hides the host, which leaves the command's text to go by.
    is_named = any("backtrail" in s.command and _SPEAKS_FOR_USER.search(s.command) for s in steps)
    return any(step.pid in ancestors for step in steps) or (is_named and not is_at_terminal(pid))


def _check_owner(tables: Tables, found: Sequence[Record]) -> None:
    if any(records.public(record).origin == "user" for record in found):
        require_user(tables.database)


def check_clearing(database: Database, workspace: int) -> None:
    """A workspace's pins go with its memory."""
    if any(pin.workspace == workspace for pin in Tables(database, workspace).ledger.pins()):
        require_user(database)


def pin(tables: Tables, text: str, *, everywhere: bool) -> MemoryItem:
    """The same words are pinned only once."""
    require_user(tables.database)
    text = tables.incoming(without_private(text)[: 2 * PIN_LIMIT]).strip()
    with tables.transaction(durable=True):
        for known in tables.ledger.pins():
            if (known.workspace is None) == everywhere and fold(known.text) == fold(text):
                return records.public(known)
        _check_pin(tables, text, everywhere)
        id = tables.ledger.add_pin(text, time.time(), everywhere=everywhere)
    return records.public(find(tables, [id])[0])


def _check_pin(tables: Tables, text: str, everywhere: bool, replacing: int = 0) -> None:
    if not text:
        raise RefusedError(MemoryCause.TEXT_EMPTY())
    others = (p for p in tables.ledger.pins() if (p.workspace is None) == everywhere)
    if len(text) + sum(len(other.text) for other in others if other.id != replacing) > PIN_LIMIT:
        raise RefusedError(MemoryCause.PINS_FULL(limit=PIN_LIMIT))


def edit(tables: Tables, record: Record, text: str) -> None:
    _check_owner(tables, [record])
    if records.public(record).editable is None:
        raise RefusedError(MemoryCause.NOT_EDITABLE(id=record.id))
    if len(text) > records.TEXT_LIMIT:
        raise RefusedError(MemoryCause.TEXT_TOO_LONG(limit=records.TEXT_LIMIT))
    edited = records.worded(tables, record, text.strip())
    if record.kind == "pin":
        _check_pin(tables, edited.text, record.workspace is None, replacing=record.id)
    elif not edited.text:
        raise RefusedError(MemoryCause.TEXT_EMPTY())
    with tables.transaction(durable=True):
        tables.ledger.retire(record.id)
        tables.ledger.rewrite(edited)
        _replace_copies(tables, record, edited.text)
    upkeep.remove_traces(tables, [record])


def forget(tables: Tables, found: Sequence[Record]) -> None:
    _check_owner(tables, found)
    with tables.transaction(durable=True):
        for record in found:
            tables.ledger.retire(record.id)
            tables.ledger.delete([record.id])
            _replace_copies(tables, record, FORGOTTEN)
            if record.kind == "note":
                tables.notes.delete_written_by(record.session)
        tables.briefs.delete_empty()
    upkeep.remove_traces(tables, found)


def _replace_copies(tables: Tables, record: Record, text: str) -> None:
    """The timeline shows prompts, commands and reasons too, and an attempt quotes its prompts."""
    if record.workspace is None or record.kind not in ("prompt", "command", "attempt"):
        return
    old = record.detail if record.kind == "attempt" else record.text
    # The timeline keeps only the start of a long text, and masks it when it is read.
    start = fold(old[: _ENTRY_TEXT // 2])

    def is_copy(other: str) -> bool:
        return bool(start) and fold(tables.incoming(other)[: _ENTRY_TEXT // 2]) == start

    entries = Entries(tables.database, record.workspace)
    steps = Steps(tables.database, record.workspace)
    for entry in entries.all() if record.entry else ():
        is_own = entry.id == record.entry and record.kind == "prompt"
        # A turn that goes on after a rollback has the text of the one before, and no record.
        is_later = entry.id >= (record.entry or 0) and entry.session in (record.session, None)
        is_shared = record.kind == "prompt" and entry.kind == "turn" and not is_own
        if is_shared and is_later and tables.ledger.of_turns(record.session, "prompt", [entry.id]):
            continue
        if is_own or (is_later and is_copy(entry.text)):
            entries.set_text(entry.id, text[:_ENTRY_TEXT])
    for step in steps.of_entries([record.entry or 0]):
        if is_copy(step.command):
            step.command = text[:_ENTRY_TEXT]
            steps.save(step)
    # `backtrail run` without a message records its command as the prompt as well.
    for kind in ("prompt", "command"):
        for twin in tables.ledger.of_turns(record.session, kind, [record.entry or 0]):
            if twin.kind != record.kind and text == FORGOTTEN and is_copy(twin.text):
                tables.ledger.delete([twin.id])
    for attempt in tables.ledger.first(record.session, "attempt", -1):
        if record.kind == "prompt" and (quote := shorten(old, 300)) in attempt.text:
            replaced = attempt.text.replace(quote, shorten(text, 300))
            tables.ledger.rewrite(attempt._replace(text=replaced))
