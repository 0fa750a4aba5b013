"""Reads references and HEAD's reflog in git's reftable format (Documentation/technical/reftable).

libgit2 refuses such a repository. Dulwich reads no logs, and writes in `.git` on opening one.
"""

import mmap
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from backtrail.platform.stamps import stamp_at

_DELETION, _ID, _PEELED_TAG, _SYMBOLIC = range(4)
_NEWEST = 2**64 - 1
_FOOTER_FIELDS = 44
_UNREADABLE = (OSError, ValueError, IndexError, zlib.error)


class LogEntry(NamedTuple):
    old: str
    new: str
    action: bytes


class Stack:
    """The tables in a `reftable` folder. A newer table overrides the older ones."""

    def __init__(self, folder: bytes) -> None:
        self._folder = folder

    def stamp(self) -> bytes:
        """Empty if there is no such stack."""
        return stamp_at(self._folder + b"/tables.list")

    def _newest_first(self) -> Iterator["_Table"]:
        with open(self._folder + b"/tables.list", "rb") as listing:
            names = listing.read().split()
        for name in reversed(names):
            with open(self._folder + b"/" + name, "rb") as file:
                yield _Table(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))

    def read(self, reference: bytes) -> bytes:
        """As a loose reference's file would have it; empty if there is none."""
        with suppress(*_UNREADABLE):
            for table in self._newest_first():
                if (value := table.find(reference)) is not None:
                    return value
        return b""

    def last_update(self) -> int:
        with suppress(*_UNREADABLE):
            for table in self._newest_first():
                return table.last_update
        return 0

    def head_log(self, since: int) -> list[LogEntry]:
        """Oldest first."""
        with suppress(*_UNREADABLE):
            return [entry for t in self._newest_first() for entry in t.head_log(since)][::-1]
        return []


class _Cursor:
    """Walks the records of one block."""

    def __init__(self, block: bytes) -> None:
        self._block = block
        self._at = 0

    def records(self) -> Iterator[tuple[bytes, int]]:
        """Each record's key and type. The caller reads the value before asking for the next."""
        restart_table = 3 * int.from_bytes(self._block[-2:]) + 2
        key = b""
        while self._at < len(self._block) - restart_table:
            shared = self.number()
            length, kind = divmod(self.number(), 8)
            key = key[:shared] + self.take(length)
            yield key, kind

    def take(self, length: int) -> bytes:
        self._at += length
        return self._block[self._at - length : self._at]

    def number(self) -> int:
        value = -1
        while True:
            byte = self.take(1)[0]
            value = (value + 1) << 7 | byte & 0x7F
            if byte < 0x80:
                return value

    def text(self) -> bytes:
        return self.take(self.number())


class _Table:
    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self._header = 24 if data[4] == 1 else 28
        self._id_bytes = 32 if data[24 : self._header] == b"s256" else 20
        self.last_update = int.from_bytes(data[16:24])

    def find(self, reference: bytes) -> bytes | None:
        """None if this table says nothing of it."""
        for cursor in self._reference_blocks():
            for name, kind in cursor.records():
                cursor.number()
                if kind == _SYMBOLIC:
                    value = b"ref: " + cursor.text()
                else:
                    ids = cursor.take({_ID: 1, _PEELED_TAG: 2}.get(kind, 0) * self._id_bytes)
                    value = ids[: self._id_bytes].hex().encode()
                if name >= reference:
                    return value if name == reference else None
        return None

    def _reference_blocks(self) -> Iterator[_Cursor]:
        data, start, at = self._data, 0, self._header
        block_size = int.from_bytes(data[5:8])
        while data[at] == ord("r"):
            # The first block's length includes the file's header.
            end = start + int.from_bytes(data[at + 1 : at + 4])
            yield _Cursor(data[at + 4 : end])
            is_padded = data[end] == 0
            following = start + block_size if is_padded else end
            if following <= at:
                raise ValueError("a block with no length")
            start = at = following

    def head_log(self, since: int) -> Iterator[LogEntry]:
        """Newest first."""
        for cursor in self._log_blocks() if self.last_update > since else ():
            for key, kind in cursor.records():
                name, update = key[:-9], _NEWEST - int.from_bytes(key[-8:])
                if name > b"HEAD" or (name == b"HEAD" and update <= since):
                    return
                if kind != _DELETION:
                    old, new = (cursor.take(self._id_bytes).hex() for _ in range(2))
                    _author, _email, _time = cursor.text(), cursor.text(), cursor.number()
                    _zone, action = cursor.take(2), cursor.text()
                    if name == b"HEAD":
                        yield LogEntry(old, new, action)

    def _log_blocks(self) -> Iterator[_Cursor]:
        data = self._data
        footer = data[-_FOOTER_FIELDS:]
        at = int.from_bytes(footer[24:32]) or self._header
        while data[at] == ord("g"):
            # Deflating can add a little to the length, which is that of the inflated block.
            deflated = data[at + 4 : at + 2 * int.from_bytes(data[at + 1 : at + 4]) + 64]
            inflater = zlib.decompressobj()
            yield _Cursor(inflater.decompress(deflated))
            at += 4 + len(deflated) - len(inflater.unused_data)
