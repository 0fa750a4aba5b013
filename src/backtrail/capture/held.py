"""Holds the data that has no copy while steps run, and copies what is then destroyed."""

import math
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress

from backtrail.capture.data import DataCopier
from backtrail.errors import BacktrailError, explained
from backtrail.platform.folders import FileHandle
from backtrail.platform.holding import Holder
from backtrail.platform.stamps import read_stamp
from backtrail.settings import Settings
from backtrail.store.contents import WHOLE_BYTES, Put, put_chunks
from backtrail.store.copies import DataFile
from backtrail.store.deltas import SMALLEST_FILE
from backtrail.store.fingerprints import identity_at, identity_of, is_data, status_of
from backtrail.store.nodes import Kind, Node
from backtrail.store.objects import Objects
from backtrail.store.writer import Writer
from backtrail.text.causes.capture import CaptureCause

_Held = tuple[FileHandle, bool]
"""The flag says that it is a clone."""
_OPENED_AT_ONCE = 48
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
        self._lock = threading.Lock()
        """Keeps callers apart from the thread that holds ahead."""
        self._keys: set[bytes] = set()
        self._named: set[bytes] | None = None
        """None unless all that can be held is."""
        self.has_refused = False

    @property
    def is_slow_to_repeat(self) -> bool:
        return self._lock.locked() or len(self._keys) > MANY_FILES

    @property
    def is_idle(self) -> bool:
        return self._named is None and not self._keys and not self._lock.locked()

    def __contains__(self, file: DataFile) -> bool:
        return _key(file) in self._keys

    def hold(self, named: list[DataFile], until: float) -> None:
        """What is not held by the time `until` is left for the next call."""
        patience = min(max(0, until - time.time()), threading.TIMEOUT_MAX)
        if not self._lock.acquire(timeout=patience):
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
            self._lock.release()

    def hold_ahead(self, uncopied: Callable[[], list[DataFile]]) -> None:
        """Spares the next shell step the wait. `uncopied` is called on another thread."""

        def run() -> None:
            try:
                # Whatever fails here fails again before the step, which has someone to tell.
                with suppress(BacktrailError), explained():
                    self._hold(uncopied(), [], math.inf)
            finally:
                self._lock.release()

        self._lock.acquire()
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

    def release(self, *, wait: bool = False) -> None:
        """Without `wait`, it does nothing while files are being held ahead."""
        if self._lock.acquire(blocking=wait):
            try:
                self._keys, self._named, self._copier.changed = set(), None, None
                self._holder.hold({})
            finally:
                self._lock.release()

    def room(self) -> int:
        """How many more bytes may be rescued."""
        taken = self._copier.copies.rescued_bytes()
        free = shutil.disk_usage(self._objects.database.home).free
        share = int((free + taken) * self._settings().rescue_disk_percent / 100)
        return min(share - taken, self._objects.room())

    def rescue(self, destroyed: Mapping[DataFile, Node | None]) -> None:
        """Copy each file from its hold, or note why not. Each comes with what took its place."""
        room, saved, lost = self.room(), [], []
        names = Counter(_key(file) for file in destroyed)
        with self._lock, closing(Writer(self._objects)) as writer:
            try:
                with explained():
                    for file, held in self._opened(sorted(destroyed, key=lambda f: -f.node.size)):
                        outcome = None
                        if held and _is_intact(held, file, destroyed[file]):
                            outcome = self._read(file, held, names[_key(file)], room, writer)
                        if isinstance(outcome, Node):
                            saved.append((file, outcome))
                            room -= file.node.size
                        else:
                            why = outcome or self._why_lost(file, destroyed[file], bool(held))
                            lost.append((file, why))
                    writer.flush()
            except BacktrailError as error:
                # The step must still go on record, and say what it destroyed.
                cause = CaptureCause.RESCUE_FAILED(error=error.message)
                saved, lost = [], [(file, cause) for file in destroyed]
        with self._objects.database.transaction(durable=bool(saved)):
            self._copier.keep(saved, rescued=True)
            self._copier.copies.note_lost(lost)

    def _opened(self, files: list[DataFile]) -> Iterator[tuple[DataFile, _Held | None]]:
        """From the last to the first."""
        while files:
            # Two names of one file would share a position in it.
            batch: dict[bytes, DataFile] = {}
            while files and len(batch) < _OPENED_AT_ONCE and _key(files[-1]) not in batch:
                file = files.pop()
                batch[_key(file)] = file
            with ExitStack() as stack:
                held = self._holder.open_all(list(batch))
                for handle, _ in held.values():
                    stack.enter_context(handle)
                yield from ((file, held.get(key)) for key, file in batch.items())

    def _read(
        self, file: DataFile, held: _Held, names_gone: int, room: int, writer: Writer
    ) -> Node | str | None:
        """None if it is overwritten meanwhile."""
        if file.node.size > room:
            return CaptureCause.NO_ROOM_TO_RESCUE()
        is_large = file.node.size >= SMALLEST_FILE
        previous = self._copier.copies.latest_at(file.path) if is_large else None
        node = _read_whole(held[0], file.node, names_gone, writer.put_after(previous))
        return node if _is_intact(held, file) else None

    def _why_lost(self, file: DataFile, now: Node | None, was_held: bool) -> str:
        if now is None and not was_held:
            return CaptureCause.DELETED_UNHELD()
        if now and (now.size, status_of(now)[0]) == (file.node.size, status_of(file.node)[0]):
            return CaptureCause.TOUCHED_UNCOPIED()
        if self._copier.is_within_budget(file):
            return CaptureCause.OVERWRITTEN_UNCOPIED()
        return CaptureCause.OVERWRITTEN_OVER_BUDGET()


def _key(file: DataFile) -> bytes:
    return identity_of(file.node) or b""


def _is_intact(held: _Held, file: DataFile, now: Node | None = None) -> bool:
    status, is_clone = read_stamp(held[0].own_stamp()), held[1]
    if is_clone:
        status.inode = status_of(file.node)[0]
    elif is_data(now) and identity_of(now) == _key(file):
        # It was changed in a way that its identity does not show.
        return False
    return identity_at(status) == _key(file)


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
