"""Takes values from a host's records. One that is missing or of another type reads as empty."""

from typing import Any

from backtrail.hosts.transcript import dig

Json = dict[str, Any]
"""One record of a transcript, or an object in one."""
_TEXT_PARTS = ("text", "Text", "input_text")


def text_at(value: Any, *keys: str) -> str:
    return dig(value, *keys) or ""


def objects_at(value: Any, *keys: str) -> list[Json]:
    return [one for one in dig(value, *keys, kind=list) or () if isinstance(one, dict)]


def texts_at(value: Any, *keys: str) -> list[str]:
    return [one for one in dig(value, *keys, kind=list) or () if isinstance(one, str)]


def text_in(value: Any, *keys: str) -> str:
    """Of a message's content, which is a string or a list of parts."""
    parts = objects_at(value, *keys)
    texts = (text_at(part, "text") for part in parts if part.get("type", "text") in _TEXT_PARTS)
    return text_at(value, *keys) or "\n".join(filter(None, texts))


def seconds_at(value: Any, *keys: str) -> float | None:
    """Of a time that is given in milliseconds."""
    milliseconds = dig(value, *keys, kind=(int, float))
    return milliseconds / 1000 if milliseconds and 0 < milliseconds < 2**53 else None
