"""What `os.stat` would say if it knew the change time, and took a junction for a link.

Each file is asked by a handle of its own: a folder's listing lags behind files that are open or
have a second name.
"""

import ctypes
import msvcrt
import os
import stat as bits
import time
from ctypes import wintypes
from typing import NamedTuple

import win32file

from backtrail import os_path
from backtrail.platform.windows.calls import FOLLOW, as_os_error, opened

_BASIC_INFO, _TAG_INFO = 0, 9
_EPOCH = 116_444_736_000_000_000
_NAMES_ANOTHER_FILE = 0x20000000
_LINK_TAGS = (bits.IO_REPARSE_TAG_SYMLINK, bits.IO_REPARSE_TAG_MOUNT_POINT)
_RECALL_ON_DATA_ACCESS = 0x400000
_LIMIT = 1 << 63

# pywin32 would round these times to milliseconds.
_get = ctypes.WinDLL("kernel32", use_last_error=True).GetFileInformationByHandleEx
_get.argtypes = (wintypes.HANDLE, ctypes.c_int, wintypes.LPVOID, wintypes.DWORD)
_BasicInfo, _TagInfo = ctypes.c_int64 * 5, wintypes.DWORD * 2


class Result(NamedTuple):
    st_mode: int
    st_ino: int = 0
    st_dev: int = 0
    st_nlink: int = 1
    st_size: int = 0
    st_mtime_ns: int = 0
    st_ctime_ns: int = 0
    st_birthtime: float = 0
    st_uid: int = 0
    st_gid: int = 0
    flags: int = 0
    """What Windows calls its attributes."""
    reparse_tag: int = 0

    @property
    def is_placeholder(self) -> bool:
        """Its content is in the cloud or on tape, and reading it would fetch it."""
        return bool(self.flags & (_RECALL_ON_DATA_ACCESS | bits.FILE_ATTRIBUTE_OFFLINE))


def mode_of(flags: int, tag: int) -> int:
    """A reparse point that names no other file, as OneDrive's do, is a plain file or folder."""
    if tag & _NAMES_ANOTHER_FILE:
        return bits.S_IFLNK | 0o777 if tag in _LINK_TAGS else bits.S_IFIFO
    if flags & bits.FILE_ATTRIBUTE_DIRECTORY:
        return bits.S_IFDIR | 0o755
    return bits.S_IFREG | (0o444 if flags & bits.FILE_ATTRIBUTE_READONLY else 0o644)


def _nanoseconds(ticks: int) -> int:
    return (ticks - _EPOCH) * 100 % _LIMIT


def fstat(descriptor: int) -> Result:
    handle, info = msvcrt.get_osfhandle(descriptor), os.fstat(descriptor)
    basic, tagged, flags = _BasicInfo(), _TagInfo(), info.st_file_attributes
    if not _get(handle, _BASIC_INFO, basic, ctypes.sizeof(basic)) or (
        flags & bits.FILE_ATTRIBUTE_REPARSE_POINT
        and not _get(handle, _TAG_INFO, tagged, ctypes.sizeof(tagged))
    ):
        raise ctypes.WinError(ctypes.get_last_error())
    born, _, modified, changed, _ = basic
    # FAT has no change time, and a copy can take over its original's.
    changed = changed or modified
    if born > changed and _nanoseconds(born) <= time.time_ns():
        changed = born
    return Result(
        st_mode=mode_of(flags, tagged[1]),
        # ReFS has 128 bits, with the folder in the upper half. SQLite takes 63.
        st_ino=(info.st_ino ^ (info.st_ino >> 64 << 32)) % _LIMIT,
        # Python 3.11 has only this half, and a workspace must stay the same through an upgrade.
        st_dev=info.st_dev % (1 << 32),
        st_nlink=info.st_nlink,
        st_size=info.st_size,
        st_mtime_ns=_nanoseconds(modified),
        st_ctime_ns=_nanoseconds(changed),
        st_birthtime=_nanoseconds(born) / 1e9 if born > _EPOCH else 0,
        flags=flags,
        reparse_tag=tagged[1],
    )


def lstat(path: os_path.AnyPath) -> Result:
    with opened(os_path.native(path)) as descriptor:
        return fstat(descriptor)


def stat(path: os_path.AnyPath) -> Result:
    with opened(os_path.native(path), flags=FOLLOW) as descriptor:
        return fstat(descriptor)


def set_flags(path: str, flags: int) -> None:
    """Of a link itself."""
    with as_os_error(path):
        win32file.SetFileAttributesW(path, flags or bits.FILE_ATTRIBUTE_NORMAL)
