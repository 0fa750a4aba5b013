"""A file's mode says whether it is read-only. Its attributes are its flags and its access list."""

import msvcrt
import stat

import pywintypes
import win32file
import winerror

from backtrail.platform.attributes import Attributes, unpack
from backtrail.platform.windows import calls, security
from backtrail.platform.windows.status import Result, fstat, set_flags

_FLAGS, _ACCESS_LIST = "windows.flags", "windows.access_list"
_RECORDED = stat.FILE_ATTRIBUTE_HIDDEN | stat.FILE_ATTRIBUTE_SYSTEM
_READ_ONLY = stat.FILE_ATTRIBUTE_READONLY
_NOTHING_TO_FLUSH = (
    winerror.ERROR_ACCESS_DENIED,
    winerror.ERROR_INVALID_FUNCTION,
    winerror.ERROR_NOT_SUPPORTED,
)
"""The file is open only for reading, or its file system has no such call."""


def read(descriptor: int, info: Result) -> bytes | None:
    """None if they cannot be read."""
    extended = {}
    if flags := info.flags & _RECORDED:
        extended[_FLAGS] = b"%d" % flags
    try:
        if entries := security.read(descriptor):
            extended[_ACCESS_LIST] = entries.encode()
    except OSError:
        return None
    return Attributes(extended=extended).pack()


def _path_of(descriptor: int) -> str:
    with calls.as_os_error():
        return str(win32file.GetFinalPathNameByHandle(msvcrt.get_osfhandle(descriptor), 0))


def _change_flags(descriptor: int, which: int, values: int) -> None:
    if (flags := fstat(descriptor).flags) & which != values:
        set_flags(_path_of(descriptor), flags & ~which | values)


def set_mode(descriptor: int, mode: int) -> None:
    if stat.S_ISREG(fstat(descriptor).st_mode):
        _change_flags(descriptor, _READ_ONLY, 0 if mode & stat.S_IWUSR else _READ_ONLY)


def write(descriptor: int, mode: int, packed: bytes | None) -> OSError | None:
    """Set the mode, and the attributes unless those are None. Returns the error if that failed."""
    set_mode(descriptor, mode)
    if packed is None:
        return None
    wanted = unpack(packed).extended
    try:
        _change_flags(descriptor, _RECORDED, int(wanted.get(_FLAGS, 0)))
        if (entries := wanted.get(_ACCESS_LIST, b"").decode()) != security.read(descriptor):
            with calls.opened(
                _path_of(descriptor), calls.READ_CONTROL | calls.WRITE_DAC
            ) as writable:
                security.write(writable, entries)
    except OSError as error:
        return error
    return None


def sync(descriptor: int) -> None:
    """`os.fsync` has one error number for every failure, a full disk included."""
    with calls.as_os_error():
        try:
            win32file.FlushFileBuffers(msvcrt.get_osfhandle(descriptor))
        except pywintypes.error as error:
            if error.winerror not in _NOTHING_TO_FLUSH:
                raise
