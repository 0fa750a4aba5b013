"""Finds, lists and changes the workspaces that the store knows."""

import os
from datetime import UTC, datetime
from pathlib import Path

from backtrail import os_path
from backtrail.errors import NotFoundError, RefusedError, UsageError
from backtrail.memory import upkeep as memory
from backtrail.memory.corrections import check_clearing
from backtrail.paths import StrPath
from backtrail.record.model import STANDING_SESSION
from backtrail.store import retention, workspaces
from backtrail.store.parameters import storable
from backtrail.store.privacy import forget_sources
from backtrail.store.roots import find_root
from backtrail.text.causes.upkeep import UpkeepCause
from backtrail.upkeep.copies import delete_unneeded_copies
from backtrail.upkeep.mark import Marker
from backtrail.upkeep.model import Removal, WorkspaceInfo
from backtrail.upkeep.open_store import OpenStore
from backtrail.upkeep.retention import drop_entries, drop_snapshots
from backtrail.upkeep.sweep import sweep

Which = int | StrPath
"""A workspace's id, a folder in it, or the path that it had."""


def find(store: OpenStore, which: Which) -> int:
    database = store.database
    if isinstance(which, int):
        if not (0 < which < 2**63 and workspaces.registration(database, which)):
            raise NotFoundError(UpkeepCause.NO_WORKSPACE(id=which))
        return which
    if os_path.isdir(which):
        root = find_root(database, Path(which), store.places.user_home)
        return workspaces.register(database, os_path.to_bytes(root))
    if (stranded := _stranded_at(store, which)) is None:
        raise NotFoundError(UpkeepCause.NO_WORKSPACE_AT(path=os.fspath(which)))
    return stranded


def _stranded_at(store: OpenStore, path: StrPath) -> int | None:
    return workspaces.stranded_at(store.database, os.fsencode(os_path.realpath(path)))


def _path_of(store: OpenStore, workspace: int) -> str:
    return os.fsdecode(workspaces.path_of(store.database, workspace))


def describe(store: OpenStore, which: Which, *, size: bool = False) -> WorkspaceInfo:
    """Its size takes a walk through its history."""
    database, workspace = store.database, find(store, which)
    path, state, sessions, entries = workspaces.summary(database, workspace)
    active, marker = retention.last_active(database, workspace), Marker(database)
    if size:
        marker.mark_workspace(workspace)
    return WorkspaceInfo(
        id=workspace,
        path=os.fsdecode(path),
        recording=workspaces.is_recording(state, store.settings),
        missing=not workspaces.is_in_place(database, workspace),
        sessions=sessions,
        entries=entries,
        active=datetime.fromtimestamp(active, UTC) if active else None,
        size=int(marker.take_fresh_size()) if size else None,
    )


def listing(
    store: OpenStore, *, sizes: bool = True, current: Which | None = None
) -> list[WorkspaceInfo]:
    """Most recently active first. `current` comes before all, even with nothing recorded."""
    first = [] if current is None else [find(store, current)]
    ids = dict.fromkeys(first + workspaces.known_ids(store.database))
    return sorted(
        (describe(store, id, size=sizes) for id in ids),
        key=lambda info: (info.id in first, info.active.timestamp() if info.active else 0),
        reverse=True,
    )


def _set_state(store: OpenStore, which: Which, state: workspaces.State) -> WorkspaceInfo:
    workspace = find(store, which)
    with store.database.transaction(durable=True):
        workspaces.set_state(store.database, workspace, state)
    return describe(store, workspace)


def enable(store: OpenStore, which: Which) -> WorkspaceInfo:
    """Start or resume recording."""
    return _set_state(store, which, "enabled")


def pause(store: OpenStore, which: Which) -> WorkspaceInfo:
    """Stop recording, and keep the history."""
    return _set_state(store, which, "paused")


def recorded(store: OpenStore, which: Which) -> WorkspaceInfo:
    """This workspace or, if nothing was recorded in it, the last one at its path."""
    workspace = find(store, which)
    if workspaces.has_record(store.database, workspace):
        return describe(store, workspace)
    path = _path_of(store, workspace)
    if (stranded := _stranded_at(store, path)) is None:
        raise NotFoundError(UpkeepCause.NOTHING_RECORDED(path=path))
    return describe(store, stranded)


