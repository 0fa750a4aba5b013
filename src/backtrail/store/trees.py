"""Merkle trees of folders. A crowded folder is split by name hash, so edits stay small."""

from collections import OrderedDict, defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, cast
from zlib import crc32

import msgspec
from msgspec.structs import replace

from backtrail import paths
from backtrail.errors import DamagedObjectError
from backtrail.store.contents import Put
from backtrail.store.nodes import Kind, Node, is_folder, is_unwatched, same
from backtrail.store.objects import ObjectSource

EMPTY = b""
"""The digest of a folder with nothing in it. It needs no object."""
_LEAF_NAMES = 96
_FAN_BITS = 4
_FAN = 1 << _FAN_BITS
_MAX_LEVEL = 32 // _FAN_BITS
_CACHED_NAMES = 50_000

Leaf = dict[bytes, Node]
Fork = list[tuple[bytes, int]]
"""For each bucket, its digest and how many names it holds."""
Edits = Mapping[bytes, Mapping[bytes, Node | None]]
"""New nodes by folder and name. None deletes; a folder node keeps what the folder held."""

_Unequal = tuple[bytes, Node | None, Node | None]
"""A name, with its nodes before and after."""
_OnTheWay = dict[bytes, set[bytes]]
"""For each folder, the names of the folders in it that lead to an edit."""
_Building = Generator[Any, bytes, bytes]
"""Yields the building of each folder inside, and is sent its digest."""

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Leaf | Fork).decode


class Difference(NamedTuple):
    path: bytes
    before: Node | None
    after: Node | None


def _bucket(name: bytes, level: int) -> int:
    return (crc32(name) >> (level * _FAN_BITS)) % _FAN


