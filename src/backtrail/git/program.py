"""Runs git so that it cannot prompt, fetch, hang, or start a program that a repository names."""

import os
from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any

from backtrail.errors import BacktrailError
from backtrail.platform.programs import program_on
from backtrail.settings import Places
from backtrail.text.causes.git import GitCause
from backtrail.text.message import Message

READ_SECONDS = 10
_WRITE_SECONDS = 600
_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
    # A partial clone fetches what it lacks. The second line stops that in a git without the first.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_TRACE2": "0",
    "GIT_TRACE2_EVENT": "0",
    "GIT_TRACE2_PERF": "0",
}
_OPTIONS = (
    "--no-pager",
    *("-c", f"core.hooksPath={os.devnull}"),
    # Before 2.36, any other value names a program.
    *("-c", "core.fsmonitor="),
    *("-c", "log.showSignature=false"),
)
WITHOUT_USER_CONFIG = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}


def as_input(names: Iterable[bytes], prefix: bytes = b"") -> bytes:
    """For `--stdin`: a line for each, sorted."""
    return b"".join(prefix + name + b"\n" for name in sorted(names) if name)


class GitError(BacktrailError):
    """Git is missing, gave up or did not answer in time."""

    @property
    def is_verdict(self) -> bool:
        """Whether git ran, and refused."""
        return isinstance(self.message, Message) and self.message.cause is GitCause.FAILED


class Git:
    """Git for one repository. Nothing is inherited but what `places` holds."""

    def __init__(self, top: bytes, folder: bytes, places: Places) -> None:
        self._top = top
        self._scratch = places.scratch
        self.environment = {
            "HOME": str(places.user_home),
            "XDG_CONFIG_HOME": str(places.user_config),
            **{name: value for name, value in places.git_environment if value or "GIT" in name},
            **_ENVIRONMENT,
            # Named outright, git neither looks in the folders above nor minds who owns this one.
            "GIT_DIR": os.fsdecode(folder),
            "GIT_WORK_TREE": os.fsdecode(top),
        }

    def run(self, *arguments: str | bytes, input: bytes = b"", absent: int | None = None) -> bytes:
        """Its output. `absent` is the exit code that means "there is none", and gives b""."""
        return self._run(arguments, absent, READ_SECONDS, input=input)

    def _run(
        self, arguments: Sequence[str | bytes], absent: int | None, seconds: float, **how: Any
    ) -> bytes:
        import subprocess

        try:
            done = subprocess.run(
                [program_on(self.environment.get("PATH", ""), "git"), *_OPTIONS, *arguments],
                capture_output=True,
                cwd=self._top,
                env=self.environment,
                timeout=seconds,
                **how,
            )
        except subprocess.TimeoutExpired:
            raise GitError(GitCause.TIMED_OUT(seconds=seconds)) from None
        except OSError as error:
            # Windows names no file.
            if isinstance(error, FileNotFoundError) and error.filename in ("git", None):
                raise GitError(GitCause.MISSING()) from error
            raise GitError(GitCause.FAILED(said=error.strerror)) from error
        if done.returncode == absent:
            return b""
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise GitError(GitCause.FAILED(said=said.removeprefix("fatal: ")))
        output: bytes = done.stdout
        return output

    def changed(self, **variables: str | None) -> "Git":
        """The same, with these variables set or, for None, unset."""
        other = copy(self)
        merged = self.environment | variables
        other.environment = {name: value for name, value in merged.items() if value is not None}
        return other

    def write(
        self, *arguments: str | bytes, input: bytes = b"", absent: int | None = None
    ) -> bytes:
        """Git finishes even if this process is killed, so it leaves no lock and no half input."""
        import tempfile

        with tempfile.TemporaryFile(dir=self._scratch) as file:
            file.write(input)
            file.seek(0)
            return self._run(arguments, absent, _WRITE_SECONDS, stdin=file, start_new_session=True)

    def text(self, *arguments: str | bytes, absent: int | None = None) -> str:
        return os.fsdecode(self.run(*arguments, absent=absent)).removesuffix("\n")
