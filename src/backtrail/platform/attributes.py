"""A file's owner, group, extended attributes and access lists, packed as one value."""

import errno
import os
import stat
import struct
import sys
import time
from contextlib import suppress
from functools import cache

import msgspec

ORDINARY = b""
"""This user's own, in their primary group, with nothing else."""

_ACCESS_LIST = "system.posix_acl_access"
_CAPABILITIES = "security.capability"
_RECORDED = ("user.", "trusted.", "system.posix_acl_", _CAPABILITIES, "security.NTACL")
"""The system gives the others, such as SELinux labels, to every new file by itself."""
_PRIVILEGED = ("trusted.", "security.")
_KEPT_FOLDERS = 30_000
_CLOCK_TICK_SECONDS = 2
_ENTRY = struct.Struct("<HHI")
_OWNER_ENTRY, _GROUP_ENTRY, _MASK_ENTRY, _OTHER_ENTRY = 0x01, 0x04, 0x10, 0x20


class Attributes(msgspec.Struct):
    """Trees hold what `pack` returns, so that is part of the format of the store."""

    user: int | None = None
    """None for the user whose store it is."""
    group: int | None = None
    extended: dict[str, bytes] = {}

    def pack(self) -> bytes:
        if self.user is None and self.group is None and not self.extended:
            return ORDINARY
        extended = sorted((os.fsencode(name), value) for name, value in self.extended.items())
        return msgspec.msgpack.encode((self.user, self.group, dict(extended)))


def unpack(packed: bytes) -> Attributes:
    if packed == ORDINARY:
        return Attributes()
    user, group, extended = msgspec.msgpack.decode(packed)
    return Attributes(user, group, {os.fsdecode(name): value for name, value in extended.items()})


@cache
def _own_ids() -> tuple[int, int]:
    """Not the process's group, which `newgrp` changes."""
    import pwd

    user = os.geteuid()
    try:
        return user, pwd.getpwuid(user).pw_gid
    except KeyError:
        return user, os.getegid()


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
    user, group = own = _own_ids()
    try:
        names = [] if file is None else _extended_names(file)
        if not names and (info.st_uid, info.st_gid) == own:
            return ORDINARY
        extended = {}
        if sys.platform == "linux" and file is not None:
            follow = isinstance(file, int)
            for name in names:
                if name.startswith(_RECORDED):
                    extended[name] = os.getxattr(file, name, follow_symlinks=follow)
    except OSError:
        return None
    if _ACCESS_LIST in extended:
        extended[_ACCESS_LIST] = _without_mode(extended[_ACCESS_LIST])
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
    user, group = _own_ids()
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
    for name in sorted({*present, *wanted.extended}, key=lambda name: name == _ACCESS_LIST):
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


def attainable(packed: bytes) -> bytes:
    """As much of `packed` as this process may give to a file that it makes."""
    if packed == ORDINARY or os.geteuid() == 0:
        return packed
    wanted = unpack(packed)
    group = wanted.group if wanted.group in (os.getegid(), *os.getgroups()) else None
    extended = {n: v for n, v in wanted.extended.items() if not n.startswith(_PRIVILEGED)}
    return Attributes(None, group, extended).pack()


def narrowed(mode: int, wanted: bytes, got: bytes) -> int:
    """The mode that gives nobody more with `got` than they would have had with `wanted`."""
    one, other = unpack(wanted), unpack(got)
    if one.user != other.user:
        mode &= ~stat.S_ISUID
    if one.extended.get(_ACCESS_LIST) != other.extended.get(_ACCESS_LIST):
        return mode & ~0o077
    if one.group != other.group:
        shared = mode >> 3 & mode & 0o7
        return mode & ~(stat.S_ISGID | 0o077) | shared << 3 | shared
    return mode


def merge(source: bytes | None, current: bytes | None, target: bytes | None) -> bytes | None:
    """Each attribute that changes from `source` to `target` is set so; the others stay."""
    if source is None or target is None or source == target:
        return current
    if current is None or current == source:
        return target
    was, now, wanted = unpack(source), unpack(current), unpack(target)
    for name in {*was.extended, *wanted.extended}:
        if name not in wanted.extended:
            now.extended.pop(name, None)
        elif wanted.extended[name] != was.extended.get(name):
            now.extended[name] = wanted.extended[name]
    return Attributes(
        now.user if was.user == wanted.user else wanted.user,
        now.group if was.group == wanted.group else wanted.group,
        now.extended,
    ).pack()
