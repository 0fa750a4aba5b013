"""Accepts connections and hands each request to its handler, until there is no reason to stay."""

import logging
import os
import pickle
import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from queue import SimpleQueue

import backtrail
from backtrail.engine import Engine
from backtrail.errors import BacktrailError
from backtrail.platform.daemons import ListeningSocket
from backtrail.platform.sockets import Channel
from backtrail.platform.stamps import inode_at, stamp_at
from backtrail.service import wire
from backtrail.service.background import BackgroundWork
from backtrail.service.idleness import Idleness
from backtrail.store.database import store_path

Handler = Callable[[Channel, bytes], None]
"""Serves one request, and ends it with a DONE, FAILED or DECLINED frame."""

_CHECK_SECONDS = 3
_DRAIN_SECONDS = 5
_VERSION = backtrail.__version__.encode()


def _is_not_later(version: bytes) -> bool:
    """Installations that share a store share the service of the latest among them."""
    theirs, ours = (re.match(rb"(\d+)\.(\d+)\.(\d+)", v) for v in (version, _VERSION))
    return bool(theirs and ours and [*map(int, theirs.groups())] <= [*map(int, ours.groups())])


def serve_call(engine: Engine, channel: Channel, payload: bytes) -> None:
    call, wants_progress = pickle.loads(payload)

    def progress(done: int, total: int) -> None:
        # A client that has gone must not cost the snapshot.
        with suppress(OSError):
            channel.send(wire.PROGRESS, pickle.dumps((done, total)))

    try:
        result = engine.call(call, progress if wants_progress else None)
    except Exception as error:
        if not isinstance(error, BacktrailError):
            logging.exception("%s failed", call.operation)
            # Another library's exception may not survive pickling.
            error = error if type(error).__module__ == "builtins" else RuntimeError(repr(error))
        channel.send(wire.FAILED, pickle.dumps(error))
    else:
        channel.send(wire.DONE, pickle.dumps(result))


class Server:
    def __init__(
        self,
        listener: ListeningSocket,
        engine: Engine,
        handlers: Mapping[bytes, Handler],
        background: BackgroundWork,
        idleness: Idleness,
    ) -> None:
        self._listener = listener
        self._engine = engine
        self._handlers = handlers
        self._background = background
        self._idleness = idleness
        self._store = bytes(store_path(engine.places.home))
        self._started_with = self._identities()
        self._leaving = False
        self._requests: set[Channel] = set()
        self._accepted: SimpleQueue[Channel] = SimpleQueue()
        self._spare_threads = threading.Semaphore(0)

    def _identities(self) -> tuple[bytes, int]:
        return stamp_at(os.fsencode(backtrail.__file__)), inode_at(self._store)

    def _is_outdated(self) -> bool:
        """Whether the package, the store, the socket or the workspace has been replaced."""
        is_same = self._identities() == self._started_with
        return not (is_same and self._listener.is_reachable() and self._engine.is_in_place())

    def leave(self) -> None:
        if not self._leaving:
            self._leaving = True
            self._listener.withdraw()

    def run(self) -> None:
        while not self._leaving:
            if channel := self._listener.accept(_CHECK_SECONDS):
                self._accepted.put(channel)
                if not self._spare_threads.acquire(blocking=False):
                    threading.Thread(target=self._work, daemon=True).start()
            elif self._is_outdated() or (not self._requests and self._idleness.should_exit()):
                self.leave()
        self._listener.close()
        deadline = time.monotonic() + _DRAIN_SECONDS
        while self._requests and time.monotonic() < deadline:
            time.sleep(0.005)
        self._engine.close()

    def _work(self) -> None:
        """A thread stays for the next connection, since a new one starts with cold memory."""
        while True:
            self._converse(self._accepted.get())
            self._spare_threads.release()

    def _converse(self, channel: Channel) -> None:
        with closing(channel), suppress(EOFError, OSError):
            while True:
                kind, payload = channel.receive()
                self._requests.add(channel)
                try:
                    self._serve(channel, kind, payload)
                finally:
                    self._requests.discard(channel)

    def _serve(self, channel: Channel, kind: bytes, payload: bytes) -> None:
        sender, body = wire.sender_and_body(payload)
        version, *variables = sender.split(wire.FIELD_END)
        is_earlier = version != _VERSION and _is_not_later(version)
        if kind == wire.STOP or not (version == _VERSION or is_earlier) or self._is_outdated():
            self.leave()
        # An earlier version could not unpickle the answer to a call.
        if self._leaving or kind not in self._handlers or (is_earlier and kind == wire.CALL):
            channel.send(wire.DECLINED)
            return
        self._background.note_request()
        if variables:
            pairs = (os.fsdecode(variable).partition("=") for variable in variables)
            self._engine.add_git_environment({name: value for name, _, value in pairs})
        self._handlers[kind](channel, body)
        self._background.note_request()
