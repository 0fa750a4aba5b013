"""Reads and sets the mode and the attributes of what is open."""

import errno
import os
import stat
import struct
import sys
import time
from contextlib import suppress

from backtrail.platform.attributes import (
    ACCESS_LIST,
    ORDINARY,
    Attributes,
    narrowed,
    own_ids,
    unpack,
)

_CAPABILITIES = "security.capability"
_RECORDED = ("user.", "trusted.", "system.posix_acl_", _CAPABILITIES, "security.NTACL")
"""The system gives the others, such as SELinux labels, to every new file by itself."""
_KEPT_FOLDERS = 30_000
_CLOCK_TICK_SECONDS = 2
_ENTRY = struct.Struct("<HHI")
_OWNER_ENTRY, _GROUP_ENTRY, _MASK_ENTRY, _OTHER_ENTRY = 0x01, 0x04, 0x10, 0x20


def _extended_names(file: int | bytes) -> list[str]:
    if sys.platform != "linux":
        return []
    try:
        return os.listxattr(file, follow_symlinks=isinstance(file, int))
    except OSError as error:
        if error.errno in (errno.ENOTSUP, errno.ENOSYS):
            return []
        raise


def read(file: int | bytes | None, info: os.stat_result) -> bytes | None:
    """Of a descriptor or a path, or with neither just the owner. None if they cannot be read."""
    user, group = own = own_ids()
    try:
        names = [] if file is None else _extended_names(file)
        if not names and (info.st_uid, info.st_gid) == own:
            return ORDINARY
        extended: dict[str, bytes] = {}
        if sys.platform == "linux" and file is not None:
            follow = isinstance(file, int)
            for name in names:
                if name.startswith(_RECORDED):
                    extended[name] = os.getxattr(file, name, follow_symlinks=follow)
    except OSError:
        return None
    if ACCESS_LIST in extended:
        extended[ACCESS_LIST] = _without_mode(extended[ACCESS_LIST])
    return Attributes(
        None if info.st_uid == user else info.st_uid,
        None if info.st_gid == group else info.st_gid,
        extended,
    ).pack()


_of_folders: dict[tuple[int, int], bytes] = {}


def of_folder(path: bytes, info: os.stat_result) -> bytes | None:
    """As `read`, but a scan asks for every folder, so answers are kept by the change time."""
    key = (info.st_ino, info.st_ctime_ns)
    packed = _of_folders.get(key)
    if packed is None:
        packed = read(path, info)
        if packed is not None and info.st_ctime < time.time() - _CLOCK_TICK_SECONDS:
            if len(_of_folders) >= _KEPT_FOLDERS:
                _of_folders.clear()
            _of_folders[key] = packed
    return packed


def _without_mode(access_list: bytes) -> bytes:
    """Three entries repeat the mode. Left blank, they grant nothing until the mode is set."""
    entries = list(_ENTRY.iter_unpack(access_list[4:]))
    has_mask = any(tag == _MASK_ENTRY for tag, _, _ in entries)
    repeated = (_OWNER_ENTRY, _MASK_ENTRY if has_mask else _GROUP_ENTRY, _OTHER_ENTRY)
    return access_list[:4] + b"".join(
        _ENTRY.pack(tag, 0 if tag in repeated else rights, who) for tag, rights, who in entries
    )


def _ids(wanted: Attributes) -> tuple[int, int]:
    user, group = own_ids()
    return (
        user if wanted.user is None else wanted.user,
        group if wanted.group is None else wanted.group,
    )


def write(descriptor: int, mode: int, packed: bytes | None) -> OSError | None:
    """Give an open file or folder its mode, and its attributes unless those are None.

    Returns the error if some could not be set. The mode is then narrowed to make up for them.
    """
    info, refusal = os.fstat(descriptor), None
    if packed is not None and read(descriptor, info) != packed:
        wanted = unpack(packed)
        # Nobody else may get in while the owner and the access list are half set.
        with suppress(PermissionError):
            os.fchmod(descriptor, stat.S_IRWXU)
        refusal = _write_owner(descriptor, wanted)
        refusal = _write_extended(descriptor, wanted) or refusal
        info = os.fstat(descriptor)
        if refusal:
            mode = narrowed(mode, packed, read(descriptor, info) or ORDINARY)
    if stat.S_IMODE(info.st_mode) != mode:
        # Some file systems, such as FAT, have no modes to set.
        with suppress(PermissionError):
            os.fchmod(descriptor, mode)
    return refusal


def _write_owner(descriptor: int, wanted: Attributes) -> OSError | None:
    info, (user, group), refusal = os.fstat(descriptor), _ids(wanted), None
    for differs, ids in ((info.st_gid != group, (-1, group)), (info.st_uid != user, (user, -1))):
        try:
            if differs:
                os.fchown(descriptor, *ids)
        except OSError as error:
            refusal = error
    return refusal


def _write_extended(descriptor: int, wanted: Attributes) -> OSError | None:
    """After the owner, whose change drops capabilities. The access list can shut us out."""
    if sys.platform != "linux":
        return OSError(errno.ENOTSUP, os.strerror(errno.ENOTSUP)) if wanted.extended else None
    present = {name for name in _extended_names(descriptor) if name.startswith(_RECORDED)}
    refusal = None
    for name in sorted({*present, *wanted.extended}, key=lambda name: name == ACCESS_LIST):
        try:
            if name not in wanted.extended:
                os.removexattr(descriptor, name)
            elif name not in present or os.getxattr(descriptor, name) != wanted.extended[name]:
                os.setxattr(descriptor, name, wanted.extended[name])
        except OSError as error:
            refusal = error
    return refusal


def write_to_link(name: bytes, folder: int, packed: bytes) -> OSError | None:
    """A symbolic link has only an owner."""
    info, ids = os.lstat(name, dir_fd=folder), _ids(unpack(packed))
    try:
        if (info.st_uid, info.st_gid) != ids:
            os.chown(name, *ids, dir_fd=folder, follow_symlinks=False)
    except OSError as error:
        return error
    return None


def has_unrecorded(descriptor: int) -> bool:
    """Whether this system gives files attributes that `read` leaves out."""
    names = _extended_names(descriptor)
    return sys.platform == "darwin" or not all(name.startswith(_RECORDED) for name in names)


def copy_unrecorded(source: int, destination: int) -> None:
    """Carry over what `read` leaves out, to a file that is to replace the source."""
    if sys.platform == "darwin":
        # Python has no call for extended attributes there.
        import ctypes

        access_list, extended = 1, 4
        ctypes.CDLL(None).fcopyfile(source, destination, None, access_list | extended)
    elif sys.platform == "linux":
        for name in _extended_names(source):
            # Those two are hashes of the old content.
            if not name.startswith((*_RECORDED, "security.ima", "security.evm")):
                with suppress(OSError):
                    os.setxattr(destination, name, os.getxattr(source, name))


def set_mode(descriptor: int, mode: int) -> None:
    os.fchmod(descriptor, mode)


def sync(descriptor: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        # SMB and NTFS volumes refuse it, and have nothing stronger than fsync.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)
