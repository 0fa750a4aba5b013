"""Finds the processes that a command left running, and stops them."""

import os
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from backtrail.platform.process_activity import RUN_VARIABLE

if TYPE_CHECKING:
    import psutil

_TICK = 0.01
_GRACE_SECONDS = 2


class Tree(NamedTuple):
    """A process with its descendants, parents first."""

    pid: int
    parent: int
    born: float
    marked_by: int | None
    """The `backtrail run` that its environment names."""
    command_lines: list[list[str]]


def birth_of(process: "psutil.Process") -> float:
    """psutil counts from a boot time that Linux gives in whole seconds."""
    import psutil

    if sys.platform != "linux":
        return process.create_time()
    boot = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    return process.create_time() - psutil.boot_time() + boot + _TICK


def trees_born_after(since: float) -> Iterator[Tree]:
    """One for each live process, so that trees lie inside each other."""
    import psutil

    young: dict[int, list[psutil.Process]] = {}
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if birth_of(process) >= since and process.status() != psutil.STATUS_ZOMBIE:
                young.setdefault(process.ppid(), []).append(process)
    for parent, children in young.items():
        for top in children:
            family = [top]
            for member in family:
                family += young.get(member.pid, ())
            with suppress(psutil.Error, OSError):
                mark = top.environ().get(RUN_VARIABLE, "")
                lines = [_command_line(member) for member in family]
                marked_by = int(mark) if mark.isdecimal() else None
                yield Tree(top.pid, parent, birth_of(top), marked_by, lines)


def _command_line(process: "psutil.Process") -> list[str]:
    import psutil

    with suppress(psutil.Error, OSError):
        return process.cmdline()
    return []


def stop_trees(tops: Collection[int]) -> None:
    """Parents first, or a shell would go on to its next command. Returns when all have ended."""
    import psutil

    family = []
    for pid in tops:
        with suppress(psutil.Error):
            family += [top := psutil.Process(pid), *top.children(recursive=True)]
    family = [process for process in family if process.pid != os.getpid()]
    for send in (psutil.Process.terminate, psutil.Process.kill):
        for process in family:
            # psutil refuses if the id has passed to another process.
            with suppress(psutil.Error):
                send(process)
        deadline = time.monotonic() + _GRACE_SECONDS
        while (family := list(filter(_is_alive, family))) and time.monotonic() < deadline:
            time.sleep(_TICK)


def _is_alive(process: "psutil.Process") -> bool:
    import psutil

    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
