"""Spawns a command, passes signals on to it, and ends as it did."""

import os
import signal
import sys
from contextlib import suppress
from types import FrameType

from backtrail.platform.posix.pipes import OutputPipes

_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_FORWARDED = (*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
# Python ignores these, and a child would inherit that.
_RESET = (signal.SIGPIPE, signal.SIGXFSZ)
_ENDS_WITHOUT_A_CORE = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL)


def run_child(command: list[str], folder: str) -> tuple[int, bytes]:
    """Its exit code, or minus the signal that ended it, and the end of what it wrote to pipes.

    Signals stay caught afterwards.
    """
    child, pipes = 0, OutputPipes()

    def forward(number: int, _: FrameType | None) -> None:
        # The terminal has already sent what was typed to the whole foreground group.
        if child and not (number in _FROM_KEYBOARD and _is_in_foreground()):
            with suppress(ProcessLookupError):
                os.kill(child, number)

    caught = [number for number in _FORWARDED if signal.getsignal(number) != signal.SIG_IGN]
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, caught)
    for number in caught:
        signal.signal(number, forward)
    try:
        os.chdir(folder)
        child = os.posix_spawnp(
            command[0],
            command,
            {**os.environ, "BACKTRAIL_RUN": str(os.getpid())},
            file_actions=pipes.file_actions,
            setsigmask=mask,
            setsigdef=_RESET,
        )
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        print(f"Error: Cannot run {command[0]!r}: {cause}.", file=sys.stderr, flush=True)
        return 126 if isinstance(error, PermissionError) else 127, b""
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    status = pipes.relay_until_exit(child)
    child = 0
    return os.waitstatus_to_exitcode(status), pipes.tail


def _is_in_foreground() -> bool:
    for descriptor in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False


def exit_code(status: int) -> int:
    """As a shell reports it."""
    return 128 - status if status < 0 else status


def exit_like(status: int) -> int:
    """Die of the same signal, so that a calling shell stops its loop; else give the exit code."""
    if -status in _ENDS_WITHOUT_A_CORE:
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    return exit_code(status)
