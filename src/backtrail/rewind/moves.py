"""Undoes a move by moving back, and never lets a file leave one path without reaching the other."""

import os
from collections.abc import Container

from backtrail import paths
from backtrail.capture.reader import read_path
from backtrail.platform.folders import FolderCursor
from backtrail.rewind.merging import merged, resolved
from backtrail.rewind.mover import Move
from backtrail.rewind.outline import Outline
from backtrail.rewind.renames import Renames
from backtrail.rewind.selection import Selection, Transition
from backtrail.rewind.snapshot_view import SnapshotView
from backtrail.store.fingerprints import identity_at, identity_of, is_data, status_of
from backtrail.store.nodes import Kind, Node, is_uncovered, same
from backtrail.store.objects import digest_of
from backtrail.text.causes.rewind import RewindCause


def note_later_renames(selection: Selection, present: SnapshotView, renames: Renames) -> None:
    """A file that was renamed again keeps that name, which is said.

    If a turn did it, that is a conflict: undoing both turns must end with the first name.
    """
    transitions, workspace = selection.transitions, present.workspace
    changes = [change for change in selection.changes if not change.undone]
    followed = {c.path for c in changes if c.before and not (c.after or transitions.get(c.path))}
    if not followed:
        return
    snapshots = {c.path: c.snapshot for c in changes[::-1]}
    for new, old in renames.old_names(changes).items():
        now_at = renames.path_now(new, snapshots[new]) if old in followed else new
        goal = selection.carried.get(now_at, now_at)
        parts = zip(*map(paths.split, (old, new, goal)), strict=True)
        is_undone = all(was in (became, will_be) for was, became, will_be in parts)
        steps = transitions.get(goal)
        if now_at == new or is_undone or not (steps and steps[-1].target):
            continue
        later = renames.last_change(new)
        if later and not later.undone and workspace.entries.turns_among([later.entry]):
            current = present.find(now_at)
            if goal == now_at:
                target, _ = merged(current, resolved(steps, present), present)
            else:
                target = steps.pop().target
                if not steps:
                    del transitions[goal]
            reason = RewindCause.MOVED_HERE_SINCE(path=os.fsdecode(new))
            transitions[now_at] = [Transition(current, None, reason)]
            reason = RewindCause.MOVED_SINCE(path=os.fsdecode(now_at))
            transitions[old] = [Transition(None, target, reason)]
            selection.carried[now_at] = old
        else:
            selection.kept[old] = RewindCause.MOVED_SINCE(path=os.fsdecode(now_at))


def plan_moves(
    selection: Selection, present: SnapshotView, forced: Container[bytes], into: Outline
) -> None:
    """Source is written from the store instead, which gives it the fresh time that builds need."""
    transitions = selection.transitions
    # Moving a file onto itself sets its mode and owner, which needs no copy either.
    in_place = {p: p for p, steps in transitions.items() if _is_only_access(steps, present)}
    for source, destination in (in_place | selection.destinations).items():
        ends = (source, destination)
        if any(at not in transitions or at in into.conflicts or at in into.kept for at in ends):
            continue
        left, wanted = transitions[source][0].source, transitions[destination][-1].target
        emptied = _folder_that_came_with(source, selection)
        if transitions[destination][0].source is None and _is_unread_copy(
            source, left, wanted, present
        ):
            assert left
            into.moves[destination] = Move(source, destination, status_of(left)[0], emptied=emptied)
            continue
        status = present.status(source) if identity_of(wanted) else None
        if not (status and wanted and status.inode == status_of(wanted)[0]):
            continue
        is_intact = identity_at(status) == identity_of(wanted)
        if not is_intact and (source == destination or _has_copy(wanted, present)):
            continue
        doubts = [t.doubt for at in ends for t in transitions[at] if t.doubt]
        if doubts and not any(at in forced for at in ends):
            into.conflicts |= dict.fromkeys(ends, doubts[0])
            continue
        move = Move(source, destination, status.inode, emptied=emptied)
        if is_data(wanted) and left and _differs_in_access(left, wanted):
            owner = None if left.has_attributes_of(wanted) else wanted.attributes
            move = move._replace(mode=wanted.mode, owner=owner)
        into.moves[destination] = move
        # A change made since the turn is someone's edit, which follows the file.
        if not is_intact and identity_of(left) != identity_of(wanted):
            into.lost[destination] = RewindCause.CHANGED_AFTER_MOVE()


