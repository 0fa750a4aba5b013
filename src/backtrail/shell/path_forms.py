"""The ways in which a shell spells a path, each turned into an absolute one."""

import os
import re
import sys
import tempfile

from backtrail import os_path
from backtrail.shell.values import UNKNOWN, plain

IS_WINDOWS = sys.platform == "win32"
_DRIVE = re.compile(r"[A-Za-z]:")
_MOUNTED_DRIVE = re.compile(r"(?:/cygdrive)?/([A-Za-z])(?:/|$)")


def absolute(word: str, cwd: str) -> str:
    """As a POSIX shell means it."""
    if not word or word.startswith(UNKNOWN):
        return UNKNOWN
    if not IS_WINDOWS:
        return os_path.join(cwd, word)
    return word if word.startswith("/dev/") else windows_path(without_mounts(word), cwd)


def without_mounts(path: str) -> str:
    """Git Bash has "/c" for "C:/", and "/tmp" for the user's temporary folder."""
    if IS_WINDOWS and (drive := _MOUNTED_DRIVE.match(path)):
        return f"{drive[1]}:/{path[drive.end() :]}"
    is_temporary = IS_WINDOWS and (path + "/").startswith("/tmp/")
    return tempfile.gettempdir() + path[4:] if is_temporary else path


def windows_path(word: str, cwd: str) -> str:
    """As PowerShell and cmd mean it, on any system."""
    path = os_path.to_text(word).replace("\\", "/")
    if not path or path.startswith(UNKNOWN) or (_DRIVE.match(path) and not IS_WINDOWS):
        return UNKNOWN
    if not IS_WINDOWS:
        return os_path.join(cwd, path)
    if drive := _DRIVE.match(path):
        # "D:x" is relative to that drive's own folder, which is its root in a new shell.
        is_relative = path[2:3] != "/" and drive[0].upper() == cwd[:2]
        path = path[2:] if is_relative else f"{drive[0]}/{path[2:].lstrip('/')}"
    path = os_path.join(cwd, path)
    # To look at another machine's path would log in there, before the call is even allowed.
    is_remote = path.startswith("//") and root_of(path).lower() != root_of(cwd).lower()
    return UNKNOWN if is_remote or not root_of(path) else path


def is_device(path: str) -> bool:
    return path.startswith(("/dev/", "/proc/", "/sys/")) and not path.startswith("/dev/shm/")


def root_of(path: str) -> str:
    """Empty unless `path` is absolute."""
    return os.fsdecode(os_path.anchor(os.fsencode(plain(path))))
