"""An open folder, in which names are reached by its descriptor."""

import errno
import os
import stat
import struct
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any

from backtrail.platform.handles import FileHandle, Handle
from backtrail.platform.posix import metadata
from backtrail.platform.stamps import stamp_of, with_attributes

assert sys.platform != "win32"

_FOLDER = os.O_DIRECTORY | os.O_NOFOLLOW
_PASS_THROUGH = getattr(os, "O_PATH", os.O_RDONLY)
_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_COARSE_NANOSECONDS = 10_000_000
_OPENAT2, _NO_LINKS, _BENEATH = 437, 0x04, 0x08
_OPEN_HOW = struct.pack("QQQ", os.O_RDONLY | os.O_DIRECTORY | os.O_CLOEXEC, 0, _NO_LINKS | _BENEATH)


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

    def names_by_type(self, most: int | None = None) -> dict[bytes, bool]:
        """Each name, and whether it is a real folder. Many times quicker than `stamps`."""
        self._require_access()
        with os.scandir(self.descriptor) as entries:
            return {
                os.fsencode(e.name): e.is_dir(follow_symlinks=False) for e in islice(entries, most)
            }

    def _require_access(self) -> None:
        if not self._may_list:
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))

    def stamp(self, name: bytes) -> bytes:
        """Empty if there is no such name. Where case is ignored, other spellings answer too."""
        try:
            return self._stamp_of(name, os.lstat(name, dir_fd=self.descriptor))
        except FileNotFoundError:
            return b""

    def _stamp_of(self, name: bytes, info: os.stat_result) -> bytes:
        if info.st_mode & 0o170000 != 0o040000:
            return stamp_of(info)
        path = b"/proc/self/fd/%d/%s" % (self.descriptor, name)
        return with_attributes(stamp_of(info), metadata.of_folder(path, info))

    def stamps(self, names: Collection[bytes] | None = None) -> dict[bytes, bytes]:
        """The stamps of all that it holds, or of those of `names` that are spelled just so."""
        if names is None:
            return self.stamps_and_checksum(0)[0]
        stamps = {name: stamp for name in names if (stamp := self.stamp(name))}
        # On macOS, accents have two spellings even where case matters.
        if sys.platform == "darwin" or self._may_ignore_case(stamps):
            spelled = set(self.names())
            return {name: stamp for name, stamp in stamps.items() if name in spelled}
        return stamps

    def stamps_and_checksum(self, settled_before: int) -> tuple[dict[bytes, bytes], int]:
        """All its stamps, and what `checksum` gives for their names until one of them changes.

        That is 0 if something has changed since `settled_before`, in nanoseconds, or if the
        folder's time is as coarse as FAT's, which need not move with the names in it.
        """
        lstat, folder, stamp_of_name = os.lstat, self.descriptor, self._stamp_of
        stamps, total = {}, os.fstat(folder).st_ctime_ns
        is_reliable = total < settled_before and total % _COARSE_NANOSECONDS != 0
        for name in self.names():
            try:
                info = lstat(name, dir_fd=folder)
            except FileNotFoundError:
                continue
            stamps[name] = stamp_of_name(name, info)
            total += (changed := info.st_ctime_ns)
            if changed >= settled_before:
                is_reliable = False
        return stamps, total if is_reliable else 0

    def checksum(self, names: Iterable[bytes]) -> int:
        """The sum of the change times of the folder and of `names`. Any change raises one."""
        lstat, folder = os.lstat, self.descriptor
        try:
            times = [lstat(name, dir_fd=folder).st_ctime_ns for name in names]
        except FileNotFoundError:
            return 0
        return os.fstat(folder).st_ctime_ns + sum(times)

    def _may_ignore_case(self, found: Iterable[bytes]) -> bool:
        for name in found:
            other = os.fsdecode(name).swapcase()
            if other != other.swapcase():
                return bool(self.stamp(os.fsencode(other)))
        return False

    def change_time(self, name: bytes) -> float:
        """In seconds. No name means this folder."""
        return os.lstat(name or b".", dir_fd=self.descriptor).st_ctime

    def open_file(self, name: bytes) -> FileHandle:
        """For reading. It follows no link, and does not wait on a pipe."""
        return FileHandle(os.open(name, _READ, dir_fd=self.descriptor))

    def read_link(self, name: bytes) -> bytes:
        return os.readlink(name, dir_fd=self.descriptor)

    def link_attributes(self, name: bytes) -> bytes | None:
        return metadata.read(None, os.lstat(name, dir_fd=self.descriptor))

    def set_link_attributes(self, name: bytes, packed: bytes) -> OSError | None:
        return metadata.write_to_link(name, self.descriptor, packed)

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
            if like and metadata.has_unrecorded(file.descriptor):
                with suppress(OSError), self.open_file(like) as old:
                    metadata.copy_unrecorded(old.descriptor, file.descriptor)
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
