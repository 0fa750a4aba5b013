"""The connection to the store, its format version and its transactions."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from backtrail.errors import RefusedError
from backtrail.system.files import make_private_folder
from backtrail.system.locks import FileLock

FORMAT_VERSION = 1
_SCHEMA_FILES = ("schema.sql", "memory.sql")
_BUSY_SECONDS = 30


def store_path(home: Path) -> Path:
    return home / "store.db"


class Database:
    """One connection. It may move between threads, but serves one at a time."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.path = store_path(home)
        for folder in (home, home / "run", home / "tmp"):
            make_private_folder(folder)
        # SQLite gives the WAL the mode of the database. Never open an existing one here:
        # closing that descriptor would drop this process's locks on it.
        with suppress(FileExistsError):
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
            self.path.chmod(0o600)
        self._connection = sqlite3.connect(
            self.path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._collection_lock = FileLock(home / "run" / "objects.lock")
        self._durable = False
        try:
            if self.value("PRAGMA user_version") == 0:
                self._create()
            self.check_format()
            self._connection.executescript(
                "PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;"
                "PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;"
                "PRAGMA cache_size = -8000; PRAGMA journal_size_limit = 8000000;"
            )
        except BaseException:
            self.close()
            raise

    def _create(self) -> None:
        with closing(FileLock(self.home / "run" / "create.lock")) as lock, lock.held():
            if self.value("PRAGMA user_version") != 0:
                return
            schema = "".join(Path(__file__).with_name(name).read_text() for name in _SCHEMA_FILES)
            self._connection.executescript(
                "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
                f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            )

    def check_format(self) -> None:
        version = self.value("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise RefusedError(
                f"The store {self.path} was written by a newer version of Backtrail "
                f"(format {version}; this one reads up to {FORMAT_VERSION}).",
                "Upgrade Backtrail. The store was not changed.",
            )

    def execute(self, sql: str, *parameters: Any) -> sqlite3.Cursor:
        return self._connection.execute(sql, parameters)

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._connection.executemany(sql, rows)

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        return self._connection.execute(sql, parameters).fetchall()

    def row(self, sql: str, *parameters: Any) -> Any:
        """The only row of a query, or None."""
        rows = self.rows(sql, *parameters)
        return rows[0] if rows else None

    def value(self, sql: str, *parameters: Any) -> Any:
        """The only value of a query, or None."""
        row = self.row(sql, *parameters)
        return row[0] if row else None

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self._connection.execute(sql, parameters)]

    def insert(self, sql: str, *parameters: Any) -> int:
        return self._connection.execute(sql, parameters).lastrowid or 0

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """A write transaction; inside another, it is part of that one.

        Every commit survives a crash of the process. A durable one also survives a power cut,
        and so does everything committed before it.
        """
        connection = self._connection
        if connection.in_transaction:
            yield
            return
        if durable != self._durable:
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._durable = durable
        connection.execute("BEGIN IMMEDIATE")
        try:
            yield
            connection.execute("COMMIT")
        finally:
            connection.rollback()

    def size(self) -> int:
        return int(self.value("PRAGMA page_count") * self.value("PRAGMA page_size"))

    def using_objects(self) -> AbstractContextManager[None]:
        """Keeps the collector from deleting anything, since a writer may reuse any object."""
        return self._collection_lock.held(shared=True)

    def excluding_users(self) -> AbstractContextManager[None]:
        """The collector's side of `using_objects`."""
        return self._collection_lock.held()

    def close(self) -> None:
        self._connection.close()
        self._collection_lock.close()