class Trees:
    def __init__(self, objects: ObjectSource) -> None:
        self._objects = objects
        self._cache: OrderedDict[bytes, Leaf | Fork] = OrderedDict()
        self._cached_names = 0
        self._edited: dict[tuple[bytes, bytes], list[_Unequal]] = {}
        """What the latest `edit` changed, by folder's digests, so that `diff` need load nothing."""

    def load(self, digest: bytes) -> Leaf | Fork:
        if digest == EMPTY:
            return {}
        if digest in self._cache:
            self._cache.move_to_end(digest)
            return self._cache[digest]
        part: Leaf | Fork = _decode(self._objects.get(digest))
        self._remember(digest, part)
        return part

    def drop_cache(self) -> None:
        self._cache.clear()
        self._edited = {}
        self._cached_names = 0

    def _remember(self, digest: bytes, part: Leaf | Fork) -> None:
        if digest not in self._cache:
            self._cache[digest] = part
            self._cached_names += len(part)
            while self._cached_names > _CACHED_NAMES:
                self._cached_names -= len(self._cache.popitem(last=False)[1])

    def listing(self, digest: bytes) -> Leaf:
        """Everything in one folder. Do not change the result."""
        part = self.load(digest)
        if isinstance(part, dict):
            return part
        return {name: node for child, _ in part for name, node in self.listing(child).items()}

    def children(self, digest: bytes) -> Iterable[Node]:
        """What one object leads to. The buckets of a crowded folder come as folders."""
        part = self.load(digest)
        if isinstance(part, dict):
            return part.values()
        return [Node(Kind.FOLDER, digest=bucket) for bucket, _ in part]

    def _child(self, digest: bytes, name: bytes) -> Node | None:
        part, level = self.load(digest), 0
        while isinstance(part, list):
            part, level = self.load(part[_bucket(name, level)][0]), level + 1
        return part.get(name)

    def find(self, root: bytes, path: bytes) -> Node | None:
        """The node at `path`. Below something uncovered, that is the uncovered node."""
        node: Node | None = Node(Kind.FOLDER, digest=root)
        for name in path.split(b"/") if path else ():
            if node is None or node.has_content or node.kind is Kind.DATA:
                return None
            if not node.captured:
                return node
            node = self._child(node.digest, name)
        return node

    def find_intact(self, root: bytes, path: bytes) -> Node | None:
        """As `find`, but None where the way to it is damaged."""
        try:
            return self.find(root, path)
        except DamagedObjectError:
            return None

    def walk(self, digest: bytes, folder: bytes = b"") -> Iterator[tuple[bytes, Node]]:
        """Every node below a folder, parents first."""
        levels = [(folder, iter(self.listing(digest).items()))]
        while levels:
            folder, names = levels[-1]
            for name, node in names:
                path = paths.join(folder, name)
                yield path, node
                if node.kind is Kind.FOLDER:
                    levels.append((path, iter(self.listing(node.digest).items())))
                    break
            else:
                levels.pop()

    def diff(self, before: bytes, after: bytes, folder: bytes = b"") -> Iterator[Difference]:
        """Every path that differs, parents first. Nothing is said below an uncovered node."""
        levels = [(folder, self._unequal(before, after))]
        while levels:
            folder, names = levels[-1]
            for name, old, new in names:
                path = paths.join(folder, name)
                if not same(old, new):
                    yield Difference(path, old, new)
                if (is_folder(old) or is_folder(new)) and not any(map(is_unwatched, (old, new))):
                    levels.append((path, self._unequal(_inside(old), _inside(new))))
                    break
            else:
                levels.pop()

    def _unequal(self, before: bytes, after: bytes) -> Iterator[_Unequal]:
        if before == after:
            return
        if (before, after) in self._edited:
            yield from self._edited[before, after]
            return
        old, new = self.load(before), self.load(after)
        if isinstance(old, list) and isinstance(new, list):
            for old_bucket, new_bucket in zip(old, new, strict=True):
                if old_bucket != new_bucket:
                    yield from self._unequal(old_bucket[0], new_bucket[0])
            return
        old, new = self.listing(before), self.listing(after)
        for name, node in new.items():
            if (was := old.get(name)) is not node and was != node:
                yield name, was, node
        for name in old.keys() - new.keys():
            yield name, old[name], None

    def edit(self, root: bytes, edits: Edits, put: Put) -> bytes:
        """The root of the tree that results from `edits`."""
        on_the_way: _OnTheWay = defaultdict(set)
        for folder in edits:
            while folder:
                folder, name = paths.split(folder)
                if name in on_the_way[folder]:
                    break
                on_the_way[folder].add(name)
        self._edited = {}
        return _run(self._build(b"", root, edits, on_the_way, put))

    def _build(
        self, folder: bytes, digest: bytes, edits: Edits, on_the_way: _OnTheWay, put: Put
    ) -> _Building:
        changes = dict(edits.get(folder, {}))
        folders = {name for name, node in changes.items() if node and node.kind is Kind.FOLDER}
        for name in folders | on_the_way.get(folder, set()):
            old = self._child(digest, name)
            node = changes.get(name, old)
            if node is not None and node.kind is Kind.FOLDER:
                path = paths.join(folder, name)
                inner = yield self._build(path, _inside(old), edits, on_the_way, put)
                if name in changes or inner != node.digest:
                    changes[name] = replace(node, digest=inner)
        edited = self._edit_part(digest, changes, 0, put)[0] if changes else digest
        if digest not in (EMPTY, edited):
            names = sorted(changes, key=lambda name: (changes[name] is None, name))
            sides = ((name, self._child(digest, name), changes[name]) for name in names)
            self._edited[digest, edited] = [side for side in sides if side[1] != side[2]]
        return edited

    def _edit_part(
        self, digest: bytes, changes: Mapping[bytes, Node | None], level: int, put: Put
    ) -> tuple[bytes, int]:
        part = self.load(digest)
        is_leaf = isinstance(part, dict)
        if isinstance(part, list):
            count = sum(names for _, names in part)
            # The shape must depend on the names alone, so a fork that may shrink is rebuilt.
            if count - sum(node is None for node in changes.values()) > _LEAF_NAMES:
                return self._edit_fork(part, changes, level, put)
            part = self.listing(digest)
        if all(part.get(name) == node for name, node in changes.items()):
            return digest, len(part)
        merged = {**part, **changes}
        # With no name coming or going, the order stands.
        if is_leaf and len(merged) == len(part) and all(changes.values()):
            return self._save(cast(Leaf, merged), put), len(part)
        leaf = {name: node for name in sorted(merged) if (node := merged[name]) is not None}
        if len(leaf) > _LEAF_NAMES and level < _MAX_LEVEL:
            return self._edit_fork([(EMPTY, 0)] * _FAN, leaf, level, put)
        return self._save(leaf, put), len(leaf)

    def _edit_fork(
        self, fork: Fork, changes: Mapping[bytes, Node | None], level: int, put: Put
    ) -> tuple[bytes, int]:
        buckets: dict[int, dict[bytes, Node | None]] = defaultdict(dict)
        for name, node in changes.items():
            buckets[_bucket(name, level)][name] = node
        fork = list(fork)
        for index, bucket in buckets.items():
            fork[index] = self._edit_part(fork[index][0], bucket, level + 1, put)
        return self._save(fork, put), sum(names for _, names in fork)

    def _save(self, part: Leaf | Fork, put: Put) -> bytes:
        if not part:
            return EMPTY
        digest = put(_encode(part))
        self._remember(digest, part)
        return digest


def _run(top: _Building) -> bytes:
    """Without recursion, since folders nest deeper than Python's stack."""
    levels = [top]
    digest: Any = None
    while levels:
        try:
            levels.append(levels[-1].send(digest))
            digest = None
        except StopIteration as done:
            levels.pop()
            digest = done.value
    return bytes(digest)


def _inside(node: Node | None) -> bytes:
    return node.digest if node is not None and node.kind is Kind.FOLDER else EMPTY
