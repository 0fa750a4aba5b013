"""Finds the private files that a call reads, so that its output keeps their secrets."""

import os

from msgspec.structs import replace

from backtrail import os_path, paths
from backtrail.capture.coverage import Verdict
from backtrail.capture.workspace import OpenWorkspace
from backtrail.privacy.names import has_secret_name
from backtrail.record.call_effects import effects_of_call, folder_of
from backtrail.record.model import ToolCall
from backtrail.shell.effects import Effects
from backtrail.shell.path_forms import IS_WINDOWS


def printed_private(call: ToolCall, workspace: OpenWorkspace) -> bool:
    """Whether a command of an earlier conversation may have printed a private file."""
    # Which of Windows' shells ran it is not kept.
    calls = [call, replace(call, shell="powershell")] if IS_WINDOWS else [call]
    read = [effects_of_call(each, folder_of(call, workspace.root), workspace) for each in calls]
    return max(note_reads(workspace, effects, is_past=True) for effects in read)


def note_reads(workspace: OpenWorkspace, effects: Effects, *, is_past: bool) -> bool:
    """Has the secrets that it reads outside masked. Returns whether it may print a private file."""
    sources_outside = map(os.fsencode, filter(None, (*effects.read, *effects.copied)))
    workspace.privacy.note_read(
        path for path in sources_outside if paths.relative(workspace.root, path) is None
    )
    return any(_is_private(workspace, path, is_past) for path in dict.fromkeys(effects.read))


def _is_private(workspace: OpenWorkspace, absolute: str, is_past: bool) -> bool:
    """A folder, an unknown file or one that has gone may be. Logs repeat what commands print."""
    full = os.fsencode(absolute)
    if not full or os_path.isdir(full):
        return True
    if full.endswith(b".log"):
        return False
    if not os_path.exists(full):
        return is_past
    is_named = has_secret_name(os_path.basename(full))
    if (path := paths.relative(workspace.root, full)) is None:
        return is_named
    verdict = workspace.snapshotter.verdict_on(path)
    is_ignored = verdict > Verdict.TRACKED and verdict is not Verdict.REBUILDABLE
    return is_named or is_ignored or path in workspace.privacy
