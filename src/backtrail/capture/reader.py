"""Reads files into objects, and notices when one changes meanwhile."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from operator import attrgetter

from backtrail import os_path
from backtrail.capture.coverage import Verdict
from backtrail.capture.scanner import Read, uncovered
from backtrail.door import Progress
from backtrail.platform import failures
from backtrail.platform.folders import FolderCursor, FolderHandle, split_keeping_root
from backtrail.platform.stamps import FileType, read_stamp
from backtrail.store.contents import WHOLE_BYTES, Put, put_chunks
from backtrail.store.deltas import SMALLEST_FILE
from backtrail.store.nodes import Kind, Node, folder_node
from backtrail.store.writer import Writer

_ATTEMPTS = 3
_BATCH_BYTES = 4 << 20
_BYTES_PER_FILE = 8192
"""What opening a file costs, in bytes that could be read meanwhile."""
_TINY_BYTES = 1500
"""On files smaller than this, threads spend their time handing the GIL to each other."""


def read_path(cursor: FolderCursor, path: bytes, put: Put, limit: int) -> Node | None:
    """What is at `path` now, which may be absolute."""
    parent, name = split_keeping_root(path)
    try:
        folder = cursor.at(parent)
    except OSError as error:
        return _out_of_reach(error)
    return read_node(name, folder, put, limit)


def read_node(
    name: bytes,
    folder: FolderHandle,
    put: Put,
    limit: int,
    stamp: bytes = b"",
    ignored: bool = False,
) -> Node | None:
    """What is at `name` now. A `stamp` from just before spares one system call."""
    for _ in range(_ATTEMPTS):
        try:
            if not (stamp := stamp or folder.stamp(name)):
                return None
            node = _read_once(name, folder, put, limit, stamp, ignored)
            if node is not None:
                return node
        except OSError as error:
            return _out_of_reach(error)
        stamp = b""
    return Node(Kind.UNSTABLE)


def _out_of_reach(error: OSError) -> Node | None:
    if not failures.is_out_of_reach(error):
        raise error
    return None if failures.is_gone(error) else Node(Kind.UNREADABLE)


def _read_once(
    name: bytes, folder: FolderHandle, put: Put, limit: int, stamp: bytes, ignored: bool
) -> Node | None:
    """None if the file is no longer what `stamp` describes."""
    status = read_stamp(stamp)
    size = status.size
    if status.type is FileType.FOLDER:
        return folder_node(status)
    if size > limit:
        return uncovered(Kind.TOO_LARGE, stamp)
    try:
        if status.type is FileType.LINK:
            data = folder.read_link(name)
            return Node(Kind.LINK, 0, len(data), put(data), ignored, folder.link_attributes(name))
        if status.type is FileType.SPECIAL:
            return Node(Kind.SPECIAL)
        with folder.open_file(name) as file:
            if size > WHOLE_BYTES:
                digest, length = put_chunks(file.stream(), put)
            else:
                data = file.read(size + 1)
                digest, length = put(data), len(data)
            stamp_now, attributes = file.inspect()
    except OSError as error:
        if failures.is_unreadable(error):
            return uncovered(Kind.UNREADABLE, stamp)
        if failures.is_other_type(error):
            return None
        raise
    if length != size or stamp_now != stamp:
        return None
    links = (status.inode, status.links) if status.links > 1 else None
    return Node(Kind.FILE, status.mode, size, digest, ignored, attributes, links)


def read_all(
    root: bytes,
    reads: list[Read],
    writer: Writer,
    limit: int,
    progress: Progress | None,
    previous: Callable[[bytes], Node | None] | None,
) -> Iterator[tuple[Read, Node | None]]:
    """Read in parallel once there is enough to gain from it: hashing and zstd free the GIL.

    `previous` gives the last stored version at a path, against which a large file is compressed.
    """
    large = (os_path.join(r.folder, r.name) for r in reads if r.size >= SMALLEST_FILE)
    earlier = {path: previous(path) for path in large} if previous else {}
    put, included = writer.put, Verdict.INCLUDED

    def put_for(read: Read) -> Put:
        return writer.put_after(earlier.get(os_path.join(read.folder, read.name)))

    def read_batch(batch: list[Read]) -> list[Node | None]:
        nodes: list[Node | None] = []
        with FolderCursor(root) as cursor:
            for path, in_folder in groupby(batch, attrgetter("folder")):
                try:
                    folder = cursor.at(path)
                except OSError as error:
                    nodes += [_out_of_reach(error) for _ in in_folder]
                    continue
                for r in in_folder:
                    store = put if r.size < SMALLEST_FILE else put_for(r)
                    nodes.append(
                        read_node(r.name, folder, store, limit, r.stamp, r.verdict > included)
                    )
        return nodes

    batches = list(_in_batches(reads))
    total, done = sum(read.size for read in reads), 0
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


def _in_batches(reads: list[Read]) -> Iterator[list[Read]]:
    start = weight = 0
    for end, read in enumerate(reads, 1):
        weight += read.size + _BYTES_PER_FILE
        if weight >= _BATCH_BYTES or end == len(reads):
            yield reads[start:end]
            start, weight = end, 0
