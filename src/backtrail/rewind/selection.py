"""What a request comes to: transitions for paths, and flags for the timeline."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from backtrail import paths
from backtrail.record.model import RunningCommand
from backtrail.rewind.model import HunkId, Request
from backtrail.rewind.select_git import GitSelection
from backtrail.store.changes import Change
from backtrail.store.copies import Copies
from backtrail.store.entries import EntryKind, EntryRow
from backtrail.store.nodes import Node, is_uncovered, same
from backtrail.store.rewinds import UndoneFlag


class Transition(NamedTuple):
    """One change to make to a path, which is expected to stand at `source`."""

    source: Node | None
    target: Node | None
    doubt: str = ""
    """Why making it would be a conflict in any case."""
    change: Change | None = None


def joined(transitions: Iterable[Transition]) -> list[Transition]:
    """Those that nobody came between count as one, so A to B to A is none at all."""
    result: list[Transition] = []
    for later in transitions:
        if result and same(result[-1].target, later.source):
            earlier = result.pop()
            later = Transition(earlier.source, later.target, earlier.doubt or later.doubt)
        result.append(later)
    return [transition for transition in result if not same(*transition[:2])]


@dataclass
class Exceptions:
    """What a rollback leaves out of its entries, apart from what lies beyond its paths."""

    excluded: set[bytes] = field(default_factory=set)
    """Files and folders, as they were named."""
    left_out: set[bytes] = field(default_factory=set)
    """Each changed path that this keeps as it is, and the folders above it."""
    kept_hunks: dict[bytes, set[HunkId]] = field(default_factory=dict)
    """For each file of which only some hunks go back, the others."""
    by_hunk: set[bytes] = field(default_factory=set)
    """Those files, under each name that they were changed by."""
    step: int | None = None
    other_steps: set[int] = field(default_factory=set)
    """The ids of the changes that are not that step's."""
    in_git: set[int] = field(default_factory=set)
    """The entries whose changes to git's state stay."""
    earlier: set[int] = field(default_factory=set)
    """The ids of the changes by which earlier rollbacks took back some hunks."""

    @property
    def leaves_files(self) -> bool:
        return bool(self.left_out or self.kept_hunks)


@dataclass
class Selection:
    request: Request
    kind: EntryKind
    subjects: list[EntryRow]
    session: str | None
    tops: set[bytes] = field(default_factory=set)
    """The paths that the request is limited to, if any."""
    transitions: dict[bytes, list[Transition]] = field(default_factory=lambda: defaultdict(list))
    destinations: dict[bytes, bytes] = field(default_factory=dict)
    """For each path that holds a moved file, where the file belongs."""
    carried: dict[bytes, bytes] = field(default_factory=dict)
    """The same for files that are written anew under another name, with others' edits."""
    merged: set[bytes] = field(default_factory=set)
    """The paths that such edits are carried to."""
    changes: list[Change] = field(default_factory=list)
    part: Exceptions = field(default_factory=Exceptions)
    flags: list[UndoneFlag] = field(default_factory=list)
    unnamed: set[bytes] = field(default_factory=set)
    uncovered: dict[bytes, str] = field(default_factory=dict)
    lost: dict[bytes, str] = field(default_factory=dict)
    kept: dict[bytes, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    running: list[RunningCommand] = field(default_factory=list)
    git: GitSelection = field(default_factory=GitSelection)
    model_root: bytes | None = None
    """A tree that shows what folders were like, should one have to be made again."""

    def includes(self, path: bytes) -> bool:
        left_out = self.part.left_out
        if left_out and (path in left_out or paths.is_within(path, self.part.excluded)):
            return False
        return not self.tops or paths.is_within(path, self.tops)

    def takes(self, change: Change) -> bool:
        return self.includes(change.path) and change.id not in self.part.other_steps

    def takes_whole(self, path: bytes) -> bool:
        return self.includes(path) and path not in self.part.by_hunk

    @property
    def is_limited(self) -> bool:
        return bool(self.tops or self.part.leaves_files or self.part.step)

    def follow_moves(self, changes: Iterable[Change], forward: bool) -> None:
        """Takes changes in the order in which they are to be undone, or made again."""
        source_of = {destination: source for source, destination in self.destinations.items()}
        moves = (change for change in changes if change.origin is not None)
        for _, together in groupby(moves, key=lambda change: change.snapshot):
            ends = {(change.origin or b"", change.path) for change in together}
            hops = ends if forward else {(new, old) for old, new in ends}
            source_of |= {to: source_of.pop(start, start) for start, to in hops}
        self.destinations = {source: to for to, source in source_of.items() if source != to}

    def widen_to_whole_moves(self, wanted: Mapping[bytes, Node | None], copies: Copies) -> None:
        """A file that leaves one path must reach the other, and without a copy only a move can."""
        for source, destination in self.destinations.items() if self.tops else ():
            if self.includes(source):
                self.tops.add(destination)
            elif self.includes(destination) and is_uncovered(
                copies.resolve(wanted.get(destination))
            ):
                self.tops.add(source)
