"""Nodes for files that were looked at but not read. Their digest says which file it was, and when.

The first part, the identity, survives a move. Data adds the change time, which no program can
set, so that an edit shows even if the modification time is put back.
"""

import struct

from backtrail.platform.stamps import FileStatus
from backtrail.store.nodes import Kind, Node

_IDENTITY = struct.Struct("<Qqq")


def identity_at(status: FileStatus) -> bytes:
    return _IDENTITY.pack(status.inode, status.size, status.modified)


def unread_node(kind: Kind, status: FileStatus) -> Node:
    return Node(kind, 0, status.size, identity_at(status))


def data_node(status: FileStatus, ignored: bool, unsettled_at: int = 0) -> Node:
    """A file may change again within one tick of its clock, and keep its times.

    So one that changed a moment ago gets a fingerprint that no later look will share.
    """
    times = struct.pack("<qq", status.changed, unsettled_at)
    digest = identity_at(status) + (times if unsettled_at else times[:8])
    return Node(Kind.DATA, status.mode, status.size, digest, ignored, status.attributes)


def is_data(node: Node | None) -> bool:
    return node is not None and node.kind is Kind.DATA


def identity_of(node: Node | None) -> bytes | None:
    """Equal for one file with one content, wherever it has been moved."""
    if node is None or node.captured or len(node.digest) < _IDENTITY.size:
        return None
    return node.digest[: _IDENTITY.size]


def status_of(node: Node) -> tuple[int, int, int]:
    """The inode, the modification time and, for data, the change time."""
    inode, _, modified = _IDENTITY.unpack_from(node.digest.ljust(_IDENTITY.size, b"\0"))
    changed = node.digest[_IDENTITY.size : _IDENTITY.size + 8]
    return inode, modified, int.from_bytes(changed, "little", signed=True)


def describes(node: Node, status: FileStatus) -> bool:
    """Whether a data node is of the file as it is now."""
    return node.digest.startswith(data_node(status, False).digest)