def _is_unread_copy(
    path: bytes, left: Node | None, wanted: Node | None, present: SnapshotView
) -> bool:
    """Source that was moved in among dependencies cannot be deleted there, so it is moved back."""
    if not (left and left.kind is Kind.REBUILDABLE and wanted and wanted.has_content):
        return False
    if not (status := present.status(path)) or identity_at(status) != identity_of(left):
        return False
    with FolderCursor(present.workspace.root) as cursor:
        return same(read_path(cursor, path, digest_of, wanted.size), wanted)


def _folder_that_came_with(path: bytes, selection: Selection) -> bytes | None:
    for folder in paths.ancestors(path):
        if steps := selection.transitions.get(folder):
            left, wanted = steps[0].source, steps[-1].target
            if left and left.kind is Kind.REBUILDABLE:
                is_new = wanted is None or status_of(wanted)[0] != status_of(left)[0]
                return folder if is_new else None
    return None


def _has_copy(node: Node, present: SnapshotView) -> bool:
    return not is_uncovered(present.resolve(node))


def _differs_in_access(one: Node, other: Node) -> bool:
    return one.mode != other.mode or not one.has_attributes_of(other)


def _is_only_access(transitions: list[Transition], present: SnapshotView) -> bool:
    left, wanted = transitions[0].source, transitions[-1].target
    if not (left and wanted and is_data(wanted)) or not _differs_in_access(left, wanted):
        return False
    # A file that cannot be read is never replaced.
    is_replaceable = left.mode & 0o400 and _has_copy(wanted, present)
    return identity_of(left) == identity_of(wanted) and not is_replaceable


def paths_that_must_stay(
    selection: Selection, present: SnapshotView, result: Outline
) -> tuple[dict[bytes, str], dict[bytes, str]]:
    """Those that wait for another path, and those that stay for good, each with the reason."""
    pending = result.conflicts.keys() | result.missing.keys()
    refused: dict[bytes, str] = {}
    for move in result.moves.values():
        if move.destination not in result.targets or move.source not in result.targets:
            stuck = move.source if move.source not in result.targets else move.destination
            reason = result.conflicts.get(stuck) or RewindCause.CHANGED_SINCE()
            refused |= _waiting(move.source, move.destination) | {stuck: reason}
    for source, destination in selection.carried.items():
        if (source in pending) != (destination in pending):
            waiting = destination if source in pending else source
            refused[waiting] = _waiting(source, destination)[waiting]
    wanted = {
        path: present.resolve(selection.transitions[path][-1].target)
        for path in (*pending, *result.lost)
        if path in selection.transitions and path not in result.moves
    }
    owed = {node.digest: path for path, node in wanted.items() if node and node.size}
    lost_sizes = {node.size: p for p, node in wanted.items() if node and p in result.lost}
    kept: dict[bytes, str] = {}
    sources, room = {move.source for move in result.moves.values()}, None
    for path in result.targets.keys() - sources:
        current = present.find(path)
        if current is None or not (current.has_content or is_data(current)):
            continue
        belongs = selection.destinations.get(path, owed.get(current.digest))
        if belongs is not None and belongs in pending:
            refused[path] = RewindCause.MOVED_FROM_PENDING(path=os.fsdecode(belongs))
        elif belongs in wanted or (current.size and current.size in lost_sizes):
            if belongs is not None or result.targets[path] is None:
                original = lost_sizes[current.size] if belongs not in wanted else belongs
                kept[path] = RewindCause.ONLY_COPY(path=os.fsdecode(original or b""))
        elif is_data(current):
            room = present.room() if room is None else room
            if current.size > room:
                kept[path] = RewindCause.TOO_LARGE_TO_KEEP()
            else:
                room -= current.size
    return refused, kept


def _waiting(source: bytes, destination: bytes) -> dict[bytes, str]:
    return {
        source: RewindCause.MOVED_FROM_PENDING(path=os.fsdecode(destination)),
        destination: RewindCause.MOVED_TO_PENDING(path=os.fsdecode(source)),
    }
