"""Runs a command in a job of its own."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import IO

import psutil
import win32api
import win32con
import win32job

ENDINGS = (signal.SIGINT, signal.SIGBREAK)
_POLL_SECONDS = 0.1


def run_group(
    command: list[bytes],
    folder: bytes,
    environment: dict[bytes, bytes],
    output: IO[bytes],
    timeout: float | None,
    prepare: Callable[[], object],
) -> int | None:
    """Its status, or None if it ran out of time. Nothing can be prepared in a child here."""
    program, *arguments = map(os.fsdecode, command)
    # Windows would look for a relative path in this process's folder.
    beside = shutil.which(os.path.join(os.fsdecode(folder), program))
    child = subprocess.Popen(
        [beside or shutil.which(program) or program, *arguments],
        cwd=folder,
        env={os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()},
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        creationflags=win32con.CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW,
    )
    deadline = float("inf") if timeout is None else time.monotonic() + timeout
    job = win32job.CreateJobObject(None, "")
    try:
        with closing(
            win32api.OpenProcess(win32con.PROCESS_ALL_ACCESS, False, child.pid)
        ) as process:
            win32job.AssignProcessToJobObject(job, process)
        psutil.Process(child.pid).resume()
        # One long wait would not notice Ctrl-C.
        while time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                return child.wait(_POLL_SECONDS)
        return None
    finally:
        win32job.TerminateJobObject(job, 1)
        child.kill()
        child.wait()
