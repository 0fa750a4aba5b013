"""Works out what each path should become. It touches neither the workspace nor the timeline."""

import os
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from backtrail import paths
from backtrail.capture import databases
from backtrail.errors import DamagedObjectError
from backtrail.store.nodes import Kind, Node, bare, is_folder, is_uncovered, same, why_uncovered
from backtrail.text.display import count


class Transition(NamedTuple):
    """One change to make to a path, which is expected to stand at `source`."""

    source: Node | None
    target: Node | None
    doubt: str = ""
    """Why making it would be a conflict in any case."""


class Present(Protocol):
    """The workspace as the safety snapshot has it."""

    def find(self, path: bytes) -> Node | None: ...

    def below(self, folder: bytes) -> Iterable[tuple[bytes, Node]]:
        """What `folder` holds directly."""

    def merge(self, base: Node, current: Node, wanted: Node, force: bool) -> Node | str:
        """The merged content, or why there is none."""

    def is_stored(self, node: Node) -> bool: ...

    def is_database(self, path: bytes) -> bool: ...

    def open_among(self, candidates: list[bytes]) -> set[bytes]: ...


@dataclass
class Outline:
    targets: dict[bytes, Node | None] = field(default_factory=dict)
    merged: set[bytes] = field(default_factory=set)
    conflicts: dict[bytes, str] = field(default_factory=dict)
    missing: set[bytes] = field(default_factory=set)
    uncovered: dict[bytes, str] = field(default_factory=dict)
    occupied: set[bytes] = field(default_factory=set)
    """Folders that would go, but hold something that stays."""

    def left_pending(self) -> set[bytes]:
        left = {*self.conflicts, *self.missing, *self.uncovered}
        return left | (self.occupied & {f for path in left for f in paths.ancestors(path)})

    def refuse(self, path: bytes, reason: str) -> None:
        self.targets.pop(path, None)
        self.conflicts.setdefault(path, reason)


class _Conflict(Exception):
    pass


def outline(
    moves: Mapping[bytes, list[Transition]],
    present: Present,
    forced: Container[bytes],
    folder_at: Callable[[bytes], Node],
) -> Outline:
    """`folder_at` says what a parent folder that has to be made again should be like."""
    result = Outline()
    for path, of_path in moves.items():
        _plan_path(path, join_moves(of_path), present, path in forced, result)
    _keep_databases_whole(result, present, forced)
    _clear_folders(result, present, forced)
    _provide_parents(result, present, forced, folder_at)
    return result


def join_moves(moves: list[Transition]) -> list[Transition]:
    """Moves that nobody came between count as one, so A to B to A is no move at all."""
    joined: list[Transition] = []
    for move in moves:
        if joined and same(joined[-1].target, move.source):
            earlier = joined.pop()
            move = Transition(earlier.source, move.target, earlier.doubt or move.doubt)
        joined.append(move)
    return [move for move in joined if not same(move.source, move.target)]


def _plan_path(
    path: bytes, moves: list[Transition], present: Present, force: bool, into: Outline
) -> None:
    current = target = bare(present.find(path))
    if moves and is_uncovered(current):
        into.uncovered[path] = why_uncovered(current)
        return
    try:
        for move in moves:
            target = _follow(target, move, present, force)
        if same(target, current):
            return
        if not force and (doubt := next((move.doubt for move in moves if move.doubt), "")):
            raise _Conflict(doubt)
        if target and target.has_content and not present.is_stored(target):
            raise DamagedObjectError
    except _Conflict as conflict:
        into.refuse(path, str(conflict))
    except DamagedObjectError:
        into.missing.add(path)
    else:
        into.targets[path] = target
        if not same(target, moves[-1].target):
            into.merged.add(path)


def _follow(current: Node | None, move: Transition, present: Present, force: bool) -> Node | None:
    source, target, _ = move
    if same(current, source) or same(current, target):
        return target
    if current and is_folder(current) and (is_folder(source) or is_folder(target)):
        if not is_folder(target):
            return target
        return (
            replace(current, mode=_mode(source, current, target)) if is_folder(source) else current
        )
    if source and current and target and source.kind is current.kind is target.kind is Kind.FILE:
        content: Node | str = current
        if current.digest == source.digest:
            content = target
        elif target.digest not in (source.digest, current.digest):
            content = present.merge(source, current, target, force)
        if isinstance(content, Node):
            return replace(content, mode=_mode(source, current, target))
        reason = content
    elif current is None:
        reason = "deleted since"
    else:
        reason = "created again since" if source is None else "changed since"
    if force:
        return target
    raise _Conflict(reason)


def _mode(source: Node | None, current: Node, target: Node | None) -> int:
    """Each permission bit that the move changes is set as it wants; the others stay."""
    assert source and target
    changed = source.mode ^ target.mode
    return current.mode & ~changed | target.mode & changed


def _keep_databases_whole(result: Outline, present: Present, forced: Container[bytes]) -> None:
    involved = {*result.targets, *result.conflicts, *result.missing, *result.uncovered}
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
        if stuck or any(map(is_uncovered, strays.values())):
            reason = "part of a database that cannot go back whole"
        elif any(path in forced for path in changing):
            result.targets.update(dict.fromkeys(strays))
            continue
        elif held.intersection(unit):
            reason = "a process has this database open"
        elif strays:
            reason = "this database was written to since"
        else:
            continue
        for path in changing:
            result.refuse(path, reason)


def _has_sidecar_among(main: bytes, involved: set[bytes]) -> bool:
    return not involved.isdisjoint(databases.sidecars(main))


def _clear_folders(result: Outline, present: Present, forced: Container[bytes]) -> None:
    targets = result.targets
    going = [path for path, new in targets.items() if not is_folder(new)]
    arriving = {f for path, new in targets.items() if new for f in paths.ancestors(path)}
    for path in sorted((p for p in going if is_folder(present.find(p))), reverse=True):
        if path not in arriving and not any(
            targets.get(p, node) for p, node in present.below(path)
        ):
            continue
        if targets[path] is None:
            del targets[path]
            result.occupied.add(path)
            continue
        inside = dict(_everything_below(path, present))
        if path in forced and not any(map(is_uncovered, inside.values())):
            targets.update(dict.fromkeys(inside))
            for cleared in inside:
                result.conflicts.pop(cleared, None)
                result.occupied.discard(cleared)
        else:
            staying = sum(bool(targets.get(p, node)) for p, node in inside.items())
            result.refuse(path, f"now a folder that holds {count(staying, 'other file')}")


def _everything_below(folder: bytes, present: Present) -> Iterable[tuple[bytes, Node]]:
    for path, node in present.below(folder):
        yield path, node
        if is_folder(node):
            yield from _everything_below(path, present)


def _provide_parents(
    result: Outline, present: Present, forced: Container[bytes], folder_at: Callable[[bytes], Node]
) -> None:
    targets = result.targets
    ready = {b""}
    for path in sorted(path for path, new in targets.items() if new):
        if paths.split(path)[0] in ready:
            continue
        finals = {f: targets[f] if f in targets else present.find(f) for f in paths.ancestors(path)}
        blocker = next((f for f, node in finals.items() if node and not is_folder(node)), None)
        if blocker is not None and path not in forced:
            result.refuse(path, f"{os.fsdecode(blocker)} is no longer a folder")
            continue
        for folder, node in finals.items():
            if not is_folder(node):
                targets[folder] = folder_at(folder)
                result.conflicts.pop(folder, None)
        ready.update(finals)
