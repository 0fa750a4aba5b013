"""Reads the environment, for the layers that may not."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from backtrail import os_path
from backtrail.service import wire
from backtrail.settings import Places

if sys.platform == "win32":
    from backtrail.platform.windows import startup

    variables: Mapping[bytes, bytes] = startup.environ
else:
    variables: Mapping[bytes, bytes] = os.environb

_FOR_GIT = re.compile(
    r"PATH|HOME|SYSTEMROOT|PROGRAMDATA|APPDATA|USERPROFILE|TEMP"
    r"|XDG_CONFIG_HOME|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM|COUNT|(KEY|VALUE)_\d+)"
)


def find_places(home: str | os.PathLike[str] | None = None) -> Places:
    user_home = Path(os.fsdecode(wire.user_home(variables)))
    return Places(
        home=Path(os_path.abspath(home or os.fsdecode(wire.state_home(variables)))),
        user_home=user_home,
        user_config=Path(os.environ.get("XDG_CONFIG_HOME") or user_home / ".config"),
        git_environment=tuple(sorted(v for v in os.environ.items() if _FOR_GIT.fullmatch(v[0]))),
    )


def service_allowed() -> bool:
    return wire.service_allowed(variables)
