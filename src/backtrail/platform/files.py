"""Small facts about files and folders that differ between platforms."""

import os
import stat
import struct
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

_pack_stamp = struct.Struct("<IqqqQ").pack
_TIME_LIMIT = 1 << 62

# Changes made by another machine or by a FUSE server raise no inotify event.
_LOCAL_FILE_SYSTEMS = frozenset(
    {"bcachefs", "btrfs", "exfat", "ext2", "ext3", "ext4", "f2fs", "jfs", "ntfs3", "overlay"}
    | {"ramfs", "reiserfs", "rootfs", "tmpfs", "vfat", "xfs", "zfs", "apfs", "hfs"}
)


def stamp_of(info: os.stat_result) -> bytes:
    """A value that changes whenever the file does. A folder's changes with its mode only."""
    mode = info.st_mode
    if mode & 0o170000 == stat.S_IFDIR:
        return mode.to_bytes(4, "little")
    modified = info.st_mtime_ns % _TIME_LIMIT
    return _pack_stamp(mode, info.st_size, modified, info.st_ctime_ns, info.st_ino)


def stamp_at(path: bytes) -> bytes:
    """The stamp of the file that `path` leads to; empty if there is none."""
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return b""


def stamps_in(folder: int, names: Collection[bytes]) -> dict[bytes, bytes]:
    """The stamps of those of `names` that an open folder holds, spelled just so."""
    stamps = stamps_answering_to(folder, names)
    # On macOS, accents have two spellings even where case matters.
    if sys.platform == "darwin" or _may_ignore_case(folder, stamps):
        spelled = names_in(folder)
        return {name: stamp for name, stamp in stamps.items() if name in spelled}
    return stamps


def names_in(folder: int) -> set[bytes]:
    return set(map(os.fsencode, os.listdir(folder)))


def _may_ignore_case(folder: int, found: Iterable[bytes]) -> bool:
    for name in found:
        other = os.fsdecode(name).swapcase()
        if other != other.swapcase():
            return bool(stamps_answering_to(folder, [os.fsencode(other)]))
    return False


def stamps_answering_to(folder: int, names: Collection[bytes]) -> dict[bytes, bytes]:
    """Like `stamps_in`, but a file system that ignores case finds other spellings too."""
    stamps = {}
    lstat = os.lstat
    for name in names:
        try:
            stamps[name] = stamp_of(lstat(name, dir_fd=folder))
        except FileNotFoundError:
            continue
    return stamps


def read_stamp(stamp: bytes) -> tuple[int, int, int, int]:
    """The mode, size, modification time and change time in a stamp."""
    if len(stamp) == 4:
        return int.from_bytes(stamp, "little"), 0, 0, 0
    return _unpack_stamp(stamp)


_unpack_stamp = struct.Struct("<Iqqq").unpack_from


def make_private_folder(path: Path) -> None:
    """Create `path` for its owner alone, whatever the umask, or close it if it stood open."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    mode = stat.S_IMODE(path.stat().st_mode)
    # A sticky folder, such as /tmp, is everyone's. What is put in it is closed all the same.
    if mode != 0o700 and not mode & stat.S_ISVTX:
        path.chmod(0o700)


def remove_tree(path: Path) -> None:
    """Delete a file, or a folder with all that it holds, read-only folders included."""
    import shutil

    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    for folder, folders, _ in os.walk(path):
        for inner in (Path(folder, name) for name in folders):
            if not inner.is_symlink():
                inner.chmod(0o700)
    shutil.rmtree(path)


def write_atomically(path: Path, data: bytes) -> None:
    """Replace a settings file whole. Its mode stays, and so does a link that leads to it."""
    import tempfile

    path = path.resolve()
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if path.exists():
                os.fchmod(descriptor, stat.S_IMODE(path.stat().st_mode))
            os.fsync(descriptor)
        os.replace(name, path)
    except BaseException:
        os.unlink(name)
        raise


def folder_identity(path: bytes) -> str:
    """A value that follows a folder through renames, and that no copy or successor shares.

    Inode numbers are reused at once and device numbers change between boots, so the birth time
    stands in for the device wherever the file system keeps one.
    """
    info = os.lstat(path)
    born = _birth_time(path) if sys.platform == "linux" else getattr(info, "st_birthtime", 0)
    return f"{info.st_ino}@{born}" if born else f"{info.st_ino}:{info.st_dev}"


@cache
def _statx() -> Any:
    import ctypes

    return getattr(ctypes.CDLL(None), "statx", None), ctypes.create_string_buffer


def _birth_time(path: bytes) -> int:
    # Python has no statx(2) before 3.15. Offsets are those of `struct statx`.
    at_cwd, no_follow, want_birth = -100, 0x100, 0x800
    statx, make_buffer = _statx()
    result = make_buffer(256)
    if statx is None or statx(at_cwd, path, no_follow, want_birth, result) != 0:
        return 0
    (mask,) = struct.unpack_from("I", result, 0)
    seconds, nanoseconds = struct.unpack_from("qI", result, 80)
    return int(seconds * 10**9 + nanoseconds) if mask & want_birth else 0


def is_local(root: bytes) -> bool:
    """Whether `root`, and everything mounted below it, is on this machine's own disks."""
    import psutil

    kinds = {os.fsencode(m.mountpoint): m.fstype for m in psutil.disk_partitions(all=True)}
    holder = max((m for m in kinds if os.path.commonpath([m, root]) == m), key=len, default=b"")
    below = [kind for mount, kind in kinds.items() if mount.startswith(root + b"/")]
    return _LOCAL_FILE_SYSTEMS.issuperset([kinds.get(holder, ""), *below])


def open_files(candidates: Collection[bytes]) -> set[bytes]:
    """Those of the absolute `candidates` that a process visible to this user has open."""
    import psutil

    held: set[bytes] = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            held.update(os.fsencode(file.path) for file in process.open_files())
    return held.intersection(candidates)


def is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True
