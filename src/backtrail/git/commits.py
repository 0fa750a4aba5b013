"""Asks git about commits and what they hold."""

import hashlib
from collections.abc import Container, Iterable
from itertools import pairwise
from typing import NamedTuple

from backtrail.git.program import Git

_LFS_POINTER = b"version https://git-lfs"
_POINTER_LIMIT = 1024
_FOLDER_MODES = (b"040000", b"160000")
FOLDER = "folder"


class Blobs(NamedTuple):
    """A path's id in two commits. "" is "absent", and a folder or a submodule is `FOLDER`."""

    old: str
    new: str


def object_id(kind: bytes, content: bytes, like: str) -> str:
    """The id that a repository with ids `like` that one gives to an object."""
    digest = hashlib.new("sha1" if len(like) == 40 else "sha256", usedforsecurity=False)
    digest.update(b"%s %d\0" % (kind, len(content)))
    digest.update(content)
    return digest.hexdigest()


def differing(git: Git, old: str, new: str, paths: Container[bytes]) -> dict[bytes, Blobs]:
    """Those of `paths` that differ between two commits, of which one may be ""."""
    empty = object_id(b"tree", b"", old or new)
    options = ("-r", "-t", "-z", "--no-renames", "--ignore-submodules=none")
    fields = git.run("diff-tree", *options, old or empty, new or empty, "--").split(b"\0")
    found: dict[bytes, Blobs] = {}
    for line, path in zip(fields[::2], fields[1::2], strict=False):
        if path in paths:
            old_mode, new_mode, old_id, new_id, _ = line[1:].split()
            # A file that became a folder is listed twice.
            was, now = found.get(path, ("", ""))
            found[path] = Blobs(was or _blob(old_mode, old_id), now or _blob(new_mode, new_id))
    return found


def _blob(mode: bytes, id: bytes) -> str:
    return FOLDER if mode in _FOLDER_MODES else id.decode() if int(mode) else ""


def is_content_of(blob: str, content: bytes) -> bool:
    """Whether a checkout of `blob` gives `content`, with either kind of line end."""
    return blob == object_id(b"blob", content, blob) or blob == object_id(
        b"blob", content.replace(b"\r\n", b"\n"), blob
    )


def lfs_pointers(git: Git, blobs: Iterable[str]) -> set[str]:
    """Those of `blobs` that only stand for a file's content."""
    sizes = _batch(git, "--batch-check=%(objectname) %(objectsize)", blobs).decode().split()
    small = [
        id
        for id, size in zip(sizes[::2], sizes[1::2], strict=True)
        if size.isdigit() and int(size) < _POINTER_LIMIT
    ]
    lines = _batch(git, "--batch=%(objectname)", small).split(b"\n")
    starts = (line for line, after in pairwise(lines) if after.startswith(_LFS_POINTER))
    return {line.decode(errors="replace") for line in starts}


def _batch(git: Git, option: str, ids: Iterable[str]) -> bytes:
    names = "".join(f"{id}\n" for id in ids).encode()
    return git.run("cat-file", option, input=names) if names else b""


def were_made_since(git: Git, old: str, new: str, moment: float) -> bool:
    """Whether only plain commits, made since `moment`, lead from `old` to `new`."""
    if not new:
        return not old
    span = [new, f"^{old}"] if old else [new]
    listed = git.text("rev-list", "--timestamp", "--parents", "-n1000", *span, "--")
    reached = new
    for time, _, *parents in map(str.split, listed.splitlines()):
        if int(time) < int(moment) or len(parents) > 1:
            return False
        reached = parents[0] if parents else ""
    return reached == old
