"""The hosts. Each has a module of its name with an `INSTALLER`, and a `DIALECT` if it has hooks."""

import importlib
from functools import cache

from backtrail.errors import UsageError
from backtrail.hosts.dialect import Dialect
from backtrail.hosts.wiring import Installer

NAMES = ("claude", "codex", "gemini", "opencode", "pi", "dsh")


def installer(name: str) -> Installer:
    found: Installer = importlib.import_module(f"backtrail.hosts.{name}").INSTALLER
    return found


@cache
def dialect(name: str) -> type[Dialect]:
    module = importlib.import_module(f"backtrail.hosts.{name}") if name in NAMES else None
    found: type[Dialect] | None = getattr(module, "DIALECT", None)
    if found is None:
        raise UsageError(f"No host with hooks is called {name!r}.")
    return found
