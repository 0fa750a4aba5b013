"""Reads a setting as a host would, from files of which later ones override earlier ones."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from backtrail.errors import RefusedError
from backtrail.hosts.install.json_file import JsonFile
from backtrail.hosts.install.toml_file import TomlFile


class HostSetting(NamedTuple):
    value: Any
    key: str
    path: str


class Layers:
    """A file that is absent or cannot be parsed sets nothing."""

    def __init__(self, read: Callable[[Path], JsonFile | TomlFile], paths: Iterable[Path]) -> None:
        self._files = []
        for path in paths:
            with suppress(RefusedError):
                self._files.append(read(path))

    def every(self, *spellings: str) -> list[HostSetting]:
        """Each file's value of a dotted key, the weakest first."""
        return [
            HostSetting(value, key, str(file.path))
            for file in self._files
            for key in spellings
            if (value := file.get(key.split("."))) is not None
        ]

    def effective(self, *spellings: str) -> HostSetting:
        return [HostSetting(None, "", ""), *self.every(*spellings)][-1]
