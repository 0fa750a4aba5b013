"""What the launcher takes from the built-in module `posix` elsewhere."""

import _thread
import ctypes
import errno
import msvcrt
import os
import sys
import time
from _collections_abc import Iterator, Mapping
from os import get_terminal_size, getpid, stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


__all__ = ["_exit", "environ", "get_terminal_size", "getcwdb", "getpid", "isatty", "stat", "write"]

_LOCALE_LENGTH = 85
_ESCAPE_SEQUENCES = 0x4
_kernel = ctypes.WinDLL("kernel32")
_alarm: object = None


class _Environment(Mapping[bytes, bytes]):
    """With a LANG, which Windows does not set, from the language that it is shown in."""

    def __getitem__(self, name: bytes) -> bytes:
        if name == b"LANG" and "LANG" not in os.environ:
            locale = ctypes.create_unicode_buffer(_LOCALE_LENGTH)
            _kernel.LCIDToLocaleName(_kernel.GetUserDefaultUILanguage(), locale, len(locale), 0)
            return locale.value.replace("-", "_").encode()
        return os.fsencode(os.environ[os.fsdecode(name)])

    def __iter__(self) -> Iterator[bytes]:
        return map(os.fsencode, {*os.environ, "LANG"})

    def __len__(self) -> int:
        return len({*os.environ, "LANG"})


environ = _Environment()


def getcwdb() -> bytes:
    return os.getcwdb().replace(b"\\", b"/")


def isatty(descriptor: int) -> bool:
    """`os.isatty` also says yes for NUL. An old console is told to obey escape sequences."""
    if not os.isatty(descriptor):
        return False
    handle, mode = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor)), ctypes.c_ulong()
    if not _kernel.GetConsoleMode(handle, ctypes.byref(mode)):
        return False
    if descriptor:
        _kernel.SetConsoleMode(handle, mode.value | _ESCAPE_SEQUENCES)
    return True


def write(descriptor: int, data: memoryview) -> int:
    """Python's own stream gives a console its text whole, whatever its code page."""
    stream = (sys.stdout if descriptor == 1 else sys.stderr).buffer
    try:
        count = stream.write(data)
        stream.flush()
    except OSError as error:
        raise BrokenPipeError if error.errno == errno.EINVAL else error from None
    return count


def _exit(code: int) -> None:
    """An exit code has 32 bits and no sign, but C takes it with one."""
    os._exit(code - (1 << 32) if code >= 1 << 31 else code)


def set_alarm(seconds: int, action: "Callable[[], object]") -> None:
    """In place of the last one."""
    global _alarm
    _alarm = own = object()

    def wait() -> None:
        time.sleep(seconds)
        if _alarm is own:
            action()

    _thread.start_new_thread(wait, ())


def is_administrator() -> bool:
    """Only a process run as one can open the settings of the local service account."""
    import winreg

    try:
        winreg.OpenKey(winreg.HKEY_USERS, "S-1-5-19").Close()
    except OSError:
        return False
    return True
