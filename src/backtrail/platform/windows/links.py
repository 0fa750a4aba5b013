"""Windows has three kinds of link. A link's content names its kind, in the words of `dir`."""

import errno
import msvcrt
import os
import stat
import struct
from collections.abc import Callable

import win32file
import winioctlcon

from backtrail import os_path
from backtrail.platform.windows import calls
from backtrail.platform.windows.status import lstat

_JUNCTION, _TO_FOLDER = "<JUNCTION> ", "<SYMLINKD> "
_IS_FOLDER, _UNPRIVILEGED = 1, 2


def read(path: str) -> bytes:
    info = lstat(path)
    if not stat.S_ISLNK(info.st_mode):
        raise calls.refusal(errno.EINVAL, path)
    if info.reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
        kind = _JUNCTION
    else:
        kind = _TO_FOLDER if info.flags & stat.FILE_ATTRIBUTE_DIRECTORY else ""
    return os.fsencode(kind + os.readlink(path))


def create(path: str, content: bytes) -> None:
    target = os.fsdecode(content)
    if not target.startswith(_JUNCTION):
        # `os.symlink` would make a link to a folder whenever the target is one just now.
        flags = _UNPRIVILEGED | (_IS_FOLDER if target.startswith(_TO_FOLDER) else 0)
        with calls.as_os_error(path):
            win32file.CreateSymbolicLink(path, target.removeprefix(_TO_FOLDER), flags)
        return
    # `_winapi.CreateJunction` wants the target to exist, which it may not yet.
    os.mkdir(path)
    try:
        with calls.opened(path, calls.WRITE) as folder:
            handle, data = msvcrt.get_osfhandle(folder), junction_data(target[len(_JUNCTION) :])
            win32file.DeviceIoControl(handle, winioctlcon.FSCTL_SET_REPARSE_POINT, data, None)
    except OSError:
        os.rmdir(path)
        raise


def retargeted(content: bytes, change: Callable[[bytes], bytes]) -> bytes:
    """A link of the same kind. `change` takes and gives a path with "/" between names."""
    text = os.fsdecode(content)
    kind = next((kind for kind in (_JUNCTION, _TO_FOLDER) if text.startswith(kind)), "")
    return kind.encode() + change(os_path.to_bytes(text[len(kind) :])).replace(b"/", b"\\")


def junction_data(target: str) -> bytes:
    """A REPARSE_DATA_BUFFER: the target as the kernel names it, and then as it is shown."""
    plain = target.removeprefix("\\\\?\\")
    kernels, shown = (
        name.encode("utf-16-le", "surrogatepass") for name in ("\\??\\" + plain, plain)
    )
    body = struct.pack("<4H", 0, len(kernels), len(kernels) + 2, len(shown))
    body += kernels + b"\0\0" + shown + b"\0\0"
    return struct.pack("<IHH", stat.IO_REPARSE_TAG_MOUNT_POINT, len(body), 0) + body
