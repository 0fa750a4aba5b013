"""pi's tools, and where it compacts."""

import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from backtrail import os_path
from backtrail.hosts.plugins.adapter import PluginAdapter
from backtrail.hosts.plugins.protocol import UsageReport
from backtrail.memory.model import Abilities

_RESERVED_TOKENS = 16_384


def _path(given: Mapping[str, Any]) -> list[str]:
    path = given.get("path")
    if not isinstance(path, str):
        return []
    if path.startswith("file://"):
        return [re.sub(r"^/(?=\w:/)", "", unquote(urlsplit(path).path))]
    return [os_path.expanduser(path) if path.startswith(("~/", "~" + os.sep)) else path]


def _compacts_at(usage: UsageReport) -> float:
    settings = usage.compaction | usage.compaction.get("modelOverrides", {}).get(usage.model, {})
    reserved: int = settings.get("reserveTokens", _RESERVED_TOKENS)
    return usage.window - reserved if settings.get("enabled", True) else usage.window


ADAPTER = PluginAdapter(
    name="pi",
    abilities=Abilities(can_compact=True),
    # The calls that `codemode` makes are reported one by one.
    harmless=frozenset({"read", "grep", "find", "ls", "tool_search", "codemode"}),
    edits={"edit": _path, "write": _path},
    compacts_at=_compacts_at,
)
