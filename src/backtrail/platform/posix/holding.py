"""Holds files in this process or in others, which outlive the caller and add descriptors.

Such a process exits once it holds nothing, or when nobody has asked for an hour.
"""

import marshal
import os
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import closing, suppress

from backtrail.platform import sockets
from backtrail.platform.folders import FileHandle
from backtrail.platform.posix.open_files import OpenFiles

assert sys.platform != "win32"

_HOLD, _OPEN = b"H", b"O"
_FILE, _CLONE, _NOTHING = b"F", b"C", b"N"
_MOST_PROCESSES = 16
_ANSWER_SECONDS = 30
_LOOK_AROUND_SECONDS = 3
_ABANDONED_AFTER = 3600


class Holder:
    """Callers keep each other out."""

    def __init__(self, root: bytes, scratch: bytes, address: bytes, *, lasts: bool) -> None:
        """`lasts` says that this process will live until the files are needed."""
        self._here = OpenFiles(root, scratch) if lasts else None
        self._others = [
            _HoldingProcess(root, scratch, b"%s-%d.hold" % (address, number))
            for number in range(_MOST_PROCESSES)
        ]
        self._uses_others = not lasts

    def hold(self, files: Mapping[bytes, bytes]) -> set[bytes]:
        """Hold just these: paths by a key of the caller's, the most wanted first.

        Returns the keys of those that could not be held. Holding nothing releases everything.
        """
        refused, is_full = self._here.hold(files) if self._here else (set(files), bool(files))
        if is_full or self._uses_others:
            self._uses_others = bool(refused) or not self._here
            for process in self._others:
                files = {key: path for key, path in files.items() if key in refused}
                refused, is_full = process.hold(files, may_start=is_full)
        return refused

    def open(self, key: bytes) -> tuple[FileHandle, bool] | None:
        """A handle for the caller to close, and whether it is a clone. None if it is not held."""
        if self._here and (held := self._here.open(key)):
            return held
        return next(filter(None, (process.open(key) for process in self._others)), None)


class _HoldingProcess:
    def __init__(self, root: bytes, scratch: bytes, address: bytes) -> None:
        self._arguments = (root, scratch, address)
        self._address = address

    def hold(self, files: Mapping[bytes, bytes], may_start: bool) -> tuple[set[bytes], bool]:
        with suppress(OSError, EOFError):
            channel = sockets.connect(self._address, _ANSWER_SECONDS)
            if channel := channel or (self._start() if may_start else None):
                with closing(channel):
                    channel.send(_HOLD, marshal.dumps(dict(files)))
                    refused, is_full = marshal.loads(channel.receive()[1])
                    return refused, is_full
        return set(files), False

    def _start(self) -> sockets.Channel | None:
        with suppress(FileNotFoundError):
            os.unlink(self._address)
        with closing(sockets.listen(self._address)) as listener:
            subprocess.run(
                [sys.executable, "-P", "-m", __name__, *self._arguments],
                stdin=listener.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
                check=False,
            )
        return sockets.connect(self._address, _ANSWER_SECONDS)

    def open(self, key: bytes) -> tuple[FileHandle, bool] | None:
        if (channel := sockets.connect(self._address, _ANSWER_SECONDS)) is None:
            return None
        with closing(channel), suppress(OSError):
            channel.send(_OPEN, key)
            kind, descriptors, _, _ = socket.recv_fds(channel.socket, 1, 1)  # type: ignore[arg-type]
            if descriptors:
                return FileHandle(descriptors[0]), kind == _CLONE
        return None


def _serve(root: bytes, scratch: bytes, address: bytes) -> None:
    files, listener = OpenFiles(root, scratch), socket.socket(fileno=0)
    listener.settimeout(_LOOK_AROUND_SECONDS)
    idle = 0
    while idle < _ABANDONED_AFTER and os.path.exists(address):
        try:
            connection = listener.accept()[0]
        except TimeoutError:
            idle += _LOOK_AROUND_SECONDS
            continue
        idle = 0
        with closing(sockets.Channel(connection)) as channel, suppress(OSError, EOFError):
            kind, payload = channel.receive()
            if kind == _HOLD:
                wanted = marshal.loads(payload)
                refused = files.hold(wanted)
                if not wanted:
                    os.unlink(address)
                channel.send(_HOLD, marshal.dumps(refused))
            elif held := files.open(payload):
                with held[0] as file:
                    socket.send_fds(connection, [_CLONE if held[1] else _FILE], [file.descriptor])
            else:
                connection.send(_NOTHING)


if __name__ == "__main__" and not os.fork():
    _serve(*map(os.fsencode, sys.argv[1:]))
