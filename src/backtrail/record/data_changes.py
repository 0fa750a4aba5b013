"""Settles what a snapshot's differences mean for data: what to compare, rescue and copy."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from backtrail import os_path
from backtrail.capture.data import Quota
from backtrail.capture.workspace import OpenWorkspace
from backtrail.platform.folders import stamp_below
from backtrail.platform.stamps import read_stamp
from backtrail.store.copies import DataFile
from backtrail.store.fingerprints import identity_at, identity_of, is_data, status_of
from backtrail.store.nodes import Kind, Node, is_unwatched, same
from backtrail.store.trees import Difference

# Small files are copied with the snapshot: a merge needs them, and so does masking a new secret.
_SMALL_BYTES = 1 << 20
_AT_ONCE = Quota(4 << 20, 200)
_SETS_ATTRIBUTES = re.compile(r"\b(ch(mod|own|grp|attr|flags|con)|setfacl|setfattr|xattr)\b")


def settle_data(
    workspace: OpenWorkspace, differences: Sequence[Difference], moved: Mapping[bytes, bytes]
) -> list[Difference]:
    """Returns the differences without those of data that turns out to be as it was."""
    of_data = [d for d in differences if is_data(d.before) or is_data(d.after)]
    if not of_data:
        return list(differences)
    after = {d.path: d.after for d in differences}
    went_to = {origin: path for path, origin in moved.items()}
    destroyed = {}
    with workspace.database.transaction():
        workspace.copies.add(_moved_with_content(workspace, differences, moved))
        for path, before, _ in of_data:
            if before and is_data(before) and not workspace.copies.has(before):
                file, now_at = DataFile(path, before), went_to.get(path, path)
                if not _still_exists(workspace, file, now_at, after.get(now_at)):
                    destroyed[file] = after.get(now_at)
    if workspace.is_recording():
        if destroyed:
            workspace.held.rescue(destroyed)
        _copy_new_versions(workspace, of_data)
    unchanged = {d.path for d in of_data if _is_unchanged(workspace, d)}
    return [difference for difference in differences if difference.path not in unchanged]


def _moved_with_content(
    workspace: OpenWorkspace, differences: Sequence[Difference], moved: Mapping[bytes, bytes]
) -> list[tuple[DataFile, Node]]:
    """Data that was only moved needs no reading if the store has it from its old path."""
    before = {difference.path: difference.before for difference in differences}
    former, copies, found = workspace.snapshotter.former, workspace.copies, []
    for path, _, after in differences:
        if after and is_data(after) and path in moved and not copies.has(after):
            old = before.get(moved[path])
            was = identity_of(old) or identity_at(read_stamp(former.get(moved[path], b"")))
            if was == identity_of(after) and (copy := copies.resolve(old)) and copy.has_content:
                found.append((DataFile(path, after), copy))
    return found


def _still_exists(workspace: OpenWorkspace, file: DataFile, path: bytes, node: Node | None) -> bool:
    """Whether a file without a copy is now `node` at `path`. Then that stands for its content."""
    # Whatever deletes dependencies or a cache does so unasked, and unseen.
    if node is None or node.kind is Kind.REBUILDABLE:
        return False
    if node.has_content:
        if identity_at(read_stamp(stamp_below(workspace.root, path))) != identity_of(file.node):
            return False
        workspace.copies.add([(file, node)])
    elif identity_of(node) != identity_of(file.node):
        return False
    elif is_data(node):
        if path == file.path and _changed_unexplained(workspace, file, node):
            return False
        workspace.copies.link(file, node)
    return True


def _changed_unexplained(workspace: OpenWorkspace, file: DataFile, now: Node) -> bool:
    """Only its change time moved, as when a program writes it and puts the other time back."""
    was = file.node
    if status_of(was)[2] == status_of(now)[2] or not same(replace(was, digest=now.digest), now):
        return False
    stamps = (workspace.snapshotter.former.get(file.path), stamp_below(workspace.root, file.path))
    if any(stamp and read_stamp(stamp).links > 1 for stamp in stamps):
        return False
    changed = status_of(now)[2] / 1e9
    commands = [step.command for step in workspace.steps.running() if step.started <= changed]
    return bool(commands) and not any(map(_SETS_ATTRIBUTES.search, commands))


def _copy_new_versions(workspace: OpenWorkspace, differences: Sequence[Difference]) -> None:
    copies, to_compare, small, known = workspace.copies, [], [], []
    for path, before, after in differences:
        if (old := copies.resolve(before)) and before and old.has_content and os_path.isabs(path):
            known.append((DataFile(path, before), old))
        if after is None or not is_data(after):
            continue
        file = DataFile(path, after)
        if (copy := copies.resolve(after)) and copy.has_content:
            known.append((file, copy))
        elif before and old and old.has_content and _may_be_equal(before, after):
            to_compare.append(file)
        elif after.size <= _SMALL_BYTES and (workspace.data.budget or os_path.isabs(path)):
            small.append(file)
    small.sort(key=lambda file: file.node.size)
    workspace.data.copy(to_compare + _AT_ONCE.take(small))
    # A copy that was made under one path makes its content private under the new one too.
    workspace.data.note_private(known)


def _may_be_equal(before: Node, after: Node) -> bool:
    """Only the change time differs, or the file has just become data by a rule."""
    if before.kind is Kind.DATA:
        return identity_of(before) == identity_of(after)
    return before.size == after.size


def _is_unchanged(workspace: OpenWorkspace, difference: Difference) -> bool:
    if any(map(is_unwatched, difference[1:])):
        return False
    return same(*map(workspace.copies.resolve, difference[1:]))
