"""Holds the data that has no copy while steps run, and copies what is then destroyed."""

import math
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress

from backtrail.capture.data import DataCopier
from backtrail.errors import BacktrailError, explained
from backtrail.platform.folders import FileHandle
from backtrail.platform.holding import Holder
from backtrail.platform.stamps import read_stamp
from backtrail.settings import Settings
from backtrail.store.contents import WHOLE_BYTES, Put, put_chunks
from backtrail.store.copies import DataFile
from backtrail.store.fingerprints import identity_at, identity_of, status_of
from backtrail.store.nodes import Kind, Node
from backtrail.store.objects import Objects
from backtrail.store.writer import Writer
from backtrail.text.causes.capture import CaptureCause

MANY_FILES = 2_000
"""Holding more takes long enough to be worth starting early."""


class HeldData:
    """Holds what has no copy: all such data in the latest snapshot, and what steps name."""

    def __init__(
        self, holder: Holder, copier: DataCopier, objects: Objects, settings: Callable[[], Settings]
    ) -> None:
        self._settings = settings
        self._holder = holder
        self._copier = copier
        self._objects = objects
        self._turns = threading.Lock()
        """Keeps callers apart from the thread that holds ahead."""
        self._keys: set[bytes] = set()
        self._named: set[bytes] | None = None
        """None unless all that can be held is."""
        self.has_refused = False

    @property
    def is_slow_to_repeat(self) -> bool:
        return self._turns.locked() or len(self._keys) > MANY_FILES

    @property
    def is_idle(self) -> bool:
        return self._named is None and not self._keys and not self._turns.locked()

    def __contains__(self, file: DataFile) -> bool:
        return _key(file) in self._keys

    def hold(self, named: list[DataFile], until: float) -> None:
        """What is not held by the time `until` is left for the next call."""
        patience = min(max(0, until - time.time()), threading.TIMEOUT_MAX)
        if not self._turns.acquire(timeout=patience):
            return
        try:
            changed, self._copier.changed = self._copier.changed, []
            if (
                changed is None
                or self._named != set(map(_key, named))
                or any(
                    identity_of(n) in self._keys or not self._copier.copies.has(n) for n in changed
                )
            ):
                self._hold(self._copier.files.uncopied(), named, until)
        finally:
            self._turns.release()

    def hold_ahead(self, uncopied: Callable[[], list[DataFile]]) -> None:
        """Spares the next shell step the wait. `uncopied` is called on another thread."""

        def run() -> None:
            try:
                # Whatever fails here fails again before the step, which has someone to tell.
                with suppress(BacktrailError), explained():
                    self._hold(uncopied(), [], math.inf)
            finally:
                self._turns.release()

        self._turns.acquire()
        self._copier.changed = []
        threading.Thread(target=run, daemon=True).start()

    def _hold(self, files: list[DataFile], named: list[DataFile], until: float) -> None:
        self._named = None
        largest_first = sorted(files + named, key=lambda file: -file.node.size)
        wanted = {_key(file): file.path for file in largest_first}
        refused = self._holder.hold(wanted, until)
        self._keys, self.has_refused = wanted.keys() - refused, bool(refused)
        if time.time() < until:
            self._named = set(map(_key, named))

    def release(self) -> None:
        with self._turns:
            self._keys, self._named, self._copier.changed = set(), None, None
            self._holder.hold({})

    def room(self) -> int:
        """How many more bytes may be rescued."""
        taken = self._copier.copies.rescued_bytes()
        free = shutil.disk_usage(self._objects.database.home).free
        share = int((free + taken) * self._settings().rescue_disk_percent / 100)
        return min(share - taken, self._objects.room())

    def rescue(self, destroyed: list[tuple[DataFile, bool]]) -> None:
        """Copy each file from its hold, or note why not. The flag says that it is still there."""
        room, saved, lost = self.room(), [], []
        names = Counter(_key(file) for file, _ in destroyed)
        with self._turns, closing(Writer(self._objects)) as writer:
            try:
                with explained():
                    for file, in_place in sorted(destroyed, key=lambda pair: pair[0].node.size):
                        outcome = self._read(file, in_place, names[_key(file)], room, writer)
                        if isinstance(outcome, Node):
                            saved.append((file, outcome))
                            room -= file.node.size
                        else:
                            lost.append((file, outcome))
                    writer.flush()
            except BacktrailError as error:
                # The step must still go on record, and say what it destroyed.
                cause = CaptureCause.RESCUE_FAILED(error=error.message)
                saved, lost = [], [(file, cause) for file, _ in destroyed]
        with self._objects.database.transaction(durable=bool(saved)):
            self._copier.keep(saved, rescued=True)
            self._copier.copies.note_lost(lost)

    def _read(
        self, file: DataFile, in_place: bool, names_gone: int, room: int, writer: Writer
    ) -> Node | str:
        if held := self._holder.open(_key(file)):
            with held[0] as handle:
                if held[1] or _is_intact(handle, file):
                    if file.node.size > room:
                        return CaptureCause.NO_ROOM_TO_RESCUE()
                    previous = self._copier.copies.latest_at(file.path)
                    node = _read_whole(handle, file.node, names_gone, writer.put_after(previous))
                    if held[1] or _is_intact(handle, file):
                        return node
        elif not in_place:
            return CaptureCause.DELETED_UNHELD()
        if self._copier.is_within_budget(file):
            return CaptureCause.OVERWRITTEN_UNCOPIED()
        return CaptureCause.OVERWRITTEN_OVER_BUDGET()


def _key(file: DataFile) -> bytes:
    return identity_of(file.node) or b""


def _is_intact(handle: FileHandle, file: DataFile) -> bool:
    return identity_at(read_stamp(handle.own_stamp())) == _key(file)


def _read_whole(handle: FileHandle, data: Node, names_gone: int, put: Put) -> Node:
    if data.size > WHOLE_BYTES:
        digest, size = put_chunks(handle.stream(), put)
    else:
        content = handle.read(data.size)
        digest, size = put(content), len(content)
    stamp, attributes = handle.inspect()
    names = names_gone + read_stamp(stamp).links
    links = (status_of(data)[0], names) if names > 1 else None
    return Node(Kind.FILE, data.mode, size, digest, attributes=attributes, links=links)
