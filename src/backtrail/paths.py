"""Workspace paths: bytes, relative to the root, joined by "/". The root itself is empty."""

import os
from collections.abc import Callable, Container, Iterator

from backtrail import os_path

StrPath = str | os.PathLike[str]
"""A path as a user gives it."""


def join(folder: bytes, name: bytes) -> bytes:
    return folder + b"/" + name if folder else name


def split(path: bytes) -> tuple[bytes, bytes]:
    folder, _, name = path.rpartition(b"/")
    return folder, name


def ancestors(path: bytes) -> Iterator[bytes]:
    """The folders above `path`, nearest first, without the root."""
    shortest = len(os_path.anchor(path)) or 1
    while len(path := path.rpartition(b"/")[0]) >= shortest:
        yield path


def is_within(path: bytes, tops: Container[bytes]) -> bool:
    """Whether `path` is one of `tops`, or lies below one. No absolute path is below the root."""
    if not tops:
        return False
    is_below_top = os_path.anchor(path) in tops
    return path in tops or is_below_top or any(folder in tops for folder in ancestors(path))


def bounds_below(top: bytes) -> tuple[bytes, bytes]:
    """Exactly the paths below `top` sort between these two. "0" is the byte after "/"."""
    return (top + b"/", top + b"0") if top else (b"", b"\xff" * 256)


def relative(root: bytes, path: bytes) -> bytes | None:
    """The workspace path of absolute `path`, or None if it lies outside.

    Links among its folders are resolved; a link in the last place is the file meant.
    """
    folder, name = os_path.split(path.rstrip(b"/") or b"/")
    if name in (b".", b".."):
        full = os_path.realpath(path)
    else:
        full = os_path.join(os_path.realpath(folder), name)
    if full.startswith(root + b"/"):
        return full[len(root) + 1 :]
    return b"" if os_path.realpath(full) == root else None


def locate(root: bytes, given: bytes, is_recorded: Callable[[bytes], bool]) -> bytes | None:
    """The path that a user means by `given`, which is absolute or from the root.

    A folder of then may be a link by now, so a path that history has is taken as written. Any
    other goes through links to folders. Outside the workspace only a recorded path is found.
    """
    full = os_path.normpath(os_path.join(root, given))
    written, resolved = _as_written(root, full), relative(root, full)
    if written is not None:
        is_meant = resolved in (written, None) or is_recorded(written)
        return written if is_meant else resolved
    if resolved is not None:
        return resolved
    return next(filter(is_recorded, (full, os_path.realpath(full))), None)


def _as_written(root: bytes, full: bytes) -> bytes | None:
    """Follows only the links that lead into the workspace."""
    for folder in reversed([*ancestors(full)]):
        real = os_path.realpath(folder)
        if real == root or real.startswith(root + b"/"):
            return (real + full[len(folder) :])[len(root) + 1 :]
    return None
