"""What some turns come to by themselves, as if nobody else had touched their files."""

from backtrail.rewind.merging import merged, resolved
from backtrail.rewind.partial import skip_what_is_undone
from backtrail.rewind.selection import Selection, Transition
from backtrail.rewind.snapshot_view import SnapshotView
from backtrail.store.nodes import is_unwatched, same
from backtrail.store.trees import Difference


def net_work(rollback: Selection, view: SnapshotView) -> list[Difference]:
    """The changes that `rollback` would undo are made again on each file as they first found it."""
    skip_what_is_undone(rollback, view)
    found = []
    for path, undoing in sorted(rollback.transitions.items()):
        steps = [Transition(t.target, t.source) for t in resolved(undoing, view)[::-1]]
        if steps and not any(is_unwatched(node) for t in steps for node in (t.source, t.target)):
            before = steps[0].source
            after, _ = merged(before, steps, view)
            if not same(before, after):
                found.append(Difference(path, before, after))
    return found
