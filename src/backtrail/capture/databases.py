"""A database and its sidecar files only make sense together, so they move as one unit."""

_SIDECARS = (b"-wal", b"-shm", b"-journal", b".wal")
_SUFFIXES = (b".db", b".db3", b".sqlite", b".sqlite3", b".duckdb")
SQLITE_HEADER = b"SQLite format 3\0"


def sidecars(main: bytes) -> list[bytes]:
    return [main + suffix for suffix in _SIDECARS]


def main_file(path: bytes) -> bytes:
    """The database that `path` would be a sidecar of, or else `path`."""
    if path.endswith(_SIDECARS):
        return next(path.removesuffix(suffix) for suffix in _SIDECARS if path.endswith(suffix))
    return path


def unit_of(path: bytes) -> list[bytes]:
    main = main_file(path)
    return [main, *sidecars(main)]


def has_database_name(path: bytes) -> bool:
    return path.endswith(_SUFFIXES)
