"""`os.path`, with "/" between names on every system, so that workspace paths join onto it.

On Windows an absolute path reads "C:/Users/me" or "//host/share/me", and may be of any length.
"""

import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

AnyPath = str | bytes | os.PathLike[str]
_Function = TypeVar("_Function", bound=Callable[..., Any])

basename, dirname, split = os.path.basename, os.path.dirname, os.path.split
splitext, commonprefix = os.path.splitext, os.path.commonprefix
isabs, ismount, samefile = os.path.isabs, os.path.ismount, os.path.samefile
# Windows has its own of the rest, below.
join, normpath, abspath = os.path.join, os.path.normpath, os.path.abspath
commonpath, expanduser, realpath = os.path.commonpath, os.path.expanduser, os.path.realpath
exists, lexists, islink = os.path.exists, os.path.lexists, os.path.islink
isdir, isfile, getmtime, getsize = os.path.isdir, os.path.isfile, os.path.getmtime, os.path.getsize


def to_text(path: AnyPath) -> str:
    text = os.fsdecode(path)
    if sys.platform == "win32":
        text = text.replace("\\", "/")
        text = "//" + text[8:] if text.startswith("//?/UNC/") else text.removeprefix("//?/")
        return text[0].upper() + text[1:] if text[1:3] == ":/" else text
    return text


def to_bytes(path: AnyPath) -> bytes:
    return os.fsencode(to_text(path) if sys.platform == "win32" else path)


def anchor(path: bytes) -> bytes:
    """What an absolute path starts from: "/", "C:/" or "//host/share/". Empty for any other."""
    if sys.platform == "win32" and (path[1:3] == b":/" or path[:2] == b"//"):
        return os.path.splitdrive(path)[0] + b"/"
    return b"/" if path[:1] == b"/" else b""


def native(path: AnyPath) -> str:
    """For a system call. Windows otherwise stops at 260 characters, and takes NUL for a device."""
    text = to_text(path)
    if sys.platform == "win32":
        # "C:" is what is left above "C:/Users", not that drive's working folder.
        is_absolute = text[1:3] in (":", ":/") or text.startswith("//")
        # `abspath` drops the dots and spaces at the end of a name.
        text = os.path.normpath(text + "/") if is_absolute else os.path.abspath(text)
        return "\\\\?\\UNC" + text[1:] if text.startswith("\\\\") else "\\\\?\\" + text
    return text


if sys.platform == "win32":

    def _with_slashes(function: _Function) -> _Function:
        def call(*paths: Any) -> str | bytes:
            path = function(*paths)
            return to_bytes(path) if isinstance(path, bytes) else to_text(path)

        return cast(_Function, call)

    def _at_any_length(function: _Function) -> _Function:
        return cast(_Function, lambda path: function(path and native(path)))

    def _real_path(path: AnyPath) -> str | bytes:
        real = os.path.realpath(native(path))
        return os.fsencode(real) if isinstance(path, bytes) else real

    def _is_link(path: AnyPath) -> bool:
        """A junction is one too."""
        try:
            return bool(os.readlink(native(path)))
        except (OSError, ValueError):
            return False

    def _is_mount(path: AnyPath) -> bool:
        """The original fails on bytes."""
        return os.path.ismount(os.fsdecode(path))

    ismount = cast(Any, _is_mount)
    abspath, commonpath = _with_slashes(abspath), _with_slashes(commonpath)
    expanduser, join = _with_slashes(expanduser), _with_slashes(join)
    normpath = _with_slashes(normpath)
    exists, lexists = _at_any_length(exists), _at_any_length(lexists)
    isdir, isfile = _at_any_length(isdir), _at_any_length(isfile)
    getmtime, getsize = _at_any_length(getmtime), _at_any_length(getsize)
    realpath, islink = cast(Any, _with_slashes(_real_path)), cast(Any, _is_link)
