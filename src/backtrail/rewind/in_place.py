"""Writes old content into a file that must keep its inode.

That is not atomic. But it goes from the start in whole blocks, so after a crash every block is the
file's earlier content or its target, both of which the store holds, and that can be recognised.
"""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from backtrail.platform.folders import FileHandle
from backtrail.store import contents
from backtrail.store.nodes import Node
from backtrail.store.objects import Objects

_BLOCK = 4096
_WRITE = 256 * _BLOCK


def overwrite(file: FileHandle, objects: Objects, current: Node, target: Node) -> None:
    """If the disk refuses half way, the file gets its content back."""
    try:
        file.overwrite(_in_blocks(contents.pieces(objects, target), _WRITE))
    except OSError:
        file.overwrite(_in_blocks(contents.pieces(objects, current), _WRITE))
        raise


def is_half_written(file: FileHandle, objects: Objects, current: Node, target: Node) -> bool:
    """Whether the file is as `overwrite` may have left it, and so holds nobody else's work."""
    found = _in_blocks(iter(lambda: file.read(_WRITE), b""), _BLOCK)
    olds, news = (_in_blocks(contents.pieces(objects, n), _BLOCK) for n in (current, target))
    size = 0
    for block, old, new in zip_longest(found, olds, news, fillvalue=b""):
        if block and block not in (old, new, new + old[len(new) :]):
            return False
        size += len(block)
    return size >= min(current.size, target.size)


def _in_blocks(pieces: Iterable[bytes], size: int) -> Iterator[bytes]:
    rest = b""
    for piece in pieces:
        rest += piece
        whole = len(rest) - len(rest) % size
        yield from (rest[at : at + size] for at in range(0, whole, size))
        rest = rest[whole:]
    if rest:
        yield rest
