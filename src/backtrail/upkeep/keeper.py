"""Operations on the store as a whole. They run in the caller's process, beside any service."""

from contextlib import closing, suppress
from typing import Any

from backtrail.door import Call, Operations, operation
from backtrail.errors import explained
from backtrail.memory import corrections
from backtrail.memory.model import MemoryItem
from backtrail.memory.tables import NO_WORKSPACE, Tables
from backtrail.platform.files import remove_tree
from backtrail.settings import Places, SettingsFile
from backtrail.store.database import Database, store_path
from backtrail.upkeep import collection, verification
from backtrail.upkeep import purge as purging
from backtrail.upkeep import recovery as recovering
from backtrail.upkeep import workspaces as register
from backtrail.upkeep.open_store import OpenStore


def _remember_everywhere(store: OpenStore, text: str) -> MemoryItem:
    """Pin a standing rule for all projects. It takes no workspace, so it works in any folder."""
    return corrections.pin(Tables(store.database, NO_WORKSPACE), text, everywhere=True)


class Keeper(Operations):
    """Each call opens its own connection, so any thread may make it and nothing needs closing.

    A workspace is named by a folder in it, or by its id. The operations that change one take its
    lock: never call them from inside an engine's operation.
    """

    workspaces = operation(register.listing)
    workspace = operation(register.describe)
    recorded = operation(register.recorded)
    enable = operation(register.enable)
    pause = operation(register.pause)
    removal = operation(register.removal)
    remove = operation(register.remove)
    displaced = operation(register.displaced)
    recoverable = operation(recovering.recoverable)
    recovery = operation(recovering.recovery)
    make_folder = operation(recovering.make_folder)
    relink = operation(register.relink)
    session = operation(register.find_session)
    clear = operation(register.clear)
    clear_all = operation(register.clear_all)
    remember_everywhere = operation(_remember_everywhere)
    collect = operation(collection.collect)
    verify = operation(verification.verify)
    purge = operation(purging.purge_path)
    unpurge = operation(purging.unpurge_path)

    def __init__(self, places: Places) -> None:
        super().__init__(self._call)
        self.places = places

    def _call(self, call: Call) -> Any:
        settings = SettingsFile(self.places.settings).current()
        with explained(), closing(Database(self.places.home)) as database:
            return call.run(OpenStore(database, self.places, settings))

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
