"""Reads the environment, for the layers that may not."""

import os
from pathlib import Path

from backtrail.service import wire
from backtrail.settings import Places


def find_places(home: str | os.PathLike[str] | None = None) -> Places:
    user_home = Path(os.fsdecode(wire.user_home(os.environb)))
    return Places(
        home=Path(os.path.abspath(home or os.fsdecode(wire.state_home(os.environb)))),
        user_home=user_home,
        user_config=Path(os.environ.get("XDG_CONFIG_HOME") or user_home / ".config"),
    )


def service_allowed() -> bool:
    return wire.service_allowed(os.environb)
