"""A folder, known by its path and its identity. The methods mean what they do in `posix`.

Windows cannot rename a folder while anything below it is open, so a folder is kept open only
while a name in it is changed. It then cannot be swapped for a link, and neither can those above it.
"""

import errno
import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice

import win32file

from backtrail import os_path
from backtrail.platform.handles import FileHandle, Handle
from backtrail.platform.stamps import stamp_of, with_attributes
from backtrail.platform.windows import calls, links, metadata
from backtrail.platform.windows.calls import open_descriptor, opened, patiently, refusal
from backtrail.platform.windows.status import Result, fstat, lstat, mode_of, set_flags

_READING_SECONDS = 0.1
_stayed_locked: set[str] = set()
"""Every snapshot tries these again, and must not wait each time."""


class FolderHandle(Handle):
    __slots__ = ("_identity", "_path")

    def __init__(self, path: bytes | str) -> None:
        self._path = os_path.native(path)
        info = lstat(path)
        if not stat.S_ISDIR(info.st_mode):
            raise refusal(errno.ENOTDIR, self._path)
        self._identity = _identity_of(info)

    def __exit__(self, *_: object) -> None:
        pass

    def close(self) -> None:
        pass

    def _path_of(self, name: bytes) -> str:
        # A colon would name a stream of another file.
        if name in (b"", b".", b"..") or name != name.translate(None, b"/\\:\0"):
            raise refusal(errno.ENOENT, repr(name))
        return os.path.join(self._path, os.fsdecode(name))

    @contextmanager
    def _opened(self, access: int = 0, share: int = calls.SHARE_ALL) -> Iterator[int]:
        with opened(self._path, access, share=share) as descriptor:
            info = fstat(descriptor)
            # An empty folder can be turned into a junction, and keep its identity.
            if _identity_of(info) != self._identity or not stat.S_ISDIR(info.st_mode):
                raise refusal(errno.ENOENT, self._path)
            yield descriptor

    @contextmanager
    def _fixed(self, name: bytes) -> Iterator[str]:
        """The path of `name`, which leads through no link for as long as this lasts."""
        share = calls.SHARE_READ | calls.SHARE_WRITE
        with ExitStack() as stack:
            patiently(lambda: stack.enter_context(self._opened(calls.TRAVERSE, share)))
            yield self._path_of(name)

    def child(self, name: bytes) -> "FolderHandle":
        return FolderHandle(self._path_of(name))

    def descend(self, path: bytes) -> "FolderHandle | None":
        return None

    def reopened(self) -> "FolderHandle":
        return self

    def own_stamp(self) -> bytes:
        with self._opened() as descriptor:
            return stamp_of(fstat(descriptor))

    def attributes(self) -> bytes | None:
        return _attributes_at(self._path)

    def set_mode(self, mode: int) -> None:
        """A folder has none."""

    def set_attributes(self, mode: int, packed: bytes | None) -> OSError | None:
        with self._opened(calls.READ_CONTROL) as descriptor:
            return metadata.write(descriptor, mode, packed)

    def sync(self) -> None:
        # Not every file system lets a folder be flushed.
        with suppress(OSError), self._opened(calls.WRITE) as descriptor:
            os.fsync(descriptor)

    def names(self) -> list[bytes]:
        with self._opened():
            return list(map(os.fsencode, os.listdir(self._path)))

    def names_by_type(self, most: int | None = None) -> dict[bytes, bool]:
        with self._opened(), os.scandir(self._path) as entries:
            listed = (
                (entry.name, entry.stat(follow_symlinks=False)) for entry in islice(entries, most)
            )
            return {
                os.fsencode(name): stat.S_ISDIR(
                    mode_of(info.st_file_attributes, info.st_reparse_tag)
                )
                for name, info in listed
            }

    def stamp(self, name: bytes) -> bytes:
        try:
            info = lstat(path := self._path_of(name))
        except FileNotFoundError:
            return b""
        except OSError:
            # Forbidden, or deleted but still open. It is there, and will not be read.
            return stamp_of(Result(stat.S_IFREG))
        stamp = stamp_of(info)
        return with_attributes(stamp, _attributes_at(path)) if stat.S_ISDIR(info.st_mode) else stamp

    def stamps(self, names: Collection[bytes] | None = None) -> dict[bytes, bytes]:
        spelled = self.names() if names is None else set(self.names()).intersection(names)
        return {name: stamp for name in spelled if (stamp := self.stamp(name))}

    def stamps_and_checksum(self, settled_before: int) -> tuple[dict[bytes, bytes], int]:
        """No checksum: programs can set a change time here."""
        return self.stamps(), 0

    def checksum(self, names: Iterable[bytes]) -> int:
        return 0

    def change_time(self, name: bytes) -> float:
        return lstat(self._path_of(name) if name else self._path).st_ctime_ns / 1e9

    def open_file(self, name: bytes) -> FileHandle:
        path = self._path_of(name)
        try:
            file = open_content(path, calls.READ, 0 if path in _stayed_locked else _READING_SECONDS)
        except PermissionError:
            _stayed_locked.add(path)
            raise
        _stayed_locked.discard(path)
        return file

    def open_for_writing(self, name: bytes) -> FileHandle:
        with self._fixed(name) as path:
            _set_mode_at(path, stat.S_IWUSR)
            return open_content(path, calls.READ | calls.WRITE, 1)

    def read_link(self, name: bytes) -> bytes:
        return links.read(self._path_of(name))

    def link_attributes(self, name: bytes) -> bytes | None:
        return None

    def set_link_attributes(self, name: bytes, packed: bytes) -> OSError | None:
        return None

    def create_exact_file(
        self,
        name: bytes,
        pieces: Iterable[bytes],
        mode: int,
        packed: bytes | None,
        like: bytes | None,
    ) -> tuple[FileHandle, OSError | None]:
        with self._fixed(name) as path:
            file = FileHandle(open_descriptor(path, calls.READ | calls.WRITE, how=calls.CREATE_NEW))
        try:
            # First, so that the content is never open to more people than it was.
            error = file.set_attributes(stat.S_IWUSR, packed)
            file.fill(pieces)
            if like:
                _copy_streams(self._path_of(like), path)
            file.set_mode(mode)
        except BaseException:
            file.close()
            raise
        return file, error

    def create_file(
        self, name: bytes, pieces: Iterable[bytes], mode: int, like: bytes | None = None
    ) -> FileHandle:
        packed = _attributes_at(self._path_of(like)) if like else None
        return self.create_exact_file(name, pieces, mode, packed, like)[0]

    def create_link(self, name: bytes, target: bytes) -> None:
        with self._fixed(name) as path:
            links.create(path, target)

    def create_folder(self, name: bytes) -> None:
        with self._fixed(name) as path:
            os.mkdir(path)

    def hard_link(self, name: bytes, into: "FolderHandle", new_name: bytes) -> None:
        with self._fixed(name) as path, into._fixed(new_name) as new_path:
            os.link(path, new_path)

    def replace(self, name: bytes, into: "FolderHandle", new_name: bytes) -> None:
        with self._fixed(name) as path, into._fixed(new_name) as new_path:
            if not into.stamp(new_name):
                patiently(lambda: os.rename(path, new_path))
            elif (lstat(path).flags | lstat(new_path).flags) & stat.FILE_ATTRIBUTE_DIRECTORY:
                # A link to a folder can neither replace nor be replaced.
                into.remove(new_name)
                patiently(lambda: os.rename(path, new_path))
            else:
                destroy(new_path, lambda: os.replace(path, new_path))

    def rename(self, name: bytes, into: "FolderHandle", new_name: bytes) -> None:
        with self._fixed(name) as path, into._fixed(new_name) as new_path:
            patiently(lambda: os.rename(path, new_path))

    def remove(self, name: bytes) -> None:
        with self._fixed(name) as path:
            destroy(path, lambda: os.unlink(path))

    def remove_folder(self, name: bytes) -> None:
        with self._fixed(name) as path:
            if not stat.S_ISDIR(lstat(path).st_mode):
                raise refusal(errno.ENOTDIR, path)
            destroy(path, lambda: _remove_folder(path))

    def set_mode_of(self, name: bytes, mode: int) -> None:
        with self._fixed(name) as path:
            _set_mode_at(path, mode)


