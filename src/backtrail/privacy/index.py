"""Keeps track of the private files that hold secrets, and builds the masker from them.

The store lists only which versions to read. Their values exist in memory alone.
"""

import os
import time
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from backtrail import os_path, paths
from backtrail.errors import DamagedObjectError
from backtrail.platform.files import read_file
from backtrail.platform.stamps import stamp_at
from backtrail.privacy.masker import Masker, Secret
from backtrail.privacy.names import MAX_BYTES, Secrecy, has_secret_name, secrecy_of
from backtrail.store import privacy as queries
from backtrail.store import workspaces
from backtrail.store.database import Database
from backtrail.store.nodes import Kind, Node
from backtrail.store.objects import Objects
from backtrail.store.privacy import SecretSource
from backtrail.store.trees import Trees

MAX_SOURCES = 256
"""Versions of each secrecy."""
_MAX_SECRETS = 10_000
_MAX_READS = 512
_MAX_READ_BYTES = 4 << 20
_MAX_ON_DISK = 64
_TICK_SECONDS = 0.02
_DATASET_FILES = 32
"""A folder that gains more files at once is a data set, unless its name says otherwise."""

_Version = tuple[bytes, bytes]
"""A stored path with its digest, or a file on the disk with its stamp."""


@dataclass
class _Cache:
    listing_key: object = None
    unstored: list[bytes] = field(default_factory=list)
    secrets: dict[_Version, frozenset[Secret]] = field(default_factory=dict)
    masker: Masker = field(default_factory=lambda: Masker(()))


@lru_cache(maxsize=8)
def _cache_of(store: Path, workspace: int) -> _Cache:
    """One for the process, however many objects ask. It is checked against the store each time."""
    return _Cache()


class ValueIndex:
    def __init__(self, database: Database, workspace: int) -> None:
        self._database = database
        self._workspace = workspace

    def add(self, files: Mapping[bytes, Node | None], known: Container[bytes]) -> None:
        """Takes private files. Of those not `known` to be so, the earlier versions count too."""
        objects, room, found = Objects(self._database), _MAX_READ_BYTES, []
        for path, node, secrecy in islice(self._versions(files, known), _MAX_READS):
            if node.kind is Kind.LINK:
                found.append(SecretSource(path, b"", secrecy))
            elif node.kind is Kind.FILE and node.size <= min(room, MAX_BYTES[secrecy]):
                room -= node.size
                if _stored_secrets(objects, path, node.digest):
                    found.append(SecretSource(path, node.digest, secrecy))
        if found:
            queries.add_sources(self._database, self._workspace, reversed(found), MAX_SOURCES)

    def _versions(
        self, files: Mapping[bytes, Node | None], known: Container[bytes]
    ) -> Iterator[tuple[bytes, Node, Secrecy]]:
        """The likeliest to hold secrets come first."""
        crowds = Counter(paths.split(path)[0] for path in files)
        top_crowds = Counter(path.partition(b"/")[0] for path in files)
        ranked = []
        for path in files:
            folder, name = paths.split(path)
            is_crowded = bool(folder) and crowds[folder] > _DATASET_FILES
            if b"/" in folder and not is_crowded:
                is_crowded = top_crowds[path.partition(b"/")[0]] > MAX_SOURCES
            if is_crowded and not has_secret_name(name) and not _holds_secrets(folder):
                continue
            if secrecy := secrecy_of(path):
                ranked.append((-secrecy, not has_secret_name(name), path.count(b"/"), path))
        chosen = [(path, Secrecy(-rank)) for rank, *_, path in sorted(ranked)[:_MAX_READS]]
        yield from ((path, node, secrecy) for path, secrecy in chosen if (node := files[path]))
        trees = Trees(Objects(self._database))
        root = queries.latest_root(self._database, self._workspace)
        for path, secrecy in chosen:
            if path not in known:
                nodes = queries.recorded_versions(self._database, self._workspace, path, 100)
                for node in dict.fromkeys([_find(trees, root, path), *nodes]):
                    if node and node != files[path]:
                        yield path, node, secrecy

    def masker(self) -> Masker:
        database, workspace = self._database, self._workspace
        if queries.has_backlog(database, workspace):
            with database.transaction():
                self.add(dict.fromkeys(queries.private_paths(database, workspace)), known=())
                queries.end_backlog(database, workspace)
        cache, root = _cache_of(database.path, workspace), workspaces.path_of(database, workspace)
        if root is None:  # The workspace has just been removed.
            return Masker(())
        sources = queries.sources(database, workspace)
        # The disk is read too, since a file may have changed since the last snapshot.
        present = dict.fromkeys([*self._unstored(cache, root), *(s.path for s in sources)])
        on_disk = [(p, stamp_at(os_path.join(root, p))) for p in islice(present, _MAX_ON_DISK)]
        stored = [(source.path, source.digest) for source in sources if source.digest]
        known = cache.secrets
        if known.keys() != {*on_disk, *stored}:
            objects = Objects(database)
            secrets: dict[_Version, frozenset[Secret]] = {
                **{v: known[v] if v in known else _secrets_on_disk(root, v[0]) for v in on_disk},
                **{v: known[v] if v in known else _stored_secrets(objects, *v) for v in stored},
            }
            cache.masker, cache.secrets = _bounded(secrets.values()), secrets
        return cache.masker

    def _unstored(self, cache: _Cache, root: bytes) -> list[bytes]:
        """Purged private files, and new or excluded ones at the top that have a secret name."""
        database, workspace = self._database, self._workspace
        with suppress(OSError):
            changed = os_path.getmtime(root)
            # A second change within one tick of the clock would leave the time as it is.
            is_recent = abs(time.time() - changed) < _TICK_SECONDS
            if (root, changed) != cache.listing_key:
                cache.unstored = list(filter(has_secret_name, os.listdir(root)))
                cache.listing_key = None if is_recent else (root, changed)
        private = queries.private_among(database, workspace, cache.unstored)
        if len(private) < len(cache.unstored):
            trees, tree = Trees(Objects(database)), queries.latest_root(database, workspace)
            cache.unstored = [
                name
                for name in cache.unstored
                if name in private or not _is_public(_find(trees, tree, name))
            ]
        purged = queries.purged_paths(database, workspace)
        private = queries.private_among(database, workspace, purged)
        purged = [path for path in purged if path in private or secrecy_of(path) is Secrecy.ALL]
        return _files_within(root, [*cache.unstored, *purged])


