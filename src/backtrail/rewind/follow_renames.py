"""Makes a selection's transitions follow files and folders through renames.

Transitions belong to paths. That is enough until someone else edits a file that the selection
renames, or renames one that it changes. Only then are that file's transitions gathered from all
its names, and put where the file is now.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from backtrail import paths
from backtrail.rewind.merging import merged
from backtrail.rewind.renames import Renames
from backtrail.rewind.selection import Selection, Transition, joined
from backtrail.rewind.snapshot_view import SnapshotView
from backtrail.store.changes import Change
from backtrail.store.fingerprints import is_data
from backtrail.store.nodes import Node, is_folder, is_unwatched, same
from backtrail.text.causes.rewind import RewindCause


@dataclass
class _Chain:
    """One file's transitions, across the selection's own renames."""

    start: bytes
    end: bytes
    first: Change
    transitions: list[Transition] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)


def follow_renames(selection: Selection, present: SnapshotView, renames: Renames) -> None:
    if any(t.change for steps in selection.transitions.values() for t in steps):
        follower = _Follower(selection, present, renames)
        follower.follow_files()
        follower.follow_renamed_folders()
        follower.carry_additions()


class _Follower:
    def __init__(self, selection: Selection, present: SnapshotView, renames: Renames) -> None:
        self._selection = selection
        self._transitions = selection.transitions
        self._present = present
        self._renames = renames
        self._places = {
            (path, t.change.snapshot): index
            for path, steps in self._transitions.items()
            for index, t in enumerate(steps)
            if t.change
        }

    def _is_as_left(self, current: Node | None, transitions: list[Transition]) -> bool:
        resolve = self._present.resolve
        found = [current, *(resolve(t.target) for t in transitions)]
        return all(
            same(node, resolve(t.source)) for node, t in zip(found, transitions, strict=False)
        )

    def follow_files(self) -> None:
        find, transitions = self._present.find, self._transitions
        if all(self._is_as_left(find(path), steps) for path, steps in transitions.items()):
            return
        files: dict[bytes, list[_Chain]] = defaultdict(list)
        for chain in filter(None, map(self._chain_from, transitions)):
            path = chain.start
            now_at = path if find(path) else self._renames.path_now(path, chain.first.snapshot)
            if (node := find(now_at)) and node.has_content:
                files[now_at].append(chain)
        followed = {
            path: sorted(chains, key=_order)
            for path, chains in files.items()
            if any(self._must_follow(path, chain) for chain in chains)
        }
        for now_at in files.keys() - followed.keys():
            for chain in files[now_at]:
                if now_at != chain.start != chain.end:
                    # It would come back as a second copy.
                    moved, steps = (
                        RewindCause.MOVED_SINCE(path=os.fsdecode(now_at)),
                        transitions[chain.end],
                    )
                    steps[-1] = steps[-1]._replace(doubt=moved)
        self._move_changes(
            {c: path for path, chains in followed.items() for ch in chains for c in ch.changes}
        )
        for path, chains in followed.items():
            self._place(path, chains)

    def _chain_from(self, path: bytes) -> _Chain | None:
        """None unless a file is expected at `path`, and every version of it is stored."""
        first = self._transitions[path][0]
        if not (first.change and first.source):
            return None
        chain, index, resolve = _Chain(path, path, first.change), 0, self._present.resolve
        while index < len(self._transitions[chain.end]):
            step = self._transitions[chain.end][index]
            assert step.change
            chain.changes.append(step.change)
            other = None if step.target else self._renames.other_end(step.change)
            if other and (other.path, other.snapshot) in self._places:
                chain.end, index = other.path, self._places[other.path, other.snapshot]
                arrival = self._transitions[chain.end][index]
                chain.changes.append(arrival.change or other)
                step = step._replace(target=arrival.target, doubt=step.doubt or arrival.doubt)
            source, target = resolve(step.source), resolve(step.target)
            if not (source and source.has_content) or (target and not target.has_content):
                return None
            chain.transitions.append(step._replace(source=source, target=target))
            index += 1
            if target is None:
                break
        return chain

    def _must_follow(self, now_at: bytes, chain: _Chain) -> bool:
        if chain.start == now_at and (
            chain.start == chain.end
            or self._is_as_left(self._present.find(now_at), chain.transitions)
        ):
            return False
        # A database goes back together with its journal, by their names.
        return not self._present.is_database(now_at)

    def _move_changes(self, now_at: dict[Change, bytes]) -> None:
        """Take out their transitions. Whether they are undone now depends on other paths."""
        selection, moved = self._selection, {(c.path, c.snapshot): p for c, p in now_at.items()}
        for path in {change.path for change in now_at}:
            selection.destinations.pop(path, None)
            steps = self._transitions.pop(path)
            if rest := [t for t in steps if t.change not in now_at]:
                self._transitions[path] = rest
        by_id = {c.id: moved.get((c.path, c.snapshot)) for c in selection.changes}
        selection.flags = [
            flag._replace(path=by_id.get(flag.change or 0) or flag.path) for flag in selection.flags
        ]

    def _place(self, now_at: bytes, chains: list[_Chain]) -> None:
        steps = [step for chain in chains for step in chain.transitions]
        start, current = chains[0].start, self._present.find(now_at)
        goal = _merged_path(start, now_at, chains[0].end)
        if steps[-1].target is None and start != now_at and self._is_moved_alone(start, now_at):
            # Whoever gave a new file another name seems to want it.
            moved = RewindCause.MOVED_HERE_SINCE(path=os.fsdecode(start))
            steps[-1] = steps[-1]._replace(doubt=steps[-1].doubt or moved)
        if goal == now_at or steps[-1].target is None:
            self._transitions[now_at][:0] = steps
            return
        target, conflict = merged(current, joined(steps), self._present)
        doubt = conflict or next((step.doubt for step in steps if step.doubt), "")
        self._carry(now_at, goal, current, target, doubt)
        if not same(target, steps[-1].target):
            self._selection.merged.add(goal)

    def _is_moved_alone(self, path: bytes, now_at: bytes) -> bool:
        folder, name = paths.split(path)
        return not folder or bool(self._present.find(folder)) or paths.split(now_at)[1] != name

    def _carry(
        self, path: bytes, goal: bytes, current: Node | None, target: Node | None, doubt: str
    ) -> None:
        self._transitions[path].insert(0, Transition(current, None, doubt))
        self._transitions[goal].append(Transition(None, target, doubt))
        if not is_folder(current):
            self._selection.carried[path] = goal

    def follow_renamed_folders(self) -> None:
        """Folders, and files that are to come back, go with a folder that someone has renamed."""
        moved: dict[Change, bytes] = {}
        for path, steps in self._transitions.items():
            first = steps[0]
            if not first.change or self._present.find(path) or not all(t.change for t in steps):
                continue
            if first.source is None or is_folder(first.source):
                now_at = self._in_renamed_folder(path, first)
                if now_at != path and now_at not in self._transitions:
                    moved |= {t.change: now_at for t in steps if t.change}
        steps_at = {now_at: self._transitions[change.path] for change, now_at in moved.items()}
        destinations = self._selection.destinations
        new_path = {change.path: now_at for change, now_at in moved.items()}
        self._move_changes(moved)
        self._transitions.update(steps_at)
        destinations |= {
            start: new_path[to] for start, to in destinations.items() if to in new_path
        }

    def _in_renamed_folder(self, path: bytes, first: Transition) -> bytes:
        assert first.change
        for folder in (path, *paths.ancestors(path)) if first.source else paths.ancestors(path):
            if self._present.find(folder):
                break
            last = self._renames.last_change(folder)
            if last and is_folder(last.before) and (folder, last.snapshot) not in self._places:
                now_at = self._renames.path_now(folder, first.change.snapshot)
                if is_folder(self._present.find(now_at)):
                    return now_at + path[len(folder) :]
        return path

    def carry_additions(self) -> None:
        """What others have put in a folder that the selection renames goes with it."""
        for folder, steps in list(self._transitions.items()):
            last = steps[-1]
            if not (last.change and is_folder(last.source) and last.target is None):
                continue
            is_there = is_folder(self._present.find(folder))
            additions = list(self._additions(folder)) if is_there else []
            goal = self._folder_goal(folder) if additions else folder
            if goal == folder or not any(
                is_folder(t.target) for t in self._transitions.get(goal, ())
            ):
                continue
            for path, node in additions:
                to = goal + path[len(folder) :]
                self._carry(path, to, node, node, last.doubt)
                if is_data(node):
                    self._selection.destinations[path] = to

    def _folder_goal(self, folder: bytes) -> bytes:
        seen = set()
        while folder not in seen and (steps := self._transitions.get(folder)):
            seen.add(folder)
            if steps[-1].target is None and (change := steps[-1].change):
                renamed = self._renames.folders(change.entry)
                if not change.undone:
                    renamed = {new: old for old, new in renamed.items()}
                folder = renamed.get(folder, folder)
        return folder

    def _additions(self, folder: bytes) -> Iterator[tuple[bytes, Node | None]]:
        selection = self._selection
        for path, node in self._present.below(folder):
            if path in self._transitions or is_unwatched(node) or not selection.includes(path):
                continue
            if not (is_folder(node) and self._present.is_rebuildable(path)):
                yield (
                    path,
                    self._present.find(path) if is_folder(node) else self._present.recorded(path),
                )
                yield from self._additions(path) if is_folder(node) else ()


def _order(chain: _Chain) -> tuple[bool, int]:
    """Changes in effect are undone newest first. Then undone ones are made again, oldest first."""
    first = chain.first
    return bool(first.undone), first.snapshot if first.undone else -first.snapshot


def _merged_path(base: bytes, theirs: bytes, ours: bytes) -> bytes:
    """The folder and the name are merged apart. Where both sides changed one, theirs stays."""
    parts = zip(*map(paths.split, (base, theirs, ours)), strict=True)
    return paths.join(*(wanted if now == was else now for was, now, wanted in parts))
