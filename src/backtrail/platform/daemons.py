"""A process that runs in the background, and the socket that it listens on."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from backtrail.platform import sockets

if sys.platform == "win32":
    from backtrail.platform.windows.daemons import ListeningSocket as ListeningSocket
    from backtrail.platform.windows.daemons import leave_parent as leave_parent
    from backtrail.platform.windows.daemons import lower_priority as lower_priority
    from backtrail.platform.windows.daemons import start as start
    from backtrail.platform.windows.daemons import start_unattended as start_unattended
else:
    from backtrail.platform.posix.daemons import ListeningSocket as ListeningSocket
    from backtrail.platform.posix.daemons import leave_parent as leave_parent
    from backtrail.platform.posix.daemons import lower_priority as lower_priority
    from backtrail.platform.posix.daemons import start as start
    from backtrail.platform.posix.daemons import start_unattended as start_unattended

_LOG_BYTES = 1 << 20


def detach(log: Path) -> None:
    """Go on alone, with standard error in `log`. The caller of `start` goes on too."""
    leave_parent()
    os.umask(0o077)
    fresh = os.O_TRUNC if log.exists() and log.stat().st_size > _LOG_BYTES else 0
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND | fresh, 0o600), 2)


class _StandardStreams:
    def recv(self, size: int) -> bytes:
        return os.read(0, size)

    def sendall(self, data: bytes) -> None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def attach_to_parent() -> sockets.Channel:
    """Serve whoever started this process instead, over standard input and output."""
    os.umask(0o077)
    return sockets.Channel(cast(Any, _StandardStreams()))


def exit_at_once() -> None:
    os._exit(0)


def on_termination(action: Callable[[], None]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: action())


def kill_if_running(pid: int, module: str) -> None:
    """The id may have passed to another process, so its command line must name `module`."""
    import psutil

    with suppress(ValueError, psutil.Error):
        if module in (process := psutil.Process(pid)).cmdline():
            process.kill()
