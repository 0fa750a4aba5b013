"""Doors to other workspaces, opened when they are first needed."""

import threading
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from backtrail import os_path
from backtrail.door import Call, Door
from backtrail.engine import Engine
from backtrail.errors import BacktrailError, explained
from backtrail.operations import RecorderOperations, RewinderOperations
from backtrail.platform.identity import folder_identity
from backtrail.service import client
from backtrail.service.environment import service_allowed
from backtrail.settings import Places

_MOST_OPEN = 16
_waiting: set[int] = set()


def is_any_waiting() -> bool:
    """Whether a thread of this process is in a call to another workspace."""
    return bool(_waiting)


class Peers:
    def __init__(self, root: Path, places: Places, own: Door) -> None:
        self.own_root = os_path.to_text(root)
        self._places = places
        self._engine = own if isinstance(own, Engine) else None
        self._doors: dict[str, tuple[str | None, Door]] = {}
        """By root, each with the identity that the folder had."""
        self._lock = threading.Lock()

    def recorder(self, root: str) -> RecorderOperations:
        return RecorderOperations(partial(self._call, root))

    def rewinder(self, root: str) -> RewinderOperations:
        return RewinderOperations(partial(self._call, root))

    def _call(self, root: str, call: Call) -> Any:
        with self._engine.unlocked() if self._engine else nullcontext():
            _waiting.add(thread := threading.get_ident())
            try:
                with self._lock, explained():
                    door = self._door(root)
                return door.call(call)
            finally:
                _waiting.discard(thread)

    def _door(self, root: str) -> Door:
        identity = None
        with suppress(OSError):
            identity = folder_identity(os_path.to_bytes(root))
        known, door = self._doors.pop(root, (None, None))
        if door is None or known != identity:
            if door:
                door.close()
            door = self._open(Path(root))
        self._doors[root] = identity, door
        if len(self._doors) > _MOST_OPEN:
            self._doors.pop(next(iter(self._doors)))[1].close()
        return door

    def _open(self, root: Path) -> Door:
        engine = self._engine
        places = engine.places if engine else self._places
        may_serve = engine is None or (engine.is_resident and service_allowed())
        if may_serve and (channel := client.reach(root, places)):
            return client.Remote(root, places, channel)
        return Engine(root, places)

    def close(self) -> None:
        while self._doors:
            with suppress(BacktrailError):
                self._doors.popitem()[1][1].close()
