"""The ledger's records. `store.ledger_index` searches them."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, get_args

from backtrail.store.database import Database
from backtrail.store.parameters import AMONG, among
from backtrail.store.projects import IN_PROJECT, PROJECT

UserKind = Literal["prompt", "answer", "rejection"]
AgentKind = Literal["reply", "plan", "todos", "note"]
RecordKind = Literal[UserKind, AgentKind, "command", "edit", "attempt", "pin"]
USER_KINDS: tuple[RecordKind, ...] = get_args(UserKind)
KINDS: tuple[RecordKind, ...] = get_args(RecordKind)
Lineage = Sequence[tuple[str, int]]
"""A session and those it was forked from, nearest first, each with the last turn that counts."""
MaskFor = Callable[[int | None, bool], Callable[[str], str]]
"""Takes the workspace that stored a text, and whether today's redaction has seen that text."""

_VISIBLE = f"({IN_PROJECT} OR +workspace IS NULL)"
_RETIRED_SECONDS = 30


class Record(NamedTuple):
    session: str
    kind: RecordKind
    time: float
    entry: int | None = None
    text: str = ""
    detail: str = ""
    files: str = ""
    status: int | None = None
    tag: str | None = ""
    undone: bool = False
    workspace: int | None = None
    id: int = 0


_COLUMNS = ", ".join(Record._fields)


def by_time(record: Record) -> tuple[float, int]:
    return record.time, record.id


