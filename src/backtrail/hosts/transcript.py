"""Reads a host's JSON Lines transcript from its end, so that its length costs nothing."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

RECENT_BYTES = 4 << 20
LAST_STEP_BYTES = 128 << 10
"""For a record that would be among the very last, but may not have been written."""
REWIND_BYTES = 64 << 20
_FIRST_BLOCK = 16 << 10


def backwards(path: str, limit: int = RECENT_BYTES) -> Iterator[bytes]:
    """The lines in the last `limit` bytes, latest first. A missing file has none."""
    with suppress(OSError, ValueError), open(path, "rb", buffering=0) as file:
        end = position = file.seek(0, os.SEEK_END)
        rest = b""
        while position and end - position < limit:
            size = min(position, max(_FIRST_BLOCK, end - position))
            position = file.seek(position - size)
            rest, *lines = (file.read(size) + rest).split(b"\n")
            yield from filter(None, reversed(lines))
        if rest and not position:
            yield rest


def parse(line: bytes | str) -> dict[str, Any]:
    """Empty for anything but an object, such as a line that is still being written."""
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(line), dict):
            return record
    return {}


def latest(path: str, *marks: str, until: bytes = b"", limit: int = RECENT_BYTES) -> dict[str, Any]:
    """The latest record that contains all `marks`, unless one that contains `until` is later."""
    wanted = [mark.encode() for mark in marks]
    for line in backwards(path, limit):
        if all(mark in line for mark in wanted) and (record := parse(line)):
            return record
        if until and until in line:
            break
    return {}


def record_at(path: str, offset: int = 0) -> dict[str, Any]:
    with suppress(OSError, ValueError), open(path, "rb") as file:
        file.seek(offset)
        return parse(file.readline(RECENT_BYTES))
    return {}


def dig(value: Any, *keys: str, kind: type | tuple[type, ...] = str) -> Any:
    """What lies at `keys` if it is of that kind, else None. Hosts change their formats."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else None


def time_of(record: dict[str, Any]) -> float | None:
    with suppress(ValueError, TypeError):
        return datetime.fromisoformat(dig(record, "timestamp")).timestamp()
    return None
