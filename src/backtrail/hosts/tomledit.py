"""Edits a user's TOML file, keeping its comments, layout, byte order mark and line ends."""

import re
from collections.abc import MutableMapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from backtrail.hosts.transcript import dig
from backtrail.hosts.wiring import read_text, unusable


class TomlFile:
    """It may be absent. Edits only change `content`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._original = read_text(path)
        self._edited = False
        try:
            self._document = tomlkit.parse((self._original or "").removeprefix("\ufeff"))
        except TOMLKitError as error:
            raise unusable(path, str(error)) from error

    @property
    def content(self) -> bytes | None:
        original = self._original or ""
        if not self._edited:
            return None if self._original is None else original.encode()
        text = tomlkit.dumps(self._document)
        if original.count("\r\n") == original.count("\n") > 0:
            text = re.sub(r"\r?\n", "\r\n", text)
        return ("\ufeff" * original.startswith("\ufeff") + text).encode() if text.strip() else None

    def get(self, keys: Sequence[str]) -> Any:
        return dig(self._document.unwrap(), *keys, kind=object)

    def set(self, keys: Sequence[str], value: Any) -> None:
        """Set a key, making the tables above it."""
        if self.get(keys) == value:
            return
        table: Any = self._document
        for depth, key in enumerate(keys[:-1]):
            if key not in table:
                for inner in reversed(keys[depth + 1 :]):
                    value = {inner: value}
                table[key] = _inline(value) if isinstance(table, InlineTable) else value
                break
            table = table[key]
            if not isinstance(table, MutableMapping):
                raise unusable(self.path, f'"{".".join(keys[: depth + 1])}" is not a table')
        else:
            table[keys[-1]] = value
        self._edited = True

    def remove(self, keys: Sequence[str]) -> None:
        if self.get(keys) is not None:
            table: Any = self._document
            for key in keys[:-1]:
                table = table[key]
            del table[keys[-1]]
            self._edited = True


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(inner) for key, inner in value.items()})
    return table
