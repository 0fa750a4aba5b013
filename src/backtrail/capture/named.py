"""Looks at paths that no snapshot holds, because a tool call names them.

Those are the paths outside the workspace, which are absolute, and those inside an excluded or
rebuildable folder. Files become data nodes, which are copied and held like any other data.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress

from backtrail import os_path, paths
from backtrail.capture import rebuildable
from backtrail.capture.coverage import Verdict
from backtrail.capture.workspace import OpenWorkspace
from backtrail.platform.file_clock import wait_out_tick
from backtrail.platform.folders import FolderCursor
from backtrail.platform.stamps import FileStatus, FileType, read_stamp
from backtrail.store.fingerprints import data_node, is_data, status_of, unread_node
from backtrail.store.nodes import Kind, Node, folder_node, is_folder, is_unwatched, same
from backtrail.store.trees import Difference

Nodes = dict[bytes, Node]
MOST_NAMES = 100_000
"""For one call."""
_MOST_KEPT = 10_000
_SETTLED_NANOSECONDS = 50_000_000
UNSEEN = -1
"""As a number of names: count the folder as too large without opening it."""


def look_at(workspace: OpenWorkspace, tops: Mapping[bytes, int]) -> Nodes:
    """Each top, and what is below it if that is no more names than the number beside it."""
    found: Nodes = {}
    with FolderCursor(workspace.root) as cursor:
        for top, most in tops.items():
            # A step may have moved the workspace itself there.
            if top == workspace.root or (node := node_at(workspace, cursor, top)) is None:
                continue
            found.setdefault(top, node)
            if most and is_folder(node):
                room = min(most, MOST_NAMES - len(found))
                below = _walk(workspace, cursor, top, room) if room > 0 else None
                found |= {top: _too_large(cursor, top)} if below is None else below
    kept = workspace.coverage.outside_listings
    if sum(len(names) + 1 for _, names, _ in kept.values()) > _MOST_KEPT:
        kept.clear()
    return found


def wait_until_settled(nodes: Nodes) -> None:
    """So that the next change to any of them alters its fingerprint."""
    newest = max((status_of(node)[2] for node in nodes.values() if is_data(node)), default=0)
    wait_out_tick(newest / 1e9)


def _too_large(cursor: FolderCursor, top: bytes) -> Node:
    return unread_node(Kind.TOO_LARGE, read_stamp(cursor.stamp(top)))


def _walk(workspace: OpenWorkspace, cursor: FolderCursor, top: bytes, most: int) -> Nodes | None:
    found: Nodes = {}
    pending = [top]
    while pending:
        folder = pending.pop()
        try:
            inside = _listing(workspace, cursor, folder, most - len(found))
        except OSError:
            found[folder] = unread_node(Kind.UNREADABLE, read_stamp(cursor.stamp(folder)))
            continue
        if inside is None:
            return None
        found |= inside
        pending += [path for path, node in inside.items() if node.kind is Kind.FOLDER]
    return found


def _listing(
    workspace: OpenWorkspace, cursor: FolderCursor, folder: bytes, most: int
) -> Nodes | None:
    """Every shell step looks twice at what is behind links, so the latest listings are kept."""
    handle, is_outside = cursor.at(folder), os_path.isabs(folder)
    may_keep = is_outside and workspace.coverage.rules_outside(folder.rstrip(b"/")) == ()
    kept = workspace.coverage.outside_listings if may_keep else {}
    checksum, names, nodes = kept.get(folder, (0, [], {}))
    if checksum and checksum == handle.checksum(names):
        return nodes if len(nodes) <= most else None
    if len(handle.names()) > most:
        return None
    stamps, checksum = handle.stamps_and_checksum(time.time_ns() - _SETTLED_NANOSECONDS)
    prefix = os_path.join(folder, b"")
    nodes = {
        path: _node(workspace, path, stamp, is_outside)
        for name, stamp in stamps.items()
        if (path := prefix + name) != workspace.root
    }
    kept[folder] = checksum, list(stamps), nodes
    return nodes


def node_at(workspace: OpenWorkspace, cursor: FolderCursor, path: bytes) -> Node | None:
    stamp = cursor.stamp(path)
    return _node(workspace, path, stamp, os_path.isabs(path)) if stamp else None


def _node(workspace: OpenWorkspace, path: bytes, stamp: bytes, is_outside: bool) -> Node:
    status = read_stamp(stamp)
    verdict = (
        _outside_verdict(workspace, path, status)
        if is_outside
        else workspace.snapshotter.verdict_on(path)
    )
    if verdict >= Verdict.REBUILDABLE:
        return unread_node(Kind[verdict.name], status)
    if status.type is FileType.SPECIAL:
        return Node(Kind.SPECIAL)
    if status.is_folder:
        return folder_node(status, verdict > Verdict.INCLUDED)
    return data_node(status, verdict > Verdict.TRACKED)


def _outside_verdict(workspace: OpenWorkspace, path: bytes, status: FileStatus) -> Verdict:
    if workspace.coverage.excludes_outside(path, status.is_folder):
        return Verdict.EXCLUDED
    is_rebuildable = status.is_folder and _is_rebuildable(workspace, path)
    return Verdict.REBUILDABLE if is_rebuildable else Verdict.DATA


def _is_rebuildable(workspace: OpenWorkspace, folder: bytes) -> bool:
    return (
        rebuildable.has_rebuildable_name(os_path.split(folder)[1])
        or rebuildable.is_of_environment(folder)
        or workspace.coverage.marker_in(folder, rebuildable.FOLDER_MARKERS) is not None
    )


def below(
    workspace: OpenWorkspace, cursor: FolderCursor, folder: bytes
) -> list[tuple[bytes, Node]]:
    names: list[bytes] = []
    with suppress(OSError):
        names = cursor.at(folder).names()
    inside = (os_path.join(folder, name) for name in names)
    return [(path, node) for path in inside if (node := node_at(workspace, cursor, path))]


def differences(before: Nodes, after: Nodes) -> Iterator[Difference]:
    """As between trees, nothing is said below an uncovered node."""
    hidden = {path for side in (before, after) for path, n in side.items() if is_unwatched(n)}
    for path in sorted(before.keys() | after.keys()):
        old, new = before.get(path), after.get(path)
        if old and new and (old.kind is Kind.EXCLUDED) != (new.kind is Kind.EXCLUDED):
            continue  # Only a rule came or went.
        if not same(old, new) and not (hidden and hidden.intersection(paths.ancestors(path))):
            yield Difference(path, old, new)
