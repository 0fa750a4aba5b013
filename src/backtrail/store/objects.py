"""Content-addressed objects, kept in compressed packs.

Packing neighbours together compresses better than one frame each, and costs far fewer calls.
A delta is a pack of one object, which takes other objects, its bases, to unpack (see `deltas`).
"""

import threading
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from typing import Any, NamedTuple, Protocol

import zstandard

from backtrail.errors import DamagedObjectError, StoreError
from backtrail.platform.volumes import disk_space
from backtrail.settings import DEFAULT_MIN_FREE_MB, MB
from backtrail.store.database import Database
from backtrail.text.causes.store import StoreCause

PACK_BYTES = 128 * 1024
_ROW_BYTES = 60
"""What an object costs besides its content."""
_STORED_SIZE = (
    f"SELECT total(o.size * 1.0 * length(p.data) / max(p.unpacked_size, 1) + {_ROW_BYTES})"
    " FROM objects o JOIN packs p ON p.id = o.pack"
)
_CACHED_PACKS = 16
_DIGEST_BYTES = 32
_LEFT_FOR_SOURCE = 500 * MB
_MOST_IN_WAL = 40 * MB
_LONGEST_CHAIN = 64
"""Only damage makes a longer chain of deltas, which could then be a cycle."""
_DELTAS = "objects o JOIN deltas d ON d.pack = o.pack"
# Level 1 with a smaller table: a tenth faster, for 4% more space.
_COMPRESSION = zstandard.ZstdCompressionParameters.from_level(
    1, hash_log=12, min_match=7, window_log=20, write_content_size=True
)
_per_thread = threading.local()


def digest_of(data: bytes | memoryview) -> bytes:
    return sha256(data).digest()


def split_digests(listing: bytes) -> list[bytes]:
    return [listing[at : at + _DIGEST_BYTES] for at in range(0, len(listing), _DIGEST_BYTES)]


