"""Runs a command in a job of its own."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import IO, Any

import psutil
import win32api
import win32con
import win32job

from backtrail.platform.windows.command_lines import command_line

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
        command_line(beside or shutil.which(program) or program, arguments),
        cwd=folder,
        env={os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()},
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        creationflags=win32con.CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW,
    )
    deadline = float("inf") if timeout is None else time.monotonic() + timeout
    job = _new_job()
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


def _new_job() -> Any:
    """It ends with this process. Closing the console would not reach a command that has its own."""
    job, kind = win32job.CreateJobObject(None, ""), win32job.JobObjectExtendedLimitInformation
    limits = win32job.QueryInformationJobObject(job, kind)
    limits["BasicLimitInformation"]["LimitFlags"] |= win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
    win32job.SetInformationJobObject(job, kind, limits)
    return job
