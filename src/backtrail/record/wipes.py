"""Wipes of the home folder, a disk, or a folder above the workspace. It needs no store."""

import os
from collections.abc import Iterator
from pathlib import Path

from backtrail import os_path, paths
from backtrail.record.temporary import temporary_folders
from backtrail.shell.effects import Effects
from backtrail.text.causes.record import RecordCause


def wipes_in(effects: Effects, user_home: Path, root: bytes | None) -> Iterator[tuple[bytes, str]]:
    """Each absolute path, with what it is. `root` is the workspace's, if there is one."""
    if root and paths.is_within(os_path.realpath(os_path.to_bytes(user_home)), {root}):
        root = None
    moved = {source for source, _ in effects.moves}
    removed = [path for path, certain in effects.removed.items() if certain and path not in moved]
    for path in map(os.fsencode, dict.fromkeys([*removed, *effects.emptied])):
        if cause := _what_is_wiped(path, user_home, root):
            yield path, cause
    for device in effects.devices:
        if Path(device).is_block_device():
            yield os.fsencode(device), RecordCause.HAZARD_DEVICE()


def _what_is_wiped(path: bytes, user_home: Path, root: bytes | None) -> str | None:
    if not os_path.isdir(path) or os_path.islink(path):
        return None
    if path != os_path.anchor(path) and paths.is_within(
        os_path.realpath(os_path.to_bytes(user_home)), {path}
    ):
        return RecordCause.HAZARD_HOME()
    if root and paths.is_within(path, {root}):
        return None
    if os_path.ismount(path) and path not in temporary_folders():
        return RecordCause.HAZARD_DISK()
    return RecordCause.HAZARD_ABOVE() if root and paths.is_within(root, {path}) else None
