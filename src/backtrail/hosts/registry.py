"""The hosts. Each has a module of its name with an `INSTALLER`, and a `DIALECT` if it has hooks."""

import importlib

from backtrail.hosts.wiring import Installer

NAMES = ("claude", "codex", "gemini", "opencode", "pi", "dsh")


def installer(name: str) -> Installer:
    found: Installer = importlib.import_module(f"backtrail.hosts.{name}").INSTALLER
    return found
