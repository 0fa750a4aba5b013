"""Edits a user's JSON or JSONC file, and leaves every other byte of it as it is."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from backtrail.hosts.install.installer import read_text, unusable
from backtrail.text.causes.hosts import HostsCause

Keys = Sequence[str | int]

# A string or comment that never ends is passed over whole, which keeps the search linear.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/|(/\*.*)|\A\ufeff", re.S)
_TRAILING_COMMA = re.compile(rf"({_STRING}|[\[{{]\s*+,)|,(?=\s*+[\]}}])")
_FILLER = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()
_MOST_REMOVED = 100
_BLANK = " \t\r\n"


class _Member(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


def _blank_out(pattern: re.Pattern[str], text: str) -> str:
    """Offsets and line numbers stay the same, so the standard parser can find and report them."""
    return pattern.sub(lambda m: m[0] if m.lastindex else re.sub(r"[^\r\n]", " ", m[0]), text)


class JsonFile:
    """A file that holds an object, or is absent or empty. Edits only change `content`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._original = read_text(path)
        text = self._original or ""
        ends = re.search(r"\r\n|\n|\r", text)
        self._newline = ends[0] if ends else "\n"
        if not _blank_out(_COMMENT, text).strip():
            gap = "" if text[-1:] in "\ufeff\r\n" else self._newline
            text += gap + "{}" + self._newline
        self._unedited = text
        try:
            self._load(text)
        except (ValueError, RecursionError) as error:
            raise unusable(path, str(error)) from error
        if not isinstance(self._value, dict):
            raise unusable(path, HostsCause.NO_OBJECT())
        indented = re.search(r'^([ \t]+)"', text, re.M)
        self._indent = indented[1] if indented else "  "

    def _load(self, text: str) -> None:
        self._text = text
        self._uncommented = _blank_out(_COMMENT, text)
        self._json = _blank_out(_TRAILING_COMMA, self._uncommented)
        self._value = json.loads(self._json)

    @property
    def content(self) -> bytes | None:
        """What the file should hold now. None once a removal has left nothing in it."""
        if self._text == self._unedited:
            return None if self._original is None else self._original.encode()
        return None if self._text.strip() == "{}" else self._text.encode()

    @property
    def has_comments(self) -> bool:
        return self._text[1:] != self._uncommented[1:]

    @property
    def has_trailing_commas(self) -> bool:
        return self._json != self._uncommented

    @property
    def has_byte_order_mark(self) -> bool:
        return self._text.startswith("\ufeff")

    def get(self, keys: Keys, default: Any = None) -> Any:
        value = self._value
        for key in keys:
            try:
                value = value[key]
            except (LookupError, TypeError):
                return default
        return value

    def set(self, keys: Sequence[str], value: Any) -> None:
        """Set a member, making the objects above it."""
        *above, key = keys
        parent = self._container(above, dict)
        if parent is None:
            self.set(above, {key: value})
        elif key not in parent:
            self._insert(above, json.dumps(key) + ": ", value)
        elif parent[key] != value:
            self._replace(keys, value)

    def put(self, keys: Sequence[str], item: Any, is_ours: Callable[[Any], bool]) -> None:
        """Make `item` the only one of ours in a list. An older one is replaced where it stands."""
        present = self._container(keys, list)
        places = [index for index, old in enumerate(present or ()) if is_ours(old)]
        if present is None:
            self.set(keys, [item])
        elif not places:
            self._insert(keys, "", item)
        elif present[places[0]] != item:
            self._replace([*keys, places[0]], item)
        self._remove_items(keys, places[1:])

    def discard(self, keys: Keys, is_ours: Callable[[Any], bool]) -> None:
        """Remove our items from a list."""
        items = self.get(keys)
        items = items if isinstance(items, list) else []
        self._remove_items(keys, [index for index, item in enumerate(items) if is_ours(item)])

    def _remove_items(self, keys: Keys, places: list[int]) -> None:
        # Each removal parses the file again.
        if len(places) > _MOST_REMOVED:
            raise unusable(self.path, HostsCause.TOO_MANY(limit=_MOST_REMOVED))
        for index in reversed(places):
            self.remove([*keys, index])

    def remove(self, keys: Keys) -> None:
        """Remove a member if it is there, and the containers that this leaves empty."""
        if self.get(keys, self) is self:
            return
        above, member = keys[:-1], self._find(keys)
        self._cut(member)
        parent = self._find(above)
        if not self._text[parent.value + 1 : parent.end - 1].strip():
            self._splice(parent.value + 1, parent.end - 1, "")
            if above:
                self.remove(above)

    def _container(self, keys: Sequence[str], kind: type) -> Any:
        found = self.get(keys)
        if found is not None and not isinstance(found, kind):
            cause = HostsCause.NOT_AN_OBJECT if kind is dict else HostsCause.NOT_A_LIST
            raise unusable(self.path, cause(key=".".join(keys)))
        return found

    def _skip(self, position: int) -> int:
        filler = _FILLER.match(self._json, position)
        return filler.end() if filler else position

    def _members(self, container: _Member) -> Iterator[_Member]:
        position, index = container.value + 1, 0
        while (start := self._skip(position)) < container.end - 1:
            key, value = index, start
            if self._json[container.value] == "{":
                key, position = _DECODER.raw_decode(self._json, start)
                value = self._skip(position)
            position, index = _DECODER.raw_decode(self._json, value)[1], index + 1
            yield _Member(key, start, value, position)

    def _find(self, keys: Keys) -> _Member:
        start = self._skip(0)
        found = _Member("", start, start, len(self._json.rstrip()))
        for key in keys:
            # Of two members with one name, the last counts.
            found = [member for member in self._members(found) if member.key == key][-1]
        return found

    def _margin_at(self, position: int) -> str:
        line = self._text[self._text.rfind(self._newline[-1], 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _render(self, value: Any, margin: str | None) -> str:
        """On one line if there is no `margin`."""
        text = json.dumps(value, indent=None if margin is None else self._indent)
        return text.replace("\n", self._newline + (margin or ""))

    def _splice(self, start: int, end: int, text: str) -> None:
        self._load(self._text[:start] + text + self._text[end:])

    def _replace(self, keys: Keys, value: Any) -> None:
        member = self._find(keys)
        self._splice(member.value, member.end, self._render(value, self._margin_at(member.start)))

    def _insert(self, keys: Keys, label: str, value: Any) -> None:
        container, text = self._find(keys), self._text
        last = [None, *self._members(container)][-1]
        closer = container.end - 1
        end = len(text[:closer].rstrip(_BLANK))
        outer = self._margin_at(container.start)
        closes_own_line = any(mark in text[end:closer] for mark in "\r\n")
        if last and not closes_own_line:
            new = " " + label + self._render(value, None)
        else:
            margin = self._margin_at(last.start) if last else outer + self._indent
            new = self._newline + margin + label + self._render(value, margin)
            new += "" if closes_own_line else self._newline + outer
        if last is None:
            self._splice(end, end, new)
        elif "," in self._uncommented[last.end : closer]:
            self._splice(end, end, new + ",")
        else:
            self._splice(last.end, end, "," + text[last.end : end] + new)

    def _cut(self, member: _Member) -> None:
        text, bare = self._text, self._uncommented
        before = len(bare[: member.start].rstrip()) - 1
        after = len(bare) - len(bare[member.end :].lstrip())
        comma = after if bare[after] == "," else before if bare[before] == "," else None
        # One character stands in for the comma, so that the member's offsets hold.
        if comma is not None:
            text = text[:comma] + "\0" + text[comma + 1 :]
        head, tail = text[: member.start], text[member.end :].replace("\0", "")
        # Its line break may be what ends a comment.
        ends_line = tail.lstrip(" \t")[:1] in ("\r", "\n")
        head = re.sub(r"(\r\n|\n|\r)\Z" if ends_line else r"\Z", "", head.rstrip(" \t"), count=1)
        self._load(head.replace("\0", "") + tail)
