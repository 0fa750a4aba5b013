"""Plans for files that are more than their content: hard links, open writers, other owners.

Replacing a file leaves its other names and its writers with the old inode. So such a file is
written in place where that is sure to be right, and is a conflict otherwise.
"""

import os
from collections import Counter
from collections.abc import Container
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from backtrail import os_path
from backtrail.capture import databases
from backtrail.capture.reader import read_path
from backtrail.capture.workspace import OpenWorkspace
from backtrail.platform import attributes, writers
from backtrail.platform.files import is_read_only
from backtrail.platform.folders import FolderCursor, split_keeping_root
from backtrail.platform.stamps import read_stamp
from backtrail.rewind.outline import Outline
from backtrail.rewind.snapshot_view import SnapshotView
from backtrail.store.nodes import Kind, Node, same
from backtrail.store.objects import digest_of
from backtrail.text.causes.apply import ApplyCause


def review(result: Outline, present: SnapshotView, forced: Container[bytes]) -> None:
    workspace = present.workspace
    moving = {end for move in result.moves.values() for end in (move.source, move.destination)}
    files = {
        path: node
        for path in result.targets
        if path not in moving and (node := present.find(path)) and node.kind is Kind.FILE
    }
    written = writers.being_written(workspace.root, files, workspace.snapshotter.is_local)
    # A data file's node is that of its copy, whose links may have changed since.
    with FolderCursor(workspace.root) as cursor:
        links = {
            path: (status.inode, status.links)
            for path, node in files.items()
            if (node.ignored or node.links or os_path.isabs(path) or path in written)
            and (status := read_stamp(cursor.stamp(path))).links > 1
        }
    names = Counter(links.values())

    @cache
    def may_write(path: bytes) -> bool:
        return not is_read_only(Path(os.fsdecode(os_path.join(workspace.root, path))))

    def is_shut(path: bytes) -> bool:
        """A file in a read-only folder cannot be replaced, but may be written as the turn did."""
        folder = split_keeping_root(path)[0]
        return not (folder in result.targets or may_write(folder)) and may_write(path)

    for path, current in files.items():
        if path not in result.targets:
            continue
        target, link = result.targets[path], links.get(path)
        is_file = target is not None and target.kind is Kind.FILE
        is_rewritten = not (target and is_file and target.digest == current.digest)
        was_linked = bool(target and target.links and link and target.links[0] == link[0])
        stays_linked = is_file and link is not None and names[link] < link[1]
        if path not in forced and path in written and is_rewritten:
            _refuse(result, path, ApplyCause.OPEN_FOR_WRITING())
        elif stays_linked and not was_linked:
            # The turn may have linked it to some other file, which must not be overwritten.
            if path not in forced:
                _refuse(result, path, ApplyCause.OTHER_NAME())
        elif target and is_file:
            keeps_writers = path in written and (written[path] or not is_rewritten)
            keeps_owner = target.attributes == current.attributes and not _is_attainable(target)
            if stays_linked or (link is None and (keeps_writers or keeps_owner or is_shut(path))):
                result.in_place.add(path)
    _link_again(result, workspace, moving)
    for path, target in result.targets.items():
        if target and path not in result.in_place and not _is_attainable(target):
            now = present.find(path)
            if not (now and now.kind is Kind.FOLDER) and path not in moving:
                result.targets[path] = _as_attainable(target)
                result.remarks.append(ApplyCause.OWNER_NEEDS_ROOT(path=os.fsdecode(path)))


def _refuse(result: Outline, path: bytes, reason: str) -> None:
    main = databases.main_file(path)
    for member in (main, *databases.sidecars(main)):
        if member in result.targets:
            result.refuse(member, reason)


def _is_attainable(node: Node) -> bool:
    return not node.attributes or attributes.attainable(node.attributes) == node.attributes


def _as_attainable(node: Node) -> Node:
    assert node.attributes
    packed = attributes.attainable(node.attributes)
    mode = attributes.narrowed(node.mode, node.attributes, packed)
    return replace(node, mode=mode, attributes=packed)


def _link_again(result: Outline, workspace: OpenWorkspace, moving: Container[bytes]) -> None:
    """Names that all come back are linked to each other by the applier."""
    broken = {
        path: (target, target.links)
        for path, target in result.targets.items()
        if target and target.links and path not in result.in_place and path not in moving
    }
    returning = Counter(link for _, link in broken.values())
    wanted = {inode for (inode, count), names in returning.items() if names < count}
    if not wanted:
        return
    survivors = writers.find_names(workspace.root, wanted)
    with FolderCursor(workspace.root) as cursor:
        for path, (target, (inode, _)) in broken.items():
            other = survivors.get(inode)
            if other and same(read_path(cursor, other, digest_of, target.size), target):
                result.linked_to[path] = other
            elif inode in wanted:
                result.remarks.append(ApplyCause.LINK_NOT_FOUND(path=os.fsdecode(path)))
