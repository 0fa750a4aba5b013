"""Reads what Backtrail needs from a git repository. It never writes there, and runs no git."""

import codecs
import os
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from backtrail.git.reftable import LogEntry, Stack
from backtrail.platform.stamps import stamp_at
from backtrail.settings import Places
from backtrail.store.steps import Head

_UNFINISHED = {
    b"MERGE_HEAD": "merge",
    b"rebase-merge": "rebase",
    b"rebase-apply": "rebase",
    b"CHERRY_PICK_HEAD": "cherry-pick",
    b"REVERT_HEAD": "revert",
}
# Reflog actions that bring in existing commits. After a reset or a commit, the files that
# changed are the doing of whoever ran it.
_BRINGS_IN = (
    b"checkout",
    b"pull",
    b"merge",
    b"rebase",
    b"clone",
    b"initial pull",
    b"commit (merge)",
)
_REFTABLE_HEAD = b"ref: refs/heads/.invalid"
"""What the HEAD file says when the real one is in a reftable."""


class IgnoreConfig(NamedTuple):
    text: bytes
    """The global excludes, then the repository's own."""
    ignore_case: bool
    sources: dict[bytes, bytes]
    """The stamp of each file that this came from."""


def _read_pointer(path: bytes) -> bytes:
    """A file that names a folder or a reference. A crash can leave it full of null bytes."""
    return read_or_empty(path).partition(b"\0")[0].strip()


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
            pointer = _read_pointer(self._git).removeprefix(b"gitdir:").strip()
            self._git = os.path.join(top, pointer)
        common = _read_pointer(self._git + b"/commondir")
        self._common = os.path.join(self._git, common, b"")
        self.objects = self._common + b"objects"
        self._top = top
        self._tables = Stack(self._git + b"/reftable")
        self._common_tables = Stack(self._common + b"reftable")
        self._index: tuple[bytes, Any] = (b"", ())
        self._head: tuple[object, Head | None] = (None, None)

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
        pointer = _read_pointer(self._git + b"/HEAD")
        if pointer == _REFTABLE_HEAD:
            return self._head_in_tables()
        if not pointer:
            return None
        try:
            position = os.stat(self._git + b"/logs/HEAD").st_size
        except OSError:
            position = 0
        loose = stamp_at(self._common + pointer.removeprefix(b"ref: "))
        key = (pointer, position, loose or stamp_at(self._common + b"packed-refs"))
        if key != self._head[0]:
            self._head = (key, _head_at(pointer, position, self._resolve))
        return self._head[1]

    def _head_in_tables(self) -> Head | None:
        key = (self._tables.stamp(), self._common_tables.stamp())
        if key != self._head[0]:
            pointer, position = self._tables.read(b"HEAD"), self._tables.last_update()
            self._head = (key, _head_at(pointer, position, self._common_tables.read))
        return self._head[1]

    def _resolve(self, reference: bytes) -> bytes:
        from dulwich.errors import FileFormatException
        from dulwich.refs import DiskRefsContainer, Ref

        try:
            return DiskRefsContainer(self._common)[Ref(reference)]
        except (KeyError, OSError, ValueError, FileFormatException):
            return b""

    def unfinished(self) -> str | None:
        """The operation that git is in the middle of, if any."""
        present = (v for k, v in _UNFINISHED.items() if os.path.exists(self._git + b"/" + k))
        return next(present, None)

    def merging(self) -> list[str]:
        """The commits that an unfinished merge is bringing in."""
        return read_or_empty(self._git + b"/MERGE_HEAD").decode(errors="replace").split()

    def moves_between(self, earlier: Head, later: Head) -> list[tuple[str, str]] | None:
        """The commits that checkouts, pulls, merges and rebases have moved HEAD between.

        None if the reflog does not tell: it is turned off, or has been pruned meanwhile.
        """
        log = [
            LogEntry(_commit_id(old), _commit_id(new), action)
            for old, new, action in self._log_since(earlier.reflog_position)
        ]
        ends = (log[0].old, log[-1].new) if log else (earlier.commit, earlier.commit)
        if ends != (earlier.commit, later.commit):
            return None
        moves: list[tuple[str, str]] = []
        for old, new, action in log:
            if action.startswith(_BRINGS_IN):
                continues = moves and moves[-1][1] == old
                moves.append((moves.pop()[0] if continues else old, new))
        return [(old, new) for old, new in moves if old != new]

    def _log_since(self, position: int) -> list[LogEntry]:
        if self._tables.stamp():
            return self._tables.head_log(position)
        log = []
        with suppress(OSError, ValueError), open(self._git + b"/logs/HEAD", "rb") as reflog:
            reflog.seek(position)
            for line in reflog:
                header, _, action = line.partition(b"\t")
                old, new, *_author = header.decode(errors="replace").split(" ")
                log.append(LogEntry(old, new, action))
        return log


def _head_at(pointer: bytes, reflog_position: int, resolve: Callable[[bytes], bytes]) -> Head:
    reference = pointer.removeprefix(b"ref: ")
    if reference == pointer:
        return Head(None, pointer.decode(errors="replace"), reflog_position)
    commit = resolve(reference).decode(errors="replace")
    return Head(reference.removeprefix(b"refs/heads/"), commit, reflog_position)


def _commit_id(logged: str) -> str:
    """A reflog has zeros for "no commit"."""
    return logged if logged.strip("0") else ""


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
