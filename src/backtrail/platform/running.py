"""Questions about other processes."""

import os
from collections.abc import Collection
from contextlib import suppress


def open_files(candidates: Collection[bytes]) -> set[bytes]:
    """Those of the absolute `candidates` that a process visible to this user has open."""
    import psutil

    held: set[bytes] = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            held.update(os.fsencode(file.path) for file in process.open_files())
    return held.intersection(candidates)


def is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True


def command_line(pid: int) -> list[str]:
    """Empty if the process is gone or hidden."""
    import psutil

    with suppress(psutil.Error, ValueError, OverflowError):
        return psutil.Process(pid).cmdline()
    return []


def children_of(pid: int) -> set[int] | None:
    """None if the process is gone or hidden."""
    import psutil

    with suppress(psutil.Error):
        return {child.pid for child in psutil.Process(pid).children()}
    return None
