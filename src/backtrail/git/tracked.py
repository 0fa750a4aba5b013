"""The names in an index, as `ls-files -z` gives them: sorted, and each ending in a null byte."""

from typing import NamedTuple

_BLOCK = 1 << 14


class Tracked(NamedTuple):
    stamp: bytes = b""
    """Of the index."""
    names: bytes = b""
    earlier: bytes = b""
    """The stamp of the index that was read before."""
    changed: tuple[bytes, ...] = ()
    """The names that only one of the two has."""

    def followed_by(self, stamp: bytes, names: bytes) -> "Tracked":
        if stamp == self.stamp:
            return self._replace(names=names)
        return Tracked(
            stamp, names, self.stamp, _differing(self.names, names) if self.stamp else ()
        )

    def has(self, path: bytes) -> bool:
        """Whether it has `path`, or something below it."""
        return _has_prefix(self.names, path + b"\0") or _has_prefix(self.names, path + b"/")


def _has_prefix(names: bytes, prefix: bytes) -> bool:
    low, high = 0, len(names)
    while low < high:
        start = names.rfind(b"\0", 0, (low + high) // 2) + 1
        end = names.index(b"\0", start) + 1
        if names[start:end] < prefix:
            low = end
        else:
            high = start
    return names.startswith(prefix, low)


def _differing(old: bytes, new: bytes) -> tuple[bytes, ...]:
    """Splits only what lies between the start and the end that the two have in common."""
    most = min(len(old), len(new)) - _BLOCK
    start = end = 0
    while start < most and old[start : start + _BLOCK] == new[start : start + _BLOCK]:
        start += _BLOCK
    while start + end < most and old.endswith(
        new[-end - _BLOCK : len(new) - end], 0, len(old) - end
    ):
        end += _BLOCK
    start = old.rfind(b"\0", 0, start) + 1
    one, other = (
        set(names[start : names.find(b"\0", len(names) - end) if end else None].split(b"\0"))
        for names in (old, new)
    )
    return tuple((one ^ other) - {b""})