def masker_of(files: Iterable[tuple[bytes, bytes]]) -> Masker:
    """For just these paths and contents."""
    return _bounded(_secrets(path, content) for path, content in files)


def _bounded(secrets: Iterable[frozenset[Secret]]) -> Masker:
    """Takes each file's secrets. A huge file must not crowd out the others."""
    by_size = sorted(secrets, key=len)
    return Masker(islice(dict.fromkeys(chain.from_iterable(by_size)), _MAX_SECRETS))


def _is_public(node: Node | None) -> bool:
    return bool(node and node.captured and not node.ignored)


@lru_cache(maxsize=64)
def _holds_secrets(folder: bytes) -> bool:
    return secrecy_of(folder + b"/x") is Secrecy.ALL


def _find(trees: Trees, root: bytes, path: bytes) -> Node | None:
    return trees.find_intact(root, path) if root and not os_path.isabs(path) else None


def _files_within(root: bytes, tops: list[bytes]) -> list[bytes]:
    """The first few, however many there are."""
    found = tops[: _MAX_ON_DISK // 2]
    for path in found:
        with suppress(OSError), os.scandir(os_path.join(root, path)) as entries:
            room = _MAX_ON_DISK // 2 - len(found)
            found += [paths.join(path, entry.name) for entry in islice(entries, room)]
    return found


def _secrets(path: bytes, content: bytes) -> frozenset[Secret]:
    # A workspace with no private file never pays for compiling its patterns.
    from backtrail.privacy.values import secrets_in

    secrecy = secrecy_of(path)
    return secrets_in(path, content, secrecy) if len(content) <= MAX_BYTES[secrecy] else frozenset()


def _stored_secrets(objects: Objects, path: bytes, digest: bytes) -> frozenset[Secret]:
    try:
        return _secrets(path, objects.get(digest))
    except DamagedObjectError:
        return frozenset()


def _secrets_on_disk(root: bytes, path: bytes) -> frozenset[Secret]:
    # Opening a named pipe would wait for a writer.
    if os_path.isfile(full := os_path.join(root, path)):
        with suppress(OSError):
            return _secrets(path, read_file(full, MAX_BYTES[secrecy_of(path)] + 1))
    return frozenset()
