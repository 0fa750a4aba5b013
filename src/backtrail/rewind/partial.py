"""Rollbacks of a part of some turns: one step, all but some paths, or all but some hunks.

A change that is left out keeps its `undone` flag, and so does one of which only some hunks go
back. The rollback's own change to that file is then linked to it, and a later rollback undoes the
two together, which needs no guess at what is left.
"""

import os
from collections import defaultdict
from collections.abc import Iterator

from backtrail import paths
from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import NotFoundError
from backtrail.rewind.apply import CHANGED
from backtrail.rewind.hunks import Authors, basis_of, changes_by_path, comparison_of
from backtrail.rewind.merging import merged, resolved
from backtrail.rewind.model import HunkId, Rollback
from backtrail.rewind.outline import Outline
from backtrail.rewind.renames import Renames
from backtrail.rewind.selection import Selection, Transition
from backtrail.rewind.snapshot_view import SnapshotView
from backtrail.store.changes import Change
from backtrail.store.git import GitChange
from backtrail.store.rewinds import PartialUndo
from backtrail.text.causes.rewind import RewindCause


def narrow(
    selection: Selection, request: Rollback, changes: list[Change], workspace: OpenWorkspace
) -> None:
    """Leave out what the request does not ask for. A rename goes back whole, or not at all."""
    renames, part = Renames(workspace), selection.part
    by_path: dict[bytes, set[HunkId]] = defaultdict(set)
    for hunk in request.keep:
        by_path[os.fsencode(hunk.path.removesuffix("/"))].add(hunk)
    part.kept_hunks = {path: kept for path, kept in by_path.items() if len(kept) < min(kept).of}
    part.excluded = set(map(workspace.locate, request.exclude))
    names = _names_of_files(changes, renames)
    known = {at for name in names for at in (name, *paths.ancestors(name), b"")}
    if unknown := part.excluded - known:
        # A slip of the finger must not undo the very file that was to stay.
        raise NotFoundError(RewindCause.EXCEPTED_UNCHANGED(path=os.fsdecode(min(unknown))))
    staying = by_path.keys() - part.kept_hunks.keys()
    staying |= {name for name in names if paths.is_within(name, part.excluded)}
    for path in names.keys() | staying:
        of_file = names.get(path, {path})
        if named := of_file & staying:
            part.left_out |= {path, *paths.ancestors(path)}
            if path not in named and (last := renames.last_change(path)) and last.after:
                selection.kept[path] = RewindCause.SAME_RENAME(path=os.fsdecode(min(named)))
        elif of_file & part.kept_hunks.keys():
            part.by_hunk.add(path)
    if selection.tops:
        _widen_to_whole_renames(selection, names, renames)
    if request.step is not None:
        _narrow_to_step(selection, request, changes, workspace, renames)


def _widen_to_whole_renames(
    selection: Selection, names: dict[bytes, set[bytes]], renames: Renames
) -> None:
    """A file may be named as it is called now. Naming only its old name brings that back too."""
    for path, of_file in names.items():
        last = renames.last_change(path)
        if len(of_file) > 1 and last and last.after and paths.is_within(path, selection.tops):
            selection.tops |= of_file


def _names_of_files(changes: list[Change], renames: Renames) -> dict[bytes, set[bytes]]:
    """For each name that a changed file has had since, all of them."""
    names: dict[bytes, set[bytes]] = {}
    for change in changes:
        other = renames.other_end(change)
        ends = {
            change.path,
            other.path if other else renames.path_now(change.path, change.snapshot),
        }
        # A file that was moved over another, or whose old name is taken again.
        ends |= {change.origin} if change.origin else set()
        whole = ends.union(*(names.get(end, ()) for end in ends))
        names |= dict.fromkeys(whole, whole)
    return names


