"""Makes transitions on a file as it is now, keeping what others have done to it since."""

from collections.abc import Iterable

from msgspec.structs import replace

from backtrail.errors import DamagedObjectError
from backtrail.platform import attributes
from backtrail.rewind.selection import Transition, joined
from backtrail.rewind.snapshot_view import SnapshotView
from backtrail.store.nodes import Kind, Node, is_folder, same
from backtrail.text.causes.rewind import RewindCause


class Conflict(Exception):
    pass


def merged(
    current: Node | None, transitions: Iterable[Transition], present: SnapshotView
) -> tuple[Node | None, str]:
    """The outcome, forced where it must be, and the reason if it had to be."""
    reason = ""
    for transition in transitions:
        try:
            try:
                current = follow(current, transition, present, force=False)
            except Conflict as conflict:
                reason = reason or conflict.args[0]
                current = follow(current, transition, present, force=True)
        except DamagedObjectError:
            current, reason = transition.target, reason or RewindCause.CHANGED_SINCE()
    return current, reason


def resolved(transitions: Iterable[Transition], present: SnapshotView) -> list[Transition]:
    """Joined, and with the content of data that has a copy."""
    resolve = present.resolve
    return joined(Transition(resolve(t.source), resolve(t.target), t.doubt) for t in transitions)


def follow(
    current: Node | None, transition: Transition, present: SnapshotView, force: bool
) -> Node | None:
    source, target = transition.source, transition.target
    if same(current, source) or same(current, target):
        return target
    if current and is_folder(current) and (is_folder(source) or is_folder(target)):
        if not is_folder(target):
            return target
        return _with_rights(current, source, current, target) if is_folder(source) else current
    if source and current and target and source.kind is current.kind is target.kind is Kind.FILE:
        content: Node | str = current
        if current.digest == source.digest:
            content = target
        elif target.digest not in (source.digest, current.digest):
            content = present.merge(source, current, target, force)
        if isinstance(content, Node):
            return _with_rights(content, source, current, target)
        reason = content
    elif current is None:
        reason = RewindCause.DELETED_SINCE()
    else:
        reason = RewindCause.CREATED_SINCE() if source is None else RewindCause.CHANGED_SINCE()
    if force:
        return target
    raise Conflict(reason)


def _with_rights(node: Node, source: Node | None, current: Node, target: Node | None) -> Node:
    """Each permission bit and attribute that the transition changes is set so; the others stay."""
    assert source and target
    changed = source.mode ^ target.mode
    mode = current.mode & ~changed | target.mode & changed
    packed = attributes.merge(source.attributes, current.attributes, target.attributes)
    return replace(node, mode=mode, attributes=packed)
