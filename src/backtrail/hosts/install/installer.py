"""What `install`, `uninstall` and `doctor` ask of a host. A host plans; they do the writing."""

import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple

from backtrail.errors import RefusedError
from backtrail.settings import Places
from backtrail.text.causes.hosts import HostsCause

Contents = dict[Path, bytes | None]
"""What each file should hold. None is "absent"."""


def _interpreter() -> str:
    """One name for it, however it was started: a changed command voids a host's trust."""
    usual = Path(sys.executable).with_name("python3")
    return str(usual) if usual.exists() and usual.samefile(sys.executable) else sys.executable


class DesiredFiles(NamedTuple):
    files: Contents
    advice: tuple[str, ...] = ()
    """What the user has to do themselves."""


class Target(NamedTuple):
    """What an installed hook or plugin starts."""

    programs: list[str]
    """The interpreter, and its script if it has one."""
    home: str


@dataclass
class Installer:
    """Its methods raise RefusedError for a configuration that they cannot parse."""

    name: ClassVar[str]
    title: ClassVar[str]
    guests: ClassVar[Mapping[str, str]] = {}
    """The titles of other hosts that also load its configuration, by name."""

    places: Places
    environment: Mapping[str, str]
    python: str = field(default_factory=_interpreter)
    project_folders: list[Path] = field(default_factory=list)
    """Where the user may start it: a workspace's root, and the current folder."""

    @property
    def folder(self) -> Path:
        """The host's own, for this user."""
        raise NotImplementedError

    def path_from(self, variable: str, default: Path) -> Path:
        return Path(self.environment.get(variable) or default).absolute()

    def is_present(self) -> bool:
        """Whether the host is on this machine. It is never run to find out."""
        program = shutil.which(self.name, path=self.environment.get("PATH", ""))
        return self.folder.is_dir() or program is not None

    def install(self) -> DesiredFiles:
        """It is wired up when every file is already as this says."""
        raise NotImplementedError

    def uninstall(self) -> Contents:
        """By default, every file that `install` writes is wholly ours."""
        return dict.fromkeys(self.install().files)

    def problems(self) -> Iterator[str]:
        """Why it would not report although it is wired up."""
        return iter(())

    def notes(self) -> Iterator[str]:
        """What the user should know, although turns are recorded."""
        return iter(())

    def targets(self) -> Iterator[Target]:
        raise NotImplementedError

    def still_works(self, path: Path, last_turn: float) -> bool:
        """Whether turns are recorded although this file is not as `install` would write it."""
        return path.name == "SKILL.md" and path.exists()

    def switched_off_by(self, *variables: str) -> Iterator[str]:
        for name in variables:
            if is_on(self.environment.get(name)):
                yield HostsCause.VARIABLE(name=name, host=self.title)


def is_on(value: object) -> bool:
    """As hosts read an environment variable."""
    return str(value).strip().lower() in ("1", "true", "yes", "on")


def unusable(path: Path, cause: str) -> RefusedError:
    return RefusedError(HostsCause.UNUSABLE(path=str(path), cause=cause))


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
        raise unusable(path, HostsCause.NOT_UTF8(offset=error.start)) from error
