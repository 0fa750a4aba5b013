"""The stat cache: how each folder looked when it was last captured, and its place in the store."""

from collections.abc import Iterator

from backtrail import os_path, paths
from backtrail.capture.coverage import Scope, Verdict
from backtrail.errors import DamagedObjectError
from backtrail.platform.folders import FolderCursor
from backtrail.platform.stamps import read_stamp
from backtrail.store.blobs import BlobFormat
from backtrail.store.stat_caches import StatCaches
from backtrail.store.trees import EMPTY

_DOUBT = b"\xff" * 4


def doubted(stamp: bytes) -> bytes:
    """A stamp that equals none on disk, so that its name is looked at again."""
    return stamp if stamp.startswith(_DOUBT) else _DOUBT + stamp


def undoubted(stamp: bytes) -> bytes:
    return stamp.removeprefix(_DOUBT)


class Folder:
    __slots__ = ("checksums", "children", "key", "outer", "scope", "stamps", "verdicts")

    def __init__(self) -> None:
        self.stamps: dict[bytes, bytes] = {}
        """Of every name in it, covered or not."""
        self.verdicts: dict[bytes, Verdict] = {}
        """Only those other than COVERED."""
        self.key = b""
        """Of the scope that gave those verdicts."""
        self.children: dict[bytes, Folder] = {}
        self.scope: Scope | None = None
        self.outer: tuple[Scope, Verdict] | None = None
        """What `scope` was derived from."""
        self.checksums: tuple[int, int] | None = None
        """At its last listing: the disk's, and that of the stamps. They are not saved."""

    def descend(self, path: bytes) -> "Folder | None":
        folder: Folder | None = self
        for name in path.split(b"/") if path else ():
            folder = folder.children.get(name) if folder else None
        return folder

    def first_unknown(self, path: bytes) -> tuple[bytes, bytes]:
        """The deepest known folder on the way to `path`, and the next name."""
        folder, names = self, path.split(b"/")
        for depth, name in enumerate(names):
            if name not in folder.children:
                return b"/".join(names[:depth]), name
            folder = folder.children[name]
        return paths.split(path)

    def walk(self, path: bytes = b"") -> Iterator[tuple[bytes, "Folder"]]:
        pending = [(path, self)]
        while pending:
            path, folder = pending.pop()
            yield path, folder
            # A copy, because the scan off the agent's path walks without the lock.
            pending += [(paths.join(path, n), c) for n, c in folder.children.copy().items()]


class CachedCursor(FolderCursor):
    """Tells of files as the snapshot that was just taken saw them, with no system call."""

    def __init__(self, root: bytes, top: Folder) -> None:
        super().__init__(root)
        self._top = top

    def _cached(self, path: bytes) -> bytes | None:
        parent, name = paths.split(path)
        folder = self._top.descend(parent) if name and not os_path.anchor(path) else None
        return undoubted(folder.stamps.get(name, b"")) if folder else None

    def stamp(self, path: bytes) -> bytes:
        return super().stamp(path) if (stamp := self._cached(path)) is None else stamp

    def change_time(self, path: bytes) -> float:
        return read_stamp(self._cached(path) or b"").changed / 1e9 or super().change_time(path)


_FOLDER = BlobFormat(tuple[bytes, dict[bytes, bytes], dict[bytes, Verdict]], version=1)
_FACTS = BlobFormat(tuple[int, dict[bytes, bytes]], version=1)


class StatCache:
    """Saved off the agent's path. A stale copy is safe: it carries the tree that it describes."""

    def __init__(self, max_file_bytes: int) -> None:
        self.max_file_bytes = max_file_bytes
        """Stamps do not show which files counted as data, so another limit voids the cache."""
        self.top = Folder()
        self.root = EMPTY
        self.index_stamps: dict[bytes, bytes] = {}
        self.unsaved: set[bytes] = set()
        """Folders that changed or went away since the last save."""
        self._token = b""

    @classmethod
    def load(cls, table: StatCaches, max_file_bytes: int) -> "StatCache":
        cache = cls(max_file_bytes)
        if (saved := table.load()) is None:
            return cache
        folders = {b"": cache.top}
        try:
            cache.root, cache._token = saved.root, saved.token
            limit, cache.index_stamps = _FACTS.unpack(saved.data)
            for path, data in saved.folders:
                if path:
                    parent, name = paths.split(path)
                    folders[path] = folders[parent].children[name] = Folder()
                folder = folders[path]
                folder.key, folder.stamps, folder.verdicts = _FOLDER.unpack(data)
        except (DamagedObjectError, KeyError):
            return cls(max_file_bytes)
        return cache if limit == max_file_bytes else cls(max_file_bytes)

    def save(self, table: StatCaches) -> None:
        if self.unsaved:
            facts = _FACTS.pack((self.max_file_bytes, self.index_stamps))
            self._token = table.save(self.root, self._token, facts, self._packed_folders)
            self.unsaved.clear()

    def _packed_folders(self, whole: bool) -> Iterator[tuple[bytes, bytes | None]]:
        unsaved = ((path, self.top.descend(path)) for path in self.unsaved)
        for path, f in self.top.walk() if whole else unsaved:
            yield path, _FOLDER.pack((f.key, f.stamps, f.verdicts)) if f else None
