"""Reads files into objects, and notices when one changes meanwhile."""

import errno
import io
import os
import stat
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from backtrail import paths
from backtrail.capture.coverage import Verdict
from backtrail.capture.scanner import GONE, UNREADABLE, Read, uncovered
from backtrail.platform.files import read_stamp, stamp_of
from backtrail.store.contents import WHOLE_BYTES, Put, put_chunks
from backtrail.store.nodes import Kind, Node

Progress = Callable[[int, int], None]
"""Takes the bytes read so far, and the bytes to read in all."""

_ATTEMPTS = 3
_BATCH_BYTES = 4 << 20
_BYTES_PER_FILE = 8192
"""What opening a file costs, in bytes that could be read meanwhile."""
_TINY_BYTES = 1500
"""On files smaller than this, threads spend their time handing the GIL to each other."""
_OPEN = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


def read_node(
    name: bytes, folder: int, put: Put, limit: int, stamp: bytes = b"", ignored: bool = False
) -> Node | None:
    """What is at `name` now. A `stamp` from just before spares one system call."""
    for _ in range(_ATTEMPTS):
        try:
            if not stamp:
                stamp = stamp_of(os.lstat(name, dir_fd=folder))
            node = _read_once(name, folder, put, limit, stamp, ignored)
            if node is not None:
                return node
        except OSError as error:
            if error.errno not in GONE + UNREADABLE:
                raise
            return None if error.errno in GONE else Node(Kind.UNREADABLE)
        stamp = b""
    return Node(Kind.UNSTABLE)


def _read_once(
    name: bytes, folder: int, put: Put, limit: int, stamp: bytes, ignored: bool
) -> Node | None:
    """None if the file is no longer what `stamp` describes."""
    mode, size, _, _ = read_stamp(stamp)
    if stat.S_ISDIR(mode):
        return Node(Kind.FOLDER, stat.S_IMODE(mode))
    if size > limit:
        return uncovered(Kind.TOO_LARGE, stamp)
    try:
        if stat.S_ISLNK(mode):
            data = os.readlink(name, dir_fd=folder)
            return Node(Kind.LINK, 0, len(data), put(data), ignored)
        if not stat.S_ISREG(mode):
            return Node(Kind.SPECIAL)
        descriptor = os.open(name, _OPEN, dir_fd=folder)
        try:
            if size > WHOLE_BYTES:
                digest, length = put_chunks(io.FileIO(descriptor, closefd=False), put)
            else:
                data = os.read(descriptor, size + 1)
                digest, length = put(data), len(data)
            unchanged = length == size and stamp_of(os.fstat(descriptor)) == stamp
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno in UNREADABLE:
            return uncovered(Kind.UNREADABLE, stamp)
        if error.errno in (errno.ELOOP, errno.EINVAL, errno.EISDIR, errno.ENXIO, errno.EAGAIN):
            return None
        raise
    return Node(Kind.FILE, stat.S_IMODE(mode), size, digest, ignored) if unchanged else None


def read_all(
    root: bytes, reads: list[Read], put: Put, limit: int, progress: Progress | None
) -> Iterator[tuple[Read, Node | None]]:
    """Read in parallel once there is enough to gain from it: hashing and zstd free the GIL."""

    def read_batch(batch: list[Read]) -> list[Node | None]:
        included = Verdict.INCLUDED
        return [
            read_node(paths.join(r.folder, r.name), top, put, limit, r.stamp, r.verdict > included)
            for r in batch
        ]

    batches = list(_in_batches(reads))
    total, done = sum(read.size for read in reads), 0
    top = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    is_worth_threads = len(batches) > 1 and total > len(reads) * _TINY_BYTES
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) if is_worth_threads else None
    try:
        results = pool.map(read_batch, batches) if pool else map(read_batch, batches)
        for batch, nodes in zip(batches, results, strict=True):
            yield from zip(batch, nodes, strict=True)
            if progress and len(batches) > 1:
                done += sum(read.size for read in batch)
                progress(done, total)
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)
        os.close(top)


def _in_batches(reads: list[Read]) -> Iterator[list[Read]]:
    start = weight = 0
    for end, read in enumerate(reads, 1):
        weight += read.size + _BYTES_PER_FILE
        if weight >= _BATCH_BYTES or end == len(reads):
            yield reads[start:end]
            start, weight = end, 0
