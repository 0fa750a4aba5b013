"""What a snapshot knows about one name."""

from enum import IntEnum

import msgspec

from backtrail.platform.stamps import FileStatus
from backtrail.text.causes.uncovered import UncoveredCause


class Kind(IntEnum):
    FILE = 1
    LINK = 2
    FOLDER = 3
    # The rest exist but were not captured, which is never the same as being absent.
    IGNORED = 4
    """Only in trees of format 1, where ignored data was not watched."""
    EXCLUDED = 5
    TOO_LARGE = 6
    UNREADABLE = 7
    SPECIAL = 8
    UNSTABLE = 9
    DATA = 10
    """A watched file. Its digest is a fingerprint, under which `store.copies` may have a copy."""
    REBUILDABLE = 11
    WORKTREE = 12
    """In a linked worktree, which is a workspace of its own."""
    UNLISTED = 13
    """A data folder that a later snapshot will list."""


class Node(msgspec.Struct, frozen=True, array_like=True, gc=False):
    kind: Kind
    mode: int = 0
    size: int = 0
    digest: bytes = b""
    """The content or subtree. What was not read has a fingerprint here instead."""
    ignored: bool = False
    """Git ignores it."""
    attributes: bytes | None = None
    """Owner, access lists and so on, from `platform.attributes`. None if unknown, as in format 1:
    that matches any, and leaves a file with those that it has."""
    links: tuple[int, int] | None = None
    """The inode and the number of names, of a file that has several."""

    @property
    def captured(self) -> bool:
        return self.kind <= Kind.FOLDER

    @property
    def has_content(self) -> bool:
        return self.kind <= Kind.LINK

    def has_attributes_of(self, other: "Node") -> bool:
        return self.attributes == other.attributes or None in (self.attributes, other.attributes)


def folder_node(status: FileStatus, ignored: bool = False) -> Node:
    """Of a folder as it is on disk, without what it holds."""
    return Node(Kind.FOLDER, status.mode, ignored=ignored, attributes=status.attributes)


def is_folder(node: Node | None) -> bool:
    return node is not None and node.kind is Kind.FOLDER


def is_closed(mode: int) -> bool:
    """Whether a folder with this mode keeps its own owner from looking inside."""
    return mode & 0o500 != 0o500


def is_uncovered(node: Node | None) -> bool:
    return node is not None and not node.captured


def is_unwatched(node: Node | None) -> bool:
    """Whether it is uncovered for good, unlike data, which is copied or held."""
    return node is not None and not node.captured and node.kind is not Kind.DATA


def same(one: Node | None, other: Node | None) -> bool:
    """Whether two nodes look alike on disk. What a folder holds is judged path by path."""
    if one is None or other is None:
        return one is other
    return (
        one.kind is other.kind
        and one.mode == other.mode
        and one.has_attributes_of(other)
        and (one.kind is Kind.FOLDER or (one.digest == other.digest and one.size == other.size))
    )


def bare(node: Node | None) -> Node | None:
    """A folder without what it holds, which has changes of its own."""
    return msgspec.structs.replace(node, digest=b"") if node and node.kind is Kind.FOLDER else node


def why_uncovered(*nodes: Node | None) -> str:
    return next(UncoveredCause[node.kind.name]() for node in nodes if node and not node.captured)


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Node).decode


def pack_node(node: Node | None) -> bytes | None:
    return None if node is None else _encode(node)


def unpack_node(data: bytes | None) -> Node | None:
    return None if data is None else _decode(data)