def _narrow_to_step(
    selection: Selection,
    request: Rollback,
    changes: list[Change],
    workspace: OpenWorkspace,
    renames: Renames,
) -> None:
    assert request.entry is not None
    steps = workspace.steps.of_entries([request.entry])
    step = next((step for step in steps if step.number == request.step), None)
    if step is None:
        raise NotFoundError(RewindCause.NO_STEP(entry=request.entry, step=request.step))
    own = [change for change in changes if change.step == step.id]
    # Steps that ran side by side each have a row for the one change.
    taken = {(end.path, end.snapshot) for c in own for end in (c, renames.other_end(c) or c)}
    selection.part.step = step.id
    selection.part.other_steps = {c.id for c in changes if (c.path, c.snapshot) not in taken}


def in_git(
    selection: Selection, changes: list[GitChange], workspace: OpenWorkspace
) -> list[GitChange]:
    """Of what the entries did to git, what is still in effect and is not another step's."""
    parts = workspace.rewinds.partial_undos({change.entry for change in changes})
    undone = {part.step for _, part in parts if part.step}
    changes = [change for change in changes if change.step not in undone]
    own = [change for change in changes if selection.part.step in (None, change.step)]
    staying = changes if selection.part.leaves_files else [c for c in changes if c not in own]
    selection.part.in_git = {change.entry for change in staying}
    return own


def with_earlier_parts(
    selection: Selection, changes: list[Change], workspace: OpenWorkspace
) -> list[Change]:
    """Adds what rollbacks by hunk did to the same files, if those concerned nothing more."""
    ids = {change.id for change in changes}
    parts = workspace.rewinds.partial_undos({change.entry for change in changes})
    if not parts:
        return changes
    wanted = {part.by_change for _, part in parts if part.change in ids}
    for rewind in {rewind for rewind, _ in parts}:
        wanted -= {by for by, change in workspace.rewinds.links_of(rewind) if change not in ids}
    rows = workspace.changes.of_entries({rewind for rewind, _ in parts}, undone=False)
    earlier = [row for row in rows if row.id in wanted]
    selection.part.earlier = {row.id for row in earlier}
    found = [*changes, *earlier]
    return sorted(found, key=lambda change: (change.snapshot, change.id))


def skip_what_is_undone(selection: Selection, present: SnapshotView) -> None:
    """Go straight from an earlier partial rollback to the goal. Edits to its lines then stay."""
    earlier = selection.part.earlier
    for steps in selection.transitions.values() if earlier else ():
        for index in reversed(range(len(steps))):
            change = steps[index].change
            if change and change.id in earlier and (rest := steps[index:]):
                start = present.resolve(rest[0].source)
                goal, conflict = merged(start, resolved(rest, present), present)
                if not conflict:
                    doubt = next((step.doubt for step in rest if step.doubt), "")
                    steps[index:] = [Transition(start, goal, doubt)]


def keep_hunks(selection: Selection, present: SnapshotView, into: Outline) -> None:
    for path, kept in selection.part.kept_hunks.items():
        current, target = present.find(path), into.targets.get(path)
        if path in into.conflicts:
            continue
        lines = comparison_of(present, target, current)
        if lines and target and {hunk.basis for hunk in kept} == {basis_of(current, target)}:
            assert current
            into.targets[path] = present.store(current, lines.with_only({h.number for h in kept}))
        elif path in into.targets:
            into.refuse(path, CHANGED)


def partial_undos(
    selection: Selection, present: SnapshotView, final: Outline
) -> Iterator[tuple[bytes, PartialUndo]]:
    """What to note beside the flags, each with the path on which it depends."""
    if selection.part.step is not None and not (selection.tops or selection.part.leaves_files):
        yield b"", PartialUndo(selection.subjects[0].id, step=selection.part.step)
    by_path = changes_by_path(selection) if selection.part.kept_hunks else {}
    for path in selection.part.kept_hunks.keys() & final.targets.keys():
        if lines := comparison_of(present, final.targets[path], present.find(path)):
            authors = Authors(present, by_path[path]).of_runs(lines, range(len(lines.runs)))
            for change in by_path[path]:
                yield (
                    path,
                    PartialUndo(change.entry, None, change.id, None, change.entry in authors),
                )