def removal(store: OpenStore, which: Which, *, delete_data: bool | None = None) -> Removal:
    """What `remove` would do. A folder inside a workspace does not name it here."""
    info, settings = recorded(store, which), store.settings
    if not isinstance(which, int) and os_path.realpath(which) != info.path:
        raise UsageError(UpkeepCause.INSIDE_WORKSPACE(path=os.fspath(which), root=info.path))
    deleting = settings.delete_data_on_remove if delete_data is None else delete_data
    return Removal(info, deleting, settings.auto_enable and not info.missing)


def remove(store: OpenStore, which: Which, *, delete_data: bool | None = None) -> bool:
    """Drop a workspace from the list. Returns whether its history and memory went too."""
    database = store.database
    with database.keeping():
        workspace = recorded(store, which).id
        if not removal(store, workspace, delete_data=delete_data).deletes_data:
            _set_state(store, workspace, "removed")
            return False
        check_clearing(database, workspace)
        # One transaction for all of it would hold up the other workspaces.
        drop_entries(database, workspace, retention.entry_ids(database, workspace))
        with workspaces.locked(database, workspace):
            memory.forget_workspace(database, workspace)
            with database.transaction(durable=True):
                workspaces.delete(database, workspace)
        sweep(database, thorough=True)
    return True


def relink(
    store: OpenStore, folder: StrPath, old: Which | None = None, *, force: bool = False
) -> WorkspaceInfo:
    """Give `folder` the history of `old`: by default, of the folder that had its path.

    `force` takes it even from a folder that is still in place.
    """
    here, source = _relinked(store, folder, old, force)
    workspaces.hand_over(store.database, here, source)
    return describe(store, source)


def displaced(
    store: OpenStore, folder: StrPath, old: Which | None = None, *, force: bool = False
) -> WorkspaceInfo | None:
    """The history that `relink` would take `folder` away from, if it has one."""
    info = describe(store, _relinked(store, folder, old, force)[0])
    return info if info.entries else None


def _relinked(store: OpenStore, folder: StrPath, old: Which | None, force: bool) -> tuple[int, int]:
    """The workspace that has the folder, and the one that is to get it."""
    database, here = store.database, find(store, folder)
    named = _path_of(store, here) if old is None else old
    source = (not isinstance(named, int) and _stranded_at(store, named)) or find(store, named)
    if source == here:
        is_linked = old is not None and workspaces.has_record(database, here)
        raise NotFoundError(UpkeepCause.ALREADY_LINKED() if is_linked else UpkeepCause.NO_EARLIER())
    if workspaces.is_in_place(database, source) and not force:
        raise RefusedError(UpkeepCause.STILL_IN_PLACE(path=_path_of(store, source)))
    return here, source


def find_session(store: OpenStore, which: Which, name: str | None = None) -> str:
    """The session that `name` is or starts. With no name: the only one, or the standing one."""
    names = workspaces.session_names(store.database, find(store, which))
    if name is None:
        if not names:
            raise NotFoundError(UpkeepCause.NO_SESSIONS())
        if len(names) > 1 and STANDING_SESSION not in names:
            raise UsageError(UpkeepCause.SEVERAL_SESSIONS())
        return names[0] if len(names) == 1 else STANDING_SESSION
    name = storable(name)
    found = [name] if name in names else [n for n in names if name and n.startswith(name)]
    if len(found) != 1:
        cause = UpkeepCause.SEVERAL_MATCH if found else UpkeepCause.NO_SESSION
        raise NotFoundError(cause(name=name))
    return found[0]


def clear(store: OpenStore, which: Which, session: str) -> int:
    """Delete one session's entries and memory. Returns the number of entries."""
    return _clear(store, find(store, which), find_session(store, which, session))


def clear_all(store: OpenStore, which: Which) -> int:
    """Delete a workspace's whole timeline, saves included, and its memory."""
    check_clearing(store.database, workspace := find(store, which))
    return _clear(store, workspace, None)


def _clear(store: OpenStore, workspace: int, session: str | None) -> int:
    database = store.database
    with database.keeping():
        ids = retention.entry_ids(database, workspace, session)
        entries = drop_entries(database, workspace, ids)
        with workspaces.locked(database, workspace):
            retention.delete_sessions(database, workspace, session)
            if session is None:
                memory.forget_workspace(database, workspace)
                forget_sources(database, workspace)
            else:
                memory.forget_session(database, workspace, session)
        drop_snapshots(database, workspace)
        delete_unneeded_copies(database, workspace)
        sweep(database, thorough=True)
    return entries
