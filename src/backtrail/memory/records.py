"""Makes the ledger's records from what was said and done, and puts them into words."""

from collections.abc import Sequence
from datetime import UTC, datetime

from backtrail.memory import checks, prompts
from backtrail.memory.brief import FINDING, finding_in
from backtrail.memory.model import MemoryItem, Origin
from backtrail.memory.tables import Tables
from backtrail.memory.terms import identifiers
from backtrail.memory.text import ELLIPSIS, both_ends
from backtrail.privacy.private_tags import without_private
from backtrail.store.ledger import Record, RecordKind
from backtrail.text.display import plain

TEXT_LIMIT = 100_000
COMMAND_LIMIT = 4_000
OUTPUT_LIMIT = 1_000
FILE_LIMIT = 100
_OUTPUT_MARGIN = 300
"""Read along with the tail, so that a secret that starts before it is still recognised."""
_NAME_LIMIT = 200
_EVIDENCE_LIMIT = 200
_NAMING_KINDS = ("prompt", "reply", "plan")
"""Their detail lists the names in their text."""
_ORIGINS: dict[RecordKind, Origin] = {
    **dict.fromkeys(("prompt", "answer", "rejection", "pin"), "user"),
    **dict.fromkeys(("reply", "plan", "todos", "note"), "agent"),
}


def worded(tables: Tables, record: Record, text: str) -> Record:
    """`record` with `text`, and with what is derived from that."""
    text = tables.incoming(both_ends(without_private(text), TEXT_LIMIT))
    if record.kind in _NAMING_KINDS:
        record = record._replace(detail="\n".join(identifiers(text)[:_NAME_LIMIT]))
    if record.kind == "prompt":
        record = record._replace(tag=prompts.classify(text))
    elif record.kind == "reply":
        record = record._replace(tag="" if finding_in(text) is None else FINDING)
    return record._replace(text=text)


def ran(
    tables: Tables, record: Record, command: str, output: str, is_private: bool = False
) -> Record:
    """`record` with a command, its verdict and the end of its output, unless private."""
    output = without_private(output)
    tag = checks.judge(command, record.status, output)
    if is_private:
        output = checks.evidence(tag, output)
    start = max(0, len(output) - OUTPUT_LIMIT - _OUTPUT_MARGIN)
    # The first word may be the end of a secret, with nothing left to recognise it by.
    tail = "".join(output[start:].split(maxsplit=1)[1:]) if start else output
    tail = tables.incoming(tail).strip()
    if start or len(tail) > OUTPUT_LIMIT:
        tail = ELLIPSIS + tail[-OUTPUT_LIMIT:]
        if tag == "failed" and not checks.evidence(tag, tail):
            line = tables.incoming(checks.evidence(tag, output))[:_EVIDENCE_LIMIT]
            tail = f"{line}\n{tail}".lstrip()
    text = tables.incoming(command[: 4 * COMMAND_LIMIT])[:COMMAND_LIMIT]
    return record._replace(text=text, detail=tail, tag=tag)


def listed(paths: Sequence[str]) -> str:
    return "\n".join(map(plain, paths[:FILE_LIMIT]))


def searchable(record: Record) -> str:
    detail = "" if record.kind in (*_NAMING_KINDS, "todos") else record.detail
    return "\n".join(filter(None, [record.text, detail, record.files]))


def describe(record: Record) -> str:
    files = record.files and "Changed: " + record.files.replace("\n", ", ")
    match record.kind:
        case "command":
            lines = [checks.command_line(record, record.text), record.detail, files]
        case "attempt":
            why = record.detail and f"Why: {record.detail}"
            lines = [f"Tried and rolled back: {record.text}", why, files]
        case "answer":
            lines = [record.text, f"In answer to: {record.detail}"]
        case "rejection":
            lines = [record.text, record.detail and f"On refusing: {record.detail}"]
        case _:
            lines = [record.text, files]
    return "\n".join(filter(None, lines))


def origin_of(kind: RecordKind) -> Origin:
    return _ORIGINS.get(kind, "tool")


def public(record: Record) -> MemoryItem:
    return MemoryItem(
        id=record.id,
        kind=record.kind,
        origin=origin_of(record.kind),
        session=record.session,
        entry=record.entry,
        time=datetime.fromtimestamp(record.time, UTC),
        text=describe(record),
        editable=None if record.kind in ("command", "edit", "attempt") else record.text,
        undone=bool(record.undone),
        everywhere=record.workspace is None,
    )
