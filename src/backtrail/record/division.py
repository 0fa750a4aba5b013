"""Divides a tool call among the workspaces that it works in, so that each change has one owner.

A path in no workspace stays with the session's own, which protects it by name.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from backtrail import os_path, paths
from backtrail.capture.workspace import OpenWorkspace
from backtrail.git.worktrees import admin_folder
from backtrail.record.model import StepShare, ToolCall
from backtrail.shell.effects import Effects
from backtrail.store import roots, workspaces

_MOST_PARTS = 8
"""Each may start a service. Past this, paths are protected by name."""
_GENERAL_FOLDERS = frozenset(
    {"Desktop", "Documents", "Downloads", "Library", "Movies", "Music", "Pictures", "Videos"}
    | {"Applications", "AppData", "Dropbox", "OneDrive", "Public"}
)


@dataclass
class StepDivision:
    effects: Effects
    """What is left for this workspace."""
    confined: bool = False
    """The call runs elsewhere, so here it owns only what it names."""
    others: dict[bytes, bool] = field(default_factory=dict)
    """The roots of the other workspaces that record it, and whether it is confined there."""


def is_meant(effects: Effects, path: str) -> bool:
    """An unknown program's operand may be both overwritten and removed, or only read."""
    is_certain = effects.removed.get(path) or effects.overwritten.get(path)
    return is_certain or (path in effects.removed) != (path in effects.overwritten)


def divide(call: ToolCall, cwd: str, effects: Effects, workspace: OpenWorkspace) -> StepDivision:
    """For the workspace where the session began."""
    finder, own = _Finder(workspace), os.fsdecode(workspace.root)
    runs_in: dict[str, None] = {}
    is_away = False
    if call.paths is None:
        here = finder.project(cwd) or finder.plain_project(cwd)
        is_opaque = not (call.command and effects.complete)
        if here and (here == own or is_opaque or finder.is_known(here)):
            runs_in[here] = None
        is_away = here is not None
        for folder in effects.folders:
            if root := finder.project(folder) or finder.plain_project(folder):
                runs_in[root] = None
    named_in: dict[str, None] = {}
    for path in dict.fromkeys([*effects.named, *effects.overwritten, *effects.removed]):
        root = finder.owner(path, effects)
        if root and root != own and (is_meant(effects, path) or finder.is_known(root)):
            named_in[root] = None
    # Only a workspace that sees both ends of a move can move it back.
    for move in effects.moves:
        if len(ends := {finder.owner(path, effects) for path in move}) > 1:
            named_in = {root: None for root in named_in if root not in ends}
    doomed = {os.fsencode(path) for path, is_certain in effects.removed.items() if is_certain}
    others = [
        root
        for root in runs_in | named_in
        if root != own and not paths.is_within(os.fsencode(root), doomed) and finder.records(root)
    ][:_MOST_PARTS]
    return StepDivision(
        _only(effects, lambda path: finder.owner(path, effects) not in others)
        if others
        else effects,
        is_away and own not in runs_in,
        {os.fsencode(root): call.paths is None and root not in runs_in for root in others},
    )


def share_of(part: StepShare, effects: Effects, workspace: OpenWorkspace) -> StepDivision:
    """For one of the other workspaces."""
    finder, own = _Finder(workspace), os.fsdecode(workspace.root)
    mine = _only(effects, lambda path: finder.owner(path, effects) == own)
    return StepDivision(mine, part.confined, dict.fromkeys(part.others, False))


def _only(effects: Effects, is_kept: Callable[[str], bool]) -> Effects:
    return replace(
        effects,
        named=list(filter(is_kept, effects.named)),
        overwritten={p: certain for p, certain in effects.overwritten.items() if is_kept(p)},
        removed={p: certain for p, certain in effects.removed.items() if is_kept(p)},
        emptied=list(filter(is_kept, effects.emptied)),
        cleaned=list(filter(is_kept, effects.cleaned)),
        moves=[move for move in effects.moves if all(map(is_kept, move))],
    )


def worktree_around(root: bytes, path: bytes) -> bytes | None:
    """The linked worktree inside a workspace that holds `path`, or is it."""
    return next((f for f in (path, *paths.ancestors(path)) if admin_folder(root + b"/" + f)), None)


class _Finder:
    def __init__(self, workspace: OpenWorkspace) -> None:
        self._workspace = workspace
        self._root = os.fsdecode(workspace.root)
        self._plain: list[str] = []
        self.project = cache(self._project)
        self._real = cache(os_path.realpath)

    @property
    def _home(self) -> Path:
        return Path(self._real(self._workspace.places.user_home))

    def owner(self, path: str, effects: Effects) -> str | None:
        """A project that is deleted whole is not there to record it, unless it is this one."""
        is_inside = path != self._root and (effects.removed.get(path) or not os_path.isdir(path))
        folder = os_path.dirname(path) if is_inside else path
        return self.project(folder) or self._plain_around(folder)

    def _plain_around(self, folder: str) -> str | None:
        return next((root for root in self._plain if Path(folder).is_relative_to(root)), None)

    def _project(self, folder: str) -> str | None:
        workspace = self._workspace
        folder = folder if folder == self._root else self._real(folder)
        if folder == self._root:
            return folder
        if folder.startswith(self._root + "/"):
            inner = worktree_around(workspace.root, os.fsencode(folder[len(self._root) + 1 :]))
            return os_path.join(self._root, os.fsdecode(inner)) if inner else self._root
        found = roots.project_at(workspace.database, Path(folder), self._home)
        if found is None or workspace.coverage.excludes_outside(os_path.to_bytes(found), True):
            return None
        is_checkout = os_path.isdir(found / ".git") and not self._is_hidden(found)
        is_project = (
            is_checkout or admin_folder(os_path.to_bytes(found)) or self._may_be_project(found)
        )
        return (
            os_path.to_text(found) if is_project or self.is_known(os_path.to_text(found)) else None
        )

    def plain_project(self, folder: str) -> str | None:
        """A folder with no sign of a project counts as one when a program runs in it."""
        path = Path(self._real(folder))
        if around := self._plain_around(os_path.to_text(path)):
            return around
        if not (os_path.isdir(path) and self._may_be_project(path)):
            return None
        is_excluded = self._workspace.coverage.excludes_outside(os_path.to_bytes(path), True)
        if is_excluded or Path(self._root).is_relative_to(path):
            return None
        self._plain.append(os_path.to_text(path))
        return os_path.to_text(path)

    def _is_hidden(self, folder: Path) -> bool:
        """Tools keep checkouts of their own in the home's hidden folders."""
        return os_path.to_text(folder).startswith(f"{self._home}/.")

    def _may_be_project(self, folder: Path) -> bool:
        """It is where people keep projects: in the home folder, or beside this workspace."""
        if self._is_hidden(folder) or folder.name in _GENERAL_FOLDERS:
            return False
        places = {self._home, self._home.parent, Path(self._root).parent}
        places -= {Path("/"), Path(self._real("/tmp"))}
        return not self._home.is_relative_to(folder) and not places.isdisjoint(folder.parents)

    def is_known(self, root: str) -> bool:
        return workspaces.is_known(self._workspace.database, Path(root))

    def records(self, root: str) -> bool:
        _, state = workspaces.look_up(self._workspace.database, os.fsencode(root)) or (0, None)
        return workspaces.is_recording(state or "default", self._workspace.settings)
