"""What a call is certain to destroy that can be neither saved nor rebuilt."""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from backtrail import os_path, paths
from backtrail.capture import rebuildable
from backtrail.capture.coverage import TEMPORARY_PREFIX
from backtrail.capture.workspace import OpenWorkspace
from backtrail.record.model import Hazard
from backtrail.record.protection import uncopied_within
from backtrail.record.targets import Targets
from backtrail.record.temporary import is_temporary
from backtrail.store.copies import DataFile
from backtrail.store.git_files import GitFiles
from backtrail.store.nodes import Kind, Node, is_folder
from backtrail.store.steps import Step
from backtrail.text.causes.record import RecordCause

_MOST_COUNTED = 20_000
"""Names, for one call."""
_UNSAVED_BECAUSE = {
    Kind.EXCLUDED: RecordCause.HAZARD_EXCLUDED,
    Kind.UNREADABLE: RecordCause.HAZARD_UNREADABLE,
    Kind.TOO_LARGE: RecordCause.HAZARD_TOO_MANY,
    Kind.UNLISTED: RecordCause.HAZARD_UNLISTED,
}


def hazards_of(
    workspace: OpenWorkspace, root: bytes | None, step: Step, targets: Targets
) -> list[Hazard]:
    """`root` is of the snapshot before the step. Call it after `protect`."""
    if targets.wipes:
        return measured_wipes(targets.wipes)
    removed = [path for path, is_certain in targets.removed.items() if is_certain]
    overwritten = [path for path, is_certain in targets.overwritten.items() if is_certain]
    hazards: list[Hazard] = []
    unsaved = dict(_parts_of_store(workspace, [*removed, *overwritten]))
    held = []
    for top in dict.fromkeys([*removed, *overwritten, *targets.cleaned]):
        if top in unsaved or is_temporary(workspace, top):
            continue
        files = uncopied_within(workspace, step, top)
        files = [file for file in files if not _is_spared(workspace, targets, top, file.path)]
        if targets.overwritten.get(top):
            hazards += _summed(top, files, RecordCause.HAZARD_OVERWRITTEN())
        else:
            exposed = [file for file in files if file not in workspace.held]
            hazards += _summed(top, exposed, RecordCause.HAZARD_UNHELD())
            held.append((top, [file for file in files if file in workspace.held]))
        if targets.removed.get(top):
            held.append((top, _uncopied_in_git(workspace, top)))
        for path, node in _nodes_within(workspace, root, step, top):
            is_lost = node.kind in _UNSAVED_BECAUSE and not _needs_no_copy(workspace, path)
            if is_lost and not _is_spared(workspace, targets, top, path):
                unsaved.setdefault(path, _UNSAVED_BECAUSE[node.kind]())
    size = sum(file.node.size for _, files in held for file in files)
    if size and size > workspace.held.room():
        for top, files in held:
            hazards += _summed(top, files, RecordCause.HAZARD_NO_ROOM())
    counter = _Counter(workspace.root)
    counted = (counter.hazard(path, cause) for path, cause in unsaved.items())
    return hazards + [hazard for hazard in counted if hazard.size or hazard.is_partial]


def _uncopied_in_git(workspace: OpenWorkspace, top: bytes) -> list[DataFile]:
    files = GitFiles(workspace.database, workspace.id).uncopied()
    inside = (file for file in files if paths.is_within(file.path, {top}))
    return [DataFile(file.path, Node(Kind.DATA, size=file.size)) for file in inside]


def measured_wipes(wipes: Iterable[tuple[bytes, str]]) -> list[Hazard]:
    counter, hazards = _Counter(b"/"), []
    for path, cause in wipes:
        if cause == RecordCause.HAZARD_DEVICE():
            hazards.append(Hazard(os.fsdecode(path), cause, is_wipe=True))
        elif os_path.ismount(path):
            used = shutil.disk_usage(os.fsdecode(path)).used
            hazards.append(Hazard(os.fsdecode(path), cause, used, is_wipe=True))
        else:
            hazards.append(counter.hazard(path, cause, is_wipe=True))
    return hazards


class _Counter:
    """Reads names and sizes only, and stops early, as the agent is waiting."""

    def __init__(self, root: bytes) -> None:
        self._root = root
        self._left = _MOST_COUNTED

    def hazard(self, path: bytes, cause: str, *, is_wipe: bool = False) -> Hazard:
        size = files = 0
        pending, is_partial = [Path(os.fsdecode(os_path.join(self._root, path)))], False
        while pending and self._left > 0:
            self._left -= 1
            try:
                if os_path.islink(at := pending.pop()) or not os_path.isdir(at):
                    size += 0 if os_path.islink(at) else os_path.getsize(at)
                    files += 1
                    continue
                with os.scandir(os_path.native(at)) as listing:
                    for entry in listing:
                        pending.append(at / entry.name)
                        if len(pending) > self._left:
                            break
            except FileNotFoundError:
                continue
            except OSError:
                is_partial = True
        return Hazard(os.fsdecode(path), cause, size, files, is_wipe, is_partial or bool(pending))


def _parts_of_store(workspace: OpenWorkspace, tops: list[bytes]) -> Iterator[tuple[bytes, str]]:
    if not tops:
        return
    store = os_path.realpath(os_path.to_bytes(workspace.places.home))
    for top in tops:
        full = os_path.join(workspace.root, top).rstrip(b"/")
        if paths.is_within(store, {full}):
            yield paths.relative(workspace.root, store) or store, RecordCause.HAZARD_STORE()
        elif full.startswith(store + b"/store."):
            yield top, RecordCause.HAZARD_STORE()


def _is_spared(workspace: OpenWorkspace, targets: Targets, top: bytes, path: bytes) -> bool:
    """`git clean` leaves what git tracks, and `.git` itself."""
    if top not in targets.cleaned or targets.removed.get(top):
        return False
    repository = workspace.repository()
    return b".git" in path.split(b"/") or repository.tracks(path)


def _needs_no_copy(workspace: OpenWorkspace, path: bytes) -> bool:
    """Users also exclude what is rebuildable. A repository is recorded as git's state."""
    names = path.split(b"/")
    top = b"/".join(names[: names.index(b".git")]) if b".git" in names else None
    if top in workspace.coverage.tops() or names[-1].startswith(TEMPORARY_PREFIX):
        return True

    def exists(other: bytes) -> bool:
        return os_path.lexists(os_path.join(workspace.root, other))

    return rebuildable.is_build_product(names[-1]) or any(
        rebuildable.has_rebuildable_name(paths.split(at)[1])
        or rebuildable.is_build_folder(at, exists)
        or rebuildable.is_of_environment(os_path.join(workspace.root, at))
        or rebuildable.marker_of(os_path.join(workspace.root, at))
        for at in (path, *paths.ancestors(path))
    )


def _summed(top: bytes, files: list[DataFile], cause: str) -> list[Hazard]:
    path = files[0].path if len(files) == 1 else top or b"."
    size = sum(file.node.size for file in files)
    return [Hazard(os.fsdecode(path), cause, size, len(files))] if files else []


def _nodes_within(
    workspace: OpenWorkspace, root: bytes | None, step: Step, top: bytes
) -> Iterator[tuple[bytes, Node]]:
    if root is None or any(at in step.tops for at in (top, *paths.ancestors(top))):
        if (node := step.seen.get(top)) and not is_folder(node):
            yield top, node
        else:
            yield from (item for item in step.seen.items() if paths.is_within(item[0], {top}))
    elif not os_path.isabs(top) and (node := workspace.trees.find(root, top)):
        yield top, node
        if is_folder(node):
            yield from workspace.trees.walk(node.digest, top)
