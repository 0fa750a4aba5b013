"""Runs a command in a process group of its own, which does not outlive it."""

import os
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_group(
    command: list[bytes],
    folder: bytes,
    environment: dict[bytes, bytes],
    output: IO[bytes],
    timeout: float | None,
    prepare: Callable[[], object],
) -> int | None:
    """Its status, or None if it ran out of time. `prepare` runs in the child."""

    def prepare_child() -> None:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDINGS)
        prepare()

    # Until there is a child to stop, an interrupt has to wait.
    signal.pthread_sigmask(signal.SIG_BLOCK, _ENDINGS)
    try:
        child = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=prepare_child,
        )
    except BaseException:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDINGS)
        raise
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDINGS)
        return child.wait(timeout)
    except subprocess.TimeoutExpired:
        return None
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


@contextmanager
def endings_as_interrupts() -> Iterator[None]:
    """A signal to end raises KeyboardInterrupt. One that is ignored, as under nohup, stays so."""
    caught = [ending for ending in _ENDINGS if signal.getsignal(ending) != signal.SIG_IGN]
    handlers = {ending: signal.signal(ending, signal.default_int_handler) for ending in caught}
    try:
        yield
    finally:
        for ending, handler in handlers.items():
            signal.signal(ending, handler)
