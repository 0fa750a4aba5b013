"""A to-do list as a record: its text has a line for each to-do, and its detail their ids."""

from collections.abc import Iterable

from backtrail.memory.conversation import Todo, TodoStatus
from backtrail.memory.text import one_line
from backtrail.store.ledger import Record

_BOXES: dict[TodoStatus | None, str] = {"done": "- [x] ", "active": "- [~] ", "open": "- [ ] "}
_STATUSES = {box: status for status, box in _BOXES.items()}
_BOX_LENGTH = 6
_KEPT = 200


def as_lines(todos: Iterable[Todo]) -> tuple[str, str]:
    """A record's text and detail."""
    kept = [todo for todo in todos if todo.status != "dropped" and todo.text.strip()]
    if len(kept) > _KEPT:
        kept = [todo for todo in kept if todo.status != "done"][-_KEPT:]
    lines = (_BOXES[todo.status or "open"] + one_line(todo.text) for todo in kept)
    return "\n".join(lines), "\n".join(one_line(todo.id) for todo in kept)


def parse(record: Record) -> list[Todo]:
    """The user may have edited the text, so a line without a box is an open to-do."""
    ids, todos = iter(record.detail.split("\n")), []
    for line in filter(str.strip, record.text.split("\n")):
        status = _STATUSES.get(line[:_BOX_LENGTH])
        todos.append(Todo(line[_BOX_LENGTH:] if status else line, status or "open", next(ids, "")))
    return todos


def changed(todos: list[Todo], change: Todo) -> list[Todo]:
    if not change.id or all(todo.id != change.id for todo in todos):
        return [*todos, change]
    return [
        Todo(change.text or todo.text, change.status or todo.status, todo.id)
        if todo.id == change.id
        else todo
        for todo in todos
    ]
