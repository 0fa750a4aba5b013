"""What `install`, `uninstall` and `doctor` ask of a host. A host plans; they do the writing."""

import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from backtrail.errors import RefusedError
from backtrail.settings import Places


def _interpreter() -> str:
    """One name for it, however it was started: a changed command voids a host's trust."""
    usual = Path(sys.executable).with_name("python3")
    return str(usual) if usual.exists() and usual.samefile(sys.executable) else sys.executable


@dataclass(frozen=True)
class Setup:
    places: Places
    environment: Mapping[str, str]
    python: str = field(default_factory=_interpreter)

    def folder(self, variable: str, default: Path) -> Path:
        """A host's folder, which an environment variable may move."""
        return Path(self.environment.get(variable) or default).absolute()

    def has_program(self, name: str) -> bool:
        return shutil.which(name, path=self.environment.get("PATH", "")) is not None


class DesiredFiles(NamedTuple):
    files: dict[Path, bytes | None]
    """What each file should hold. None is "absent"."""
    advice: tuple[str, ...] = ()
    """What the user has to do themselves."""


class Installer(Protocol):
    """Its methods raise RefusedError for a configuration that they cannot parse."""

    name: str
    title: str

    def is_present(self, setup: Setup) -> bool:
        """Whether the host is on this machine. It is never run to find out."""

    def install(self, setup: Setup) -> DesiredFiles:
        """It is wired up when every file is already as this says."""

    def uninstall(self, setup: Setup) -> DesiredFiles: ...

    def problems(self, setup: Setup) -> list[str]:
        """Why it would not report although it is wired up."""


def unusable(path: Path, cause: str) -> RefusedError:
    return RefusedError(
        f"Cannot use {path}: {cause.rstrip('.')}.", "Nothing was changed. Fix it, and try again."
    )


def read_bytes(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise unusable(path, error.strerror or str(error)) from error


def read_text(path: Path) -> str | None:
    """With its byte order mark and line ends as they are."""
    content = read_bytes(path)
    try:
        return None if content is None else content.decode()
    except UnicodeDecodeError as error:
        raise unusable(path, f"it is not UTF-8 text (at byte {error.start})") from error
