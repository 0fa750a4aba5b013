"""Makes values fit to be a query's parameters."""

from collections.abc import Iterable

import msgspec

AMONG = "IN (SELECT value FROM json_each(?))"


def among(ids: Iterable[int | str]) -> str:
    """The parameter for `AMONG`."""
    return msgspec.json.encode(list(ids)).decode()


def storable(text: str) -> str:
    """SQLite takes no lone surrogates, which undecodable input leaves in a string."""
    return text if text.isascii() else text.encode(errors="replace").decode()
