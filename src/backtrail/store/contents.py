"""File contents as objects: whole when small, else in chunks that survive insertions."""

import io
from collections.abc import Callable, Iterator

from backtrail.store.nodes import Node
from backtrail.store.objects import ObjectSource, split_digests

WHOLE_BYTES = 1 << 20
"""A larger file's digest names the list of its chunks' digests."""

Put = Callable[[bytes], bytes]
"""Takes an object and returns its digest, storing it or not."""


def put_bytes(data: bytes, put: Put) -> bytes:
    return put(data) if len(data) <= WHOLE_BYTES else put_chunks(io.BytesIO(data), put)[0]


def put_chunks(stream: io.RawIOBase | io.BytesIO, put: Put) -> tuple[bytes, int]:
    """The digest and size of a large file, read with constant memory."""
    from pyfastcdc import FastCDC

    chunker = FastCDC(1 << 18, min_size=1 << 17, max_size=1 << 20)
    digests, size = [], 0
    for chunk in chunker.cut_stream(stream):
        digests.append(put(bytes(chunk.data)))
        size += chunk.length
    return put(b"".join(digests)), size


def chunk_digests(objects: ObjectSource, node: Node) -> list[bytes]:
    """The objects that hold a file's bytes, in order."""
    if node.size <= WHOLE_BYTES:
        return [node.digest]
    return split_digests(objects.get(node.digest))


def pieces(objects: ObjectSource, node: Node) -> Iterator[bytes]:
    return map(objects.get, chunk_digests(objects, node))


def read(objects: ObjectSource, node: Node | None) -> bytes:
    return b"".join(pieces(objects, node)) if node and node.has_content else b""


def is_binary(data: bytes) -> bool:
    """Git's rule."""
    return b"\0" in data[:8000]
