"""What a tool call's arguments mean for the workspace."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from backtrail import paths
from backtrail.capture import databases
from backtrail.capture.coverage import Verdict, is_pinnable
from backtrail.capture.named import affordable
from backtrail.capture.workspace import OpenWorkspace
from backtrail.record.model import ToolCall
from backtrail.shell.effects import Effects, effects_of

_IN_NO_NAME = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")


@dataclass
class Targets:
    written: list[bytes] = field(default_factory=list)
    pins: list[bytes] = field(default_factory=list)
    uncovered: list[bytes] = field(default_factory=list)
    outside: list[str] = field(default_factory=list)
    """What an edit tool writes beyond the workspace."""


def targets_of(call: ToolCall, workspace: OpenWorkspace) -> Targets:
    cwd = os.path.join(os.fsdecode(workspace.root), _nameable(call.cwd))
    targets = Targets()
    if call.paths is None:
        place = (cwd.rstrip("/") or "/", str(workspace.places.user_home))
        effects = effects_of(call.command, *place)
        effects.named = workspace.privacy.without_secrets(call.command, effects.named)
    else:
        named = [os.path.join(cwd, _nameable(path)) for path in call.paths]
        # Writing to a link changes the file that it leads to.
        real = [os.path.realpath(path) for path in named]
        effects = Effects(named=named + real)
        targets.outside = [path for path in real if not _inside(workspace, [path])]
    swept = _inside(workspace, workspace.privacy.without_secrets(call.command, [*effects.removed]))
    targets.written = list(dict.fromkeys(_inside(workspace, effects.named) + swept))
    verdicts = {path: workspace.snapshotter.verdict_on(path) for path in targets.written if path}
    wanted = [path for path, verdict in verdicts.items() if is_pinnable(verdict)]
    wanted += [sidecar for path in wanted for sidecar in _existing_sidecars(workspace, path)]
    wanted += [path for top in swept for path in workspace.snapshotter.ignored_within(top)]
    targets.pins = affordable(workspace, dict.fromkeys(wanted))
    pinned = set(targets.pins)
    targets.uncovered = [p for p, v in verdicts.items() if v >= Verdict.IGNORED and p not in pinned]
    return targets


def _nameable(text: str) -> str:
    """A host's JSON can carry characters that no file name has. Node writes U+FFFD for them."""
    return _IN_NO_NAME.sub("\ufffd", text)


def _inside(workspace: OpenWorkspace, absolute: Iterable[str]) -> list[bytes]:
    located = (
        paths.relative(workspace.root, os.fsencode(path)) for path in dict.fromkeys(absolute)
    )
    return [path for path in located if path is not None]


def _existing_sidecars(workspace: OpenWorkspace, path: bytes) -> list[bytes]:
    found = os.path.isfile(os.path.join(workspace.root, path))
    return databases.sidecars(path) if found else []
