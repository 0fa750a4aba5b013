"""Windows holds nothing, so data without a copy goes to the guard.

An open file would stop the agent from renaming the folders above it, and from replacing it.
"""

from collections.abc import Iterable, Mapping

from backtrail.platform.handles import FileHandle


class Holder:
    def __init__(self, root: bytes, scratch: bytes, address: bytes, *, lasts: bool) -> None:
        pass

    def hold(self, files: Mapping[bytes, bytes], until: float = 0) -> set[bytes]:
        return set(files)

    def open_all(self, keys: Iterable[bytes]) -> dict[bytes, tuple[FileHandle, bool]]:
        return {}

    def open(self, key: bytes) -> tuple[FileHandle, bool] | None:
        return None
