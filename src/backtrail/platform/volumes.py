"""What kind of file system a folder is on."""

import os

# Changes made by another machine or by a FUSE server raise no inotify event.
_LOCAL_FILE_SYSTEMS = frozenset(
    {"bcachefs", "btrfs", "exfat", "ext2", "ext3", "ext4", "f2fs", "jfs", "ntfs3", "overlay"}
    | {"ramfs", "reiserfs", "rootfs", "tmpfs", "vfat", "xfs", "zfs", "apfs", "hfs"}
)


def is_local(root: bytes) -> bool:
    """Whether `root`, and everything mounted below it, is on this machine's own disks."""
    import psutil

    kinds = {os.fsencode(m.mountpoint): m.fstype for m in psutil.disk_partitions(all=True)}
    holder = max((m for m in kinds if os.path.commonpath([m, root]) == m), key=len, default=b"")
    below = [kind for mount, kind in kinds.items() if mount.startswith(root + b"/")]
    return _LOCAL_FILE_SYSTEMS.issuperset([kinds.get(holder, ""), *below])
