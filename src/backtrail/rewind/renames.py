"""Finds the renames among recorded changes, and so where a file is by now.

A deletion and a creation in one entry are a rename if they have the same inode, the same content,
or at least half their text in common, as for git.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, product
from typing import NamedTuple

from backtrail import os_path, paths
from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import DamagedObjectError
from backtrail.record import summary
from backtrail.store.changes import Change
from backtrail.store.nodes import Kind, Node, is_folder

_ALIKE = 0.5
_MOST_COMPARED = 2500
"""With more pairs than this, only files of the same name are compared."""
_LARGEST_COMPARED = 1 << 20

Pair = tuple[Change, Change]
"""A deletion, and the creation that goes with it."""


class _OfEntry(NamedTuple):
    other_end: dict[tuple[bytes, int], Change]
    """By a change's path and snapshot, since overlapping steps each have a row for it."""
    folders: dict[bytes, bytes]
    """For each folder that was renamed whole, its new path."""


class Renames:
    """Each entry is examined when it is first asked about."""

    def __init__(self, workspace: OpenWorkspace) -> None:
        self._workspace = workspace
        self._entries: dict[int, _OfEntry] = {}
        self._lasts: dict[bytes, Change | None] = {}

    def other_end(self, change: Change) -> Change | None:
        if change.before and change.after:
            return None
        return self._of(change.entry).other_end.get((change.path, change.snapshot))

    def old_names(self, changes: Iterable[Change]) -> dict[bytes, bytes]:
        """For each file that `changes` renamed, by its last name, its first."""
        names: dict[bytes, bytes] = {}
        for change in sorted(changes, key=lambda change: change.snapshot):
            if change.after and (old := self.other_end(change)):
                names[change.path] = names.pop(old.path, old.path)
        return names

    def folders(self, entry: int) -> dict[bytes, bytes]:
        return self._of(entry).folders

    def last_change(self, path: bytes) -> Change | None:
        if path not in self._lasts:
            self._lasts[path] = next(reversed(self._workspace.changes.of_path(path)), None)
        return self._lasts[path]

    def path_now(self, path: bytes, snapshot: int) -> bytes:
        """Where the file or folder that was at `path` is now, if it has left that name empty."""
        seen = set()
        while path not in seen and (last := self.last_change(path)):
            seen.add(path)
            if last.after or last.snapshot <= snapshot:
                break
            if is_folder(last.before):
                path, snapshot = self.folders(last.entry).get(path, path), last.snapshot
            elif arrival := self.other_end(last):
                path, snapshot = arrival.path, arrival.snapshot
        return path

    def _of(self, entry: int) -> _OfEntry:
        if entry not in self._entries:
            changes = self._workspace.changes.of_entries([entry])
            pairs = self._pairs(changes)
            ends = {(a.path, a.snapshot): b for pair in pairs for a, b in (pair, pair[::-1])}
            self._entries[entry] = _OfEntry(ends, _folders_of(pairs, changes))
        return self._entries[entry]

    def _pairs(self, changes: Sequence[Change]) -> list[Pair]:
        ends = [
            c for c in changes if not ((c.before and c.after) or is_folder(c.before or c.after))
        ]
        unique = {(change.path, change.snapshot): change for change in ends}
        pairs: list[Pair] = []
        for _, together in groupby(unique.values(), key=lambda change: change.snapshot):
            pairs += self._matched(list(together))
        # An agent may write the new file in one step, and delete the old one in another.
        paired = {change.id for pair in pairs for change in pair}
        lasting = {d.path: d for d in summary.net(changes) if not (d.before and d.after)}
        rest = {
            c.path: c
            for c in unique.values()
            if c.id not in paired
            and c.path in lasting
            and bool(c.after) == bool(lasting[c.path].after)
        }
        return pairs + list(self._matched(list(rest.values())))

    def _matched(self, ends: Sequence[Change]) -> Iterator[Pair]:
        gone = {change.path: change for change in ends if change.before}
        new = {change.path: change for change in ends if change.after}
        for find in (_by_inode, self._by_content, self._by_likeness):
            for old, to in (
                list(find(list(gone.values()), list(new.values()))) if gone and new else ()
            ):
                if old.path in gone and to.path in new:
                    yield gone.pop(old.path), new.pop(to.path)

    def _content(self, change: Change) -> Node | None:
        node = self._workspace.copies.resolve(change.before or change.after)
        return node if node and node.has_content else None

    def _by_content(self, gone: list[Change], new: list[Change]) -> Iterator[Pair]:
        """Empty files say nothing by their content, so they must keep their name too."""
        alike: dict[tuple[bytes, bytes], tuple[list[Change], list[Change]]]
        alike = defaultdict(lambda: ([], []))
        for change in (*gone, *new):
            if node := self._content(change):
                name = b"" if node.size else paths.split(change.path)[1]
                alike[node.digest, name][bool(change.after)].append(change)
        for olds, news in alike.values():
            yield from sorted(_candidates(olds, news), key=_shared_ending, reverse=True)

    def _by_likeness(self, gone: list[Change], new: list[Change]) -> Iterator[Pair]:
        candidates = _candidates(gone, new)[:_MOST_COMPARED]
        lines = {c.id: self._lines(c) for c in {c for pair in candidates for c in pair}}
        sizes = {id: _size(counted) for id, counted in lines.items()}
        scored = []
        for old, to in candidates:
            smaller, larger = sorted((sizes[old.id], sizes[to.id]))
            if smaller and smaller >= larger * _ALIKE:
                scored.append((_size(lines[old.id] & lines[to.id]) / larger, (old, to)))
        scored.sort(key=lambda item: item[0], reverse=True)
        yield from (pair for likeness, pair in scored if likeness >= _ALIKE)

    def _lines(self, change: Change) -> Counter[bytes]:
        node = self._content(change)
        if node and node.kind is Kind.FILE and node.size <= _LARGEST_COMPARED:
            with suppress(DamagedObjectError):
                return Counter(self._workspace.read(node).splitlines(keepends=True))
        return Counter()


def _by_inode(gone: list[Change], new: list[Change]) -> Iterator[Pair]:
    left = {(change.path, change.snapshot): change for change in gone}
    return ((old, to) for to in new if (old := left.get((to.origin or b"", to.snapshot))))


def _candidates(gone: list[Change], new: list[Change]) -> list[Pair]:
    if len(gone) * len(new) <= _MOST_COMPARED:
        return list(product(gone, new))
    by_name = {paths.split(change.path)[1]: change for change in gone}
    return [(old, to) for to in new if (old := by_name.get(paths.split(to.path)[1]))]


def _shared_ending(pair: Pair) -> int:
    return len(os_path.commonprefix([end.path[::-1] for end in pair]))


def _size(lines: Counter[bytes]) -> int:
    return sum(len(line) * count for line, count in lines.items())


def _folders_of(pairs: Sequence[Pair], changes: Sequence[Change]) -> dict[bytes, bytes]:
    """A folder was renamed if it went, and all the files that left it went to one new folder."""
    gone = {change.path for change in changes if is_folder(change.before) and not change.after}
    made = {change.path for change in changes if is_folder(change.after) and not change.before}
    went_to: dict[bytes, set[bytes]] = defaultdict(set)
    for old, to in pairs:
        for folder, new in zip(paths.ancestors(old.path), paths.ancestors(to.path), strict=False):
            went_to[folder].add(new)
            if paths.split(folder)[1] != paths.split(new)[1]:
                break
    return {
        folder: min(new)
        for folder, new in went_to.items()
        if folder in gone and len(new) == 1 and new <= made
    }
