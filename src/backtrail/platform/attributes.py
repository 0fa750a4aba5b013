"""A file's owner, group, extended attributes and access lists, packed as one value."""

import os
import stat
import sys
from functools import cache

import msgspec

ORDINARY = b""
"""This user's own, in their primary group, with nothing else."""

ACCESS_LIST = "system.posix_acl_access"
_PRIVILEGED = ("trusted.", "security.")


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
def own_ids() -> tuple[int, int]:
    """Not the process's group, which `newgrp` changes."""
    if sys.platform == "win32":
        return 0, 0
    import pwd

    user = os.geteuid()
    try:
        return user, pwd.getpwuid(user).pw_gid
    except KeyError:
        return user, os.getegid()


@cache
def of_owner(*ids: int) -> bytes:
    """The attributes of a file with this user and group, and nothing else."""
    user, group = (None if id == own else id for id, own in zip(ids, own_ids(), strict=True))
    return Attributes(user, group).pack()


def with_owner(packed: bytes | None, owner: bytes | None) -> bytes | None:
    if packed is None or owner is None or packed == owner:
        return packed
    return msgspec.structs.replace(unpack(owner), extended=unpack(packed).extended).pack()


def attainable(packed: bytes) -> bytes:
    """As much of `packed` as this process may give to a file that it makes."""
    if sys.platform == "win32" or packed == ORDINARY or os.geteuid() == 0:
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
    if one.extended.get(ACCESS_LIST) != other.extended.get(ACCESS_LIST):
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
