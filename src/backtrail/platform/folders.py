"""Reaches files below a root one real folder at a time: through no link, and at any depth."""

import errno
import io
import os
import stat
import struct
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from typing import Any, Self

from backtrail import paths
from backtrail.platform import attributes, failures
from backtrail.platform.stamps import stamp_of, with_attributes

_FOLDER = os.O_DIRECTORY | os.O_NOFOLLOW
_PASS_THROUGH = getattr(os, "O_PATH", os.O_RDONLY)
_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_KEPT_OPEN = 32
_PATH_MAX = 4096
_HOLE = bytes(4096)
_OPENAT2, _NO_LINKS, _BENEATH = 437, 0x04, 0x08
_OPEN_HOW = struct.pack("QQQ", os.O_RDONLY | os.O_DIRECTORY | os.O_CLOEXEC, 0, _NO_LINKS | _BENEATH)


class Handle:
    """Something open. Its descriptor is for this package alone."""

    __slots__ = ("descriptor",)

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)

    def close(self) -> None:
        os.close(self.descriptor)

    def own_stamp(self) -> bytes:
        return stamp_of(os.fstat(self.descriptor))

    def set_mode(self, mode: int) -> None:
        if stat.S_IMODE(os.fstat(self.descriptor).st_mode) != mode:
            os.fchmod(self.descriptor, mode)

    def attributes(self) -> bytes | None:
        return attributes.read(self.descriptor, os.fstat(self.descriptor))

    def set_attributes(self, mode: int, packed: bytes | None) -> OSError | None:
        """Returns the error if some could not be set."""
        return attributes.write(self.descriptor, mode, packed)

    def sync(self) -> None:
        """Wait until what was written is on the disk."""
        if sys.platform == "darwin":
            import fcntl

            # SMB and NTFS volumes refuse it, and have nothing stronger than fsync.
            with suppress(OSError):
                fcntl.fcntl(self.descriptor, fcntl.F_FULLFSYNC)
                return
        os.fsync(self.descriptor)


class FileHandle(Handle):
    __slots__ = ()

    def read(self, size: int) -> bytes:
        return os.read(self.descriptor, size)

    def inspect(self) -> tuple[bytes, bytes | None]:
        """Its stamp and its attributes."""
        info = os.fstat(self.descriptor)
        return stamp_of(info), attributes.read(self.descriptor, info)

    def overwrite(self, pieces: Iterable[bytes]) -> None:
        os.lseek(self.descriptor, 0, os.SEEK_SET)
        self.write(pieces)
        os.ftruncate(self.descriptor, os.lseek(self.descriptor, 0, os.SEEK_CUR))

    def stream(self) -> io.FileIO:
        """Valid while the handle is open."""
        return io.FileIO(self.descriptor, closefd=False)

    def write(self, pieces: Iterable[bytes]) -> None:
        for piece in pieces:
            written = os.write(self.descriptor, piece)
            while written < len(piece):
                written += os.write(self.descriptor, memoryview(piece)[written:])

    def fill(self, pieces: Iterable[bytes]) -> None:
        """Write a new file. Long runs of zeros become holes, or a disk image would swell."""
        is_hole = False
        for piece in pieces:
            if is_hole := piece.startswith(_HOLE) and piece == bytes(len(piece)):
                os.lseek(self.descriptor, len(piece), os.SEEK_CUR)
            else:
                self.write([piece])
        if is_hole:
            os.ftruncate(self.descriptor, os.lseek(self.descriptor, 0, os.SEEK_CUR))


