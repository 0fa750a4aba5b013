"""Makes, replaces and removes Backtrail's own files and folders, by path."""

import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from backtrail import os_path


def make_private_folder(path: Path) -> None:
    """Create `path` for its owner alone, whatever the umask, or close it if it stood open."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if sys.platform == "win32":
        from backtrail.platform.windows.security import close_folder

        close_folder(os_path.native(path.resolve()))
        return
    mode = stat.S_IMODE(path.stat().st_mode)
    # A sticky folder, such as /tmp, is everyone's. What is put in it is closed all the same.
    if mode != 0o700 and not mode & stat.S_ISVTX:
        path.chmod(0o700)


def make_private_file(path: Path) -> None:
    """One that exists is not opened: closing it would drop SQLite's locks in this process."""
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        path.chmod(0o600)


@contextmanager
def open_file(path: bytes) -> Iterator[IO[bytes]]:
    """Of another program's, which may meanwhile replace it. A cloud placeholder is refused."""
    if sys.platform == "win32":
        from backtrail.platform.windows.folders import open_content

        with open_content(os_path.native(os_path.realpath(path))) as handle:
            yield handle.stream()
    else:
        with open(path, "rb") as file:
            yield file


def read_file(path: bytes, most: int = -1) -> bytes:
    with open_file(path) as file:
        return file.read(most)


def modified_at(path: Path) -> float:
    """In seconds, and of a link itself."""
    return path.lstat().st_mtime


def touch(path: bytes, seconds_ago: float = 0) -> None:
    """Finer than the kernel's clock, so that even an instant rewrite shows."""
    moment = time.time_ns() - int(seconds_ago * 1e9)
    os.utime(os_path.native(path), ns=(moment, moment))


def rewrite(path: Path, data: bytes) -> None:
    """In place, even if it is read-only."""
    mode = stat.S_IMODE(path.stat().st_mode)
    path.chmod(0o600)
    path.write_bytes(data)
    path.chmod(mode)


def remove_tree(path: Path) -> None:
    """Delete a file, or a folder with all that it holds, read-only folders included."""
    if not os_path.lexists(path):
        return
    folders = [os.fsencode(path.name)]
    # Imported here, as every command loads this module.
    from backtrail.platform.folders import FolderCursor, split_keeping_root

    with FolderCursor(os_path.realpath(os_path.to_bytes(path.parent))) as cursor:
        if os_path.islink(path) or not os_path.isdir(path):
            with suppress(FileNotFoundError):
                cursor.at(b"").remove(folders[0])
            return
        for inner in folders:
            folder = cursor.at(inner)
            with suppress(PermissionError):
                folder.set_mode(0o700)
            with folder.reopened() as opened:
                for name, is_folder in opened.names_by_type().items():
                    if is_folder:
                        folders.append(inner + b"/" + name)
                    else:
                        opened.remove(name)
        for parent, name in map(split_keeping_root, reversed(folders)):
            cursor.at(parent).remove_folder(name)


def write_atomically(path: Path, data: bytes) -> None:
    """Replace a settings file whole. Its mode stays, and so does a link that leads to it."""
    import tempfile

    path = path.resolve()
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            if path.exists():
                _copy_access(path, descriptor)
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        if sys.platform == "win32":
            from backtrail.platform.windows.calls import patiently

            patiently(lambda: os.replace(name, path))
        else:
            os.replace(name, path)
    except BaseException:
        os.unlink(name)
        raise


def _copy_access(path: Path, descriptor: int) -> None:
    if sys.platform == "win32":
        from backtrail.platform.handles import Handle

        with path.open("rb") as old:
            if error := Handle(descriptor).set_attributes(0o600, Handle(old.fileno()).attributes()):
                raise error
    else:
        os.fchmod(descriptor, stat.S_IMODE(path.stat().st_mode))


def is_read_only(path: Path) -> bool:
    return path.exists() and not os.access(path, os.W_OK)
