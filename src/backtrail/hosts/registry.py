"""The hosts. Each has a module of its name with an `INSTALLER`, and a `DIALECT` or a `HOST`."""

import importlib
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING

from backtrail.errors import UsageError

if TYPE_CHECKING:
    from backtrail.hosts.dialect import Dialect
    from backtrail.hosts.shims.host import ShimHost
    from backtrail.hosts.wiring import Installer

NAMES = ("claude", "codex", "gemini", "opencode", "pi", "dsh")


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"backtrail.hosts.{name}")


def installer(name: str) -> "Installer":
    found: Installer = _module(name).INSTALLER
    return found


@cache
def shim_host(name: str) -> "ShimHost":
    found: ShimHost = _module(name).HOST
    return found


@cache
def dialect(name: str) -> "type[Dialect]":
    found: type[Dialect] | None = getattr(_module(name), "DIALECT", None) if name in NAMES else None
    if found is None:
        raise UsageError(f"No host with hooks is called {name!r}.")
    return found
