"""A database goes back together with its sidecar files, or not at all."""

from collections.abc import Container

from backtrail.capture import databases
from backtrail.rewind.outline import Outline
from backtrail.rewind.snapshot_view import SnapshotView
from backtrail.store.nodes import is_unwatched
from backtrail.text.causes.rewind import RewindCause


def keep_whole(result: Outline, present: SnapshotView, forced: Container[bytes]) -> None:
    involved = {
        *result.targets,
        *result.conflicts,
        *result.missing,
        *result.uncovered,
        *result.lost,
    }
    mains = {databases.main_file(path) for path in involved}
    units = {
        main: [main, *databases.sidecars(main)]
        for main in mains
        if present.is_database(main) or (main in involved and _has_sidecar_among(main, involved))
    }
    held = (
        present.open_among([path for unit in units.values() for path in unit]) if units else set()
    )
    for main, unit in units.items():
        changing = [path for path in unit if path in result.targets]
        # SQLite would replay someone else's log over the restored database.
        strays = {
            path: node
            for path in unit[1:]
            if main in changing and path not in involved and (node := present.find(path))
            if node.size and not path.endswith(b"-shm")
        }
        stuck = any(path in involved and path not in changing for path in unit)
        if stuck or any(map(is_unwatched, strays.values())):
            reason = RewindCause.DATABASE_SPLIT()
        elif any(path in forced for path in changing):
            result.targets.update(dict.fromkeys(strays))
            continue
        elif held.intersection(unit):
            reason = RewindCause.DATABASE_OPEN()
        elif strays:
            reason = RewindCause.DATABASE_WRITTEN()
        else:
            continue
        for path in changing:
            result.refuse(path, reason)


def _has_sidecar_among(main: bytes, involved: set[bytes]) -> bool:
    return not involved.isdisjoint(databases.sidecars(main))
