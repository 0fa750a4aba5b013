"""Samples what processes do, from Linux's /proc: whether they ran, and whether they wrote."""

import bisect
import os
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from typing import NamedTuple

RUN_VARIABLE = "BACKTRAIL_RUN"
"""In a command's environment, the id of the process that started it. Orphans keep it."""
_MOST_NEW_PIDS = 50
_LISTING_SECONDS = 1
_UNSEEN_SECONDS = 0.1
"""How long a new process may have escaped the samples."""
_REAPERS = (b"systemd", b"init", b"tini", b"docker-init")


class Level(IntEnum):
    IDLE = 0
    RAN = 1
    CALLED_WRITE = 2
    """To a pipe, a terminal, a file in memory, or a page that was already dirty."""
    DIRTIED_PAGES = 3


@dataclass(eq=False)
class Process:
    pid: int
    parent: int
    name: bytes
    session: int
    has_terminal: bool
    born: float
    is_in_workspace: bool = False
    is_hook: bool = False
    """One of Backtrail's own hooks, or the shell that runs one."""
    below: dict[int, float] = field(default_factory=dict)
    """For each agent that it descends from, when the agent's own child in that line was born."""
    is_certain: bool = True
    """False for an orphan that only looks like an agent's, and for its children."""
    is_sampled: bool = False
    sampled_since: float = 0
    ended: float = float("inf")
    cpu: int = 0
    counters: tuple[int, int] = (0, 0)
    """Write calls, and bytes dirtied. A process gains its children's when it reaps them."""
    reaped_faults: int = 0


class Activity(NamedTuple):
    process: Process
    level: Level
    by_children: bool
    """It has just reaped a child, which may have done this."""


