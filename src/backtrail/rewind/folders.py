"""Plans the folders: one goes only when it is empty, and one that is needed is made again."""

import os
from collections.abc import Container, Iterable

from backtrail import paths
from backtrail.rewind.outline import Outline
from backtrail.rewind.snapshot_view import SnapshotView
from backtrail.store.nodes import Node, is_folder, is_unwatched
from backtrail.text.causes.rewind import RewindCause


def clear(result: Outline, present: SnapshotView, forced: Container[bytes]) -> None:
    targets = result.targets
    going = [p for p, new in targets.items() if is_folder(present.find(p)) and not is_folder(new)]
    if not going:
        return
    arriving = {f for path, new in targets.items() if new for f in paths.ancestors(path)}
    for path in sorted(going, reverse=True):
        if path not in arriving and not any(
            targets.get(p, node) for p, node in present.below(path)
        ):
            continue
        if targets[path] is None:
            del targets[path]
            result.occupied.add(path)
            continue
        inside = dict(_everything_below(path, present))
        if path in forced and not any(map(is_unwatched, inside.values())):
            targets.update(dict.fromkeys(inside))
            for cleared in inside:
                result.conflicts.pop(cleared, None)
                result.occupied.discard(cleared)
        else:
            staying = sum(bool(targets.get(p, node)) for p, node in inside.items())
            result.refuse(path, RewindCause.NOW_A_FOLDER(count=staying))


def _everything_below(folder: bytes, present: SnapshotView) -> Iterable[tuple[bytes, Node]]:
    pending = [folder]
    while pending:
        for path, node in present.below(pending.pop()):
            yield path, node
            pending += [path] if is_folder(node) else []


def provide_parents(result: Outline, present: SnapshotView, forced: Container[bytes]) -> None:
    targets = result.targets
    ready = {b""}
    for path in sorted(path for path, new in targets.items() if new):
        if paths.split(path)[0] in ready:
            if is_folder(targets[path]):
                ready.add(path)
            continue
        finals = {
            f: targets[f] if f in targets else present.as_parent(f) for f in paths.ancestors(path)
        }
        blocker = next((f for f, node in finals.items() if node and not is_folder(node)), None)
        if blocker is not None and (path not in forced or is_unwatched(finals[blocker])):
            result.refuse(path, RewindCause.NOT_A_FOLDER(path=os.fsdecode(blocker)))
            continue
        for folder, node in finals.items():
            if not is_folder(node):
                targets[folder] = present.model_folder(folder)
                result.conflicts.pop(folder, None)
        ready.update(finals)
