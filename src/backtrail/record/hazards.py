"""What a call is certain to destroy that can be neither saved nor rebuilt."""

import os
from collections.abc import Iterator
from pathlib import Path

from backtrail import paths
from backtrail.capture.coverage import is_off_limits
from backtrail.capture.workspace import OpenWorkspace
from backtrail.record.model import Hazard
from backtrail.record.protection import uncopied_within
from backtrail.record.targets import Targets
from backtrail.store.copies import DataFile
from backtrail.store.nodes import Kind, Node, is_folder
from backtrail.store.steps import Step
from backtrail.text.causes.record import RecordCause

_UNSAVED_BECAUSE = {
    Kind.EXCLUDED: RecordCause.HAZARD_EXCLUDED,
    Kind.UNREADABLE: RecordCause.HAZARD_UNREADABLE,
    Kind.TOO_LARGE: RecordCause.HAZARD_TOO_MANY,
}


def hazards_of(
    workspace: OpenWorkspace,
    root: bytes | None,
    step: Step,
    targets: Targets,
    unheld: list[DataFile],
) -> list[Hazard]:
    """`root` is of the snapshot before the step, and `unheld` is what `protect` returned."""
    removed = [path for path, is_certain in targets.removed.items() if is_certain]
    wipes = [
        Hazard(os.fsdecode(path), cause, is_wipe=True)
        for path in dict.fromkeys([*removed, *targets.emptied])
        if (cause := _what_is_wiped(workspace, path))
    ]
    if wipes:
        return wipes
    overwritten = [path for path, is_certain in targets.overwritten.items() if is_certain]
    hazards = [
        Hazard(os.fsdecode(path), RecordCause.HAZARD_DEVICE(), is_wipe=True)
        for path in overwritten
        if os.path.isabs(path) and Path(os.fsdecode(path)).is_block_device()
    ]
    not_held, held = {file.path for file in unheld}, []
    for top in dict.fromkeys([*removed, *overwritten]):
        files = uncopied_within(workspace, step, top)
        if targets.overwritten.get(top):
            hazards += _summed(top, files, RecordCause.HAZARD_OVERWRITTEN())
        else:
            exposed = [file for file in files if file.path in not_held]
            hazards += _summed(top, exposed, RecordCause.HAZARD_UNHELD())
            held.append((top, [file for file in files if file.path not in not_held]))
        for path, node in _nodes_within(workspace, root, step, top):
            if node.kind in _UNSAVED_BECAUSE and not is_off_limits(paths.split(path)[1]):
                cause = _UNSAVED_BECAUSE[node.kind]()
                hazards.append(Hazard(os.fsdecode(path), cause, node.size or None))
    size = sum(file.node.size for _, files in held for file in files)
    if size and size > workspace.held.room():
        for top, files in held:
            hazards += _summed(top, files, RecordCause.HAZARD_NO_ROOM())
    return hazards


def _what_is_wiped(workspace: OpenWorkspace, path: bytes) -> str | None:
    if not os.path.isabs(path) or os.path.islink(path):
        return None
    below = path.rstrip(b"/") + b"/"
    if os.path.ismount(path):
        return RecordCause.HAZARD_DISK()
    if os.path.join(os.path.realpath(bytes(workspace.places.user_home)), b"").startswith(below):
        return RecordCause.HAZARD_HOME()
    return RecordCause.HAZARD_ABOVE() if workspace.root.startswith(below) else None


def _summed(top: bytes, files: list[DataFile], cause: str) -> list[Hazard]:
    path = files[0].path if len(files) == 1 else top or b"."
    size = sum(file.node.size for file in files)
    return [Hazard(os.fsdecode(path), cause, size, len(files))] if files else []


def _nodes_within(
    workspace: OpenWorkspace, root: bytes | None, step: Step, top: bytes
) -> Iterator[tuple[bytes, Node]]:
    if root is None or any(at in step.tops for at in (top, *paths.ancestors(top))):
        yield from (item for item in step.seen.items() if paths.is_within(item[0], {top}))
    elif not os.path.isabs(top) and (node := workspace.trees.find(root, top)):
        if b".git" not in top.split(b"/"):
            yield top, node
        if is_folder(node):
            yield from workspace.trees.walk(node.digest, top)
