"""Questions about other processes."""

import os
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import suppress

from backtrail import os_path
from backtrail.platform.commands_left import birth_of

if sys.platform == "win32":
    from backtrail.platform.windows.calls import is_open

_BACKGROUND_NICENESS = 5
_GO_BETWEENS = ("python", "python3", "backtrail", "pwsh", "powershell", "cmd", "bash", "sh")


def open_files(candidates: Collection[bytes]) -> set[bytes]:
    """Those of the absolute `candidates` that a process visible to this user has open."""
    if sys.platform == "win32":
        return {path for path in candidates if is_open(path, for_writing=False)}
    return {path for path, _ in users_of(candidates)}


def open_for_writing(candidates: Collection[bytes], older_than: float) -> set[bytes]:
    """Those that a process which began before that time has open, other than just to read."""
    if sys.platform == "win32":
        # Windows does not say which process it is.
        return {path for path in candidates if is_open(path, for_writing=True)}
    return {path for path, mode in users_of(candidates, older_than) if mode != "r"}


def users_of(
    candidates: Collection[bytes], older_than: float | None = None
) -> Iterator[tuple[bytes, str]]:
    """On POSIX, each open of one of them: the path, and a mode as in `open`.

    What this process only reads is left out, since that is Backtrail copying or holding it.
    """
    import psutil

    wanted = set(candidates)
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if older_than is not None and birth_of(process) >= older_than:
                continue
            for file in process.open_files():
                if (path := os.fsencode(file.path)) in wanted:
                    is_own = process.pid == os.getpid()
                    # macOS does not say how a file was opened.
                    mode = getattr(file, "mode", "") or (_own_mode(file.fd) if is_own else "w")
                    if not (is_own and mode == "r"):
                        yield path, mode


def _own_mode(descriptor: int) -> str:
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            return "w" if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE else "r"
    return "r"


def has_server(folder: bytes, older_than: float) -> bool:
    """Whether a process that began before that time works in `folder`, and listens on a port."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            is_inside = (os_path.to_bytes(process.cwd()) + b"/").startswith(folder + b"/")
            if is_inside and birth_of(process) < older_than:
                connections = process.net_connections("tcp")
                if any(connection.status == psutil.CONN_LISTEN for connection in connections):
                    return True
    return False


def is_running(pid: int) -> bool:
    if sys.platform == "win32":
        import psutil

        # Signal 0 is Ctrl-C there.
        return psutil.pid_exists(pid)
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True


def first_above_shells(pid: int) -> int | None:
    """`pid` or its nearest ancestor that is neither a shell nor Python's own launcher."""
    import psutil

    with suppress(psutil.Error, OverflowError):
        process: psutil.Process | None = psutil.Process(pid)
        while process and process.name().lower().removesuffix(".exe") in _GO_BETWEENS:
            process = process.parent()
        return process.pid if process else None
    return None


def command_line(pid: int) -> list[str]:
    """Empty if the process is gone or hidden."""
    import psutil

    with suppress(psutil.Error, ValueError, OverflowError):
        return psutil.Process(pid).cmdline()
    return []


def is_at_terminal(pid: int) -> bool:
    """Whether it reads from a terminal and writes to one. Without /proc: whether it has one."""
    import psutil

    with suppress(psutil.Error, OSError):
        if sys.platform != "linux":
            return sys.platform != "win32" and bool(psutil.Process(pid).terminal())
        streams = (os.readlink(f"/proc/{pid}/fd/{number}") for number in (0, 1))
        return all(name.startswith(("/dev/pts/", "/dev/tty")) for name in streams)
    return False


def children_of(pid: int) -> set[int] | None:
    """None if the process is gone or hidden."""
    import psutil

    with suppress(psutil.Error):
        return {child.pid for child in psutil.Process(pid).children()}
    return None


def ancestors_of(pid: int) -> set[int]:
    """Empty if the process is gone or hidden."""
    import psutil

    with suppress(psutil.Error):
        return {parent.pid for parent in psutil.Process(pid).parents()}
    return set()


def lower_thread_priority() -> None:
    """Only a little, since a thread that starves may be holding a lock. Only Linux can."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _BACKGROUND_NICENESS)
