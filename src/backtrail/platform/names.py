"""Which names are safe to write, whatever the file system makes of them."""

import os
import unicodedata


def check_name(name: bytes) -> bytes:
    """The one gate for every name that is written: no way up, and no way into a `.git`."""
    if name in (b"", b".", b"..") or b"/" in name or is_git_folder_name(name):
        raise PermissionError(f"refusing to write through the name {os.fsdecode(name)!r}")
    return name


def folded(path: bytes) -> str:
    """Equal for the spellings that some file system takes for one."""
    return unicodedata.normalize("NFD", os.fsdecode(path).casefold())


# HFS+ ignores these code points when it compares names.
_INVISIBLE = dict.fromkeys([*range(0x200C, 0x2010), *range(0x202A, 0x202F), *range(0x206A, 0x2070)])
_INVISIBLE[0xFEFF] = None


def is_git_folder_name(name: bytes) -> bool:
    """Whether some file system would take `name` for `.git`."""
    if name.isascii():
        return name.rstrip(b". ").lower() in (b".git", b"git~1")
    return os.fsdecode(name).translate(_INVISIBLE).rstrip(". ").lower() in (".git", "git~1")