class FolderHandle(Handle):
    """An open folder. A `name` is one name in it, never a path."""

    __slots__ = ("_may_list",)

    def __init__(self, name: bytes, parent: int | None = None) -> None:
        self._may_list = True
        try:
            self.descriptor = os.open(name, _FOLDER | os.O_RDONLY, dir_fd=parent)
        except PermissionError:
            self.descriptor = os.open(name, _FOLDER | _PASS_THROUGH, dir_fd=parent)
            self._may_list = False

    def child(self, name: bytes) -> "FolderHandle":
        if name in (b"", b".", b"..") or b"/" in name:
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT), name)
        return FolderHandle(name, self.descriptor)

    def descend(self, path: bytes) -> "FolderHandle | None":
        """Many levels in one call, where Linux can. None leaves it to `child`, which says why."""
        if sys.platform != "linux" or b"/../" in b"/%s/" % path:
            return None
        descriptor = _openat2()(_OPENAT2, self.descriptor, path, _OPEN_HOW, len(_OPEN_HOW))
        if descriptor < 0:
            return None
        inner = FolderHandle.__new__(FolderHandle)
        inner.descriptor, inner._may_list = descriptor, True
        return inner

    def reopened(self) -> "FolderHandle":
        """With the access that its mode gives by now."""
        return FolderHandle(b".", self.descriptor)

    def names(self) -> list[bytes]:
        self._require_access()
        names = os.listdir(self.descriptor)
        return os.fsencode("/".join(names)).split(b"/") if names else []

    def names_by_type(self) -> dict[bytes, bool]:
        """Each name, and whether it is a real folder. Many times quicker than `stamps`."""
        self._require_access()
        with os.scandir(self.descriptor) as entries:
            return {os.fsencode(e.name): e.is_dir(follow_symlinks=False) for e in entries}

    def _require_access(self) -> None:
        if not self._may_list:
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))

    def stamp(self, name: bytes) -> bytes:
        """Empty if there is no such name. Where case is ignored, other spellings answer too."""
        return self._stamps_answering_to((name,)).get(name, b"")

    def stamps(self, names: Collection[bytes] | None = None) -> dict[bytes, bytes]:
        """The stamps of all that it holds, or of those of `names` that are spelled just so."""
        if names is None:
            return self._stamps_answering_to(self.names())
        stamps = self._stamps_answering_to(names)
        # On macOS, accents have two spellings even where case matters.
        if sys.platform == "darwin" or self._may_ignore_case(stamps):
            spelled = set(self.names())
            return {name: stamp for name, stamp in stamps.items() if name in spelled}
        return stamps

    def _stamps_answering_to(self, names: Iterable[bytes]) -> dict[bytes, bytes]:
        stamps = {}
        lstat, folder = os.lstat, self.descriptor
        for name in names:
            try:
                info = lstat(name, dir_fd=folder)
            except FileNotFoundError:
                continue
            stamp = stamp_of(info)
            if info.st_mode & 0o170000 == 0o040000:
                path = b"/proc/self/fd/%d/%s" % (folder, name)
                stamp = with_attributes(stamp, attributes.of_folder(path, info))
            stamps[name] = stamp
        return stamps

    def _may_ignore_case(self, found: Iterable[bytes]) -> bool:
        for name in found:
            other = os.fsdecode(name).swapcase()
            if other != other.swapcase():
                return bool(self.stamp(os.fsencode(other)))
        return False

    def open_file(self, name: bytes) -> FileHandle:
        """For reading. It follows no link, and does not wait on a pipe."""
        return FileHandle(os.open(name, _READ, dir_fd=self.descriptor))

    def read_link(self, name: bytes) -> bytes:
        return os.readlink(name, dir_fd=self.descriptor)

    def link_attributes(self, name: bytes) -> bytes | None:
        return attributes.read(None, os.lstat(name, dir_fd=self.descriptor))

    def set_link_attributes(self, name: bytes, packed: bytes) -> OSError | None:
        return attributes.write_to_link(name, self.descriptor, packed)

    def open_for_writing(self, name: bytes) -> FileHandle:
        """A read-only file of this user's is made writable first."""
        flags = os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK
        try:
            return FileHandle(os.open(name, flags, dir_fd=self.descriptor))
        except PermissionError:
            with self.open_file(name) as file:
                file.set_mode(stat.S_IMODE(os.fstat(file.descriptor).st_mode) | stat.S_IWUSR)
            return FileHandle(os.open(name, flags, dir_fd=self.descriptor))

    def create_exact_file(
        self, name: bytes, pieces: Iterable[bytes], mode: int, packed: bytes, like: bytes | None
    ) -> tuple[FileHandle, OSError | None]:
        """A new file with these attributes, and the error if some could not be set.

        What the system itself gave the name `like`, such as a security label, is carried over.
        """
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        file = FileHandle(os.open(name, flags, 0o600, dir_fd=self.descriptor))
        try:
            file.fill(pieces)
            if like and attributes.has_unrecorded(file.descriptor):
                with suppress(OSError), self.open_file(like) as old:
                    attributes.copy_unrecorded(old.descriptor, file.descriptor)
            return file, file.set_attributes(mode, packed)
        except BaseException:
            file.close()
            raise

    def create_file(
        self, name: bytes, pieces: Iterable[bytes], mode: int, like: bytes | None = None
    ) -> FileHandle:
        """A new file, owned as the name `like` is, or else as the folder is, where allowed."""
        owner = os.lstat(like or b".", dir_fd=self.descriptor)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        file = FileHandle(os.open(name, flags, 0o600, dir_fd=self.descriptor))
        try:
            file.fill(pieces)
            with suppress(PermissionError):
                os.fchown(file.descriptor, owner.st_uid, owner.st_gid)
            # Some file systems, such as FAT, have no modes to set.
            with suppress(PermissionError):
                os.fchmod(file.descriptor, mode)
        except BaseException:
            file.close()
            raise
        return file

    def create_link(self, name: bytes, target: bytes) -> None:
        os.symlink(target, name, dir_fd=self.descriptor)

    def create_folder(self, name: bytes) -> None:
        """Open to its owner alone, and owned as this folder is, where allowed."""
        os.mkdir(name, stat.S_IRWXU, dir_fd=self.descriptor)
        owner = os.fstat(self.descriptor)
        with suppress(PermissionError):
            os.chown(
                name, owner.st_uid, owner.st_gid, dir_fd=self.descriptor, follow_symlinks=False
            )

    def hard_link(self, name: bytes, into: "FolderHandle", new_name: bytes) -> None:
        here, there = self.descriptor, into.descriptor
        os.link(name, new_name, src_dir_fd=here, dst_dir_fd=there, follow_symlinks=False)

    def replace(self, name: bytes, into: "FolderHandle", new_name: bytes) -> None:
        """Rename, over whatever file has the new name."""
        os.rename(name, new_name, src_dir_fd=self.descriptor, dst_dir_fd=into.descriptor)

    def rename(self, name: bytes, into: "FolderHandle", new_name: bytes) -> None:
        """To a name that is free. Where the file system allows, that is checked in the same act."""
        call, no_replace = _exclusive_rename()
        if call and call(self.descriptor, name, into.descriptor, new_name, no_replace) == 0:
            return
        if into.stamp(new_name):
            raise OSError(errno.EEXIST, os.strerror(errno.EEXIST), new_name)
        self.replace(name, into, new_name)

    def remove(self, name: bytes) -> None:
        os.unlink(name, dir_fd=self.descriptor)

    def remove_folder(self, name: bytes) -> None:
        os.rmdir(name, dir_fd=self.descriptor)

    def set_mode(self, mode: int) -> None:
        if self._may_list:
            super().set_mode(mode)
        elif stat.S_IMODE(os.fstat(self.descriptor).st_mode) != mode:
            os.chmod(self.alias(), mode)

    def set_mode_of(self, name: bytes, mode: int) -> None:
        """Of a file in it, which need not be readable."""
        os.chmod(name, mode, dir_fd=self.descriptor, follow_symlinks=False)

    def alias(self) -> bytes:
        """A short path to this folder, on Linux, for system calls that take no descriptor."""
        return b"/proc/self/fd/%d" % self.descriptor


