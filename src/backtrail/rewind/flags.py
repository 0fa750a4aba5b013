"""Keeps track of what is in effect. Each rewind notes the flags it flips, so it can be undone."""

from collections.abc import Iterable
from typing import NamedTuple

from backtrail.record.rows import Rows


class UndoneFlag(NamedTuple):
    """The `undone` flag to give to a change or, with no change, to the entry itself."""

    entry: int
    change: int | None
    path: bytes | None
    undone: bool


def set_marks(rows: Rows, rewind: int, marks: Iterable[UndoneFlag]) -> list[UndoneFlag]:
    """Returns those that changed anything."""
    database, flipped = rows.database, []
    for mark in {(mark.entry, mark.change): mark for mark in marks}.values():
        table, id = ("entries", mark.entry) if mark.change is None else ("changes", mark.change)
        query = f"UPDATE {table} SET undone = ?1 WHERE workspace = ?2 AND id = ?3 AND undone != ?1"
        if database.execute(query, mark.undone, rows.workspace, id):
            flipped.append(mark)
    database.execute_many(
        "INSERT INTO flips VALUES (?, ?, ?, ?, ?)",
        ((rows.workspace, rewind, mark.entry, mark.change, mark.undone) for mark in flipped),
    )
    return flipped


def unflipping(rows: Rows, rewinds: Iterable[int]) -> list[UndoneFlag]:
    """The marks that put back what `rewinds` flipped. Given newest first, the oldest wins."""
    return [
        UndoneFlag(entry, change, path, not undone)
        for rewind in rewinds
        for entry, change, path, undone in rows.database.rows(
            "SELECT f.entry, f.change, c.path, f.undone FROM flips f"
            " LEFT JOIN changes c ON c.id = f.change WHERE f.workspace = ? AND f.rewind = ?",
            rows.workspace,
            rewind,
        )
    ]


def was_overtaken(rows: Rows, rewind: int) -> bool:
    """Whether later moves through a conversation have flipped back all that it flipped."""
    flips, holding = rows.database.row(
        "SELECT count(*), total(f.undone = coalesce(c.undone, e.undone, f.undone)) FROM flips f"
        " LEFT JOIN changes c ON c.id = f.change"
        " LEFT JOIN entries e ON e.workspace = f.workspace AND e.id = f.entry"
        " WHERE f.workspace = ? AND f.rewind = ?",
        rows.workspace,
        rewind,
    )
    return bool(flips and not holding)
