"""Operations on the store as a whole. They run in the caller's process, beside any service."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from backtrail.errors import explained
from backtrail.platform.files import remove_tree
from backtrail.settings import Places, SettingsFile
from backtrail.store.database import Database, store_path
from backtrail.upkeep import collection as collecting
from backtrail.upkeep import purge as purging
from backtrail.upkeep import verification as verifying
from backtrail.upkeep.model import Collection, Purge, Verification, WorkspaceInfo
from backtrail.upkeep.sweep import sweep
from backtrail.upkeep.workspaces import Register, Which


class Keeper:
    """Each method opens its own connection, so any thread may call it and nothing needs closing.

    A workspace is named by a folder in it, or by its id. The methods that change one take its
    lock: never call them from inside an engine's operation.
    """

    def __init__(self, places: Places) -> None:
        self.places = places
        self._settings = SettingsFile(places.settings)

    @contextmanager
    def _register(self) -> Iterator[Register]:
        settings = self._settings.current()
        with explained(), closing(Database(self.places.home)) as database:
            yield Register(database, self.places, settings)

    @contextmanager
    def _alone(self) -> Iterator[Register]:
        with self._register() as register, register.database.keeping():
            yield register

    def workspaces(self, *, sizes: bool = True) -> list[WorkspaceInfo]:
        """Most recently active first. Sizes take a walk through each one's history."""
        with self._register() as register:
            return register.listing(sizes)

    def workspace(self, which: Which) -> WorkspaceInfo:
        with self._register() as register:
            return register.describe(register.find(which))

    def recorded(self, which: Which) -> WorkspaceInfo:
        """What `remove` would drop: this workspace or, if it is new, the last one at its path."""
        with self._register() as register:
            return register.describe(register.find_known(which))

    def enable(self, which: Which) -> WorkspaceInfo:
        with self._register() as register:
            return register.set_state(register.find(which), "enabled")

    def pause(self, which: Which) -> WorkspaceInfo:
        """Stop recording, and keep the history."""
        with self._register() as register:
            return register.set_state(register.find(which), "paused")

    def remove(self, which: Which, *, delete_data: bool | None = None) -> bool:
        """Drop a workspace from the list. Returns whether its history and memory went too."""
        with self._alone() as register:
            workspace = register.find_known(which)
            if delete_data is None:
                delete_data = register.settings.delete_data_on_remove
            if delete_data:
                register.delete(workspace)
                sweep(register.database, thorough=True)
            else:
                register.set_state(workspace, "removed")
        return delete_data

    def relink(
        self, folder: str | os.PathLike[str], old: Which | None = None, *, force: bool = False
    ) -> WorkspaceInfo:
        """Give `folder` the history of `old`: by default, of the folder that had its path.

        `force` takes it even from a folder that is still in place.
        """
        with self._register() as register:
            return register.relink(register.find(folder), old, force)

    def session(self, which: Which, name: str | None = None) -> str:
        """The session that `name` is or starts. With no name: the only one, or the standing one."""
        with self._register() as register:
            return register.session(register.find(which), name)

    def clear(self, which: Which, session: str) -> int:
        """Delete one session's entries and memory. Returns the number of entries."""
        with self._alone() as register:
            workspace = register.find(which)
            entries = register.clear(workspace, register.session(workspace, session))
            sweep(register.database, thorough=True)
        return entries

    def clear_all(self, which: Which) -> int:
        """Delete a workspace's whole timeline, saves included, and its memory."""
        with self._alone() as register:
            entries = register.clear(register.find(which), None)
            sweep(register.database, thorough=True)
        return entries

    def collect(self, *, thorough: bool = True) -> Collection:
        """Apply retention and free what nothing needs. Unless `thorough`, scraps may stay."""
        with self._alone() as register:
            return collecting.collect(register.database, register.settings, thorough)

    def verify(self) -> Verification:
        """Check every object. Damaged ones are stored again by the next snapshot that has them."""
        with self._alone() as register:
            return verifying.verify(register.database)

    def purge(
        self,
        which: Which,
        path: str | os.PathLike[str],
        *,
        copies: bool = False,
        dry_run: bool = False,
    ) -> Purge:
        """Remove every version of a file or folder from the store, and never capture it again.

        `path` is absolute, or relative to the workspace. Its content also goes from the names it
        had earlier. With `copies`, so does every file with the same content, in any workspace.
        """
        with self._alone() as register:
            workspace = register.find(which)
            located = register.locate(workspace, path)
            return purging.purge(register.database, workspace, located, copies, dry_run)

    def unpurge(self, which: Which, path: str | os.PathLike[str]) -> None:
        """Capture a purged path again from now on."""
        with self._register() as register:
            workspace = register.find(which)
            purging.unpurge(register.database, workspace, register.locate(workspace, path))

    def erase(self) -> None:
        """Delete all that Backtrail has stored, and its settings. Stop the services first."""
        places, store = self.places, store_path(self.places.home)
        with explained():
            # By name, since the user may have chosen a folder that holds other things too.
            for name in (store.name, f"{store.name}-wal", f"{store.name}-shm", "service.log"):
                (places.home / name).unlink(missing_ok=True)
            places.settings.unlink(missing_ok=True)
            for kind in ("lock", "pid", "sock", "stamp"):
                for file in places.run.glob(f"*.{kind}"):
                    file.unlink(missing_ok=True)
            remove_tree(places.scratch)
            for folder in (places.run, places.home):
                with suppress(OSError):
                    folder.rmdir()
