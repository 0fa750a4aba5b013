"""Reads the store through short engine calls, so that long work never holds up the agent."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from backtrail.record.attribution import is_real
from backtrail.store import contents
from backtrail.store.nodes import Node
from backtrail.store.trees import Difference, Trees

if TYPE_CHECKING:
    from backtrail.operations import LookupsOperations

T = TypeVar("T")

_BATCH_BYTES = 2 << 20
_BYTES_PER_ITEM = 10_000
_CACHED_BYTES = 32 << 20


def batches(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Each is a few milliseconds' work for the engine."""
    batch: list[T] = []
    weight = 0
    for item in items:
        batch.append(item)
        weight += _BYTES_PER_ITEM + size_of(item)
        if weight > _BATCH_BYTES:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch


class Reader:
    def __init__(self, lookups: "LookupsOperations") -> None:
        self._lookups = lookups
        self._cache: dict[bytes, bytes] = {}
        self._cached_bytes = 0

    def get(self, digest: bytes) -> bytes:
        """Cached, since trees and lists of chunks are read again and again."""
        if (data := self._cache.get(digest)) is None:
            if self._cached_bytes > _CACHED_BYTES:
                self._cache, self._cached_bytes = {}, 0
            data = self._cache[digest] = self._lookups.objects([digest])[0]
            self._cached_bytes += len(data)
        return data

    @cached_property
    def git_hash(self) -> str:
        return self._lookups.git_hash()

    def with_copies(self, nodes: Iterable[Node]) -> Iterator[Node]:
        for batch in batches(nodes, lambda _: 0):
            yield from self._lookups.with_copies(batch)

    def trees(self) -> Trees:
        return Trees(self)

    def differences(self, before: bytes, after: bytes) -> Iterator[Difference]:
        return filter(is_real, self.trees().diff(before, after))

    def pieces(self, node: Node) -> Iterator[bytes]:
        for digest in contents.chunk_digests(self, node):
            yield self._lookups.objects([digest])[0]

    def streams(self, nodes: Iterable[Node]) -> Iterator[Iterable[bytes]]:
        """The pieces of each node, in order. Small files are fetched many at a time."""
        for batch in batches(nodes, lambda node: node.size):
            small = [node.digest for node in batch if node.size <= contents.WHOLE_BYTES]
            whole = dict(zip(small, self._lookups.objects(small), strict=True))
            for node in batch:
                yield [whole[node.digest]] if node.digest in whole else self.pieces(node)