def _identity_of(info: Result) -> tuple[int, int]:
    return info.st_dev, info.st_ino


def _attributes_at(path: str) -> bytes | None:
    with suppress(OSError), opened(path, calls.READ_CONTROL) as descriptor:
        return metadata.read(descriptor, fstat(descriptor))
    return None


def _copy_streams(source: str, destination: str) -> None:
    """NTFS's named streams, such as the mark on a download, which are not recorded."""
    with suppress(OSError), calls.as_os_error():
        is_file = stat.S_ISREG(lstat(source).st_mode)
        for _, stream in win32file.FindStreams(source) if is_file else ():
            if stream != "::$DATA":
                with open(source + stream, "rb") as old, open(destination + stream, "wb") as new:
                    shutil.copyfileobj(old, new)


def _set_mode_at(path: str, mode: int) -> None:
    with opened(path) as descriptor:
        metadata.set_mode(descriptor, mode)


def open_content(
    path: str, access: int = calls.READ, seconds: float = _READING_SECONDS
) -> FileHandle:
    info = lstat(path)
    if not stat.S_ISREG(info.st_mode):
        raise refusal(errno.EISDIR if stat.S_ISDIR(info.st_mode) else errno.ELOOP, path)
    if info.is_placeholder:
        raise refusal(errno.EIO, path)
    # Opened as itself, a compressed or deduplicated file would read as zeros.
    flags = calls.FOLLOW if info.reparse_tag else calls.NO_FOLLOW
    file = FileHandle(patiently(lambda: open_descriptor(path, access, flags), seconds))
    if _identity_of(fstat(file.descriptor)) != _identity_of(info):
        file.close()
        raise refusal(errno.ELOOP, path)
    return file


def _remove_folder(path: str) -> None:
    # A file that was deleted while open keeps its name for now, and refuses access: wait for it.
    for name in os.listdir(path)[:1]:
        with suppress(FileNotFoundError):
            lstat(os.path.join(path, name))
    os.rmdir(path)


def destroy(path: str, action: Callable[[], None]) -> None:
    """Delete or replace `path`, even if it is read-only or in use for a moment.

    Whoever has it open may be writing, so it is left alone if it changes during the wait.
    """
    flags = lstat(path).flags
    if is_read_only := flags & stat.FILE_ATTRIBUTE_READONLY:
        set_flags(path, flags & ~stat.FILE_ATTRIBUTE_READONLY)
    stamp = stamp_of(lstat(path))

    def attempt() -> None:
        if stamp_of(lstat(path)) != stamp:
            raise refusal(errno.EEXIST, path)
        action()

    try:
        patiently(attempt)
    except OSError:
        if is_read_only:
            with suppress(OSError):
                set_flags(path, flags)
        raise
