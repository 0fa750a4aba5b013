"""Reads a transcript's file from its start. It may be compressed."""

import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import cast

import msgspec
import zstandard

from backtrail.hosts.readers.fields import Json
from backtrail.hosts.transcript import dig, parse

_OPENING_RECORDS = 200
_decode = msgspec.json.Decoder(dict).decode


def record_in(line: bytes) -> Json:
    try:
        return _decode(line)
    except (ValueError, RecursionError):
        # JavaScript writes half a character as an escape, which the fast decoder refuses.
        return parse(line)


def first_record_with(path: Path, *keys: str) -> Json:
    """Among the opening ones. Empty if there is none, or the file cannot be read."""
    with suppress(OSError, zstandard.ZstdError):
        for line in islice(lines_of(path), _OPENING_RECORDS):
            if dig(record := record_in(line), *keys):
                return record
    return {}


def lines_of(path: Path) -> Iterator[bytes]:
    if not path.is_file():
        raise FileNotFoundError(path)
    with path.open("rb") as file:
        if path.suffix in (".zst", ".zstd"):
            stream = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            yield from io.BufferedReader(cast(io.RawIOBase, stream))
        else:
            yield from file
