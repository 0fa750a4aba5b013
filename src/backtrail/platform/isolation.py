"""Keeps a child process away from a folder, by the best means that the system offers."""

import ctypes
import os
import struct
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_BIND_RECURSIVELY = ctypes.c_ulong(0x1000 | 0x4000)
_AT_FDCWD, _AT_RECURSIVE, _MOUNT_ATTR_RDONLY = -100, 0x8000, 1
_MOUNT_SETATTR, _CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 442, 444, 445, 446
_PR_SET_NO_NEW_PRIVS = 38
# Landlock's rights. `_FOLDER_CHANGES` is to make, remove and move names of every kind.
_WRITE_FILE, _READ_FILE, _FOLDER_CHANGES, _TRUNCATE = 1 << 1, 1 << 2, 0x3FF0, 1 << 14
_SANDBOX_EXEC = b"/usr/bin/sandbox-exec"


@dataclass
class Isolation:
    """By itself, none at all."""

    folder: bytes
    shows_copy: bool = False
    """The child finds the copy at the folder's own path."""
    read_only_view: bytes | None = None
    """Where the child can read the folder's `readable` files, and not write them."""
    readable: list[bytes] = field(default_factory=list)
    """Absolute paths in the folder."""

    def wrap(self, command: list[bytes]) -> list[bytes]:
        return command

    def enter(self) -> None:
        """Call between fork and exec. It affects no other process."""


def isolate(folder: bytes, copy: bytes) -> Isolation | None:
    """`copy` is an existing folder, and a name beside it may be used. None if nothing works."""
    if sys.platform == "darwin":
        profile = _SandboxProfile(folder, read_only_view=folder)
        command = profile.wrap([b"/usr/bin/true"])
        trial = partial(subprocess.run, command, check=True, capture_output=True)
        return profile if _works_in_child(trial) else None
    if sys.platform != "linux":
        return None
    os.mkdir(view := copy + b".original")
    choices = (
        _Mount(folder, shows_copy=True, read_only_view=view, copy=copy),
        _Mount(folder, shows_copy=True, copy=copy),
        _Landlock(folder, read_only_view=folder),
    )
    return next((choice for choice in choices if _works_in_child(choice.enter)), None)


def _works_in_child(action: Callable[[], object]) -> bool:
    """A half-made namespace cannot be left again."""
    if sys.platform == "win32":
        return False
    if (child := os.fork()) == 0:
        try:
            action()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def _call(function: str, *arguments: object) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


@dataclass
class _Mount(Isolation):
    """Needs user namespaces, and Linux 5.12 for the read-only view."""

    copy: bytes = b""

    def enter(self) -> None:
        if sys.platform != "linux":
            raise NotImplementedError
        user, group = os.geteuid(), os.getegid()
        _call("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        if view := self.read_only_view:
            _call("mount", self.folder, view, None, _BIND_RECURSIVELY, None)
            change = struct.pack("=4Q", _MOUNT_ATTR_RDONLY, 0, 0, 0)
            _call("syscall", _MOUNT_SETATTR, _AT_FDCWD, view, _AT_RECURSIVE, change, len(change))
        _call("mount", self.copy, self.folder, None, _BIND_RECURSIVELY, None)


class _Landlock(Isolation):
    """Needs Linux 5.19. It has only rules that allow, so all that lies beside the folder gets one.

    No name can be added directly to a folder above it, and modes and times are not protected.
    """

    def enter(self) -> None:
        version = _call("syscall", _CREATE_RULESET, None, 0, 1)
        on_files = _READ_FILE | _WRITE_FILE | (_TRUNCATE if version >= 3 else 0)
        handled = struct.pack("=Q", on_files | _FOLDER_CHANGES)
        rules = _call("syscall", _CREATE_RULESET, handled, len(handled), 0)
        for path in _beside(self.folder):
            _allow(rules, path, on_files | _FOLDER_CHANGES if os.path.isdir(path) else on_files)
        for path in self.readable:
            _allow(rules, path, _READ_FILE)
        _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _call("syscall", _RESTRICT_SELF, rules, 0)
        os.close(rules)


def _beside(path: bytes) -> Iterable[bytes]:
    while path != b"/":
        path, own = os.path.split(path)
        with suppress(OSError):
            yield from (os.path.join(path, name) for name in os.listdir(path) if name != own)


def _allow(rules: int, path: bytes, rights: int) -> None:
    if sys.platform != "linux":
        raise NotImplementedError
    # What has gone needs no rule, and a link goes by the rule of its target.
    with suppress(OSError):
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        try:
            _call("syscall", _ADD_RULE, rules, 1, struct.pack("=Qi", rights, descriptor), 0)
        finally:
            os.close(descriptor)


class _SandboxProfile(Isolation):
    """macOS. A later rule overrides an earlier one."""

    def wrap(self, command: list[bytes]) -> list[bytes]:
        profile = b"(version 1)(allow default)"
        profile += b'(deny file-write* file-read-data (subpath (param "0")))'
        parameters = [b"-D", b"0=" + self.folder]
        for number, path in enumerate(self.readable, 1):
            profile += b'(allow file-read-data (subpath (param "%d")))' % number
            parameters += [b"-D", b"%d=%s" % (number, path)]
        return [_SANDBOX_EXEC, *parameters, b"-p", profile, *command]
