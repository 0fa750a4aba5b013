"""Runs the user's command on recorded states, in a scratch copy of the workspace."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from backtrail.api import Workspace
from backtrail.errors import RefusedError
from backtrail.history.bisect.dependencies import Relocation
from backtrail.history.bisect.sandbox import Stage, remove
from backtrail.history.reader import Reader
from backtrail.platform import mounts

_UNTESTABLE = 125
_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_TAIL_BYTES = 8_000
_PYTHON_PROJECT = (b"pyproject.toml", b"setup.py", b"setup.cfg")
_REPOSITORY_VARIABLES = (b"GIT_DIR", b"GIT_WORK_TREE", b"GIT_INDEX_FILE", b"GIT_COMMON_DIR")


class Run(NamedTuple):
    status: int | None
    """None if it ran out of time."""
    output: str
    """The end of it."""

    @property
    def passed(self) -> bool | None:
        return None if self.status == _UNTESTABLE else self.status == 0


class Trial:
    def __init__(self, workspace: Workspace, present: bytes, top: bytes) -> None:
        root, self._top = bytes(workspace.root), top
        scratch = os.path.join(top, os.path.basename(root))
        self._relocation = Relocation(root, scratch, mounts.can_cover(root, top))
        home = os.path.realpath(bytes(workspace.places.home))
        self.stage = Stage(Reader(workspace.lookups), self._relocation, present, home)

    def run(self, root: bytes, command: Sequence[str], cwd: str, timeout: float | None) -> Run:
        # The collector takes a scratch folder that looks old for a leftover.
        os.utime(self._top)
        self.stage.set(root)
        relocation = self._relocation
        folder = relocation.text(os.fsencode(cwd))
        if not os.path.isdir(folder):
            return Run(_UNTESTABLE, "The current folder did not exist then.")

        def prepare_child() -> None:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDINGS)
            # Then even a path that nobody could rewrite leads to the copy.
            if relocation.mounted and not mounts.cover(relocation.workspace, relocation.scratch):
                os._exit(_UNTESTABLE)

        with tempfile.TemporaryFile(dir=self._top) as output:
            # Until there is a child to stop, an interrupt has to wait.
            signal.pthread_sigmask(signal.SIG_BLOCK, _ENDINGS)
            try:
                child = subprocess.Popen(
                    [relocation.text(os.fsencode(word)) for word in command],
                    cwd=folder,
                    env=self._environment() | {b"PWD": folder},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                    preexec_fn=prepare_child,
                )
            except OSError as error:
                signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDINGS)
                return Run(127, f"Cannot run {command[0]}: {error.strerror}.")
            status = _wait(child, timeout)
            if not os.path.isdir(self._top):
                raise RefusedError("The scratch copy was removed, as a purge does.", "Try again.")
            output.seek(max(output.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            tail = output.read().replace(relocation.scratch, relocation.workspace)
            return Run(status, tail.decode(errors="surrogateescape"))

    def _environment(self) -> dict[bytes, bytes]:
        scratch = self._relocation.scratch
        environment = {
            name: self._relocation.text(value)
            for name, value in os.environb.items()
            if name not in _REPOSITORY_VARIABLES
        }
        environment[b"GIT_CEILING_DIRECTORIES"] = self._top
        is_python = any(os.path.exists(os.path.join(scratch, name)) for name in _PYTHON_PROJECT)
        if is_python and not self._relocation.mounted:
            # An environment that lives elsewhere may have the workspace installed as editable.
            folders = [environment.get(b"PYTHONPATH"), scratch + b"/src", scratch]
            environment[b"PYTHONPATH"] = b":".join(filter(None, folders))
        return environment


def _wait(child: "subprocess.Popen[bytes]", timeout: float | None) -> int | None:
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDINGS)
        return child.wait(timeout)
    except subprocess.TimeoutExpired:
        return None
    finally:
        # A server left running would answer for the wrong state.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


@contextmanager
def open_trial(workspace: Workspace, present: bytes) -> Iterator[Trial]:
    """The copy holds private files, so it is removed however the command line ends."""
    scratch = Path(os.path.realpath(workspace.places.scratch))
    parent = None if scratch.is_relative_to(workspace.root) else scratch
    top = os.fsencode(os.path.realpath(tempfile.mkdtemp(prefix="bisect-", dir=parent)))
    # One that is ignored, as under nohup, stays so.
    handlers = {
        ending: signal.signal(ending, signal.default_int_handler)
        for ending in _ENDINGS
        if signal.getsignal(ending) != signal.SIG_IGN
    }
    try:
        yield Trial(workspace, present, top)
    finally:
        with suppress(FileNotFoundError):
            remove(top)
        for ending, handler in handlers.items():
            signal.signal(ending, handler)
