"""Stores a new version of a large file as the differences of its chunks from the old ones.

Version n of a chunk is compressed against version n with its lowest set bit cleared (skip deltas).
So a chain is about log n long, and no step pays for storing the whole file again.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate

import zstandard

from backtrail.errors import DamagedObjectError
from backtrail.store.contents import chunk_digests
from backtrail.store.nodes import Node
from backtrail.store.objects import Delta, Objects, Pack, as_prefix, make_pack

SMALLEST_FILE = 128 * 1024
"""Smaller files are packed with their neighbours, with no look at an earlier version."""
MOST_READS = 16
"""How many other objects the reading of a delta may need."""
_MOST_BASES = 6
_TAIL_BYTES = 64
"""The chunker chooses a boundary by about this much content, so an equal tail marks one place."""
_PATIENCE, _RETRY_EVERY = 4, 16
"""After so many chunks in a row that gain nothing, only every so many is tried."""


def pack_against(
    objects: Objects, digest: bytes, data: bytes, bases: Iterable[bytes], generation: int
) -> Pack:
    """A delta if that takes under half the space, and otherwise the object whole."""
    whole, chosen = make_pack({digest: data}), tuple(dict.fromkeys(bases))
    if len(objects.bases_of(chosen)) + len(chosen) > MOST_READS:
        chosen = _ancestors(objects, chosen, 0)
    if not 0 < len(chosen) <= _MOST_BASES:
        return whole
    try:
        prefix = b"".join(map(objects.get, chosen))
    except DamagedObjectError:
        return whole
    # The window must span the prefix and the data, and the tables must index all of the prefix.
    bits = (len(prefix) + len(data)).bit_length()
    parameters = zstandard.ZstdCompressionParameters.from_level(
        3, window_log=max(bits, 10), hash_log=max(bits - 2, 10), write_content_size=True
    )
    compressor = zstandard.ZstdCompressor(
        compression_params=parameters, dict_data=as_prefix(prefix)
    )
    packed = bytes(memoryview(compressor.compress(data)))
    if len(packed) * 2 > len(whole.data):
        return whole
    return Pack(packed, whole.sizes, Delta(digest, generation, chosen))


def _ancestors(objects: Objects, digests: Iterable[bytes], generation: int) -> tuple[bytes, ...]:
    """Each object, or else the nearest of its bases that are no later than `generation`."""
    found, seen, pending = [], set(), list(digests)[::-1]
    while pending:
        if (digest := pending.pop()) not in seen:
            seen.add(digest)
            if (delta := objects.delta_of(digest)) and delta.generation > generation:
                pending += reversed(delta.bases)
            else:
                found.append(digest)
    return tuple(found)


class EarlierVersion:
    """Finds, for each chunk of a new version in turn, the old chunks that stood in its place."""

    def __init__(self, objects: Objects, node: Node) -> None:
        self._objects = objects
        self._node = node
        self._position = 0
        """Where in the old version the next chunk is expected to begin."""
        self._misses = 0

    @cached_property
    def _chunks(self) -> list[bytes]:
        try:
            return chunk_digests(self._objects, self._node)
        except DamagedObjectError:
            return []

    @cached_property
    def _ends(self) -> list[int]:
        sizes = self._objects.sizes(self._chunks)
        return list(accumulate(sizes.get(digest, 0) for digest in self._chunks))

    @cached_property
    def _places(self) -> dict[bytes, list[int]]:
        places: dict[bytes, list[int]] = {}
        for digest, end in zip(self._chunks, self._ends, strict=True):
            places.setdefault(digest, []).append(end)
        return places

    def pack(self, digest: bytes, data: bytes, is_new: bool) -> Pack | None:
        """The next chunk's pack, if it is new."""
        start, self._position = self._position, self._position + len(data)
        if ends := self._places.get(digest):
            self._position, self._misses = ends[min(bisect_right(ends, start), len(ends) - 1)], 0
        if not is_new:
            return None
        self._misses += 1
        if self._misses > _PATIENCE and self._misses % _RETRY_EVERY:
            return make_pack({digest: data})
        objects, old = self._objects, self._in_place_of(data, start)
        generation = 1 + max((d.generation for d in map(objects.delta_of, old) if d), default=0)
        bases = _ancestors(objects, old, generation & (generation - 1))
        pack = pack_against(objects, digest, data, bases, generation)
        if pack.delta:
            self._misses = 0
        return pack

    def _in_place_of(self, data: bytes, start: int) -> list[bytes]:
        ends, chunks, tail = self._ends, self._chunks, data[-_TAIL_BYTES:]
        first, last = bisect_right(ends, start), bisect_left(ends, self._position)
        # An insertion or a deletion has moved the end. Finding it keeps later chunks in step.
        for index in (last, last - 1, last + 1):
            if first <= index < len(chunks) and self._ends_with(chunks[index], tail):
                last, self._position = index, ends[index]
                break
        return chunks[first : last + 1]

    def _ends_with(self, digest: bytes, tail: bytes) -> bool:
        try:
            return self._objects.get(digest).endswith(tail)
        except DamagedObjectError:
            return False
