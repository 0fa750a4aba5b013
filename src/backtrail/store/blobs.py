"""Structs in the store: one byte of version, then MessagePack."""

from typing import Generic, TypeVar

import msgspec

from backtrail.errors import DamagedObjectError

T = TypeVar("T")


class BlobFormat(Generic[T]):
    """A change that older blobs do not fit takes a new version, and a migration that rewrites them.

    A field that is added with a default needs neither.
    """

    def __init__(self, shape: type[T], version: int) -> None:
        self._version = bytes([version])
        self._decoder = msgspec.msgpack.Decoder(shape)

    def pack(self, value: T) -> bytes:
        return self._version + msgspec.msgpack.encode(value)

    def unpack(self, data: bytes) -> T:
        if data[:1] != self._version:
            raise DamagedObjectError
        try:
            return self._decoder.decode(memoryview(data)[1:])
        except msgspec.DecodeError as error:
            raise DamagedObjectError from error
