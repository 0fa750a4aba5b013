"""Takes out of text the secrets that can be recognised by their shape or their label.

Every pattern starts at a literal or at the start of a run, and none gives back more than a bounded
part of what it has matched, so the time is linear in the text.
Redacting twice changes nothing more.
"""

import re
from collections.abc import Iterator
from functools import cache

from backtrail.privacy.key_formats import VENDOR_KEY
from backtrail.privacy.labels import Span, labelled_secrets

MASK = "[redacted]"

_LONG_RUN = re.compile(r"[\w+/=.:~-]{16,}+", re.ASCII)
_OPAQUE = re.compile(r"[\w+/-]{32,}+=*+", re.ASCII)
_WORDS = re.compile(r"[A-Z]?[a-z]{3,}+|(?<=_)[A-Z]{2,}+|[A-Z]{4,}+(?![a-z])|[0-9a-f]{7,}+|\d{4,}+")

# Checksums, public keys, mangled symbols and the ids of a model's calls look random too.
_PUBLIC = re.compile(r"(?i:sha\d{1,3})[-:]|h1:|AAAA[BCE][23]|_+Z[A-Z]|(?:toolu|call|msg)_")
_SEGMENT_CHARACTERS = 17
"""A name's parts are shorter. Base64 has a separator about every 32 characters."""

_KEY_EDGE = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)?-----")
_KEY_BODY = re.compile(r"(?:\s|\\[nr]|[\w-]{1,20}: [^\n]{0,80}+|[A-Za-z0-9+/=]{16,}+)*+")


def redact(text: str) -> str:
    """`text` with each key, token and password that can be recognised replaced by a mask."""
    pieces, done = [], 0
    for start, end in sorted(secret_spans(text)):
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def secret_spans(text: str) -> list[Span]:
    return [*_private_keys(text), *_tokens(text), *labelled_secrets(text)]


def _private_keys(text: str) -> Iterator[Span]:
    """A key that was cut off at either end is still a key."""
    done = 0
    for edge in _KEY_EDGE.finditer(text):
        if edge[1] == "BEGIN":
            body = _KEY_BODY.match(text, edge.end())
            yield edge.start(), body.end() if body else edge.end()
            done = edge.start()
        else:
            lines = text[done : edge.start()].split("\n")
            opened = _KEY_EDGE.match(text, done, edge.start())
            start = edge.start() - len(lines.pop())
            while lines and " " not in lines[-1].strip():
                start -= len(lines.pop()) + 1
            yield done if opened else start, edge.end()
            done = edge.end()


@cache
def _vendor_key() -> re.Pattern[str]:
    return re.compile(VENDOR_KEY, re.ASCII)


def _tokens(text: str) -> Iterator[Span]:
    for run in _LONG_RUN.finditer(text):
        yield from (key.span() for key in _vendor_key().finditer(text, *run.span()))
        if _PUBLIC.match(run[0]):
            continue
        for opaque in _OPAQUE.finditer(text, *run.span()):
            if looks_random(opaque[0]):
                yield opaque.span()


def looks_random(run: str) -> bool:
    """Mixed case with digits, and mostly not words, numbers or hashes, as names and paths are."""
    rarer_case = min(sum(map(str.islower, run)), sum(map(str.isupper, run)))
    if rarer_case < len(run) / 8 or not any(map(str.isdigit, run)):
        return False
    segments = re.split("[/_-]", run)
    if len(segments) > 4 and max(map(len, segments)) < _SEGMENT_CHARACTERS:
        return False
    return sum(map(len, _WORDS.findall(run))) < 0.55 * sum(map(len, segments))
