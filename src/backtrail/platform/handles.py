"""What is open, and what every system does with it in the same way."""

import io
import os
import stat
import sys
from collections.abc import Iterable
from typing import Self

from backtrail.platform.stamps import stamp_of
from backtrail.platform.status import fstat

if sys.platform == "win32":
    from backtrail.platform.windows import metadata
else:
    from backtrail.platform.posix import metadata

_HOLE = bytes(4096)


class Handle:
    """Something open. Its descriptor is for this package alone."""

    __slots__ = ("descriptor",)

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)

    def close(self) -> None:
        os.close(self.descriptor)

    def own_stamp(self) -> bytes:
        return stamp_of(fstat(self.descriptor))

    def set_mode(self, mode: int) -> None:
        if stat.S_IMODE(fstat(self.descriptor).st_mode) != mode:
            metadata.set_mode(self.descriptor, mode)

    def attributes(self) -> bytes | None:
        return metadata.read(self.descriptor, fstat(self.descriptor))

    def set_attributes(self, mode: int, packed: bytes | None) -> OSError | None:
        """Returns the error if some could not be set."""
        return metadata.write(self.descriptor, mode, packed)

    def sync(self) -> None:
        """Wait until what was written is on the disk."""
        metadata.sync(self.descriptor)


class FileHandle(Handle):
    __slots__ = ()

    def read(self, size: int) -> bytes:
        return os.read(self.descriptor, size)

    def inspect(self) -> tuple[bytes, bytes | None]:
        """Its stamp and its attributes."""
        info = fstat(self.descriptor)
        return stamp_of(info), metadata.read(self.descriptor, info)

    def overwrite(self, pieces: Iterable[bytes]) -> None:
        os.lseek(self.descriptor, 0, os.SEEK_SET)
        self.write(pieces)
        os.ftruncate(self.descriptor, os.lseek(self.descriptor, 0, os.SEEK_CUR))

    def stream(self) -> io.FileIO:
        """Valid while the handle is open."""
        return io.FileIO(self.descriptor, closefd=False)

    def write(self, pieces: Iterable[bytes]) -> None:
        for piece in pieces:
            written = os.write(self.descriptor, piece)
            while written < len(piece):
                written += os.write(self.descriptor, memoryview(piece)[written:])

    def fill(self, pieces: Iterable[bytes]) -> None:
        """Write a new file. Long runs of zeros become holes, or a disk image would swell."""
        is_hole = False
        for piece in pieces:
            if is_hole := piece.startswith(_HOLE) and piece == bytes(len(piece)):
                os.lseek(self.descriptor, len(piece), os.SEEK_CUR)
            else:
                self.write([piece])
        if is_hole:
            os.ftruncate(self.descriptor, os.lseek(self.descriptor, 0, os.SEEK_CUR))
