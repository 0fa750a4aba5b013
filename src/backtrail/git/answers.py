"""Keeps what git said for as long as the files behind it stay as they were, across processes."""

import time
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from backtrail.git.program import GitError
from backtrail.platform.change_stamps import change_stamp, settled_stamp
from backtrail.text.message import pack_message, unpack_message

T = TypeVar("T")
Watch = Callable[..., None]
"""Takes the paths that an answer depends on. It is called before git reads them."""

_VERSION = 1
_RETRY_SECONDS = 60


class _Saved(msgspec.Struct, Generic[T], array_like=True):
    value: T
    sources: dict[bytes, bytes] = {}
    failure: bytes = b""
    failed_at: float = 0


class CachedAnswer(Generic[T]):
    """When git fails, the last value stays, or else `default`, and `failure` says why."""

    def __init__(
        self, folder: Path, key: object, kind: type[T], default: T, ask: Callable[[Watch], T]
    ) -> None:
        self._file = folder / f"git-{sha256(repr((_VERSION, key)).encode()).hexdigest()[:32]}"
        self._kind = kind
        self._ask = ask
        self._saved = _Saved(default)

    @property
    def failure(self) -> str:
        return unpack_message(self._saved.failure) if self._saved.failure else ""

    @property
    def sources(self) -> dict[bytes, bytes]:
        return self._saved.sources

    @property
    def last(self) -> T:
        """What git said before, however old."""
        return self._saved.value

    def get(self) -> T:
        if not self._is_current():
            with suppress(OSError, msgspec.DecodeError):
                saved = _Saved[self._kind]  # type: ignore[name-defined]
                self._saved = msgspec.msgpack.decode(self._file.read_bytes(), type=saved)
            if not self._is_current():
                self._refresh()
        return self._saved.value

    def _is_current(self) -> bool:
        saved = self._saved
        if saved.failure:
            # A refusal is quick to get again, and its cause may lie in any file.
            patience = 0 if GitError(self.failure).is_verdict else _RETRY_SECONDS
            if abs(time.time() - saved.failed_at) > patience:
                return False
        sources = saved.sources.items()
        return bool(sources) and all(change_stamp(path) == stamp for path, stamp in sources)

    def _refresh(self) -> None:
        sources: dict[bytes, bytes] = {}

        def watch(*paths: bytes) -> None:
            sources.update((path, settled_stamp(path)) for path in paths if path not in sources)

        try:
            self._saved = _Saved(self._ask(watch), sources)
        except GitError as error:
            watch(*self._saved.sources)
            self._saved = _Saved(
                self._saved.value, sources, pack_message(error.message), time.time()
            )
        # This only saves time, and a file that was cut short does not decode.
        with suppress(OSError):
            self._file.write_bytes(msgspec.msgpack.encode(self._saved))
