"""Writes whole patches, binary files included, that `git apply` takes."""

import base64
import hashlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from string import ascii_lowercase, ascii_uppercase

from backtrail.git.patches import TEXT_LIMIT, compare
from backtrail.history import headers
from backtrail.history.reader import Reader
from backtrail.record.model import FileDiff
from backtrail.store.nodes import Node

_LINE_BYTES = 52
_LENGTH_LETTERS = (" " + ascii_uppercase + ascii_lowercase).encode()


def write_patch(reader: Reader, files: Sequence[FileDiff]) -> Iterator[bytes]:
    streams = reader.streams(node for file in files if _is_read(file) for node in _nodes(file))
    for file in files:
        yield headers.header(file)
        if _is_read(file):
            old, new = (b"".join(next(streams)) if n else b"" for n in (file.before, file.after))
            yield _index_line(reader.git_hash, file, [old], [new])
            if b"\0" in old or b"\0" in new:
                yield from _binary(file, [old], [new])
            elif old != new:
                yield headers.file_names(file) + compare(old, new).hunks
        elif _has_new_content(file):
            sides = file.before, file.after
            yield _index_line(
                reader.git_hash, file, *(reader.pieces(node) if node else () for node in sides)
            )
            yield from _binary(file, *(reader.pieces(node) if node else () for node in sides))


def _nodes(file: FileDiff) -> list[Node]:
    return [node for node in (file.before, file.after) if node]


def _has_new_content(file: FileDiff) -> bool:
    return not (file.before and file.after and file.before.digest == file.after.digest)


def _is_read(file: FileDiff) -> bool:
    """Into memory. Larger files are streamed."""
    return _has_new_content(file) and all(node.size <= TEXT_LIMIT for node in _nodes(file))


def _index_line(
    hash_name: str, file: FileDiff, old: Iterable[bytes], new: Iterable[bytes]
) -> bytes:
    mode = headers.git_mode(file.before)
    same_mode = b" " + mode if mode and mode == headers.git_mode(file.after) else b""
    ids = _blob_id(hash_name, file.before, old), _blob_id(hash_name, file.after, new)
    return b"index %s..%s%s\n" % (*ids, same_mode)


def _blob_id(hash_name: str, node: Node | None, pieces: Iterable[bytes]) -> bytes:
    digest = hashlib.new(hash_name, usedforsecurity=False)
    if node is None:
        return b"00" * digest.digest_size
    digest.update(b"blob %d\0" % node.size)
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest().encode()


def _binary(file: FileDiff, old: Iterable[bytes], new: Iterable[bytes]) -> Iterator[bytes]:
    yield b"GIT binary patch\n"
    # The second literal is for `git apply --reverse`.
    for node, pieces in ((file.after, new), (file.before, old)):
        yield b"literal %d\n" % (node.size if node else 0)
        compressor, pending = zlib.compressobj(1), b""
        for piece in pieces:
            pending += compressor.compress(piece)
            whole = len(pending) - len(pending) % _LINE_BYTES
            yield _base85_lines(pending[:whole])
            pending = pending[whole:]
        yield _base85_lines(pending + compressor.flush()) + b"\n"


def _base85_lines(data: bytes) -> bytes:
    """Each starts with a letter that says how many bytes it holds."""
    lines = (data[at : at + _LINE_BYTES] for at in range(0, len(data), _LINE_BYTES))
    return b"".join(
        b"%c%s\n" % (_LENGTH_LETTERS[len(line)], base64.b85encode(line, pad=True)) for line in lines
    )
