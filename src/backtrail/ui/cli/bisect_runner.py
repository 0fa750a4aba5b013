"""Runs the user's command on recorded states, in a scratch copy of the workspace."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from subprocess import SubprocessError
from typing import NamedTuple

from backtrail import os_path
from backtrail.api import Workspace
from backtrail.errors import RefusedError
from backtrail.history.bisect.dependencies import Relocation
from backtrail.history.bisect.sandbox import Sandbox
from backtrail.history.reader import Reader
from backtrail.platform.files import remove_tree, touch
from backtrail.platform.isolation import Isolation, isolate
from backtrail.platform.process_groups import endings_as_interrupts, run_group
from backtrail.service.environment import variables
from backtrail.text.catalogue import _
from backtrail.text.causes.history import HistoryCause

_UNTESTABLE = 125
_TAIL_BYTES = 8_000
_LIBRARY = re.compile(rb"\.(dylib|so[.\d]*)$")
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


class Runner:
    def __init__(self, workspace: Workspace, present: bytes, top: bytes, unconfined: bool) -> None:
        root, self._top = os_path.to_bytes(workspace.root), top
        scratch = os_path.join(top, os_path.basename(root))
        os.makedirs(scratch)
        isolation = Isolation(root) if unconfined else isolate(root, scratch)
        if isolation is None:
            raise RefusedError(HistoryCause.NO_ISOLATION())
        self._isolation, self._relocation = isolation, Relocation(isolation, scratch)
        home = os_path.realpath(os_path.to_bytes(workspace.places.home))
        self.sandbox = Sandbox(Reader(workspace.lookups), self._relocation, present, home)
        # Compiled programs may spell out the paths of the libraries that they load.
        found = self.sandbox.dependencies
        readable = found.shared.union(filter(_LIBRARY.search, found.items))
        isolation.readable = [os_path.join(root, path) for path in sorted(readable)]

    def run(self, root: bytes, command: Sequence[str], cwd: str, timeout: float | None) -> Run:
        # The collector takes a scratch folder that looks old for a leftover.
        touch(self._top)
        self.sandbox.set(root)
        isolation, relocation = self._isolation, self._relocation
        folder = relocation.text(os.fsencode(cwd))
        if not os_path.isdir(folder):
            return Run(_UNTESTABLE, _("The current folder did not exist then."))

        with tempfile.TemporaryFile(dir=self._top) as output:
            words = isolation.wrap([relocation.text(os.fsencode(word)) for word in command])
            environment = self._environment() | {b"PWD": folder}
            try:
                status = run_group(words, folder, environment, output, timeout, isolation.enter)
            except SubprocessError:
                raise RefusedError(HistoryCause.NO_ISOLATION()) from None
            except OSError as error:
                text = _("Cannot run {command}: {cause}.")
                return Run(127, text.format(command=command[0], cause=error.strerror))
            if not os_path.isdir(self._top):
                raise RefusedError(HistoryCause.COPY_REMOVED())
            output.seek(max(output.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            tail = output.read().replace(relocation.scratch, relocation.workspace)
            return Run(status, tail.decode(errors="surrogateescape"))

    def _environment(self) -> dict[bytes, bytes]:
        scratch = self._relocation.scratch
        environment = {
            name: self._relocation.text(value)
            for name, value in variables.items()
            if name not in _REPOSITORY_VARIABLES
        }
        environment[b"GIT_CEILING_DIRECTORIES"] = self._top
        temporary = os_path.realpath(tempfile.gettempdirb())
        if not self._relocation.mounted and self._relocation.workspace.startswith(temporary + b"/"):
            # Nothing can be added directly to a folder above the workspace.
            environment[b"TMPDIR"] = self._top
        is_python = any(os_path.exists(os_path.join(scratch, name)) for name in _PYTHON_PROJECT)
        if is_python and not self._relocation.mounted:
            # An environment that lives elsewhere may have the workspace installed as editable.
            folders = [environment.get(b"PYTHONPATH"), scratch + b"/src", scratch]
            environment[b"PYTHONPATH"] = os.fsencode(os.pathsep).join(filter(None, folders))
        return environment


@contextmanager
def open_runner(workspace: Workspace, present: bytes, unconfined: bool = False) -> Iterator[Runner]:
    """The copy holds private files, so it is removed however the command line ends."""
    scratch = Path(os_path.realpath(workspace.places.scratch))
    parent = None if scratch.is_relative_to(workspace.root) else scratch
    top = os.fsencode(os_path.realpath(tempfile.mkdtemp(prefix="bisect-", dir=parent)))
    with endings_as_interrupts():
        try:
            yield Runner(workspace, present, top, unconfined)
        finally:
            remove_tree(Path(os.fsdecode(top)))
