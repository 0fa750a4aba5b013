"""What a tool call's arguments mean for the workspace, and for what is outside it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from backtrail import os_path, paths
from backtrail.capture import databases
from backtrail.capture.limits import count_names
from backtrail.capture.linked import linked_data
from backtrail.capture.named import MOST_NAMES, UNSEEN
from backtrail.capture.workspace import OpenWorkspace
from backtrail.git.worktrees import admin_folder
from backtrail.platform.folders import FolderCursor
from backtrail.record.call_effects import effects_of_call, folder_of
from backtrail.record.division import divide, share_of, worktree_around
from backtrail.record.model import StepShare, ToolCall
from backtrail.record.private_reads import note_reads
from backtrail.record.temporary import is_new_temporary_file, is_temporary
from backtrail.record.wipes import wipes_in
from backtrail.shell.path_forms import IS_WINDOWS, is_device

# Installers edit these without naming them.
_USER_SETTINGS = [
    *(b".bashrc", b".bash_profile", b".profile", b".zshrc", b".zshenv", b".zprofile"),
    *(b".config/fish/config.fish", b".gitconfig", b".config/git/config", b".npmrc", b".condarc"),
    *(b".config/pip/pip.conf", b".ssh/config"),
]
if IS_WINDOWS:
    _USER_SETTINGS += [
        b"AppData/Roaming/pip/pip.ini",
        b"Documents/PowerShell/Microsoft.PowerShell_profile.ps1",
        b"Documents/WindowsPowerShell/Microsoft.PowerShell_profile.ps1",
    ]


@dataclass
class Targets:
    """A path is relative to the workspace's root, or absolute if it lies outside."""

    named: list[bytes] = field(default_factory=list)
    overwritten: dict[bytes, bool] = field(default_factory=dict)
    """As in `Effects`, True is certain."""
    removed: dict[bytes, bool] = field(default_factory=dict)
    """Without what is only moved."""
    cleaned: list[bytes] = field(default_factory=list)
    wipes: list[tuple[bytes, str]] = field(default_factory=list)
    written: set[bytes] = field(default_factory=set)
    """What it means to change, and does not merely mention."""
    tops: dict[bytes, int] = field(default_factory=dict)
    """Those that no snapshot holds, each with how many names to look at below it."""
    linked: list[bytes] = field(default_factory=list)
    """The tops that are there only because a link in the workspace leads to them."""
    unwatched_links: list[bytes] = field(default_factory=list)
    confined: bool = False
    others: dict[bytes, bool] = field(default_factory=dict)
    """These two are as in `Division`."""
    prints_private: bool = False
    endangered: list[bytes] = field(default_factory=list)
    """The roots of the linked worktrees that it may delete."""


def targets_of(
    call: ToolCall, workspace: OpenWorkspace, *, has_snapshot: bool, part: StepShare | None = None
) -> Targets:
    cwd = folder_of(call, workspace.root)
    effects = effects_of_call(call, cwd, workspace)
    division = share_of(part, effects, workspace) if part else divide(call, cwd, effects, workspace)
    prints_private = note_reads(workspace, effects, is_past=False)
    effects = division.effects
    locate = _Locator(workspace, call.command)
    sources = set(locate.all(source for source, _ in effects.moves))
    destinations = set(locate.all(destination for _, destination in effects.moves))
    overwritten, removed = locate.keys(effects.overwritten), locate.keys(effects.removed)
    for path in list(overwritten):
        if databases.has_database_name(path):
            overwritten |= {s: False for s in databases.sidecars(path) if s not in overwritten}
    targets = Targets(
        list(dict.fromkeys([*locate.all(effects.named), *overwritten, *removed])),
        overwritten,
        {path: certain for path, certain in removed.items() if path not in sources},
        [path for path in locate.all(effects.cleaned) if not os_path.isabs(path)],
        list(wipes_in(effects, workspace.places.user_home, workspace.root)),
        prints_private=prints_private,
        confined=division.confined,
        others=division.others,
    )
    moved = sources | destinations
    for path in targets.named:
        # An unknown program's operand may be both overwritten and removed, or only read.
        is_meant = removed.get(path) or (path in removed) != (path in overwritten)
        if is_meant:
            targets.written.add(path)
        if has_snapshot and _is_in_snapshots(workspace, path):
            continue
        top = _first_missing(workspace.root, path)
        if top is None:
            if path not in moved and is_new_temporary_file(workspace, path):
                continue
            targets.tops[path] = MOST_NAMES if is_meant else 0
            if path in removed and not is_meant:
                with FolderCursor(workspace.root) as cursor:
                    fits = count_names(cursor, path, MOST_NAMES) <= MOST_NAMES
                targets.tops[path] = MOST_NAMES if fits else UNSEEN
        elif path in destinations or not is_temporary(workspace, top):
            targets.tops[top] = MOST_NAMES
    targets.tops.pop(b"", None)
    if removed:
        _watch_worktrees(workspace, targets, removed, "clean" in call.command)
    for source, destination in effects.moves if targets.endangered else ():
        # Snapshots leave out a worktree, and to move it back both of its ends must be known.
        for start in (os_path.join(workspace.root, path) for path in locate.all([source])):
            for top in targets.endangered:
                for end in locate.all([destination]) if paths.is_within(top, {start}) else ():
                    targets.tops[os_path.join(workspace.root, end) + top[len(start) :]] = MOST_NAMES
    is_root_at_stake = any(
        path and path == os_path.anchor(path)
        for path in (*dict(targets.wipes), *removed, *overwritten)
    )
    if is_root_at_stake or (targets.wipes and workspace.settings.guard == "ask"):
        # Copying would hold up the question, and keep private files for a call that may not run.
        targets.tops = {top: UNSEEN for top in targets.tops if os_path.isabs(top)}
    if call.paths is None and not part:
        targets.tops = dict.fromkeys(_user_settings(workspace), 0) | targets.tops
        if has_snapshot:
            _watch_links(workspace, targets)
    return targets


