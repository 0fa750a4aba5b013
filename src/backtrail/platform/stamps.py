"""A stamp is a short value that changes whenever its file does."""

import stat
import struct
from enum import Enum, auto

import msgspec

from backtrail.platform import status
from backtrail.platform.attributes import of_owner

_FILE = struct.Struct("<IqqqQII")
_FOLDER = struct.Struct("<IQ")
_pack_file, _unpack_file = _FILE.pack, _FILE.unpack_from
_TIME_LIMIT = 1 << 62


class FileType(Enum):
    FILE = auto()
    LINK = auto()
    FOLDER = auto()
    SPECIAL = auto()


_TYPES = {stat.S_IFREG: FileType.FILE, stat.S_IFLNK: FileType.LINK, stat.S_IFDIR: FileType.FOLDER}


class FileStatus(msgspec.Struct, gc=False):
    """What a stamp says. A folder has no size and no times."""

    type: FileType
    mode: int
    """The permission bits, as a node keeps them."""
    inode: int
    size: int = 0
    modified: int = 0
    changed: int = 0
    """Like `modified`, in nanoseconds, but no program can set it."""
    links: int = 1
    attributes: bytes | None = None
    """Of a file only the owner. Its change time moves with the others."""

    @property
    def is_folder(self) -> bool:
        return self.type is FileType.FOLDER

    @property
    def is_file(self) -> bool:
        return self.type is FileType.FILE


def stamp_of(info: status.Result) -> bytes:
    """A folder's stamp does not change with what the folder holds."""
    mode = info.st_mode
    if mode & 0o170000 == 0o040000:
        return _FOLDER.pack(mode, info.st_ino)
    modified = info.st_mtime_ns % _TIME_LIMIT
    stamp = _pack_file(
        mode, info.st_size, modified, info.st_ctime_ns, info.st_ino, info.st_uid, info.st_gid
    )
    return stamp if info.st_nlink == 1 else stamp + info.st_nlink.to_bytes(8, "little")


def with_attributes(stamp: bytes, attributes: bytes | None) -> bytes:
    """For a folder, whose times are no part of its stamp."""
    return stamp if attributes is None else stamp + b"\1" + attributes


def stamp_at(path: bytes) -> bytes:
    """The stamp of the file that `path` leads to; empty if there is none."""
    try:
        return stamp_of(status.stat(path))
    except OSError:
        return b""


def is_link(stamp: bytes) -> bool:
    return stamp[1:2] != b"" and stamp[1] & 0xF0 == stat.S_IFLNK >> 8


def inode_at(path: bytes) -> int:
    """0 if there is no such file."""
    return read_stamp(stamp_at(path)).inode


def read_stamp(stamp: bytes) -> FileStatus:
    """An empty stamp reads as a special file with inode 0."""
    if len(stamp) < _FILE.size or stamp[1] & 0xF0 == stat.S_IFDIR >> 8:
        mode, inode = int.from_bytes(stamp[:4], "little"), int.from_bytes(stamp[4:12], "little")
        kind = _TYPES.get(mode & 0o170000, FileType.SPECIAL)
        return FileStatus(kind, mode & 0o7777, inode, attributes=stamp[13:] if stamp[12:] else None)
    mode, size, modified, changed, inode, user, group = _unpack_file(stamp)
    links = int.from_bytes(stamp[_FILE.size :], "little") if len(stamp) > _FILE.size else 1
    kind = _TYPES.get(mode & 0o170000, FileType.SPECIAL)
    return FileStatus(
        kind, mode & 0o7777, inode, size, modified, changed, links, of_owner(user, group)
    )
