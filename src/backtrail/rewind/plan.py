"""Works out what each path should become. It touches neither the workspace nor the timeline."""

import os
from collections.abc import Container, Mapping
from contextlib import suppress

from backtrail import paths
from backtrail.capture.rebuildable import is_inside_dependencies
from backtrail.errors import DamagedObjectError
from backtrail.platform.folders import FolderCursor
from backtrail.rewind import database_units, folders, moves, partial, shared_files
from backtrail.rewind.apply import MISSING
from backtrail.rewind.merging import Conflict, follow, resolved
from backtrail.rewind.outline import Outline
from backtrail.rewind.selection import Selection, Transition
from backtrail.rewind.snapshot_view import SnapshotView
from backtrail.store.fingerprints import is_data
from backtrail.store.nodes import Kind, Node, is_unwatched, same, why_uncovered
from backtrail.text.causes.rewind import RewindCause


def outline(
    selection: Selection,
    present: SnapshotView,
    forced: Container[bytes] = (),
    refused: Mapping[bytes, str] = {},
) -> Outline:
    """Paths that are `refused` stay as they are, for the reason given."""
    refused = dict(refused)
    kept: dict[bytes, str] = {}
    present.look_up(present.resolve(steps[-1].target) for steps in selection.transitions.values())
    while True:
        result = Outline(conflicts=dict(refused), kept=dict(kept), merged=set(selection.merged))
        moves.plan_moves(selection, present, forced, result)
        sources = {move.source for move in result.moves.values()}
        for path, transitions in selection.transitions.items():
            if path not in refused and path not in kept:
                _plan_path(path, transitions, present, path in forced, path in sources, result)
        partial.keep_hunks(selection, present, result)
        database_units.keep_whole(result, present, forced)
        shared_files.review(result, present, forced)
        folders.clear(result, present, forced)
        folders.provide_parents(result, present, forced)
        # Holding one path back can hold back others, so the rest is planned again.
        more_refused, more_kept = moves.paths_that_must_stay(selection, present, result)
        if not (more_refused or more_kept):
            return result
        refused |= more_refused
        kept |= more_kept


def _plan_path(
    path: bytes,
    recorded: list[Transition],
    present: SnapshotView,
    force: bool,
    is_moving_away: bool,
    into: Outline,
) -> None:
    current, resolve = present.find(path), present.resolve
    transitions = resolved(recorded, present)
    arriving = into.moves.get(path)
    if is_moving_away:
        transitions = [Transition(current, resolve(recorded[-1].target))]
    if arriving and transitions:
        transitions[-1] = transitions[-1]._replace(target=None)
    if not (transitions or arriving):
        return
    if not (arriving or is_moving_away) and _is_only_rebuildable(transitions):
        if transitions[-1].target:
            into.rebuildable.add(path)
        elif current and is_inside_dependencies(path) and not _is_emptied(path, present, into):
            into.uncovered[path] = why_uncovered(current)
        return
    try:
        target = current
        for transition in transitions:
            target = follow(target, transition, present, force)
        doubt = next((transition.doubt for transition in transitions if transition.doubt), "")
        if doubt and not force and not same(target, current):
            raise Conflict(doubt)
    except Conflict as conflict:
        if not _note_if_out_of_reach(path, current, transitions[-1].target, present, into):
            into.refuse(path, conflict.args[0])
        return
    except DamagedObjectError:
        into.missing[path] = MISSING
        return
    if is_unwatched(current) and not is_moving_away and not same(target, current):
        _note_if_out_of_reach(path, current, target, present, into)
    elif arriving:
        into.targets[path] = resolve(recorded[-1].target)
    elif same(target, current):
        return
    elif _note_if_out_of_reach(path, None, target, present, into):
        into.targets |= {path: None} if is_moving_away else {}
    elif target and target.has_content and not present.is_stored(target):
        into.missing[path] = MISSING
    else:
        into.targets[path] = target
        if not same(target, transitions[-1].target):
            into.merged.add(path)


def _is_emptied(top: bytes, present: SnapshotView, known: Outline) -> bool:
    """Whether every file in an uncovered folder is moved out."""
    leaving = {move.source for move in known.moves.values() if move.emptied == top}
    folders = [top] if leaving else []
    with FolderCursor(present.workspace.root) as cursor, suppress(OSError):
        for folder in folders:
            for name, is_folder in cursor.at(folder).names_by_type().items():
                if is_folder:
                    folders.append(paths.join(folder, name))
                elif paths.join(folder, name) not in leaving:
                    return False
    return bool(leaving)


def _is_only_rebuildable(transitions: list[Transition]) -> bool:
    kinds = {node.kind for transition in transitions for node in transition[:2] if node}
    return kinds <= {Kind.REBUILDABLE}


def _note_if_out_of_reach(
    path: bytes, current: Node | None, wanted: Node | None, present: SnapshotView, into: Outline
) -> bool:
    """Whether `wanted` cannot be made, or `current` cannot be replaced, whatever is forced."""
    if wanted and wanted.kind is Kind.REBUILDABLE:
        into.rebuildable.add(path)
    elif wanted and is_data(wanted):
        if (now_at := present.path_of(wanted)) not in (None, path):
            into.refuse(path, RewindCause.MOVED_SINCE(path=os.fsdecode(now_at or b"")))
        else:
            into.lost[path] = present.why_lost(wanted)
    elif wanted and is_unwatched(wanted):
        # A pipe or a socket has no content to lose.
        into.lost |= {} if wanted.kind is Kind.SPECIAL else {path: why_uncovered(wanted)}
    elif not (current and is_unwatched(current)):
        return False
    elif current.kind is Kind.REBUILDABLE and wanted is None:
        return True
    elif wanted is None or current.kind in (Kind.REBUILDABLE, Kind.WORKTREE):
        into.uncovered[path] = why_uncovered(current)
    else:
        into.missing[path] = RewindCause.CANNOT_REPLACE(state=why_uncovered(current))
    return True
