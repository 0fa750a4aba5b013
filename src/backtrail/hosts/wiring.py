"""What `install`, `uninstall` and `doctor` ask of a host. A host plans; they do the writing."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from backtrail.settings import Places


@dataclass(frozen=True)
class Setup:
    places: Places
    environment: Mapping[str, str]
    python: str = sys.executable


class Wiring(NamedTuple):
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

    def install(self, setup: Setup) -> Wiring:
        """It is wired up when every file is already as this says."""

    def uninstall(self, setup: Setup) -> Wiring: ...

    def problems(self, setup: Setup) -> list[str]:
        """Why it would not report although it is wired up."""
