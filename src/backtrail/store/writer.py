"""Gathers new objects from any number of threads, and stores them in short transactions."""

import threading
from hashlib import sha256

from backtrail.errors import RefusedError
from backtrail.store.contents import Put
from backtrail.store.database import Database
from backtrail.store.deltas import EarlierVersion
from backtrail.store.nodes import Node
from backtrail.store.objects import PACK_BYTES, Objects, Pack, make_pack
from backtrail.text.causes.capture import CaptureCause

_TRANSACTION_BYTES = 6 << 20
_MOST_IN_MEMORY = 256 << 20
_TREE_PACK_BYTES = 24 * 1024
"""A step reads a few trees from all over the workspace, and must unpack all that is with them."""


class _Loose:
    """Objects that are not in a pack yet."""

    def __init__(self) -> None:
        self.objects: dict[bytes, bytes] = {}
        self.size = 0


class Writer:
    """Nothing is certain to be stored until `flush` returns."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._lookups = objects
        self._loose: dict[int, _Loose] = {}
        self._packs: list[Pack] = []
        self._packed: set[bytes] = set()
        self._packed_bytes = 0
        self._lock = threading.Lock()
        self._writing = threading.Lock()

    def put(self, data: bytes) -> bytes:
        return self._add(data, threading.get_ident(), PACK_BYTES)

    def put_tree(self, data: bytes) -> bytes:
        """Only one thread may put trees."""
        return self._add(data, 0, _TREE_PACK_BYTES)

    def put_after(self, previous: Node | None) -> Put:
        """A `put` for the chunks of one file, whose last stored version is `previous`."""
        if not (previous and previous.has_content) or self._objects.in_memory:
            return self.put
        # A cache of its own, as each file may be read by another thread.
        earlier = EarlierVersion(Objects(self._objects.database), previous)

        def put(data: bytes) -> bytes:
            digest = sha256(data).digest()
            if pack := earlier.pack(digest, data, bool(self._claim({digest: data}))):
                self._queue(pack)
            return digest

        return put

    def _add(self, data: bytes, owner: int, pack_bytes: int) -> bytes:
        digest = sha256(data).digest()
        loose = self._loose.get(owner) or self._loose.setdefault(owner, _Loose())
        loose.objects[digest] = data
        loose.size += len(data)
        if loose.size >= pack_bytes:
            self._seal(loose)
        return digest

    def flush(self) -> None:
        """Call once the other threads are done."""
        for loose in self._loose.values():
            self._seal(loose)
        packs, self._packs, self._packed_bytes = self._packs, [], 0
        self._write(packs)
        self.close()

    def close(self) -> None:
        if self._lookups is not self._objects:
            self._lookups.database.close()
            self._lookups = self._objects

    def _seal(self, loose: _Loose) -> None:
        objects, loose.objects, loose.size = loose.objects, {}, 0
        if not (new := self._claim(objects)):
            return
        if self._objects.in_memory:
            self._keep_in_memory(new)
        else:
            self._queue(make_pack(new))

    def _claim(self, objects: dict[bytes, bytes]) -> dict[bytes, bytes]:
        """Those that are neither stored nor on their way. The caller must see to them."""
        with self._lock:
            known = self._lookups.present(list(objects)) | (objects.keys() & self._packed)
            new = {digest: data for digest, data in objects.items() if digest not in known}
            self._packed.update(new)
        return new

    def _queue(self, pack: Pack) -> None:
        with self._lock:
            self._packs.append(pack)
            self._packed_bytes += len(pack.data)
            if self._packed_bytes < _TRANSACTION_BYTES:
                return
            packs, self._packs, self._packed_bytes = self._packs, [], 0
            if self._lookups is self._objects:
                # With a connection of their own, the other threads go on while this one writes.
                self._lookups = Objects(Database(self._objects.database.home))
        self._write(packs)

    def _keep_in_memory(self, objects: dict[bytes, bytes]) -> None:
        with self._lock:
            self._objects.unstored.update(objects)
            self._packed_bytes += sum(map(len, objects.values()))
            if self._packed_bytes > _MOST_IN_MEMORY:
                raise RefusedError(CaptureCause.TOO_MUCH_TO_LOOK_AT())

    def _write(self, packs: list[Pack]) -> None:
        if not packs:
            return
        with self._writing:
            self._objects.check_space(sum(len(pack.data) for pack in packs))
            self._objects.write(packs)
        with self._lock:
            self._packed.difference_update(*(pack.sizes for pack in packs))