def _read(path: str) -> bytes:
    """Empty if the process is gone or hidden. `open` would take three times as long."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, 1 << 16)
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def _status(pid: int) -> list[bytes]:
    """The name, and then the fields of /proc/PID/stat from the state on."""
    head, _, rest = _read(f"/proc/{pid}/stat").rpartition(b")")
    return [head.partition(b"(")[2], *rest.split()] if rest else []


def _counters(pid: int) -> tuple[int, int] | None:
    words = _read(f"/proc/{pid}/io").split()
    return (int(words[7]), int(words[11])) if len(words) > 11 else None


def _cpu(pid: int) -> int | None:
    """In nanoseconds, from the clock that `clock_getcpuclockid` names. None once it is reaped."""
    if sys.platform != "linux":
        return None
    try:
        return time.clock_gettime_ns(~pid << 3 | 2)
    except OSError:
        return None


@cache
def can_sample() -> bool:
    """Some sandboxes have the counters, and never raise them."""
    return sys.platform == "linux" and any(_counters(os.getpid()) or ())


class ProcessSampler:
    """Follows agents with their descendants, and whatever else may write in a workspace."""

    def __init__(self, root: bytes, names: Collection[bytes]) -> None:
        """Programs with these `names` are followed wherever they run."""
        self._root = root
        self._names = names
        self._agents: set[int] = set()
        self._agents_sessions: dict[int, Process] = {}
        self._last_pids = (0, 0)
        self._listed = 0.0
        self._sampled: list[Process] = []
        self.processes: dict[int, Process] = {}

    def add_agent(self, pid: int) -> None:
        if pid not in self._agents:
            self._agents.add(pid)
            self._classify(list(self.processes.values()), time.time())

    def sample(self, since: float) -> list[Activity]:
        """What was done since the last call, which was at `since`."""
        self._discover(since)
        return list(self._activity())

    def _discover(self, since: float) -> None:
        pids = self._new_pids(since) - self.processes.keys()
        if sys.platform != "linux" or not pids:
            return
        boot, tick = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME), os.sysconf("SC_CLK_TCK")
        new = []
        for pid in pids:
            # A thread has no signal to send at its end.
            if (status := _status(pid)) and status[36] != b"-1":
                parent, session, terminal = int(status[2]), int(status[4]), status[5] != b"0"
                born = boot + (int(status[20]) + 1) / tick
                new.append(Process(pid, parent, status[0], session, terminal, born))
        self.processes.update((process.pid, process) for process in new)
        if new:
            self._classify(new, since - _UNSEEN_SECONDS)

    def _new_pids(self, now: float) -> set[int]:
        """Each id comes twice, since a process shows only a moment after it has one."""
        last = int(_read("/proc/loadavg").rpartition(b" ")[2] or 0)
        first, self._last_pids = self._last_pids[0], (self._last_pids[1], last)
        if last and 0 <= last - first < _MOST_NEW_PIDS and now - self._listed < _LISTING_SECONDS:
            return set(range(first + 1, last + 1))
        self._listed = now
        pids = {int(name) for name in os.listdir("/proc") if name.isdecimal()}
        for pid in self.processes.keys() - pids:
            if not self.processes[pid].is_sampled:
                del self.processes[pid]
        return pids

    def _classify(self, processes: list[Process], since: float) -> None:
        for process in sorted(processes, key=_age):
            pid = process.pid
            command = _read(f"/proc/{pid}/cmdline")
            process.is_hook = b"backtrail/relay.py" in command or b"backtrail\0hook\0" in command
            with suppress(OSError):
                folder = os.readlink(b"/proc/%d/cwd" % pid) + b"/"
                process.is_in_workspace = folder.startswith(self._root + b"/")
            process.is_in_workspace |= self._root + b"/" in command
            self._trace_descent(process, is_new=process.born > since)
            is_near = process.is_in_workspace or process.has_terminal or process.name in self._names
            is_wanted = pid in self._agents or process.below or (is_near and pid != os.getpid())
            if is_wanted and not process.is_sampled:
                process.is_sampled = True
                bisect.insort(self._sampled, process, key=_age)
                if process.born <= since:
                    process.cpu, process.counters = _cpu(pid) or 0, _counters(pid) or (0, 0)
                    process.reaped_faults, process.sampled_since = _reaped_faults(pid), time.time()

    def _trace_descent(self, process: Process, is_new: bool) -> None:
        parent = self.processes.get(process.parent)
        if parent and (parent.below or parent.pid in self._agents):
            own = {parent.pid: process.born} if parent.pid in self._agents else {}
            process.below, process.is_certain = parent.below | own, parent.is_certain
            if process.session == process.pid:
                self._agents_sessions[process.pid] = process
        elif is_new and (parent is None or parent.pid == 1 or parent.name in _REAPERS):
            self._adopt(process)

    def _adopt(self, orphan: Process) -> None:
        """`command &` leaves a process whose shell ended before any sample saw it."""
        agents = [self.processes[pid] for pid in self._agents if pid in self.processes]
        variables = _read(f"/proc/{orphan.pid}/environ").split(b"\0")
        if marked := [pid for pid in self._agents if f"{RUN_VARIABLE}={pid}".encode() in variables]:
            orphan.below = {marked[0]: orphan.born}
        elif leader := self._agents_sessions.get(orphan.session):
            orphan.below = dict(leader.below)
        elif orphan.is_in_workspace:
            is_led = orphan.session in self.processes
            orphan.below = {
                agent.pid: orphan.born
                for agent in agents
                if agent.session == orphan.session or not (is_led or orphan.has_terminal)
            }
            orphan.is_certain = False

    def forget_ended(self) -> None:
        """Once no process has an agent's or a session's id, the id may be given out again."""
        self._agents &= self.processes.keys()
        used = {process.session for process in self.processes.values()}
        self._agents_sessions = {s: p for s, p in self._agents_sessions.items() if s in used}

    def _activity(self) -> Iterator[Activity]:
        # Parents first, so that a child which is reaped meanwhile is not counted twice.
        ran, gone = {}, []
        # What each parent has gained from its ended children, and was counted as theirs.
        due: dict[Process, tuple[int, int]] = {}
        for process in self._sampled:
            if (cpu := _cpu(process.pid)) is None:
                gone.append(process)
            elif cpu != process.cpu:
                process.cpu = cpu
                ran[process] = _counters(process.pid)
        for process in reversed(gone):
            self._sampled.remove(process)
            del self.processes[process.pid]
            process.ended = time.time()
            if (parent := self.processes.get(process.parent)) and parent.is_sampled:
                inherited = _sum(process.counters, due.get(process, (0, 0)))
                due[parent] = _sum(due.get(parent, (0, 0)), inherited)
            if process.below and not (parent and (parent.below or parent.pid in self._agents)):
                # Nothing that is sampled gains an orphan's counters, so its last acts are unknown.
                yield Activity(process, Level.DIRTIED_PAGES, by_children=False)
        for parent in due.keys() - gone:
            # It may have reaped the child only after its own turn above.
            ran[parent] = _counters(parent.pid)
        levels: dict[int, Level] = {}
        for process, counters in ran.items():
            if counters is None:
                # Another user's, as under sudo. An agent's may have done anything.
                yield Activity(process, Level.DIRTIED_PAGES if process.below else Level.RAN, False)
                continue
            faults = process.reaped_faults
            if process.pid in self._agents:
                process.reaped_faults = _reaped_faults(process.pid)
            if process.reaped_faults != faults:
                # The child may have been reaped since the counters were read.
                counters = _counters(process.pid) or counters
            known = _sum(process.counters, due.get(process, (0, 0)))
            if counters[0] < known[0] or counters[1] < known[1]:
                # It gained a child's counters earlier, or never will. Any gain may be a new write.
                known = process.counters
            wrote = Level.CALLED_WRITE if counters[0] > known[0] else Level.RAN
            level = Level.DIRTIED_PAGES if counters[1] > known[1] else wrote
            process.counters = counters
            levels[process.pid] = level
            yield Activity(process, level, by_children=process.reaped_faults != faults)
        for process in gone:
            # Its last acts show in what its parent gained.
            levels[process.pid] = levels.get(process.parent, Level.RAN)
            yield Activity(process, levels[process.pid], by_children=False)


def _age(process: Process) -> tuple[float, int]:
    return round(process.born, 2), process.pid


def _reaped_faults(pid: int) -> int:
    """Every child has page faults, so this rises with each one that is reaped."""
    return int(status[9]) if (status := _status(pid)) else 0


def _sum(*counters: tuple[int, int]) -> tuple[int, int]:
    return sum(calls for calls, _ in counters), sum(dirtied for _, dirtied in counters)
