"""Finds the turn, and then the step, after which a check began to fail."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise
from typing import TYPE_CHECKING, TypeVar

from backtrail.errors import NotFoundError
from backtrail.history.model import Edit
from backtrail.store.entries import Snapshot
from backtrail.text.causes.history import HistoryCause

if TYPE_CHECKING:
    from backtrail.operations import HistoryOperations, LookupsOperations

T = TypeVar("T")
Check = Callable[[bytes, int | None], bool | None]
"""Takes a tree and its snapshot, if it has one. Whether it passes; None if it cannot tell."""

_MOST_GUESSES = 40


class Bisection:
    def __init__(
        self, lookups: "LookupsOperations", history: "HistoryOperations", check: Check
    ) -> None:
        self._lookups = lookups
        self._history = history
        self._check = check
        self._verdicts: dict[bytes, bool | None] = {}

    def run(self, bad: Snapshot, good: Snapshot | None = None) -> list[list[Edit]]:
        """The edits of the step to blame; of several steps, if some states could not be tested."""
        if (verdict := self._passes(bad.id)) is not False:
            cause = HistoryCause.PASSES_NOW if verdict else HistoryCause.UNTESTABLE_NOW
            raise NotFoundError(cause())
        if good and not self._passes(good.id):
            raise NotFoundError(HistoryCause.GOOD_FAILS())
        start = good.id if good else self._find_passing(bad.id)
        while True:
            low, high = start, bad.id
            for between in (self._lookups.entry_boundaries, self._lookups.step_boundaries):
                low, high = _narrow([low, *between(low, high), high], self._passes)
            suspects = self._among_edits(low, high)
            # A fault that has been rolled back since is not the one that fails now.
            entries = self._history.entries([edits[0].origin.entry for edits in suspects])
            undone = entries and all(entry.undone for entry in entries)
            rewinds = self._lookups.rewinds_since(high) if undone else []
            start = next((at for at in rewinds if at < bad.id and self._passes(at)), 0)
            if not start:
                return suspects

    def _passes(self, snapshot: int) -> bool | None:
        return self._verdict_on(self._lookups.root_of(snapshot), snapshot)

    def _verdict_on(self, root: bytes, snapshot: int | None = None) -> bool | None:
        if root not in self._verdicts:
            self._verdicts[root] = self._check(root, snapshot)
        return self._verdicts[root]

    def _find_passing(self, bad: int) -> int:
        older = self._lookups.entry_boundaries(0, bad)[::-1]
        guesses = [older[index] for index in islice(_guesses(len(older)), _MOST_GUESSES)]
        if len(guesses) == len(older):
            # A turn may have both written the check and broken it.
            guesses += self._lookups.step_boundaries(0, bad)[::-1][: _MOST_GUESSES - len(older)]
        for snapshot in guesses:
            if self._passes(snapshot):
                return snapshot
        raise NotFoundError(HistoryCause.NEVER_PASSES())

    def _among_edits(self, good: int, bad: int) -> list[list[Edit]]:
        """You and the agent may both have changed files between two snapshots."""
        by_step: dict[tuple[int, int | None], list[Edit]] = {}
        for edit in self._lookups.edits(good, bad):
            by_step.setdefault((edit.origin.entry, edit.origin.step), []).append(edit)
        groups, root = list(by_step.values()), self._lookups.root_of(good)

        def passes_with(count: int) -> bool | None:
            edits = [edit for group in groups[:count] for edit in group]
            return self._verdict_on(self._lookups.tree_with(root, edits))

        low, high = _narrow(range(len(groups) + 1), passes_with)
        return groups[low:high]


def _guesses(count: int) -> Iterator[int]:
    """Ever further back, then into the gaps: old states often fail too, lacking the check."""
    tried = sorted({min(2**power - 1, count - 1) for power in range(count.bit_length() + 1)})
    yield from tried if count else ()
    while len(tried) < count:
        middles = [(a + b) // 2 for a, b in pairwise(tried) if b - a > 1]
        yield from middles
        tried = sorted(tried + middles)


def _narrow(states: Sequence[T], passes: Callable[[T], bool | None]) -> tuple[T, T]:
    """The first passes and the last fails. Returns the closest such pair that can be tested."""
    low, high = 0, len(states) - 1
    while True:
        middle = (low + high) // 2
        for index in sorted(range(low + 1, high), key=lambda index: abs(index - middle)):
            if (verdict := passes(states[index])) is not None:
                low, high = (index, high) if verdict else (low, index)
                break
        else:
            return states[low], states[high]
