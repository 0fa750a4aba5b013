"""Edits a user's TOML file, keeping its comments, layout, byte order mark and line ends.

Whole tables are added and removed as text. tomlkit does the rest: it can move a comment to
another table, or a table's header above the user's keys. Each edit is checked by parsing it.
"""

import copy
import re
import tomllib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from backtrail.hosts.install.installer import read_text, unusable
from backtrail.hosts.transcript import dig
from backtrail.text.causes.hosts import HostsCause

# `tomllib` takes time and memory by the square of a key's length. This one has over 100 parts.
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DEEP_KEY = re.compile(rf"(?:^[ \t\[]*+|[{{,][ \t]*+)(?:{_KEY_PART}[ \t]*+\.[ \t]*+){{100}}", re.M)


class TomlFile:
    """It may be absent. Edits only change `content`. Keys are bare ones."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._original = read_text(path)
        self._text = self._unedited = (self._original or "").removeprefix("\ufeff")
        if _DEEP_KEY.search(self._text):
            raise unusable(path, HostsCause.TOO_DEEP())
        try:
            self._value = _parse(self._text)
        except (ValueError, RecursionError) as error:
            raise unusable(path, str(error)) from error

    @property
    def content(self) -> bytes | None:
        original, text = self._original or "", self._text
        if text == self._unedited:
            return None if self._original is None else original.encode()
        if original.count("\r\n") == original.count("\n") > 0:
            text = re.sub(r"\r?\n", "\r\n", text)
        return (
            text.encode("utf-8-sig" if original[:1] == "\ufeff" else "utf-8")
            if text.strip()
            else None
        )

    def get(self, keys: Sequence[str]) -> Any:
        return dig(self._value, *keys, kind=object)

    def set(self, keys: Sequence[str], value: Any) -> None:
        """Set a key, making the tables above it."""
        if self.get(keys) == value:
            return
        *above, key = keys
        wanted = table = copy.deepcopy(self._value)
        for name in above:
            if not isinstance(table := table.setdefault(name, {}), dict):
                raise unusable(self.path, HostsCause.NOT_A_TABLE(key=name))
        table[key] = value

        def append() -> str:
            gap = {"": "", "\n": "\n"}.get(self._text[-1:], "\n\n")
            return f"{self._text}{gap}[{'.'.join(above)}]\n{tomlkit.dumps({key: value})}"

        def assign() -> str:
            document = inner = tomlkit.parse(self._text)
            for name in above:
                inner = inner.setdefault(name, tomlkit.inline_table())
            inner[key] = value
            return tomlkit.dumps(document)

        self._edit(keys, wanted, append, assign)

    def remove(self, keys: Sequence[str]) -> None:
        if self.get(keys) is None:
            return
        wanted = copy.deepcopy(self._value)
        del reduce(getitem, keys[:-1], wanted)[keys[-1]]

        def cut() -> str:
            header = rf"(?:^\r?\n)?^\[{re.escape('.'.join(keys))}[.\]].*\n?"
            return re.sub(header + r"(?:[\w-]+ *=.*\n?)*", "", self._text, flags=re.M)

        def delete() -> str:
            document: Any = tomlkit.parse(self._text)
            del reduce(getitem, keys[:-1], document)[keys[-1]]
            return tomlkit.dumps(document)

        self._edit(keys, wanted, cut, delete)

    def _edit(self, keys: Sequence[str], wanted: dict[str, Any], *ways: Callable[[], str]) -> None:
        for way in ways:
            with suppress(ValueError, TOMLKitError, RecursionError):
                value = _parse(text := way())
                # A table that only held ours goes with it.
                if {keys[0]: {}} | value == wanted:
                    self._text, self._value = text, value
                    return
        raise unusable(self.path, HostsCause.NOT_EDITABLE(key=".".join(keys)))


def _parse(text: str) -> dict[str, Any]:
    # Floats stay text, since `nan` would equal nothing.
    return tomllib.loads(text, parse_float=str)
