"""Which files have changed since a note was written, lest its evidence be trusted blindly."""

from itertools import islice

from backtrail.errors import DamagedObjectError
from backtrail.memory.markup import escape_tags
from backtrail.memory.text import Budget, listing
from backtrail.record.attribution import is_real
from backtrail.record.summary import display_path
from backtrail.store.notes import NoteRow
from backtrail.store.trees import Difference, Trees
from backtrail.text.display import plain

_COUNTED = 500
_UNKNOWN = "Which files changed since it was written is not known: check its evidence again."


def _has_content(difference: Difference) -> bool:
    return any(node and node.has_content for node in difference[1:]) and is_real(difference)


def _is_ignored(difference: Difference) -> bool:
    return any(node and node.ignored for node in difference[1:])


def drift(trees: Trees, note: NoteRow, root: bytes | None, budget: Budget) -> str:
    """One line. `root` is the files as they are now, and `budget` is for their names."""
    if note.root is None or root is None:
        return _UNKNOWN
    try:
        changed = list(islice(filter(_has_content, trees.diff(note.root, root)), _COUNTED))
    except DamagedObjectError:  # The note has outlived its snapshot.
        return _UNKNOWN
    if not changed:
        return "No file has changed since it was written."
    changed.sort(key=lambda difference: (_is_ignored(difference), difference.path))
    names = listing([escape_tags(plain(display_path(d))) for d in changed], budget)
    at_least = " at least" if len(changed) == _COUNTED else ""
    return f"Changed since it was written, so its evidence may be stale: {names}{at_least}."
