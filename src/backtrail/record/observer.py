"""Moves the timeline up to the present: takes a snapshot, and files each change under its owner."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from backtrail import paths
from backtrail.capture.first_snapshot import FirstSnapshot
from backtrail.capture.named import affordable, pins_holding
from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import DamagedObjectError
from backtrail.platform.running import is_running
from backtrail.record.attribution import Attribution, is_newly_ignored, is_real
from backtrail.record.listener import Listener
from backtrail.record.model import Outcome
from backtrail.record.step_end import Closer, change_time
from backtrail.record.transcripts import Ending, find_ending
from backtrail.store import notices
from backtrail.store.changes import as_change
from backtrail.store.entries import Snapshot
from backtrail.store.nodes import Node, is_uncovered, same
from backtrail.store.steps import Step
from backtrail.store.trees import Difference

_SHORT_STEP = 0.4
_CLOCK_TICK = 0.01
_ABANDONED_AFTER = 3600
"""Seconds after which a step that no process vouches for is taken to be over."""


class Claim(NamedTuple):
    """Backtrail's own writes, which belong to no step."""

    written: Mapping[bytes, Node | None]
    make_entry: Callable[[int], int]
    """Takes the new snapshot's id, and returns the entry that owns those writes."""


class Observer:
    def __init__(self, workspace: OpenWorkspace, listener: Listener) -> None:
        self.workspace = workspace
        self.first = FirstSnapshot()
        self.closer = Closer(workspace, listener, self._outside_entry)
        self.head: Snapshot | None = None
        self.unsynced = False
        """A snapshot was committed without a sync, which the next step must make up for."""
        self._followed = self._follow_cost = 0.0

    def adopt(self, head: int | None) -> None:
        """Another process may have moved the timeline on; then our stat cache has no anchor."""
        if head != (self.head.id if self.head else None):
            self.workspace.snapshotter.reset()
            self.head = (
                None if head is None else Snapshot(head, self.workspace.snapshots.root_of(head))
            )

    def observe(self) -> Snapshot:
        with self.observing() as snapshot:
            return snapshot

    def look(self) -> Snapshot:
        """The present, for those who only look: with recording off, nothing is stored."""
        return self.observe()

    def look_again(self, pins: Iterable[bytes]) -> Snapshot:
        """Straight after `observe`: add `pins`, and whatever was doubted since."""
        with self.observing(pins) as snapshot:
            return snapshot

    @contextmanager
    def observing(
        self,
        pins: Iterable[bytes] | None = None,
        *,
        durable: bool | None = None,
        claim: Claim | None = None,
    ) -> Iterator[Snapshot]:
        """The body runs in the transaction that records the snapshot. `pins` as in `look_again`.

        By default that is durable if anything changed.
        """
        self.first.wait()
        steps = self.workspace.steps.running()
        try:
            root, differences = self._capture(frozenset(pins or ()), steps, pins is not None)
            moved = self.head is None or root != self.head.root or claim is not None
            self.unsynced |= moved and durable is False
            with self.workspace.database.transaction(durable=moved if durable is None else durable):
                head = self._record(root, differences, steps, claim) if moved else self.head
                assert head
                for step in steps:
                    self._close_if_over(step, head.id)
                yield head
            self.head = head
        except BaseException:
            self.workspace.snapshotter.reset()
            raise

    def follow_running_steps(self) -> bool:
        """Snapshots during a step date its changes, should it turn out to have waited or died.

        They thin out as the step ages, so that a file rewritten for an hour is stored a few times.
        """
        steps = self.workspace.steps.running()
        if steps and not self.first.running:
            now = time.time()
            age = now - steps[-1].started
            due = age > _SHORT_STEP and now - self._followed > max(age / 4, 10 * self._follow_cost)
            if due or any(map(_ending_of, steps)):
                self.observe()
                self._followed = time.time()
                self._follow_cost = self._followed - now
        return bool(steps)

    def _capture(
        self, pins: frozenset[bytes], steps: list[Step], again: bool
    ) -> tuple[bytes, list[Difference]]:
        workspace = self.workspace
        pins = pins.union(*(self._pins_of(step) for step in steps if step.pins))
        root = workspace.snapshotter.take(pins, only_doubted=again)
        differences = self._differences(root)
        shell = next((step for step in reversed(steps) if not step.edits), None)
        if shell and (
            hidden := affordable(workspace, (d.path for d in differences if is_newly_ignored(d)))
        ):
            # A step that starts to ignore a folder may also have changed what is in it.
            shell.pins = shell.pins.union(hidden)
            self.workspace.steps.save(shell)
            root = workspace.snapshotter.take(pins.union(hidden), only_doubted=True)
            differences = self._differences(root)
        return root, list(filter(is_real, differences))

    def _pins_of(self, step: Step) -> set[bytes]:
        """Of a folder that outgrows its budget during the step, what it held before is followed."""
        pins = set(affordable(self.workspace, sorted(step.pins)))
        for top in step.pins - pins:
            if self.head and (node := self.workspace.trees.find(self.head.root, top)):
                pins.update(pins_holding(self.workspace, top, node))
        return pins

    def _differences(self, root: bytes) -> list[Difference]:
        try:
            return list(self.workspace.trees.diff(self.head.root, root)) if self.head else []
        except DamagedObjectError:
            notices.post(
                self.workspace.database,
                self.workspace.id,
                "The last snapshot is damaged, so the changes since then were not recorded. "
                "Run `backtrail verify`.",
            )
            return []

    def _record(
        self, root: bytes, differences: list[Difference], steps: list[Step], claim: Claim | None
    ) -> Snapshot:
        workspace = self.workspace
        snapshot = workspace.snapshots.add_head(root)
        attribution = Attribution(steps, differences, lambda path: workspace.trees.find(root, path))
        own_entry = claim.make_entry(snapshot) if claim else 0
        now = time.time()
        changes, outside = [], []
        for difference in differences:
            if claim and _is_claimed(claim, difference):
                changes.append(as_change(difference, own_entry, None, snapshot, now))
            elif owners := attribution.owners(difference):
                at = min(now, self._time_of(difference.path, owners[0].started))
                changes += [as_change(difference, s.entry, s.id, snapshot, at) for s in owners]
            elif any(step.partial and step.names(difference.path) for step in steps):
                continue  # Such a step compares its own two snapshots when it ends.
            elif not any(map(is_uncovered, difference[1:])):
                outside.append(difference)
        if claim:
            seen = {change.path for change in changes}
            hidden = self._hidden_writes(claim, seen, root)
            changes += [as_change(write, own_entry, None, snapshot, now) for write in hidden]
        if outside:
            entry = self._outside_entry(self.head.id if self.head else None, snapshot)
            changes += [as_change(difference, entry, None, snapshot, now) for difference in outside]
        workspace.changes.add(changes)
        return Snapshot(snapshot, root)

    def _hidden_writes(self, claim: Claim, seen: set[bytes], root: bytes) -> Iterator[Difference]:
        """Own writes that the snapshot misses, as a rule that came back with them excludes them."""
        find = self.workspace.trees.find
        for path, node in claim.written.items():
            if self.head and path not in seen and is_uncovered(find(root, path)):
                yield Difference(path, find(self.head.root, path), node)

    def _time_of(self, path: bytes, earliest: float) -> float:
        """What was deleted, or arrived inside a moved folder, has only a folder's time."""
        root = self.workspace.root
        times = (change_time(root, at) / 1e9 for at in (path, *paths.ancestors(path), b""))
        return next((at for at in times if at > earliest - _CLOCK_TICK), earliest)

    def _outside_entry(self, before: int | None, after: int) -> int:
        """Outside changes during one turn share an entry, or a dev server would flood the log."""
        entries = self.workspace.entries
        latest = entries.latest()
        if latest and latest.kind == "outside" and not latest.undone and entries.open_turns():
            entries.extend_to(latest.id, after)
            return latest.id
        return entries.add("outside", "", before, after)

    def _close_if_over(self, step: Step, snapshot: int) -> None:
        if ending := _ending_of(step):
            outcome = Outcome(denied=ending.denied, started=ending.started)
            self.closer.close(step, snapshot, outcome, ending.time)
            if not step.agent and not ending.denied:
                self.workspace.entries.close(step.entry)


def _ending_of(step: Step) -> Ending | None:
    """How a step ended, if it is over although its host has not said so."""
    if step.transcript and (ending := find_ending(step.transcript, step.transcript_offset)):
        return ending
    over = not is_running(step.pid) if step.pid else time.time() - step.started > _ABANDONED_AFTER
    return Ending(None) if over else None


def _is_claimed(claim: Claim, difference: Difference) -> bool:
    return difference.path in claim.written and same(
        claim.written[difference.path], difference.after
    )
