"""Tells which paths outside the workspace are temporary."""

import tempfile

from backtrail import os_path, paths
from backtrail.capture.workspace import OpenWorkspace
from backtrail.platform.identity import birth_time

_TEMPORARY = (b"/tmp", b"/var/tmp", b"/dev/shm")


def temporary_folders() -> set[bytes]:
    return set(map(os_path.realpath, (*_TEMPORARY, tempfile.gettempdirb())))


def is_temporary(workspace: OpenWorkspace, path: bytes) -> bool:
    """A home or a folder of projects that lies in a temporary folder is not temporary itself."""
    if not os_path.isabs(path):
        return False
    temporary = temporary_folders()
    own = {
        os_path.realpath(os_path.to_bytes(workspace.places.user_home)),
        os_path.dirname(workspace.root),
    }
    folders = (path, *paths.ancestors(path))
    nearest = next((f for f in folders if f in temporary or f in own), None)
    return nearest in temporary


def is_new_temporary_file(workspace: OpenWorkspace, path: bytes) -> bool:
    """Agents rewrite such files all the time, and a rollback could only delete them."""
    if not (is_temporary(workspace, path) and os_path.isfile(path)):
        return False
    turns = workspace.entries.open_turns()
    return bool(turns) and birth_time(path) / 1e9 > max(turn.time for turn in turns)
