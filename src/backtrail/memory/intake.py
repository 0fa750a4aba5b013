"""Adds a conversation's items to the ledger: each once, and under the turn that it belongs to."""

import math
import time
from collections.abc import Iterable

from backtrail.capture.workspace import OpenWorkspace
from backtrail.memory import conversation as said
from backtrail.memory import records, todos
from backtrail.memory.tables import Tables
from backtrail.memory.text import both_ends
from backtrail.record.model import ToolCall
from backtrail.record.private_reads import printed_private
from backtrail.store import gaps
from backtrail.store.ledger import Record, RecordKind
from backtrail.store.parameters import storable

_CONTEXT_LIMIT = 1_000
"""Characters of the question, or the refused call, that the user's words go with."""
_HOOK_SECONDS = 3
_KINDS: dict[type, RecordKind] = {
    said.UserPrompt: "prompt",
    said.AgentReply: "reply",
    said.QuestionAnswered: "answer",
    said.Rejection: "rejection",
    said.ApprovedPlan: "plan",
    said.TodoList: "todos",
    said.TodoChange: "todos",
    said.CommandRun: "command",
    said.FilesEdited: "edit",
}


class Intake:
    """Works inside one transaction."""

    def __init__(
        self, workspace: OpenWorkspace, tables: Tables, session: str, *, imported: bool
    ) -> None:
        self._workspace = workspace
        self._tables = tables
        self._ledger = tables.ledger
        self._session = session
        self._imported = imported
        self._gaps = gaps.of_session(tables.database, tables.workspace, session)
        self._unkeyed: dict[RecordKind, list[Record]] = {}

    def add(self, items: Iterable[said.Item]) -> int:
        return sum(map(self._add, items))

    def _add(self, item: said.Item) -> bool:
        kind, key, now = _KINDS[type(item)], item.key and storable(item.key), time.time()
        when = now if item.time is None or math.isnan(item.time) else max(0, min(item.time, now))
        if any(since <= when <= until for since, until in self._gaps):
            return False
        if key and self._ledger.has_key(key):
            if item.undone:
                self._ledger.set_undone_by_key(key)
            return False
        if isinstance(item, said.TodoChange) and self._has_later_todos(when):
            return False
        workspace, turn, undone = self._ledger.turn_at(self._session, when) or (None, None, False)
        if kind in ("command", "edit") and turn is not None:
            return False
        if turn is None or (kind == "prompt" and self._imported):
            workspace, turn, undone = None, None, False
        blank = Record(self._session, kind, when, turn, undone=bool(undone or item.undone))
        record = self._filled(blank._replace(workspace=workspace), item)
        if not (record.text.strip() or record.files or kind == "todos") or self._has(record, key):
            return False
        id = self._ledger.add(record, key or None)
        if not key and kind in self._unkeyed:
            self._unkeyed[kind].append(record._replace(id=id))
        return True

    def _has_later_todos(self, when: float) -> bool:
        """A change that is read again, having changed nothing, must not act on a later list."""
        return bool(self._ledger.first(self._session, "todos", 1, when))

    def _filled(self, record: Record, item: said.Item) -> Record:
        tables = self._tables
        match item:
            case said.CommandRun():
                record = record._replace(status=item.status)
                call = ToolCall(tool="shell", command=item.text, cwd=item.folder)
                is_private = bool(item.output) and printed_private(call, self._workspace)
                return records.ran(tables, record, item.text, item.output, is_private)
            case said.FilesEdited():
                return record._replace(files=records.listed(item.paths))
            case said.TodoList():
                return self._with_todos(record, item.todos)
            case said.TodoChange():
                lineage = tables.state(self._session).lineage(self._session)
                earlier = self._ledger.in_effect(lineage, "todos", 1)
                known = todos.parse(earlier[0]) if earlier else []
                return self._with_todos(record, todos.changed(known, item.todo))
            case said.QuestionAnswered(context) | said.Rejection(context):
                detail = both_ends(tables.incoming(context), _CONTEXT_LIMIT)
                record = record._replace(detail=detail)
        return records.worded(tables, record, item.text)

    def _with_todos(self, record: Record, listed: list[said.Todo]) -> Record:
        incoming = self._tables.incoming
        text, ids = todos.as_lines(
            said.Todo(incoming(todo.text[:_CONTEXT_LIMIT]), todo.status, storable(todo.id))
            for todo in listed
        )
        return record._replace(text=text, detail=ids)

    def _has(self, record: Record, key: str | None) -> bool:
        """Whether a hook and the transcript have both told of it. It then keeps the key."""
        if not key or record.kind == "todos":
            for last in self._ledger.last(self._session, record.kind, 1, record.time):
                if last[3:6] == record[3:6] and last.undone == record.undone:
                    return True
        if not key:
            return False
        if record.kind not in self._unkeyed:
            self._unkeyed[record.kind] = self._ledger.unkeyed(self._session, record.kind)
        unkeyed = self._unkeyed[record.kind]
        same = [other for other in unkeyed if other.text.strip() == record.text.strip()]
        if not same and self._imported and record.kind == "prompt":
            # A transcript may word a prompt otherwise than its hook did, as with an attachment.
            same = [other for other in unkeyed if 0 <= record.time - other.time < _HOOK_SECONDS]
        if same:
            unkeyed.remove(nearest := min(same, key=lambda other: abs(other.time - record.time)))
            self._ledger.set_key(nearest.id, key)
            return True
        return self._ledger.claim_retired(self._session, record.kind, record.time, key)
