"""What kind of file system a folder is on."""

import os
import sys
from functools import cache
from pathlib import Path

from backtrail import os_path

# Changes made by another machine or by a FUSE server raise no inotify event.
_LOCAL_FILE_SYSTEMS = frozenset(
    {"bcachefs", "btrfs", "exfat", "ext2", "ext3", "ext4", "f2fs", "jfs", "ntfs3", "overlay"}
    | {"ramfs", "reiserfs", "rootfs", "tmpfs", "vfat", "xfs", "zfs", "apfs", "hfs"}
)
# SQLite's write-ahead log needs memory that every user of the file shares, and locks that hold.
_NETWORK_FILE_SYSTEMS = frozenset(
    {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "webdav", "davfs", "afs", "ceph", "coda"}
    | {"glusterfs", "lustre", "gpfs", "beegfs", "panfs", "wekafs", "vboxsf"}
    | {"sshfs", "rclone", "s3fs", "gcsfuse", "blobfuse2", "juicefs", "ceph-fuse"}
)


def _mounts() -> dict[bytes, str]:
    import psutil

    return {os.fsencode(m.mountpoint): m.fstype for m in psutil.disk_partitions(all=True)}


def _kind_at(path: bytes, kinds: dict[bytes, str]) -> str:
    holders = (mount for mount in kinds if os.path.commonpath([mount, path]) == mount)
    return kinds.get(max(holders, key=len, default=b""), "")


def _windows_kind(path: bytes) -> str | None:
    """None for a network drive. A disk that is mounted in a folder counts as a link."""
    import pywintypes
    import win32api
    import win32file

    drive = os.fsdecode(os_path.anchor(path)).replace("/", "\\")
    if win32file.GetDriveType(drive) == win32file.DRIVE_REMOTE:
        return None
    try:
        return str(win32api.GetVolumeInformation(drive)[4])
    except pywintypes.error:
        return ""


@cache
def network_kind(path: Path) -> str | None:
    """The name of the network file system that `path` is on, or would be made on."""
    real = path.resolve()
    if sys.platform == "win32":
        return "smb" if _windows_kind(os_path.to_bytes(real)) is None else None
    existing = next(folder for folder in (real, *real.parents) if folder.exists())
    # On Linux a device number means a disk, which spares reading the table of mounts.
    if sys.platform == "linux" and os.major(existing.stat().st_dev):
        return None
    kind = _kind_at(bytes(real), _mounts()).removeprefix("fuse.")
    return kind if kind in _NETWORK_FILE_SYSTEMS else None


def disk_space(path: Path) -> tuple[int, int]:
    """Bytes in all, and free. `shutil` would cost a command milliseconds to import."""
    if sys.platform == "win32":
        import shutil

        total, _, free = shutil.disk_usage(path)
        return total, free
    disk = os.statvfs(path)
    return disk.f_blocks * disk.f_frsize, disk.f_bavail * disk.f_frsize


def counts_dirty_pages(root: bytes) -> bool:
    """Whether Linux adds what a process writes there to its `write_bytes`."""
    counting = ("ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs")
    return sys.platform == "linux" and _kind_at(root, _mounts()) in counting


def is_local(root: bytes) -> bool:
    """Whether `root`, and everything mounted below it, is on this machine's own disks."""
    if sys.platform == "win32":
        # Drives that a program serves, such as Google Drive's, call themselves FAT.
        return _windows_kind(root) in ("NTFS", "ReFS")
    kinds = _mounts()
    below = [kind for mount, kind in kinds.items() if mount.startswith(root + b"/")]
    return _LOCAL_FILE_SYSTEMS.issuperset([_kind_at(root, kinds), *below])
