"""Runs git so that it cannot prompt, fetch, hang, or start a program that a repository names."""

import os
from collections.abc import Mapping

from backtrail.errors import BacktrailError
from backtrail.settings import Places
from backtrail.text.causes.git import GitCause

READ_SECONDS = 10
_ENVIRONMENT = {
    "LC_ALL": "C",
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
WITHOUT_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class GitError(BacktrailError):
    """Git is missing, gave up or did not answer in time."""


class Git:
    """Git for one repository. Nothing is inherited but what `places` holds."""

    def __init__(self, top: bytes, folder: bytes, places: Places) -> None:
        self._top = top
        self.environment = {
            "HOME": str(places.user_home),
            "XDG_CONFIG_HOME": str(places.user_config),
            **{name: value for name, value in places.git_environment if value or "GIT" in name},
            **_ENVIRONMENT,
            # Named outright, git neither looks in the folders above nor minds who owns this one.
            "GIT_DIR": os.fsdecode(folder),
            "GIT_WORK_TREE": os.fsdecode(top),
        }

    def run(
        self,
        *arguments: str | bytes,
        input: bytes = b"",
        absent: int | None = None,
        environment: Mapping[str, str] | None = None,
        seconds: float = 0,
    ) -> bytes:
        """Its output. `absent` is the exit code that means "there is none", and gives b""."""
        import subprocess

        seconds = seconds or READ_SECONDS
        try:
            done = subprocess.run(
                ["git", *_OPTIONS, *arguments],
                input=input,
                capture_output=True,
                cwd=self._top,
                env={**self.environment, **(environment or {})},
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            raise GitError(GitCause.TIMED_OUT(seconds=seconds)) from None
        except OSError as error:
            if error.filename == "git":
                raise GitError(GitCause.MISSING()) from error
            raise GitError(GitCause.FAILED(said=error.strerror)) from error
        if done.returncode == absent:
            return b""
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise GitError(GitCause.FAILED(said=said.removeprefix("fatal: ")))
        return done.stdout

    def text(self, *arguments: str | bytes, absent: int | None = None) -> str:
        return os.fsdecode(self.run(*arguments, absent=absent)).removesuffix("\n")
