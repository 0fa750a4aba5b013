"""Finds, lists and changes the workspaces that the store knows."""

import os
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from backtrail import paths
from backtrail.errors import NotFoundError, RefusedError, UsageError
from backtrail.memory import upkeep as memory
from backtrail.record.model import STANDING_SESSION
from backtrail.settings import Places, Settings
from backtrail.store import workspaces
from backtrail.store.database import Database
from backtrail.store.parameters import storable
from backtrail.store.workspaces import KNOWN, State
from backtrail.upkeep import retention
from backtrail.upkeep.mark import Marker, stored_sizes
from backtrail.upkeep.model import WorkspaceInfo

Which = int | str | os.PathLike[str]
"""A workspace's id, a folder in it, or the path that it had."""

_SEE_LIST = "`backtrail workspace list` shows the workspaces and their ids."


class Register:
    def __init__(self, database: Database, places: Places, settings: Settings) -> None:
        self.database = database
        self.settings = settings
        self._places = places

    def find(self, which: Which) -> int:
        database = self.database
        if isinstance(which, int):
            if not (0 < which < 2**63 and workspaces.registration(database, which)):
                raise NotFoundError(f"There is no workspace {which}.", _SEE_LIST)
            return which
        if os.path.isdir(which):
            root = workspaces.find_root(database, Path(which), self._places.user_home)
            return workspaces.register(database, bytes(root))
        if (stranded := self._stranded_at(which)) is None:
            raise NotFoundError(f"There is no workspace at {os.fspath(which)}.", _SEE_LIST)
        return stranded

    def _stranded_at(self, path: str | os.PathLike[str]) -> int | None:
        """The latest workspace that had `path`, and whose folder is no longer there."""
        ids = self.database.column(
            f"SELECT id FROM workspaces WHERE path = ? AND ({KNOWN} OR state = 'removed')"
            " ORDER BY id DESC",
            os.fsencode(os.path.realpath(path)),
        )
        return next((id for id in ids if not workspaces.is_in_place(self.database, id)), None)

    def _has_record(self, workspace: int) -> bool:
        query = f"SELECT 1 FROM workspaces WHERE id = ? AND ({KNOWN} OR state = 'removed')"
        return bool(self.database.value(query, workspace))

    def find_known(self, which: Which) -> int:
        """Like `find`, but a folder that was never recorded in is no workspace."""
        workspace = self.find(which)
        if self._has_record(workspace):
            return workspace
        path = os.fsdecode(workspaces.path_of(self.database, workspace))
        if (stranded := self._stranded_at(path)) is None:
            raise NotFoundError(f"Nothing is recorded for {path}.", _SEE_LIST)
        return stranded

    def locate(self, workspace: int, path: str | os.PathLike[str]) -> bytes:
        root = workspaces.path_of(self.database, workspace)
        if "\0" in os.fspath(path):
            raise UsageError("A path cannot contain a null character.")
        full = os.path.normpath(os.path.join(root, os.fsencode(path)))
        if (located := paths.relative(root, full)) is None and full.startswith(root + b"/"):
            # A folder of then is a link to elsewhere by now.
            located = full[len(root) + 1 :]
        if located is None:
            raise UsageError(f"{os.fspath(path)} is outside the workspace {os.fsdecode(root)}.")
        return located

    def listing(self, sizes: bool) -> list[WorkspaceInfo]:
        ids = self.database.column(f"SELECT id FROM workspaces WHERE {KNOWN}")
        found = [self.describe(id) for id in ids]
        if sizes:
            found = [replace(info, size=self._size_of(info.id)) for info in found]
        return sorted(found, key=lambda info: -info.active.timestamp() if info.active else 0)

    def _size_of(self, workspace: int) -> int:
        marker = Marker(self.database)
        marker.mark_workspace(workspace)
        return int(stored_sizes(self.database, marker.live))

    def describe(self, workspace: int) -> WorkspaceInfo:
        path, state, sessions, entries = self.database.row(
            "SELECT path, state, (SELECT count(*) FROM sessions WHERE workspace = ?1),"
            " (SELECT count(*) FROM entries WHERE workspace = ?1) FROM workspaces WHERE id = ?1",
            workspace,
        )
        active = retention.last_active(self.database, workspace)
        return WorkspaceInfo(
            id=workspace,
            path=os.fsdecode(path),
            recording=state == "enabled" or (state != "paused" and self.settings.auto_enable),
            missing=not workspaces.is_in_place(self.database, workspace),
            sessions=sessions,
            entries=entries,
            active=datetime.fromtimestamp(active, UTC) if active else None,
        )

    def set_state(self, workspace: int, state: State) -> WorkspaceInfo:
        with self.database.transaction(durable=True):
            self.database.execute("UPDATE workspaces SET state = ? WHERE id = ?", state, workspace)
        return self.describe(workspace)

    def delete(self, workspace: int) -> None:
        # One transaction for all of it would hold up the other workspaces.
        retention.drop_entries(self.database, workspace, self._entries(workspace, None))
        with workspaces.locked(self.database, workspace):
            memory.forget_workspace(self.database, workspace)
            with self.database.transaction(durable=True):
                self.database.execute("DELETE FROM workspaces WHERE id = ?", workspace)

    def relink(self, here: int, old: Which | None, force: bool) -> WorkspaceInfo:
        database = self.database
        path = workspaces.path_of(database, here)
        source = self._source(os.fsdecode(path) if old is None else old)
        if source is None or source == here:
            raise NotFoundError(
                "This folder has that history already."
                if source and old is not None and self._has_record(here)
                else "No earlier workspace had this folder's path.",
                f"Name the old path or id: {_SEE_LIST}",
            )
        if workspaces.is_in_place(database, source) and not force:
            raise RefusedError(
                f"{os.fsdecode(workspaces.path_of(database, source))} is still in place.",
                "Add --force to take its history away all the same.",
            )
        first, second = (workspaces.lock_of(database, id) for id in sorted((here, source)))
        with closing(first), closing(second), first.held(), second.held():
            self._hand_over(here, source, path)
        return self.describe(source)

    def _source(self, old: Which) -> int | None:
        stranded = None if isinstance(old, int) else self._stranded_at(old)
        return stranded or self.find(old)

    def _hand_over(self, here: int, source: int, path: bytes) -> None:
        database = self.database
        with database.transaction(durable=True):
            identity = database.value("SELECT identity FROM workspaces WHERE id = ?", here)
            # What was recorded here meanwhile stays, as a workspace without a folder.
            database.execute("UPDATE workspaces SET identity = 'none:' || id WHERE id = ?", here)
            database.execute(
                "UPDATE workspaces SET identity = ?, path = ?,"
                " state = replace(state, 'removed', 'default') WHERE id = ?",
                identity,
                path,
                source,
            )
            workspaces.invalidate(database, source)

    def session(self, workspace: int, name: str | None) -> str:
        names = self.database.column(
            "SELECT name FROM sessions WHERE workspace = ?1"
            " UNION SELECT session FROM notes WHERE workspace = ?1"
            " UNION SELECT session FROM ledger WHERE workspace = ?1",
            workspace,
        )
        hint = "`backtrail status` lists the sessions."
        if name is None:
            if not names:
                raise NotFoundError("This workspace has no session.")
            if len(names) > 1 and STANDING_SESSION not in names:
                raise UsageError("There are several sessions: name one with --session.", hint)
            return str(names[0] if len(names) == 1 else STANDING_SESSION)
        name = storable(name)
        found = [name] if name in names else [n for n in names if name and n.startswith(name)]
        if len(found) != 1:
            problem = "Several sessions start with" if found else "There is no session"
            raise NotFoundError(f"{problem} {name!r}.", hint)
        return found[0]

    def _entries(self, workspace: int, session: str | None) -> list[int]:
        query = "SELECT id FROM entries WHERE workspace = ?1 AND (?2 IS NULL OR session = ?2)"
        return self.database.column(f"{query} ORDER BY id", workspace, session)

    def clear(self, workspace: int, session: str | None) -> int:
        """With no session, everything."""
        database = self.database
        entries = retention.drop_entries(database, workspace, self._entries(workspace, session))
        with workspaces.locked(database, workspace):
            query = "DELETE FROM sessions WHERE workspace = ?1 AND (?2 IS NULL OR name = ?2)"
            database.execute(query, workspace, session)
            if session is None:
                memory.forget_workspace(database, workspace)
            else:
                memory.forget_session(database, workspace, session)
        retention.drop_snapshots(database, workspace)
        return entries
