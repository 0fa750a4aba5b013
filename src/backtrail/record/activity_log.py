"""While steps run, notes when files change and which processes are writing. Kept in memory only."""

import bisect
import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

from backtrail.capture.workspace import OpenWorkspace
from backtrail.platform.folders import FolderCursor
from backtrail.platform.process_activity import Activity, Level, Process, ProcessSampler
from backtrail.platform.stamps import read_stamp
from backtrail.platform.volumes import counts_dirty_pages
from backtrail.platform.watcher import Watcher
from backtrail.store.steps import Step

_EDITORS = frozenset(
    b"""vi vim vim.basic vim.tiny vim.gtk3 gvim nvim nano emacs hx kak micro kate gedit code codium
    code-insiders cursor windsurf zed zed-editor sublime_text idea pycharm webstorm goland
    clion""".split()
)
PERSONAL_PROGRAMS = _EDITORS | frozenset(b"sh dash bash zsh fish ksh nu".split())
"""What people change files with, by process name."""

SAME_TIME = 1e-4
"""One file time can come out as two floats that differ by less."""
BIRTH_SLACK = 0.01
"""A process is dated at the end of the clock tick in which it began."""
_STEP_INTERVAL = 0.02
_LATER_INTERVAL = 0.05
HOOK_SECONDS = 10
"""How long after a step its host's hooks may still be at work."""
_ONE_SAVE_SECONDS = 0.1
# File times come from a clock that lags by up to a tick, and so does the CPU time of a process.
_EARLY, _LATE = 0.002, 0.012
_AROUND, _QUIET_SHARE = 1.0, 0.2
_MOST_SAMPLES = 50_000
_MOST_STEPS = 100
_MOST_PATHS = 50_000
_MOST_MOMENTS = 16
_MOST_LOOKS = 200
"""Files to look at in one sample. Of the others, it is enough to know the sample."""


class ChangeTime(NamedTuple):
    """When a file changed."""

    first: float
    last: float
    has_new_bytes: bool
    """False for what needs no write: a deletion, a move, a new mode, an empty file."""
    noted: float = 0
    """When the log learned of it. File times are too coarse to say if it preceded a step."""

    def is_near(self, others: Iterable["ChangeTime"], slack: float) -> bool:
        return any(m.first - slack < self.last and self.first < m.last + slack for m in others)


class Sample(NamedTuple):
    start: float
    end: float
    activities: list[Activity]


def moment_of(cursor: FolderCursor, path: bytes) -> ChangeTime | None:
    """Of a file's latest change. None for a folder, or if nothing is there."""
    status = read_stamp(cursor.stamp(path))
    if not status.changed:
        return None
    changed, modified = status.changed / 1e9, status.modified / 1e9
    if status.is_file and status.size and 0 <= changed - modified < _ONE_SAVE_SECONDS:
        return ChangeTime(modified, changed, has_new_bytes=True)
    return ChangeTime(changed, changed, has_new_bytes=False)


