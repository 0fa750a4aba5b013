"""Reduces rows of changes to what they come to, path by path."""

import os
from collections.abc import Iterable, Sequence

from backtrail import os_path, paths
from backtrail.capture import rebuildable
from backtrail.record.model import FileChange, PathReason, change_kind
from backtrail.store.changes import Change, Standing
from backtrail.store.nodes import Kind, is_folder, same, why_uncovered
from backtrail.store.trees import Difference


def net(changes: Iterable[Change]) -> list[Difference]:
    """Each path from its first state to its last, unless those are the same."""
    spans: dict[bytes, Difference] = {}
    for change in changes:
        before = spans[change.path].before if change.path in spans else change.before
        spans[change.path] = Difference(change.path, before, change.after)
    return [span for _, span in sorted(spans.items()) if not same(span.before, span.after)]


def matters(difference: Difference) -> bool:
    """False for a cache, for new dependencies or build output, and for a pipe or a socket."""
    path, before, after = difference
    kinds = {node.kind for node in (before, after) if node}
    if kinds != {Kind.REBUILDABLE}:
        return kinds != {Kind.SPECIAL}
    if before is None or rebuildable.comes_back_by_itself(path):
        return False
    return after is None or rebuildable.dependencies_holding(path) is not None


def net_covered(changes: Iterable[Change]) -> list[Difference]:
    return net(change for change in changes if change.standing != Standing.UNCOVERED)


def net_uncovered(changes: Iterable[Change]) -> list[PathReason]:
    found = {
        change.path: why_uncovered(change.after, change.before)
        for change in changes
        if change.standing == Standing.UNCOVERED
        if not rebuildable.comes_back_by_itself(change.path)
        if paths.split(change.path)[1] != b".git"
    }
    return [PathReason(os.fsdecode(path), reason) for path, reason in sorted(found.items())]


def below(root: bytes, differences: Iterable[Difference]) -> list[Difference]:
    """A workspace's differences as another sees them: by absolute path."""
    return [d._replace(path=os_path.join(root, d.path)) for d in differences]


def is_plain_folder(difference: Difference) -> bool:
    _, before, after = difference
    return (before is None or is_folder(before)) and (after is None or is_folder(after))


def worth_listing(differences: Sequence[Difference]) -> Sequence[Difference]:
    """Leaves out each folder that the paths inside it already imply."""
    if not any(map(is_plain_folder, differences)):
        return differences
    parents = {paths.split(difference.path)[0] for difference in differences}
    return [d for d in differences if d.path not in parents or not is_plain_folder(d) or all(d[1:])]


def display_path(difference: Difference) -> str:
    return os.fsdecode(difference.path) + ("/" if is_plain_folder(difference) else "")


def file_changes(differences: Sequence[Difference]) -> list[FileChange]:
    return [
        FileChange(display_path(difference), change_kind(difference.before, difference.after))
        for difference in worth_listing(differences)
    ]