class Ledger:
    """Reads the whole project's records, masked, and writes the workspace's."""

    def __init__(self, database: Database, workspace: int, mask_for: MaskFor) -> None:
        self._database = database
        self._workspace = workspace
        self._mask_for = mask_for

    def _select(self, condition: str, *values: Any) -> list[Record]:
        query = f"SELECT {_COLUMNS} FROM ledger WHERE {_VISIBLE} AND {condition}"
        return list(map(self._masked, self._database.rows(query, self._workspace, *values)))

    def _masked(self, row: tuple[Any, ...]) -> Record:
        record = Record._make(row)
        if (mask := self._mask_for(record.workspace, record.tag is not None)) is str:
            return record
        return record._replace(
            text=mask(record.text), detail=mask(record.detail), files=mask(record.files)
        )

    def add(self, record: Record, key: str | None = None) -> int:
        """It belongs to this workspace, unless it names another."""
        query = f"INSERT INTO ledger ({_COLUMNS}, key) VALUES ({'?, ' * 11}NULL, ?)"
        return self._database.insert(query, *record[:-2], record.workspace or self._workspace, key)

    def add_pin(self, text: str, time: float, *, everywhere: bool) -> int:
        query = (
            "INSERT INTO ledger (workspace, session, kind, time, text, detail, files, tag, indexed)"
            f" VALUES (iif(?2, NULL, {PROJECT}), '', 'pin', ?3, ?4, '', '', '', 0)"
        )
        return self._database.insert(query, self._workspace, everywhere, time, text)

    def pins(self) -> list[Record]:
        """Oldest first."""
        return self._select("session = '' AND kind = 'pin' ORDER BY time")

    def with_ids(self, ids: Sequence[int]) -> list[Record]:
        """In the order given."""
        found = {record.id: record for record in self._select(f"id {AMONG}", among(ids))}
        return [found[id] for id in ids if id in found]

    def longer_than(self, size: int, ids: Sequence[int]) -> set[int]:
        """Those of `ids` whose text has more bytes. It reads none of the texts."""
        query = f"SELECT id FROM ledger WHERE id {AMONG} AND octet_length(text) > ?"
        return set(self._database.column(query, among(ids), size))

    def latest(
        self, lineage: Lineage, kind: RecordKind, limit: int, *, without_tag: str = "none"
    ) -> list[Record]:
        """Newest first."""
        condition = "session = ? AND kind = ? AND coalesce(entry, 0) <= ? AND tag IS NOT ?"
        condition += " ORDER BY time DESC, id DESC LIMIT ?"
        records: list[Record] = []
        for session, last_turn in lineage:
            left = limit - len(records)
            records += self._select(condition, session, kind, last_turn, without_tag, left)
        return records

    def in_effect(self, lineage: Lineage, kind: RecordKind, limit: int) -> list[Record]:
        """Newest first, without what was rolled back."""
        condition = "session = ? AND kind = ? AND coalesce(entry, 0) <= ? AND NOT undone"
        condition += " ORDER BY time DESC, id DESC LIMIT ?"
        records: list[Record] = []
        for session, last_turn in lineage:
            records += self._select(condition, session, kind, last_turn, limit - len(records))
        return records

    def changed_files(self, lineage: Lineage, steps: int) -> list[tuple[float, str]]:
        """When each of the latest steps in effect changed which files, newest first."""
        query = (
            f"SELECT time, files FROM ledger WHERE {IN_PROJECT} AND session = ? AND kind = ?"
            " AND coalesce(entry, 0) <= ? AND NOT undone ORDER BY time DESC LIMIT ?"
        )
        rows = (
            row
            for session, last_turn in lineage
            for kind in ("edit", "command")
            for row in self._database.rows(query, self._workspace, session, kind, last_turn, steps)
        )
        changes = sorted((row for row in rows if row[1]), reverse=True)
        return [(time, self._mask_for(None, True)(files)) for time, files in changes]

    def first(self, session: str, kind: RecordKind, limit: int, since: float = 0) -> list[Record]:
        """Oldest first."""
        condition = "session = ? AND kind = ? AND time > ? ORDER BY time, id LIMIT ?"
        return self._select(condition, session, kind, since, limit)

    def last(self, session: str, kind: RecordKind, limit: int, until: float) -> list[Record]:
        """Newest first."""
        condition = "session = ? AND kind = ? AND time <= ? ORDER BY time DESC, id DESC LIMIT ?"
        return self._select(condition, session, kind, until, limit)

    def count_prompts(self, lineage: Lineage, since: float, limit: int = -1) -> int:
        query = (
            f"SELECT count(*) FROM (SELECT 1 FROM ledger WHERE {IN_PROJECT} AND session = ?"
            " AND kind = 'prompt' AND coalesce(entry, 0) <= ? AND time > ? LIMIT ?)"
        )
        value = self._database.value
        return sum(value(query, self._workspace, *pair, since, limit) for pair in lineage)

    def turn_at(self, session: str, time: float) -> tuple[int, int | None, bool] | None:
        """The workspace, entry and `undone` of the prompt or command that came last by `time`."""
        latest = (
            f"SELECT * FROM (SELECT workspace, entry, undone, time FROM ledger WHERE {IN_PROJECT}"
            " AND session = ?2 AND kind = '{}' AND time <= ?3 ORDER BY time DESC LIMIT 1)"
        )
        both = f"{latest.format('prompt')} UNION ALL {latest.format('command')}"
        query = f"SELECT workspace, entry, undone FROM ({both}) ORDER BY time DESC LIMIT 1"
        return next(iter(self._database.rows(query, self._workspace, session, time)), None)

    def of_turns(self, session: str, kind: RecordKind, turns: Sequence[int]) -> list[Record]:
        condition = f"workspace = ?1 AND session = ? AND kind = ? AND entry {AMONG} ORDER BY entry"
        return self._select(condition, session, kind, among(turns))

    def page(
        self, session: str | None, kinds: Sequence[str], before: int | None, limit: int
    ) -> list[Record]:
        """By id, highest first."""
        condition = f"coalesce(+session = ?, 1) AND +kind {AMONG} AND id < ?"
        condition += " ORDER BY id DESC LIMIT ?"
        return self._select(condition, session, among(kinds), before or 2**63 - 1, limit)

    def has_key(self, key: str) -> bool:
        """Also if its record has been forgotten."""
        query = " UNION ALL ".join(
            f"SELECT 1 FROM {table} WHERE {IN_PROJECT} AND key = ?2"
            for table in ("ledger", "retired_records")
        )
        return bool(self._database.value(query, self._workspace, key))

    def unkeyed(self, session: str, kind: RecordKind) -> list[Record]:
        return self._select("session = ? AND kind = ? AND key IS NULL ORDER BY time", session, kind)

    def set_key(self, id: int, key: str) -> None:
        self._database.execute("UPDATE ledger SET key = ? WHERE id = ?", key, id)

    def retire(self, id: int) -> None:
        """Note enough of a record, and none of its text, that no transcript brings it back."""
        query = "INSERT INTO retired_records SELECT workspace, session, kind, time, key FROM ledger"
        self._database.execute(f"{query} WHERE id = ? AND kind != 'pin'", id)

    def claim_retired(self, session: str, kind: RecordKind, time: float, key: str) -> bool:
        """Gives `key` to a retired record that had none, if there is one from about `time`."""
        query = (
            "UPDATE retired_records SET key = ?5 WHERE rowid = (SELECT rowid FROM retired_records"
            f" WHERE {IN_PROJECT} AND key IS NULL AND session = ?2 AND kind = ?3"
            f" AND abs(time - ?4) < {_RETIRED_SECONDS} ORDER BY time LIMIT 1)"
        )
        return bool(self._database.execute(query, self._workspace, session, kind, time, key))

    def own_ids(self, session: str | None = None) -> list[int]:
        """Of this workspace alone."""
        query = "SELECT id FROM ledger WHERE workspace = ? AND coalesce(session = ?, 1)"
        return self._database.column(query, self._workspace, session)

    def ids(self, session: str | None = None, limit: int = -1) -> list[int]:
        """Highest first."""
        query = f"SELECT id FROM ledger WHERE {IN_PROJECT} AND coalesce(+session = ?, 1)"
        query += " ORDER BY id DESC LIMIT ?"
        return self._database.column(query, self._workspace, session, limit)

    def ids_past(self, records: int, characters: int) -> list[int]:
        """The workspace's oldest, without which it is within both bounds. Never a pin."""
        return self._database.column(
            "SELECT id FROM (SELECT id, count(*) OVER newer AS n, sum(size) OVER newer AS size FROM"
            " (SELECT id, time, length(text) + length(detail) + length(files) AS size FROM ledger"
            "  WHERE workspace = ? AND kind != 'pin')"
            " WINDOW newer AS (ORDER BY time DESC, id DESC)) WHERE n > ? OR size > ?",
            self._workspace,
            records,
            characters,
        )

    def set_undone(self, session: str, turns: Sequence[int], undone: bool) -> None:
        """An attempt no longer counts as rolled back once its turn is in effect again."""
        query = (
            "UPDATE ledger SET undone = iif(kind = 'attempt', undone OR NOT ?1, ?1)"
            f" WHERE workspace = ?2 AND session = ?3 AND kind IN {KINDS} AND entry {AMONG}"
        )
        self._database.execute(query, undone, self._workspace, session, among(turns))

    def set_undone_by_key(self, key: str) -> None:
        query = f"UPDATE ledger SET undone = 1 WHERE {IN_PROJECT} AND key = ? AND NOT undone"
        self._database.execute(query, self._workspace, key)

    def rewrite(self, record: Record) -> None:
        query = "UPDATE ledger SET text = ?, detail = ?, files = ?, tag = ?, indexed = 0"
        content = record.text, record.detail, record.files, record.tag
        self._database.execute(f"{query} WHERE id = ?", *content, record.id)

    def delete(self, ids: Sequence[int]) -> None:
        self._database.execute(f"DELETE FROM ledger WHERE id {AMONG}", among(ids))

    def delete_note(self, session: str) -> None:
        query = f"DELETE FROM ledger WHERE {IN_PROJECT} AND session = ? AND kind = 'note'"
        self._database.execute(query, self._workspace, session)
