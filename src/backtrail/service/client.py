"""Reaches a workspace's service, and starts it when there is none."""

import os
import pickle
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from backtrail import os_path
from backtrail.door import Call, Progress
from backtrail.errors import ServiceError, explained
from backtrail.platform import daemons, sockets
from backtrail.platform.files import make_private_folder
from backtrail.platform.locks import FileLock
from backtrail.service import wire
from backtrail.settings import Places
from backtrail.text.causes.engine import EngineCause

START_SECONDS = 10
_STOP_SECONDS = 8
_ATTEMPTS = 4
_DAEMON = "backtrail.daemon"


def address_of(root: os_path.AnyPath, places: Places) -> bytes:
    return wire.address(os_path.to_bytes(places.home), os_path.to_bytes(root))


def pid_file(address: bytes) -> Path:
    return Path(os.fsdecode(address)).with_suffix(".pid")


def lifetime_lock(address: bytes) -> FileLock:
    """A service holds this for as long as it lives, and writes its process id there."""
    return FileLock(pid_file(address))


def reach(root: Path, places: Places) -> sockets.Channel | None:
    """None if no service can run here; the caller then does the work itself."""
    if not root.exists():
        return None
    address = address_of(root, places)
    if channel := sockets.connect(address):
        return channel
    with suppress(OSError, subprocess.SubprocessError):
        for folder in (places.home, places.run):
            make_private_folder(folder)
        # It returns once the socket is bound. -P keeps the project's modules from shadowing ours.
        command = [sys.executable, "-P", "-m", _DAEMON, str(places.home), str(root)]
        daemons.start(command, START_SECONDS + 2)
    return sockets.connect(address)


def stop(address: bytes, patience: float = _STOP_SECONDS) -> bool:
    """End the service at `address`, by force after `patience` seconds. False if there was none."""
    with closing(lifetime_lock(address)) as lock:
        if lock.try_acquire():
            return False
        if channel := sockets.connect(address, timeout=1):
            with closing(channel), suppress(OSError):
                channel.send(wire.STOP)
        deadline = time.monotonic() + patience
        while not lock.try_acquire():
            if time.monotonic() > deadline and (pid := lock.read_pid()):
                daemons.kill_if_running(pid, _DAEMON)
            if time.monotonic() > deadline + _STOP_SECONDS:
                # It runs with more rights than this process has.
                return False
            time.sleep(0.005)
        return True


def stop_all(places: Places) -> int:
    """End every workspace's service. Returns how many there were."""
    return sum(stop(os_path.to_bytes(pid.with_suffix(".sock"))) for pid in places.run.glob("*.pid"))


class Remote:
    """The engine's door, at the far end of a connection that stays open.

    Both ends are the same version, on a socket that only its owner can open, so requests
    are pickled.
    """

    def __init__(self, root: Path, places: Places, channel: sockets.Channel) -> None:
        self._root = root
        self._places = places
        self._channel: sockets.Channel | None = channel
        self._lock = threading.Lock()

    def call(self, call: Call, progress: Progress | None = None) -> Any:
        request = wire.request(pickle.dumps((call, progress is not None)))
        with self._lock:
            for _ in range(_ATTEMPTS):
                try:
                    kind, payload = self._exchange(request, progress)
                except BaseException:
                    # An answer may still be on its way, and must not meet the next request.
                    self.close()
                    raise
                if kind == wire.DONE:
                    return pickle.loads(payload)
                if kind == wire.FAILED:
                    raise pickle.loads(payload)
                self.close()
        from backtrail.engine import Engine

        # The service is a later version's, or a turn has deleted the project and must still end.
        with closing(Engine(self._root, self._places)) as engine:
            return engine.call(call, progress)

    def _exchange(self, request: bytes, progress: Progress | None) -> tuple[bytes, bytes]:
        with explained():
            self._channel = channel = self._channel or reach(self._root, self._places)
        if channel is None:
            return wire.DECLINED, b""
        try:
            channel.send(wire.CALL, request)
            while (frame := channel.receive())[0] == wire.PROGRESS:
                if progress:
                    progress(*pickle.loads(frame[1]))
        except ConnectionError:
            # A broken pipe or a reset means that the request was never read.
            return wire.DECLINED, b""
        except EOFError:
            raise ServiceError(EngineCause.NO_ANSWER(path=str(self._root))) from None
        return frame

    def close(self) -> None:
        if self._channel:
            self._channel.close()
            self._channel = None
