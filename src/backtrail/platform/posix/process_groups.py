"""Runs a command in a session of its own."""

import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from typing import IO

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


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
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDINGS)
        prepare()

    # Until there is a child to stop, an interrupt has to wait.
    signal.pthread_sigmask(signal.SIG_BLOCK, ENDINGS)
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
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDINGS)
        raise
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDINGS)
        return child.wait(timeout)
    except subprocess.TimeoutExpired:
        return None
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
