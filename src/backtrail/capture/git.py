"""Reads what Backtrail needs from a git repository. It never writes there, and runs no git."""

import codecs
import os
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from backtrail.settings import Places
from backtrail.system.files import stamp_at

if TYPE_CHECKING:
    import pygit2

_UNFINISHED = {
    b"MERGE_HEAD": "merge",
    b"rebase-merge": "rebase",
    b"rebase-apply": "rebase",
    b"CHERRY_PICK_HEAD": "cherry-pick",
    b"REVERT_HEAD": "revert",
}
# Reflog actions that bring in existing commits. After a reset or a commit, the files that
# changed are the doing of whoever ran it.
_BRINGS_IN = (b"checkout", b"pull", b"merge", b"rebase", b"clone", b"initial pull")


class Head(msgspec.Struct, frozen=True, array_like=True):
    branch: bytes | None
    """None while detached."""
    commit: str
    reflog_size: int

    def __str__(self) -> str:
        commit = self.commit[:8] or "no commit"
        return f"{os.fsdecode(self.branch)} ({commit})" if self.branch else commit


class Blobs(NamedTuple):
    """A path's content in two commits. None is "absent"."""

    old: bytes | None
    new: bytes | None


class IgnoreConfig(NamedTuple):
    text: bytes
    """The global excludes, then the repository's own."""
    ignore_case: bool
    sources: dict[bytes, bytes]
    """The stamp of each file that this came from."""


def read_or_empty(path: bytes) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


class Repository:
    """The repository whose work tree starts at `top`. With none there, every answer is empty."""

    def __init__(self, top: bytes) -> None:
        self._git = os.path.join(top, b".git")
        if os.path.isfile(self._git):
            pointer = read_or_empty(self._git).removeprefix(b"gitdir:").strip()
            self._git = os.path.join(top, pointer)
        common = read_or_empty(self._git + b"/commondir").strip()
        self._common = os.path.join(self._git, common, b"")
        self._top = top
        self._index: tuple[bytes, Any] = (b"", ())
        self._commit: tuple[object, str] = (None, "")

    def ignore_config(self, places: Places) -> IgnoreConfig:
        home, xdg = bytes(places.user_home), bytes(places.user_config)
        files = [xdg + b"/git/config", home + b"/.gitconfig", self._common + b"config"]
        sources = {file: stamp_at(file) for file in files}
        excludes, ignore_case = xdg + b"/git/ignore", False
        for file in filter(sources.get, files):
            from dulwich.config import ConfigFile

            # Git refuses to run with a broken file; recording goes on without it.
            with suppress(OSError, ValueError):
                config = ConfigFile.from_path(os.fsdecode(file))
                ignore_case = bool(config.get_boolean(b"core", b"ignorecase", ignore_case))
                with suppress(KeyError):
                    excludes = config.get(b"core", b"excludesfile")
        if excludes.startswith(b"~/"):
            excludes = home + excludes[1:]
        lists = [os.path.join(self._top, excludes), self._common + b"info/exclude"]
        sources.update((file, stamp_at(file)) for file in lists)
        text = b"\n".join(read_or_empty(file).removeprefix(codecs.BOM_UTF8) for file in lists)
        return IgnoreConfig(text, ignore_case, sources)

    def index_stamp(self) -> bytes:
        return stamp_at(self._git + b"/index")

    def tracks(self, path: bytes) -> bool:
        """Whether the index has `path`, or something below it."""
        entries = self._entries()
        for prefix in (path, path + b"/"):
            at = bisect_left(entries, prefix, key=_path_of)
            if at < len(entries):
                found = _path_of(entries[at])
                if found == path or found.startswith(path + b"/"):
                    return True
        return False

    def _entries(self) -> Any:
        stamp = self.index_stamp()
        if stamp != self._index[0]:
            self._index = (stamp, _read_index(self._git + b"/index") if stamp else ())
        return self._index[1]

    def head(self) -> Head | None:
        pointer = read_or_empty(self._git + b"/HEAD").strip()
        if not pointer:
            return None
        try:
            reflog_size = os.stat(self._git + b"/logs/HEAD").st_size
        except OSError:
            reflog_size = 0
        if not pointer.startswith(b"ref: "):
            return Head(None, pointer.decode(errors="replace"), reflog_size)
        reference = pointer[5:]
        key = (reference, reflog_size, stamp_at(self._common + reference))
        if key != self._commit[0]:
            self._commit = (key, self._resolve(reference))
        return Head(reference.removeprefix(b"refs/heads/"), self._commit[1], reflog_size)

    def _resolve(self, reference: bytes) -> str:
        from dulwich.errors import FileFormatException
        from dulwich.refs import DiskRefsContainer, Ref

        try:
            return DiskRefsContainer(self._common)[Ref(reference)].decode(errors="replace")
        except (KeyError, OSError, ValueError, FileFormatException):
            return ""

    def unfinished(self) -> str | None:
        """The operation that git is in the middle of, if any."""
        present = (v for k, v in _UNFINISHED.items() if os.path.exists(self._git + b"/" + k))
        return next(present, None)

    def moves_since(self, earlier: Head) -> list[tuple[str, str]]:
        """The commits that checkouts, pulls, merges and rebases have moved HEAD between."""
        try:
            with open(self._git + b"/logs/HEAD", "rb") as reflog:
                reflog.seek(earlier.reflog_size)
                lines = reflog.read().splitlines()
        except OSError:
            return []
        moves: list[tuple[str, str]] = []
        for line in lines:
            header, _, action = line.partition(b"\t")
            commits = header.decode(errors="replace").split(" ")[:2]
            if action.startswith(_BRINGS_IN) and len(commits) == 2:
                old, new = commits
                if moves and moves[-1][1] == old:
                    old = moves.pop()[0]
                moves.append((old, new))
        return [(old, new) for old, new in moves if old != new]

    def brought_in(
        self, old: str, new: str, paths: Iterable[bytes]
    ) -> Iterable[tuple[bytes, Blobs]]:
        """Those of `paths` that differ between two commits. A folder's content counts as empty."""
        import pygit2

        with suppress(pygit2.GitError, KeyError, ValueError):
            repository = pygit2.Repository(os.fsdecode(self._git))
            trees = [repository[c].peel(pygit2.Tree) if c.strip("0") else None for c in (old, new)]
            for path in paths:
                was, now = (_lookup(tree, path) for tree in trees)
                if _identify(was) != _identify(now):
                    yield path, Blobs(_content(was), _content(now))


def _lookup(tree: "pygit2.Tree | None", path: bytes) -> "pygit2.Object | None":
    name = os.fsdecode(path)
    return tree[name] if tree is not None and name in tree else None


def _identify(entry: "pygit2.Object | None") -> object:
    return None if entry is None else (entry.id, entry.filemode)


def _content(entry: "pygit2.Object | None") -> bytes | None:
    if entry is None:
        return None
    return entry.read_raw() if entry.type_str == "blob" else b""


def _read_index(path: bytes) -> Any:
    """The index's entries, in order of path."""
    import pygit2

    try:
        return pygit2.Index(os.fsdecode(path))
    except (pygit2.GitError, OSError, ValueError):
        # libgit2 reads no sparse or split index. Dulwich is slower, and reads the sparse kind.
        from dulwich.index import Index

        try:
            return sorted(Index(path))
        except Exception:  # Dulwich raises many types here, and git could not use it either.
            return ()


def _path_of(entry: Any) -> bytes:
    return entry if isinstance(entry, bytes) else os.fsencode(entry.path)
