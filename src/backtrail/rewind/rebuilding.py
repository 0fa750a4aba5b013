"""Says what the user must install or build again after a rewind. Caches earn no word."""

import os
from collections.abc import Callable, Iterable, Mapping

from backtrail.capture import rebuildable
from backtrail.rewind.outline import Outline
from backtrail.rewind.snapshot_view import SnapshotView
from backtrail.store.nodes import Node
from backtrail.text.causes.rewind import RewindCause


def what_to_rebuild(
    outline: Outline, targets: Mapping[bytes, Node | None], present: SnapshotView
) -> tuple[list[str], dict[bytes, str]]:
    """The remarks, and what is lost because nothing says how to make it again."""

    def will_exist(path: bytes) -> bool:
        return (targets[path] if path in targets else present.find(path)) is not None

    outdated = (
        folder
        for path in targets
        for folder in rebuildable.dependencies_decided_by(path)
        if present.is_rebuildable(folder)
    )
    return how_to_rebuild(outline.rebuildable, will_exist, outdated)


def how_to_rebuild(
    damaged: Iterable[bytes], will_exist: Callable[[bytes], bool], outdated: Iterable[bytes] = ()
) -> tuple[list[str], dict[bytes, str]]:
    """The same for these rebuildable paths. `outdated` dependencies have a changed manifest."""
    out_of_line = dict.fromkeys(outdated, False)
    remarks, lost = [], {}
    for path in sorted(damaged):
        if dependencies := rebuildable.dependencies_holding(path):
            out_of_line[dependencies] = True
        elif not rebuildable.comes_back_by_itself(path):
            remarks.append(RewindCause.REBUILD(path=os.fsdecode(path)))
    for folder, is_damaged in sorted(out_of_line.items()):
        if command := rebuildable.install_command(folder, will_exist):
            remarks.append(RewindCause.REINSTALL(command=command, path=os.fsdecode(folder)))
        elif is_damaged:
            lost[folder] = RewindCause.NO_MANIFEST()
    return list(remarks), dict(lost)