class ActivityLog:
    """Its thread runs from a step's start until the hooks and commands that it left have ended."""

    def __init__(self, root: bytes) -> None:
        self._root = root
        self._lock = threading.RLock()
        self._sampler = ProcessSampler(root, _EDITORS)
        self._watcher: Watcher | None = None
        self._running: dict[int, int] = {}
        """The agent's process, by step."""
        self._spans: dict[int, tuple[int, float, float]] = {}
        """For each recent step, the agent's process, and when the step began and ended."""
        self._samples: list[Sample] = []
        self._moments: dict[bytes, list[ChangeTime]] = {}
        self._is_on = self._is_new = False
        self.since = self._boundary = self._sampled = self._ended = 0.0

    @cached_property
    def level_of_new_file(self) -> Level:
        """The least that a process shows when it fills a new file here."""
        return Level.DIRTIED_PAGES if counts_dirty_pages(self._root) else Level.CALLED_WRITE

    def begin(self, step: int, agent: int, started: float, watcher: Watcher | None) -> None:
        with self._lock:
            self._running[step], self._watcher = agent, watcher
            if not self._is_on:
                self._is_on, self._sampled = True, started
                self._is_new = True
                if watcher:
                    watcher.poll()
                threading.Thread(target=self._run, daemon=True).start()
            elif watcher:
                self._note_changes(watcher.poll(), time.time())
            self._boundary = time.time()
            self._spans[step] = agent, self._boundary, float("inf")

    def end(self, step: int, ended: float, *, is_shared: bool) -> None:
        """`is_shared` says that the host started someone else's processes meanwhile too."""
        with self._lock:
            if agent := self._running.pop(step, None):
                self._ended = self._boundary = time.time()
                self._spans[step] = agent, ended if is_shared else self._spans[step][1], ended
                self._forget_old_steps()

    def _forget_old_steps(self) -> None:
        if len(self._spans) > _MOST_STEPS:
            needed = {*self._running, *self.left_running().values(), *list(self._spans)[-20:]}
            self._spans = {step: span for step, span in self._spans.items() if step in needed}

    def _run(self) -> None:
        while True:
            is_fresh = self._running or time.time() - self._ended < 1
            time.sleep(_STEP_INTERVAL if is_fresh else _LATER_INTERVAL)
            with self._lock:
                self.catch_up()
                if not self._is_needed():
                    self._is_on, self._running = False, {}
                    return

    def _is_needed(self) -> bool:
        if any(agent in self._sampler.processes for agent in self._running.values()):
            return True
        self._sampler.forget_ended()
        return time.time() - self._ended < HOOK_SECONDS or bool(self.left_running())

    def catch_up(self) -> None:
        """Take a sample now."""
        with self._lock:
            if not self._is_on:
                return
            start = time.time()
            try:
                if self._watcher:
                    self._note_changes(self._watcher.poll(), start)
                for agent, _, ended in self._spans.values():
                    if ended > self._sampled:
                        self._sampler.add_agent(agent)
                activities = self._sampler.sample(self._sampled)
                if self._is_new:
                    # A deletion is dated between two polls, which must not straddle `since`.
                    self._is_new, self.since = False, time.time()
                    start = self.since
                    if self._watcher:
                        self._note_changes(self._watcher.poll(), start)
            except Exception:
                logging.exception("Sampling failed")
                self._is_new, self.since, activities = False, time.time(), []
            if activities:
                self._samples.append(Sample(self._sampled, time.time(), activities))
            if len(self._samples) > _MOST_SAMPLES:
                del self._samples[: _MOST_SAMPLES // 2]
                self.since = self._samples[0].start
            self._sampled = start

    def _note_changes(self, changed: Iterable[bytes], now: float) -> None:
        if len(self._moments) > _MOST_PATHS:
            self._moments = dict(islice(self._moments.items(), _MOST_PATHS // 2, None))
        with FolderCursor(self._root) as cursor:
            for count, path in enumerate(changed):
                moment = moment_of(cursor, path) if count < _MOST_LOOKS else None
                moment = moment or ChangeTime(self._sampled, now, has_new_bytes=False)
                moments = self._moments.setdefault(path, [])
                earlier = moments[-1] if moments and moments[-1].noted > self._boundary else None
                if earlier and moment.last - earlier.first < _ONE_SAVE_SECONDS:
                    moments.pop()
                    if earlier.has_new_bytes == moment.has_new_bytes:
                        moment = moment._replace(first=min(earlier.first, moment.first))
                    elif earlier.has_new_bytes:
                        moment = earlier
                moments.append(moment._replace(noted=now))
                del moments[:-_MOST_MOMENTS]

    def moments(self, path: bytes) -> list[ChangeTime]:
        if path not in self._moments:
            return []
        with self._lock:
            return list(self._moments.get(path, ()))

    def moments_during(self, step: int, path: bytes) -> list[ChangeTime]:
        with self._lock:
            begun = self._spans[step][1] if step in self._spans else 0
            return [moment for moment in self._moments.get(path, ()) if moment.noted > begun]

    def changed_since(self, since: float) -> dict[bytes, list[ChangeTime]]:
        with self._lock:
            return {path: list(m) for path, m in self._moments.items() if m[-1].last > since}

    def has_change_during_wait(self, step: Step, since: float) -> bool:
        """Whether a file that the step names has changed while it waits, as for an approval."""
        is_waiting = step.id in self._running and step.id not in self.left_running().values()
        moments = (moment for path in step.targets for moment in self.moments(path))
        may_wait = step.edits or step.writer == "children"
        return may_wait and is_waiting and any(moment.last > since for moment in moments)

    def has_ended_steps(self) -> bool:
        return self._ended > 0

    def has_followed(self, step: int) -> bool:
        """Whether `left_running` knows of all that the step left."""
        return step in self._spans

    def has_sampled(self, step: int, moment: float = float("inf")) -> bool:
        """Whether the step's agent was being sampled by then."""
        with self._lock:
            agent = self._sampler.processes.get(self._spans[step][0] if step in self._spans else 0)
            return agent is not None and agent.sampled_since <= moment

    def covers(self, moment: float) -> bool:
        """A first sample cannot tell what older processes did before it."""
        return not self._is_new and self.since <= moment <= self._sampled + _LATE

    def samples(self, start: float, end: float) -> list[Sample]:
        """Those in which something that was dated between these times may have been done."""
        with self._lock:
            samples = self._samples
            first = bisect.bisect_left(samples, start - _EARLY, key=lambda sample: sample.end)
            last = bisect.bisect_right(samples, end + _LATE, key=lambda sample: sample.start)
            return samples[first:last]

    def activities(self, start: float, end: float) -> Iterator[Activity]:
        return (activity for sample in self.samples(start, end) for activity in sample.activities)

    def is_quiet(self, moment: ChangeTime, level: Level, is_of: Callable[[Activity], bool]) -> bool:
        """Whether some processes seldom reached that level in the time around `moment`."""
        busy = sum(
            sample.end - sample.start
            for sample in self.samples(moment.first - _AROUND, moment.last + _AROUND)
            if not sample.start <= moment.last <= sample.end
            if any(activity.level >= level and is_of(activity) for activity in sample.activities)
        )
        return busy < _QUIET_SHARE * 2 * _AROUND

    def is_process_quiet(self, moment: ChangeTime, level: Level, process: Process) -> bool:
        return self.is_quiet(moment, level, lambda activity: activity.process is process)

    def step_ended_before(self, moment: float) -> tuple[int, int, float] | None:
        """The last to end, if its hooks may still have been running: with its agent and its end."""
        with self._lock:
            ended = [(step, agent, end) for step, (agent, _, end) in self._spans.items()]
        recent = (span for span in ended if -_LATE < moment - span[2] < HOOK_SECONDS)
        return max(recent, key=lambda span: span[2], default=None)

    def step_that_started(self, process: Process) -> int | None:
        with self._lock:
            for step, (agent, started, ended) in reversed(self._spans.items()):
                if started <= process.below.get(agent, 0) <= ended + BIRTH_SLACK:
                    return step
        return None

    def left_running(self) -> dict[Process, int]:
        """The live processes that steps started, each with its step."""
        with self._lock:
            alive = self._sampler.processes.values() if self._is_on else ()
            found = {p: self.step_that_started(p) for p in alive if p.below and not p.is_hook}
            return {process: step for process, step in found.items() if step}


def activity_log(workspace: OpenWorkspace) -> ActivityLog:
    return _log_of(workspace.root, workspace.places.home, workspace.id)


@cache
def _log_of(root: bytes, *_store_and_id: object) -> ActivityLog:
    """One for each process: `backtrail run` without the service opens its workspace twice."""
    return ActivityLog(root)
