"""Changes files below a root without ever following a link on the way."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def check_name(name: bytes) -> bytes:
    """The one gate for every name that is written: no way up, and no way into a `.git`."""
    if name in (b"", b".", b"..") or b"/" in name or is_git_folder_name(name):
        raise PermissionError(f"refusing to write through the name {os.fsdecode(name)!r}")
    return name


# HFS+ ignores these code points when it compares names.
_INVISIBLE = dict.fromkeys([*range(0x200C, 0x2010), *range(0x202A, 0x202F), *range(0x206A, 0x2070)])
_INVISIBLE[0xFEFF] = None


def is_git_folder_name(name: bytes) -> bool:
    """Whether some file system would take `name` for `.git`."""
    if name.isascii():
        return name.rstrip(b". ").lower() in (b".git", b"git~1")
    return os.fsdecode(name).translate(_INVISIBLE).rstrip(". ").lower() in (".git", "git~1")


@contextmanager
def opened_folder(root: bytes, folder: bytes) -> Iterator[int]:
    """A descriptor of `folder`, reached one real folder at a time."""
    descriptor = os.open(root, _FOLDER)
    try:
        for name in folder.split(b"/") if folder else ():
            descriptor, parent = os.open(check_name(name), _FOLDER, dir_fd=descriptor), descriptor
            os.close(parent)
        yield descriptor
    finally:
        os.close(descriptor)


def write_new_file(
    folder: int, name: bytes, pieces: Iterable[bytes], mode: int, like: os.stat_result
) -> int:
    """Create a file, owned as `like` is where this user may give it away. Returns it open."""
    descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
    try:
        with open(descriptor, "wb", closefd=False) as file:
            file.writelines(pieces)
        with suppress(PermissionError):
            os.fchown(descriptor, like.st_uid, like.st_gid)
        # Some file systems, such as FAT, have no modes to set.
        with suppress(PermissionError):
            os.fchmod(descriptor, mode)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor
