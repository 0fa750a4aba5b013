"""Finds known secrets in text or in a file's bytes, in time linear in their length."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import quote, quote_plus

from backtrail.privacy.redaction import MASK

_PIECE = 64
"""A long secret is looked for in pieces, so that a part of it is found too."""
_REACH = 1024
"""No pattern is longer."""
_DISTINCT = 8
"""A shorter word or number counts only where it stands alone."""
# A letter that ends an escape, a colour code or a short option does not join the next word.
_ENDS_NO_WORD = re.compile(rb"(?:\\[nrt]|%[0-9A-F]{2}|\x1b\[[\d;]*[mK]| -[a-z])\Z")
_HUNK_HEADING = re.compile(rb"^(@@ [-+,\d ]+ @@).*", re.MULTILINE)


class Secret(NamedTuple):
    value: str
    after: str = ""
    """If not empty, the value is secret only after this text, which stays."""


class Masker:
    """Masking keeps the number of lines, since no secret spans two."""

    def __init__(self, secrets: Iterable[Secret]) -> None:
        self._secrets = list(secrets)
        anywhere: dict[bytes, int] = {}
        alone: dict[bytes, int] = {}
        for value, after in self._secrets:
            is_word = len(value) < _DISTINCT and (value.isalpha() or value.isdigit())
            if after or (is_word and value.isascii()):
                alone[_encoded(after + value)[:_REACH]] = len(_encoded(after))
            else:
                anywhere |= dict.fromkeys(_spellings(value), 0)
        self._searches = []
        for patterns in filter(None, (anywhere, alone)):
            from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

            automaton = BytesAhoCorasick(
                list(patterns), MatchKind.LeftmostLongest, Implementation.ContiguousNFA
            )
            self._searches.append((automaton, list(patterns.values()), patterns is alone))

    def __reduce__(self) -> tuple[type["Masker"], tuple[list[Secret]]]:
        return Masker, (self._secrets,)

    def __bool__(self) -> bool:
        return bool(self._searches)

    def text(self, text: str) -> str:
        if not self:
            return text
        return self.content(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def content(self, data: bytes) -> bytes:
        return _replaced(data, self._spans(data))

    def stream(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """As `content`, with a secret that lies across two chunks found too."""
        data = b""
        for chunk in chunks:
            data += chunk
            spans, cut = self._spans(data), max(0, len(data) - _REACH)
            cut = data.rfind(b"\n", max(0, cut - _REACH), cut) + 1 or cut
            cut = max([cut, *(end for start, end in spans if start < cut)])
            yield _replaced(data[:cut], [span for span in spans if span[0] < cut])
            data = data[cut:]
        yield self.content(data)

    def holds(self, chunks: Iterable[bytes]) -> bool:
        tail = b""
        for chunk in chunks:
            if self._spans(data := tail + chunk):
                return True
            tail = data[-_REACH:]
        return False

    def hunks(self, hunks: bytes, old: bytes) -> bytes:
        """A hunk's heading is the start of a line of `old`, and may end inside a secret."""
        if self.holds([old]):
            hunks = _HUNK_HEADING.sub(rb"\1", hunks)
        return self.content(hunks)

    def _spans(self, data: bytes) -> list[tuple[int, int]]:
        return sorted(
            (start + kept[pattern], end)
            for automaton, kept, must_stand_alone in self._searches
            for pattern, start, end in automaton.find_matches_as_indexes(data)
            if not must_stand_alone or _stands_alone(data, start, end)
        )


def _stands_alone(data: bytes, start: int, end: int) -> bool:
    before = data[max(0, start - 16) : start]
    joins_before = before[-1:].isalnum() and not _ENDS_NO_WORD.search(before)
    return not (joins_before or data[end : end + 1].isalnum())


def _replaced(data: bytes, spans: list[tuple[int, int]]) -> bytes:
    pieces: list[bytes] = []
    done = 0
    for start, end in spans:
        if start > done or not pieces:
            pieces += [data[done:start], MASK.encode()]
        done = max(done, end)
    return b"".join(pieces) + data[done:]


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _spellings(value: str) -> Iterator[bytes]:
    """The value as it is, and as JSON, a URL, a shell, UTF-16 or base64 would write it."""
    # Bytes that are not UTF-8 are left out: a pattern must not match half a character.
    for part in re.split("[\ud800-\udfff]", value):
        if part != value and len(part) < 4:
            continue
        starts = range(0, max(1, len(part) - _PIECE + 1), _PIECE)
        for start in starts:
            piece = part[start:] if start == starts[-1] else part[start : start + _PIECE]
            if piece in MASK:
                continue
            forms = {piece}
            if not (piece.isascii() and piece.isalnum()):
                escaped = json.dumps(piece)[1:-1]
                forms |= {escaped, escaped.replace("/", "\\/"), piece.replace("'", "'\\''")}
                forms |= {json.dumps(piece, ensure_ascii=False)[1:-1], quote_plus(piece)}
                forms |= {quote(piece, safe) for safe in ("", "/", "!*'()")}
            yield from (form.encode()[:_REACH] for form in forms)
            if piece.isascii():
                yield piece.encode("utf-16-le")[:-1]
            if len(piece) >= _DISTINCT:
                yield from _in_base64(piece.encode())


def _in_base64(data: bytes) -> Iterator[bytes]:
    """The characters that depend on `data` alone, at each of the three offsets it can have."""
    for offset, skipped in enumerate((0, 2, 3)):
        yield base64.b64encode(bytes(offset) + data)[skipped : (offset + len(data)) * 4 // 3]