def _watch_links(workspace: OpenWorkspace, targets: Targets) -> None:
    links = linked_data(workspace.root, workspace.snapshotter.outward_links())
    for top, is_watched in links.values():
        if is_watched and not targets.tops.get(top):
            targets.tops[top] = MOST_NAMES
            targets.linked.append(top)
    targets.unwatched_links = [link for link, to in links.items() if to.target not in targets.tops]


def _watch_worktrees(
    workspace: OpenWorkspace, targets: Targets, removed: dict[bytes, bool], may_clean: bool
) -> None:
    """A worktree that may be deleted is protected by name, with its repository's record of it."""
    # Most of git's commands may remove anything below the root, but only `clean` a worktree.
    doomed = {
        path: certain
        for path, certain in removed.items()
        if certain or (path not in targets.overwritten and (path or may_clean))
    }
    inside = [top for top in workspace.coverage.worktrees if paths.is_within(top, doomed)]
    tops = {os_path.join(workspace.root, top) for top in (*inside, *filter(os_path.isabs, doomed))}
    for top in sorted(tops - targets.others.keys()):
        if admin := admin_folder(top):
            targets.endangered.append(top)
            targets.tops |= dict.fromkeys([top, admin], MOST_NAMES)
            targets.removed.setdefault(top, any(doomed.values()))


class _Locator:
    def __init__(self, workspace: OpenWorkspace, command: str) -> None:
        self._workspace = workspace
        self._command = command
        self._located: dict[str, bytes] = {}

    def all(self, absolute: Iterable[str]) -> list[bytes]:
        return list(self.keys(dict.fromkeys(absolute, False)))

    def keys(self, absolute: dict[str, bool]) -> dict[bytes, bool]:
        if new := [path for path in absolute if path not in self._located]:
            for path in self._workspace.privacy.without_secrets(self._command, new):
                self._located[path] = self._locate(os.fsencode(path))
        return {self._located[p]: flag for p, flag in absolute.items() if p in self._located}

    def _locate(self, path: bytes) -> bytes:
        root = self._workspace.root
        if (inside := paths.relative(root, path)) is not None:
            return root + b"/" + inside if inside and worktree_around(root, inside) else inside
        folder, name = os_path.split(os_path.normpath(path))
        return os_path.join(os_path.realpath(folder), name)


def _is_in_snapshots(workspace: OpenWorkspace, path: bytes) -> bool:
    """Devices and their folders count as held: there is nothing of them to look at."""
    if os_path.isabs(path):
        return is_device(text := os.fsdecode(path)) or is_device(text + "/")
    folder = paths.split(path)[0]
    # A repository's own files are recorded as git's state.
    if not folder or b".git" in folder.split(b"/"):
        return True
    return workspace.snapshotter.looks_inside(folder)


def _first_missing(root: bytes, path: bytes) -> bytes | None:
    """What would have to be made first for `path` to exist."""
    missing = None
    for at in (path, *paths.ancestors(path)):
        if os_path.lexists(os_path.join(root, at)):
            break
        missing = at
    return missing


def _user_settings(workspace: OpenWorkspace) -> list[bytes]:
    home = os_path.realpath(os_path.to_bytes(workspace.places.user_home))
    files = [os_path.join(home, name) for name in _USER_SETTINGS]
    files += [os_path.realpath(file) for file in files if os_path.exists(file)]
    return [file for file in files if not file.startswith(workspace.root + b"/")]
