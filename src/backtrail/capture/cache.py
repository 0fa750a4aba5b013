"""The stat cache: how each folder looked when it was last captured, and its place in the store."""

import os
from collections.abc import Iterator

import msgspec

from backtrail import paths
from backtrail.capture.coverage import Scope, Verdict
from backtrail.store.database import Database
from backtrail.store.trees import EMPTY

DOUBT = b""
"""A stamp that equals no other, so that its name is looked at again."""


class Folder:
    __slots__ = ("children", "key", "outer", "scope", "stamps", "verdicts")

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

    def descend(self, path: bytes) -> "Folder | None":
        folder: Folder | None = self
        for name in path.split(b"/") if path else ():
            folder = folder.children.get(name) if folder else None
        return folder

    def walk(self, path: bytes = b"") -> Iterator[tuple[bytes, "Folder"]]:
        pending = [(path, self)]
        while pending:
            path, folder = pending.pop()
            yield path, folder
            # A copy, because the scan off the agent's path walks without the lock.
            pending += [(paths.join(path, n), c) for n, c in folder.children.copy().items()]


_encode = msgspec.msgpack.Encoder().encode
_decode_folder = msgspec.msgpack.Decoder(tuple[bytes, dict[bytes, bytes], dict[bytes, Verdict]])
_decode_facts = msgspec.msgpack.Decoder(tuple[int, frozenset[bytes], dict[bytes, bytes]])


class StatCache:
    """Saved off the agent's path. A stale copy is safe: it carries the tree that it describes."""

    def __init__(self, max_file_bytes: int) -> None:
        self.max_file_bytes = max_file_bytes
        """Stamps do not show which files were too large, so another limit voids the cache."""
        self.top = Folder()
        self.root = EMPTY
        self.pins: frozenset[bytes] = frozenset()
        self.index_stamps: dict[bytes, bytes] = {}
        self.unsaved: set[bytes] = set()
        """Folders that changed or went away since the last save."""
        self._token = b""

    @classmethod
    def load(cls, database: Database, workspace: int, max_file_bytes: int) -> "StatCache":
        cache = cls(max_file_bytes)
        with database.transaction():
            row = database.row(
                "SELECT root, token, data FROM caches WHERE workspace = ?", workspace
            )
            query = "SELECT path, data FROM cached_folders WHERE workspace = ? ORDER BY path"
            rows = database.rows(query, workspace)
        if row is None:
            return cache
        folders = {b"": cache.top}
        try:
            cache.root, cache._token = row[:2]
            limit, cache.pins, cache.index_stamps = _decode_facts.decode(row[2])
            for path, data in rows:
                if path:
                    parent, name = paths.split(path)
                    folders[path] = folders[parent].children[name] = Folder()
                folder = folders[path]
                folder.key, folder.stamps, folder.verdicts = _decode_folder.decode(data)
        except (msgspec.DecodeError, KeyError):
            return cls(max_file_bytes)
        return cache if limit == max_file_bytes else cls(max_file_bytes)

    def save(self, database: Database, workspace: int) -> None:
        if not self.unsaved:
            return
        token = os.urandom(8)
        facts = _encode((self.max_file_bytes, self.pins, self.index_stamps))
        with database.transaction():
            saved = database.value("SELECT token FROM caches WHERE workspace = ?", workspace)
            if saved == self._token:
                folders = {path: self.top.descend(path) for path in self.unsaved}
            else:
                database.execute("DELETE FROM caches WHERE workspace = ?", workspace)
                folders = dict(self.top.walk())
            database.execute(
                "INSERT INTO caches VALUES (?1, ?2, ?3, ?4) ON CONFLICT (workspace)"
                " DO UPDATE SET root = ?2, token = ?3, data = ?4",
                *(workspace, self.root, token, facts),
            )
            database.execute_many(
                "DELETE FROM cached_folders WHERE workspace = ? AND path = ?",
                ((workspace, path) for path, folder in folders.items() if folder is None),
            )
            database.execute_many(
                "INSERT OR REPLACE INTO cached_folders VALUES (?, ?, ?)",
                (
                    (workspace, path, _encode((folder.key, folder.stamps, folder.verdicts)))
                    for path, folder in folders.items()
                    if folder is not None
                ),
            )
        self._token = token
        self.unsaved.clear()