@cache
def _openat2() -> Any:
    import ctypes

    number, text = ctypes.c_long, ctypes.c_char_p
    return ctypes.CFUNCTYPE(number, number, number, text, text, number)(
        ("syscall", ctypes.CDLL(None))
    )


@cache
def _exclusive_rename() -> tuple[Any, int]:
    import ctypes

    name, flag = ("renameatx_np", 4) if sys.platform == "darwin" else ("renameat2", 1)
    return getattr(ctypes.CDLL(None), name, None), flag


def open_folder(root: bytes, path: bytes = b"") -> FolderHandle:
    """The folder at `path` below `root`. A path that starts with "/" needs no root."""
    if path.startswith(b"/"):
        root, path = b"/", path[1:]
    folder = FolderHandle(root)
    while path.count(b"/") > 1:
        end = len(path) if len(path) < _PATH_MAX else path.rfind(b"/", 0, _PATH_MAX)
        if end < 0 or (inner := folder.descend(path[:end])) is None:
            break
        folder.close()
        folder, path = inner, path[end + 1 :]
    for name in path.split(b"/") if path else ():
        with folder as parent:
            folder = parent.child(name)
    return folder


def stamp_below(root: bytes, path: bytes) -> bytes:
    """The stamp of what is at `path`; empty if it is missing or out of reach."""
    with FolderCursor(root) as cursor:
        return cursor.stamp(path)


class FolderCursor:
    """Visits many folders below one root, at about one system call each when they come in order.

    It keeps the folders above the last one open, so it does not notice if one is moved meanwhile.
    One thread uses it at a time.
    """

    def __init__(self, root: bytes) -> None:
        self._root = root
        self._open: list[tuple[bytes, FolderHandle]] = []
        """A folder and its nearest ancestors, outermost first. Each path ends in "/"."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """It can be used again, and then starts from the root."""
        while self._open:
            self._open.pop()[1].close()

    def at(self, path: bytes) -> FolderHandle:
        """The handle stays the cursor's, and is valid until the next call."""
        chain, is_absolute = self._open, path.startswith(b"/")
        wanted = path.rstrip(b"/") + b"/" if is_absolute else paths.join(b".", path and path + b"/")
        while chain and not wanted.startswith(chain[-1][0]):
            chain.pop()[1].close()
        if not chain:
            top = (b"/", FolderHandle(b"/")) if is_absolute else (b"./", FolderHandle(self._root))
            chain.append(top)
        reached, folder = chain[-1]
        while len(reached) < len(wanted):
            end = wanted.index(b"/", len(reached))
            folder = folder.child(wanted[len(reached) : end])
            reached = wanted[: end + 1]
            chain.append((reached, folder))
            if len(chain) > _KEPT_OPEN:
                chain.pop(0)[1].close()
        return folder

    def stamp(self, path: bytes) -> bytes:
        """Empty if `path` is missing or out of reach."""
        parent, name = split(path)
        try:
            return self.at(parent).stamp(name) if name else self.at(parent).own_stamp()
        except OSError as error:
            if not failures.is_out_of_reach(error):
                raise
            return b""

    def change_time(self, path: bytes) -> float:
        """In seconds, of a folder too; 0 if `path` is missing or out of reach."""
        parent, name = split(path)
        try:
            return os.lstat(name or b".", dir_fd=self.at(parent).descriptor).st_ctime
        except OSError:
            return 0


def split(path: bytes) -> tuple[bytes, bytes]:
    """Like `paths.split`, but the folder of "/name" is "/"."""
    parent, slash, name = path.rpartition(b"/")
    return parent or slash, name
