"""Moves the timeline up to the present: takes a snapshot, and has its changes filed."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from backtrail import paths
from backtrail.capture.coverage import Verdict
from backtrail.capture.first_snapshot import FirstSnapshot
from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import DamagedObjectError
from backtrail.platform.running import is_running
from backtrail.privacy.names import has_secret_name
from backtrail.record.activity_log import activity_log
from backtrail.record.filing import Claim, Filer, examine
from backtrail.record.git_states import GitTracker
from backtrail.record.listener import Listener
from backtrail.record.model import Outcome
from backtrail.record.narrowing import narrow_to
from backtrail.record.step_end import StepCloser
from backtrail.record.transcripts import Ending, find_ending
from backtrail.store import notices
from backtrail.store.entries import Snapshot
from backtrail.store.steps import Step
from backtrail.store.trees import EMPTY, Difference
from backtrail.text.causes.record import RecordCause

_SHORT_STEP = 0.4
_ABANDONED_AFTER = 3600
"""Seconds after which a step that no process vouches for is taken to be over."""


class Observer:
    def __init__(self, workspace: OpenWorkspace, listener: Listener) -> None:
        self.workspace = workspace
        self.first = FirstSnapshot()
        self._filer = Filer(workspace)
        self.git = GitTracker(workspace)
        self.closer = StepCloser(workspace, listener, self._filer, self.git)
        self.head: Snapshot | None = None
        self.unsynced = False
        """Something was committed without a sync, which the next step must make up for."""
        self._followed = self._follow_cost = 0.0

    def adopt(self, head: int | None) -> None:
        """Another process may have moved the timeline on; then our stat cache has no anchor."""
        if head != (self.head.id if self.head else None):
            workspace = self.workspace
            workspace.snapshotter.reset()
            workspace.data.forget()
            self.head = None if head is None else Snapshot(head, workspace.snapshots.root_of(head))

    def observe(self, *, only_doubted: bool = False, list_until: float = 0) -> Snapshot:
        """The arguments are as in `Snapshotter.take`."""
        with self.observing(only_doubted=only_doubted, list_until=list_until) as snapshot:
            return snapshot

    def narrow_to(self, wanted: Iterable[bytes] = ()) -> bool:
        """For `only_doubted`, around edit tools and hooks: whether a scan can be spared."""
        workspace = self.workspace
        return not workspace.snapshotter.watching and narrow_to(
            workspace, self.closer.awaiting_hooks.union(wanted)
        )

    def look(self) -> Snapshot:
        """The present, for those who only look. With recording off, it is held in memory only."""
        workspace = self.workspace
        if workspace.is_recording():
            return self.observe()
        self.first.wait()
        workspace.objects.unstored.clear()
        workspace.snapshotter.save_cache()
        workspace.snapshotter.restrict_reading(_is_not_private)
        try:
            with workspace.storing_nothing():
                return Snapshot(self.head.id if self.head else 0, workspace.snapshotter.take())
        finally:
            workspace.snapshotter.reset()

    @contextmanager
    def observing(
        self,
        *,
        durable: bool | None = None,
        claim: Claim | None = None,
        only_doubted: bool = False,
        list_until: float = 0,
    ) -> Iterator[Snapshot]:
        """The body runs in the transaction that records the snapshot.

        By default that is durable if anything changed.
        """
        self.first.wait()
        workspace, steps = self.workspace, self.workspace.steps.running()
        # With recording off, a rewind still needs a snapshot, but copies only what it replaces.
        workspace.snapshotter.restrict_reading(None if workspace.is_recording() else _nothing)
        try:
            head = self.head
            last = head.root if head else None
            root = workspace.snapshotter.take(
                only_doubted=only_doubted, last=last, list_until=list_until
            )
            in_tree = self._differences(root)
            findings = examine(workspace, in_tree or [], steps, claim)
            moved = head is None or root != head.root or bool(claim or findings.differences)
            self.unsynced |= moved and durable is False
            with workspace.database.transaction(durable=moved if durable is None else durable):
                if moved or head is None:
                    previous = head.id if head else None
                    head = Snapshot(workspace.snapshots.add_head(root), root)
                    workspace.data.follow(root, in_tree)
                    self._filer.file(findings, steps, previous, head, claim)
                for step in findings.looked_again:
                    workspace.steps.save(step)
                for step in steps:
                    self._close_if_over(step, head.id)
                yield head
            self.head = head
        except BaseException:
            workspace.snapshotter.reset()
            raise

    @contextmanager
    def observing_named_paths(self, *, durable: bool) -> Iterator[None]:
        """As `observing`, but with no snapshot, since the first is not ready."""
        workspace, steps = self.workspace, self.workspace.steps.running()
        findings = examine(workspace, [], steps, None)
        with workspace.database.transaction(durable=durable):
            if findings.differences:
                # Its id orders the changes.
                snapshot = Snapshot(workspace.snapshots.add(EMPTY), EMPTY)
                self._filer.file(findings, steps, None, snapshot, None)
            for step in findings.looked_again:
                workspace.steps.save(step)
            yield

    def follow_running_steps(self) -> bool:
        """Snapshots during a step date its changes, should it turn out to have waited or died.

        They thin out as the step ages, so that a file rewritten for an hour is stored a few times.
        """
        steps = self.workspace.steps.running()
        if steps and not self.first.running:
            now = time.time()
            age = now - steps[-1].started
            due = age > _SHORT_STEP and now - self._followed > max(age / 4, 10 * self._follow_cost)
            # The user's edit before an approval must be stored before the tool writes over it.
            log, since = activity_log(self.workspace), self._followed
            due = due or any(log.has_change_during_wait(step, since) for step in steps)
            if due or any(map(_ending_of, steps)):
                self.observe(only_doubted=self.narrow_to())
                self.git.observe()
                self._followed = time.time()
                self._follow_cost = self._followed - now
        return bool(steps)

    def _differences(self, root: bytes) -> list[Difference] | None:
        """None if there is no earlier snapshot to compare with."""
        try:
            return list(self.workspace.trees.diff(self.head.root, root)) if self.head else None
        except DamagedObjectError:
            notices.post(self.workspace.database, self.workspace.id, RecordCause.HEAD_DAMAGED())
            return None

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


def _nothing(_path: bytes, _verdict: Verdict) -> bool:
    return False


def _is_not_private(path: bytes, verdict: Verdict) -> bool:
    return verdict <= Verdict.TRACKED and not has_secret_name(paths.split(path)[1])
