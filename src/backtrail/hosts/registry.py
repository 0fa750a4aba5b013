"""The hosts. Each has a folder of its name, with an `adapter`, `installer` and `reader`."""

import importlib
from collections.abc import Mapping
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING

from backtrail.errors import UsageError
from backtrail.settings import Places
from backtrail.text.catalogue import _

if TYPE_CHECKING:
    from backtrail.hosts.hooks.adapter import HookAdapter
    from backtrail.hosts.install.installer import Installer
    from backtrail.hosts.plugins.adapter import PluginAdapter
    from backtrail.hosts.readers.reader import TranscriptReader

NAMES = ("claude", "codex", "gemini", "copilot", "qwen", "opencode", "pi", "dsh")


def _module(name: str, part: str = "adapter") -> ModuleType:
    return importlib.import_module(f"backtrail.hosts.{name}.{part}")


def installer(name: str, places: Places, environment: Mapping[str, str]) -> "Installer":
    found: Installer = _module(name, "installer").INSTALLER(places, environment)
    return found


def reader(name: str) -> "type[TranscriptReader]":
    found: type[TranscriptReader] = _module(name, "reader").READER
    return found


@cache
def plugin_adapter(name: str) -> "PluginAdapter":
    found: PluginAdapter = _module(name).ADAPTER
    return found


@cache
def hook_adapter(name: str) -> "type[HookAdapter]":
    found: type[HookAdapter] | None = _module(name).ADAPTER if name in NAMES else None
    if not isinstance(found, type):
        raise UsageError(_("No host with hooks is called {name}.").format(name=repr(name)))
    return found