def as_prefix(data: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(data, dict_type=zstandard.DICT_TYPE_RAWCONTENT)


class Delta(NamedTuple):
    digest: bytes
    generation: int
    bases: tuple[bytes, ...]


def _delta(digest: bytes, generation: int, bases: bytes) -> Delta:
    return Delta(digest, generation, tuple(split_digests(bases)))


class Pack(NamedTuple):
    data: bytes
    sizes: dict[bytes, int]
    """Its objects, in order."""
    delta: Delta | None = None


def make_pack(objects: Mapping[bytes, bytes]) -> Pack:
    if not hasattr(_per_thread, "compressor"):
        _per_thread.compressor = zstandard.ZstdCompressor(compression_params=_COMPRESSION)
    data = _per_thread.compressor.compress(b"".join(objects.values()))
    # The compressor returns its worst-case buffer; a copy frees the unused part.
    return Pack(bytes(memoryview(data)), {digest: len(body) for digest, body in objects.items()})


def for_blobs(database: Database, query: str, values: list[bytes]) -> list[Any]:
    """The one column of a query that has `IN ({})`, for any number of values."""
    return [row[0] for row in database.rows_among(query, values)]


def _storable_in(free: int) -> int:
    """Content takes room in the WAL as well, until a checkpoint."""
    return max(free - _MOST_IN_WAL, free // 3, 0)


class ObjectSource(Protocol):
    def get(self, digest: bytes) -> bytes: ...


class Objects:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.reserve = 0
        """Bytes of the disk that writes must leave free."""
        self.in_memory = False
        """While set, writers put new objects in `unstored` and leave the store as it is."""
        self.unstored: dict[bytes, bytes] = {}
        self._packs: dict[int, bytes] = {}
        self._places: dict[bytes, tuple[int, int, int]] = {}
        self._decompressor = zstandard.ZstdDecompressor()

    def get(self, digest: bytes, depth: int = 0) -> bytes:
        """The object's bytes, checked against their hash."""
        data = self.unchecked(digest, depth)
        if digest_of(data) != digest:
            raise DamagedObjectError
        return data

    def unchecked(self, digest: bytes, depth: int = 0) -> bytes:
        """For comparing with a second copy, which shows damage as surely as the hash does."""
        query = "SELECT pack, start, size FROM objects WHERE digest = ?"
        row = self._places.pop(digest, None) or self.database.row(query, digest)
        if row is None:
            if digest in self.unstored:
                return self.unstored[digest]
            raise DamagedObjectError
        pack, start, size = row
        return self.unpack(pack, depth)[start : start + size]

    def locate(self, digests: list[bytes]) -> None:
        """Spare the next read of each its query. The collector must be kept out until then."""
        query = "SELECT digest, pack, start, size FROM objects WHERE digest IN ({})"
        self._places = {row[0]: row[1:] for row in self.database.rows_among(query, digests)}

    def unpack(self, pack: int, depth: int = 0) -> bytes:
        if pack not in self._packs:
            size, data, bases = self.database.row(
                "SELECT unpacked_size, CAST(data AS BLOB), CAST(bases AS BLOB)"
                " FROM packs LEFT JOIN deltas ON pack = id WHERE id = ?",
                pack,
            ) or (0, b"", None)
            decompressor = self._decompressor_on(bases, depth + 1) if bases else self._decompressor
            try:
                # A damaged header could ask for any amount of memory.
                if zstandard.frame_content_size(data) != size:
                    raise DamagedObjectError
                unpacked = decompressor.decompress(data)
            except zstandard.ZstdError as error:
                raise DamagedObjectError from error
            if len(self._packs) >= _CACHED_PACKS:
                del self._packs[next(iter(self._packs))]
            self._packs[pack] = unpacked
        return self._packs[pack]

    def _decompressor_on(self, bases: bytes, depth: int) -> zstandard.ZstdDecompressor:
        if depth > _LONGEST_CHAIN:
            raise DamagedObjectError
        prefix = b"".join(self.get(base, depth) for base in split_digests(bases))
        return zstandard.ZstdDecompressor(dict_data=as_prefix(prefix))

    def drop_cache(self) -> None:
        """Make the next reads come from the store, as a check of it must."""
        self._packs.clear()

    def present(self, digests: list[bytes]) -> set[bytes]:
        query = "SELECT digest FROM objects WHERE digest IN ({})"
        return set(for_blobs(self.database, query, digests))

    def sizes(self, digests: list[bytes]) -> dict[bytes, int]:
        query = "SELECT digest, size FROM objects WHERE digest IN ({})"
        return dict(self.database.rows_among(query, digests))

    def delta_of(self, digest: bytes) -> Delta | None:
        query = f"SELECT generation, bases FROM {_DELTAS} WHERE o.digest = ?"
        return _delta(digest, *row) if (row := self.database.row(query, digest)) else None

    def bases_of(self, digests: Iterable[bytes]) -> set[bytes]:
        """Every other object that reading these takes."""
        query = f"SELECT bases FROM {_DELTAS} WHERE o.digest IN ({{}})"
        found: set[bytes] = set()
        pending = list(digests)
        while pending:
            bases = split_digests(b"".join(for_blobs(self.database, query, pending)))
            pending = list(set(bases) - found)
            found.update(pending)
        return found

    def deltas_after(self, pack: int) -> list[tuple[int, Delta]]:
        query = "SELECT pack, digest, generation, bases FROM deltas WHERE pack > ? ORDER BY pack"
        return [(id, _delta(*row)) for id, *row in self.database.rows(query, pack)]

    def listed_delta_packs(self) -> set[int]:
        """Without those whose object was stored twice at once, or found damaged."""
        query = "SELECT d.pack FROM deltas d JOIN objects o USING (digest, pack)"
        return set(self.database.column(query))

    def write(self, packs: Iterable[Pack], *, moving: bool = False) -> None:
        """Store packs. With `moving`, objects that exist already are pointed at their new place."""
        rows = []
        with self.database.transaction():
            for data, sizes, delta in packs:
                pack = self.database.insert(
                    "INSERT INTO packs (unpacked_size, data) VALUES (?, ?)",
                    sum(sizes.values()),
                    data,
                )
                if delta:
                    row = (pack, delta.digest, delta.generation, b"".join(delta.bases))
                    self.database.execute("INSERT INTO deltas VALUES (?, ?, ?, ?)", *row)
                start = 0
                for digest, size in sizes.items():
                    rows.append((digest, pack, start, size))
                    start += size
            verb = "REPLACE" if moving else "IGNORE"
            self.database.insert_many(
                f"INSERT OR {verb} INTO objects VALUES (?, ?, ?, ?)", sorted(rows)
            )

    def forget(self, members: Iterable[tuple[bytes, int]]) -> None:
        """Takes digests with their packs. An object that has moved since stays."""
        with self.database.transaction():
            self.database.execute_many("DELETE FROM objects WHERE digest = ? AND pack = ?", members)

    def delete_packs(self, packs: Iterable[int]) -> None:
        self.database.execute_many("DELETE FROM packs WHERE id = ?", ((pack,) for pack in packs))

    def count(self) -> int:
        return int(self.database.value("SELECT count(*) FROM objects"))

    def pack_sizes(self) -> dict[int, int]:
        """Of the packs that are not deltas."""
        query = "SELECT id, unpacked_size FROM packs WHERE id NOT IN (SELECT pack FROM deltas)"
        return dict(self.database.rows(query))

    def members(self) -> Iterator[tuple[int, bytes, int, int]]:
        """Every object's pack, digest, start and size."""
        return self.database.stream("SELECT pack, digest, start, size FROM objects")

    def stored_size(self, digests: Iterable[bytes] | None = None) -> float:
        """The bytes of the store that these objects take, or all."""
        if digests is None:
            return float(self.database.value(_STORED_SIZE))
        query = _STORED_SIZE + " WHERE o.digest IN ({})"
        return sum(for_blobs(self.database, query, list(digests)))

    def _reserve_on(self, disk_bytes: int) -> int:
        """The default must leave a small disk usable."""
        is_default = self.reserve == DEFAULT_MIN_FREE_MB * MB
        return min(self.reserve, disk_bytes // 10) if is_default else self.reserve

    def room(self) -> int:
        """How many more bytes may be stored."""
        total, free = disk_space(self.database.home)
        return _storable_in(free - self._reserve_on(total))

    def room_for_data(self) -> int:
        """Less, so that the recording of source goes on long after copying has stopped."""
        total, free = disk_space(self.database.home)
        return _storable_in(free - self._reserve_on(total) - min(_LEFT_FOR_SOURCE, total // 10))

    def check_space(self, wanted: int) -> None:
        total, free = disk_space(self.database.home)
        reserve = self._reserve_on(total)
        # Twice, because data passes through the WAL.
        if reserve and free - 2 * wanted < reserve:
            raise StoreError(StoreCause.LOW_SPACE(path=str(self.database.home), free=free // MB))
