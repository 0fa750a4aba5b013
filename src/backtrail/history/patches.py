"""A stored file's patch, or why it has none, and what making it would cost."""

from collections.abc import Sequence

from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import DamagedObjectError
from backtrail.git.patches import TEXT_LIMIT, compare
from backtrail.record.model import FileDiff, Patch
from backtrail.store.contents import is_binary
from backtrail.store.nodes import is_uncovered, is_unwatched

QUICK_FILES = 200
"""Beyond this many files, counting lines would keep the user waiting."""
_QUICK_BYTES = 4 << 20


def make_patch(workspace: OpenWorkspace, file: FileDiff, with_hunks: bool) -> Patch:
    nodes = (file.before, file.after)
    if any(map(is_unwatched, nodes)):
        return Patch(withheld="uncovered")
    if any(map(is_uncovered, nodes)):
        return Patch(withheld="data")
    if any(node and node.size > TEXT_LIMIT for node in nodes):
        return Patch(withheld="too large")
    try:
        old, new = map(workspace.read, nodes)
    except DamagedObjectError:
        return Patch(withheld="damaged")
    if old == new:
        return Patch()
    if is_binary(old) or is_binary(new):
        return Patch(withheld="binary")
    return Patch(*compare(old, new, with_hunks))


def weight_of(file: FileDiff) -> int:
    """The bytes that comparing it would read."""
    sizes = [node.size for node in (file.before, file.after) if node and node.has_content]
    return 0 if max(sizes, default=0) > TEXT_LIMIT else sum(sizes)


def is_quick_to_count(files: Sequence[FileDiff]) -> bool:
    """Whether a list can afford to show their line counts."""
    return len(files) <= QUICK_FILES and sum(map(weight_of, files)) <= _QUICK_BYTES
