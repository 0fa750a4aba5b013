"""Holds files in this process or in others, which outlive the caller and add descriptors.

Such a process exits once it holds nothing, or when nobody has asked for an hour.
"""

import marshal
import math
import os
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence, Sized
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar, cast

from backtrail.platform import sockets
from backtrail.platform.folders import FileHandle
from backtrail.platform.posix.open_files import OpenFiles, system_limit

assert sys.platform != "win32"

T = TypeVar("T")

_SURVEY, _HOLD, _OPEN = b"S", b"H", b"O"
_FEWEST_PROCESSES = 16
_DESCRIPTORS_PER_PROCESS = 300
"""The more files a process can hold, the more processes are worth their memory."""
_FEW_FILES = 2_000
_ANSWER_SECONDS = 30
_LOOK_AROUND_SECONDS = 3
_ABANDONED_AFTER = 4 * 3600
"""As long as a service waits for a step by default. Nobody asks for anything during one."""


class Holder:
    """Callers keep each other out."""

    def __init__(self, root: bytes, scratch: bytes, address: bytes, *, lasts: bool) -> None:
        """`lasts` says that this process will live until the files are needed."""
        self._here = OpenFiles(root, scratch) if lasts else None
        self._process = partial(_HoldingProcess, root, scratch)
        self._address = address
        self._uses_others = True
        """At first there may be some that a killed process has left."""
        self._readable: list[OpenFiles | _HoldingProcess] = []

    def _places(self, with_others: bool) -> list["OpenFiles | _HoldingProcess"]:
        folder, prefix = os.path.split(self._address + b"-")
        names = os.listdir(folder) if with_others else []
        others = [os.path.join(folder, name) for name in names if name.startswith(prefix)]
        return [*filter(None, [self._here]), *map(self._process, others)]

    def hold(self, files: Mapping[bytes, bytes], until: float = math.inf) -> set[bytes]:
        """Hold just these: paths by a key of the caller's, the most wanted first.

        Returns the keys of those that could not be held by the time `until`. Holding nothing
        releases everything.
        """
        # Other programs must still be able to open files.
        most = system_limit() // 2 if len(files) > _FEW_FILES else len(files)
        waiting, refused = dict(islice(files.items(), most)), set(islice(files, most, None))
        shares, self._readable = [], []
        for place in self._places(self._uses_others):
            held, room = place.survey(len(files)) if files else ([], 0)
            shares.append((place, {key: waiting.pop(key) for key in held if key in waiting}, room))
        queue = deque(waiting.items())
        for place, share, room in chain(shares, self._more_places(queue, until)):
            wanted = min(len(queue), room - len(share)) if time.time() < until else 0
            share.update([queue.popleft() for _ in range(wanted)])
            refused.update(place.hold(share))
        self._uses_others = not self._here or (self._uses_others and bool(files))
        return refused.union(key for key, _ in queue)

    def _more_places(
        self, waiting: Sized, until: float
    ) -> Iterator[tuple["_HoldingProcess", dict[bytes, bytes], int]]:
        number, most = 0, _FEWEST_PROCESSES
        while len(waiting) and number < most and time.time() < until:
            address, number = b"%s-%d.hold" % (self._address, number), number + 1
            if (process := self._process(address)).start():
                self._uses_others = True
                room = process.survey()[1]
                most = max(most, room // _DESCRIPTORS_PER_PROCESS)
                yield process, {}, room

    def open(self, key: bytes) -> tuple[FileHandle, bool] | None:
        """A handle for the caller to close, and whether it is a clone. None if it is not held."""
        return self.open_all([key]).get(key)

    def open_all(self, keys: Sequence[bytes]) -> dict[bytes, tuple[FileHandle, bool]]:
        """As `open`, for a few dozen keys with one question to each process."""
        found: dict[bytes, tuple[FileHandle, bool]] = {}
        places = self._readable = self._readable or self._places(with_others=True)
        for place in list(places):
            missing = [key for key in keys if key not in found]
            if missing and (held := place.open_all(missing)):
                found |= held
                # The next files are likely to be there too.
                places.insert(0, places.pop(places.index(place)))
        return found


class _HoldingProcess:
    def __init__(self, root: bytes, scratch: bytes, address: bytes) -> None:
        self._arguments = (root, scratch, address)
        self._address = address

    def _ask(self, kind: bytes, question: Any, otherwise: T) -> T:
        if channel := sockets.connect(self._address, _ANSWER_SECONDS):
            with closing(channel), suppress(OSError, EOFError):
                channel.send(kind, marshal.dumps(question))
                return cast(T, marshal.loads(channel.receive()[1]))
        return otherwise

    def survey(self, _wanted: int = 0) -> tuple[list[bytes], int]:
        return self._ask(_SURVEY, None, ([], 0))

    def hold(self, files: dict[bytes, bytes]) -> list[bytes]:
        return self._ask(_HOLD, files, list(files))

    def start(self) -> bool:
        """False if it is running already, or cannot be started."""
        if channel := sockets.connect(self._address):
            channel.close()
            return False
        with suppress(FileNotFoundError):
            os.unlink(self._address)
        with suppress(OSError), closing(sockets.listen(self._address)) as listener:
            subprocess.run(
                [sys.executable, "-P", "-m", __name__, *self._arguments],
                stdin=listener.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
                check=False,
            )
            return True
        return False

    def open_all(self, keys: Sequence[bytes]) -> dict[bytes, tuple[FileHandle, bool]]:
        if channel := sockets.connect(self._address, _ANSWER_SECONDS):
            with closing(channel), suppress(OSError, EOFError):
                channel.send(_OPEN, marshal.dumps(list(keys)))
                if held := marshal.loads(channel.receive()[1]):
                    descriptors = socket.recv_fds(channel.socket, 1, len(held))[1]  # type: ignore[arg-type]
                    files = zip(held, map(FileHandle, descriptors), strict=False)
                    return {key: (file, is_clone) for (key, is_clone), file in files}
        return {}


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
            if kind == _SURVEY:
                channel.send(_SURVEY, marshal.dumps(files.survey()))
            elif kind == _HOLD:
                wanted = marshal.loads(payload)
                refused = files.hold(wanted)
                if not wanted:
                    os.unlink(address)
                channel.send(_HOLD, marshal.dumps(refused))
            else:
                _send_files(channel, connection, files.open_all(marshal.loads(payload)))


def _send_files(
    channel: sockets.Channel, connection: socket.socket, held: dict[bytes, tuple[FileHandle, bool]]
) -> None:
    with ExitStack() as stack:
        descriptors = [stack.enter_context(file).descriptor for file, _ in held.values()]
        channel.send(_OPEN, marshal.dumps([(key, is_clone) for key, (_, is_clone) in held.items()]))
        if descriptors:
            socket.send_fds(connection, [_OPEN], descriptors)


if __name__ == "__main__" and not os.fork():
    _serve(*map(os.fsencode, sys.argv[1:]))
