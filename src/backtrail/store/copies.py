"""Copies of data. A tree has only a data file's fingerprint, so copies come and go without it."""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from backtrail.platform.attributes import with_owner
from backtrail.store.database import WorkspaceQueries
from backtrail.store.nodes import Kind, Node, pack_node, unpack_node
from backtrail.text.message import pack_message, unpack_message

_MOST_LINKS = 1000


class DataFile(NamedTuple):
    path: bytes
    node: Node


class Copies(WorkspaceQueries):
    """Of one workspace. Writers are called inside a transaction."""

    def _follow(self, node: Node) -> tuple[bytes, bytes | None, bytes | None]:
        """The last fingerprint of the same content, its copy, and the cause of having none."""
        query = "SELECT node, same_as, cause FROM copies WHERE workspace = ? AND fingerprint = ?"
        fingerprint, copy, cause = node.digest, None, None
        for _ in range(_MOST_LINKS):
            row = self._database.row(query, self._workspace, fingerprint)
            copy, same_as, cause = row or (None, None, None)
            if copy or not same_as:
                break
            fingerprint = same_as
        return fingerprint, copy, cause

    def resolve(self, node: Node | None) -> Node | None:
        """The node with its content if it is data and has a copy. Equal data resolves equally."""
        if node is None or node.kind is not Kind.DATA:
            return node
        fingerprint, packed, _ = self._follow(node)
        if (copy := unpack_node(packed)) is None:
            return replace(node, digest=fingerprint)
        # The copy may be from before or after a change of mode or owner.
        mode = node.mode if copy.kind is Kind.FILE else 0
        attributes = with_owner(copy.attributes, node.attributes)
        return replace(copy, mode=mode, ignored=node.ignored, attributes=attributes)

    def has(self, node: Node) -> bool:
        return self._follow(node)[1] is not None

    def lacking(self, files: Sequence[DataFile]) -> list[DataFile]:
        """Those that have no copy. Quicker than asking for each."""
        query = (
            "SELECT fingerprint, node IS NOT NULL FROM copies"
            " WHERE workspace = ? AND fingerprint IN ({})"
        )
        digests = [file.node.digest for file in files]
        rows = dict(self._database.rows_among(query, digests, self._workspace))
        return [
            file
            for file in files
            if (is_copied := rows.get(file.node.digest)) is None
            or not (is_copied or self.has(file.node))
        ]

    def latest_at(self, path: bytes) -> Node | None:
        """The newest copy that was made of a file at `path`."""
        query = "SELECT node FROM copies WHERE workspace = ? AND path = ? AND node IS NOT NULL"
        return unpack_node(
            self._database.value(f"{query} ORDER BY id DESC LIMIT 1", self._workspace, path)
        )

    def why_missing(self, node: Node) -> str | None:
        cause = self._follow(node)[2]
        return unpack_message(cause) if cause else None

    def _put(self, column: str, rows: Iterable[tuple[DataFile, bytes | None]], flag: bool) -> None:
        now = time.time()
        self._database.execute_many(
            "INSERT OR REPLACE INTO copies (workspace, fingerprint, path, size, time, rescued,"
            f" {column}) VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                (self._workspace, file.node.digest, file.path, file.node.size, now, flag, value)
                for file, value in rows
            ),
        )

    def add(self, copies: Iterable[tuple[DataFile, Node]], *, rescued: bool = False) -> None:
        self._put("node", ((file, pack_node(copy)) for file, copy in copies), rescued)

    def link(self, earlier: DataFile, later: Node) -> None:
        """Note that a file without a copy has the same content under a new fingerprint."""
        if earlier.node.digest != later.digest:
            self._put("same_as", [(earlier, later.digest)], False)

    def note_lost(self, losses: Iterable[tuple[DataFile, str]]) -> None:
        self._put("cause", ((file, pack_message(cause)) for file, cause in losses), False)

    def rescued_bytes(self) -> int:
        """Of every workspace, since they share the disk."""
        query = "SELECT total(size) FROM copies WHERE rescued AND node IS NOT NULL"
        return int(self._database.value(query))
