"""What a tool call may do, by absolute path: from its shell line, or the files that it edits."""

import os
from pathlib import Path

from backtrail import os_path
from backtrail.capture.workspace import OpenWorkspace
from backtrail.record.model import ToolCall
from backtrail.shell.effects import Effects, effects_of
from backtrail.shell.path_forms import root_of, without_mounts
from backtrail.shell.values import as_file_name


def folder_of(call: ToolCall, root: bytes) -> str:
    folder = _full_path(call.cwd, os.fsdecode(root))
    return folder if folder == root_of(folder) else folder.rstrip("/") or "/"


def shell_effects(call: ToolCall, cwd: str, user_home: Path) -> Effects:
    return effects_of(call.command, cwd, os_path.to_text(user_home), call.environment, call.shell)


def effects_of_call(call: ToolCall, cwd: str, workspace: OpenWorkspace) -> Effects:
    if call.paths is None:
        return shell_effects(call, cwd, workspace.places.user_home)
    named = [_full_path(path, cwd) for path in call.paths]
    # Writing to a link changes the file that it leads to.
    real = [path for path in map(os_path.realpath, named) if not os_path.isdir(path)]
    return Effects(named=named, overwritten=dict.fromkeys(real, True))


def _full_path(text: str, cwd: str) -> str:
    return os_path.join(cwd, without_mounts(as_file_name(text)))
