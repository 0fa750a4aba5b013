"""The connection to the store, its format version and its transactions."""

import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import apsw

from backtrail.errors import RefusedError, StoreError
from backtrail.platform.files import make_private_file, make_private_folder
from backtrail.platform.locks import FileLock
from backtrail.platform.volumes import network_kind
from backtrail.settings import scratch_of
from backtrail.text.causes.store import StoreCause

FORMAT_VERSION = 2
_BLOBS_PER_QUERY = 512
_BUSY_SECONDS = 30
_LONGEST_HOME = 200
"""On Windows, where SQLite, git and the hosts stop at 260 characters."""
_PAGES_PER_SHRINK = 256
_ROWS_AT_ONCE = 128
_PAUSE_SECONDS = 0.002
_POLL_SECONDS = 0.01
_RETRY_SECONDS = 0.05


def store_path(home: Path) -> Path:
    return home / "store.db"


class Database:
    """One connection. Threads take turns at its statements, and share its transaction."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.path = store_path(home)
        self.scratch = scratch_of(home)
        if sys.platform == "win32" and len(str(home)) > _LONGEST_HOME:
            raise RefusedError(StoreCause.LONG_PATH(path=str(home), most=_LONGEST_HOME))
        if kind := network_kind(self.path):
            raise RefusedError(StoreCause.ON_NETWORK(path=str(home), kind=kind))
        for folder in (home, home / "run", self.scratch):
            make_private_folder(folder)
        # SQLite gives the WAL the mode of the database.
        make_private_file(self.path)
        self._connection = apsw.Connection(os.fspath(self.path), statementcachesize=256)
        # Otherwise SQLite compiles many queries anew for each value, in hope of a better plan.
        self._connection.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
        self._collection_lock = FileLock(home / "run" / "objects.lock")
        self._durable = False
        # APSW raises an error where a thread would have to wait long for another's statement.
        self._statement = threading.RLock()
        self._wait_when_busy(_BUSY_SECONDS)
        try:
            self.execute(
                "PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON;"
                "PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;"
                "PRAGMA cache_size = -5000; PRAGMA journal_size_limit = 8000000;"
                # A service checkpoints between requests, before a commit has to.
                "PRAGMA wal_autocheckpoint = 2000"
            )
            if self.format() < FORMAT_VERSION:
                from backtrail.store.migrations import bring_up_to_date

                bring_up_to_date(self, FORMAT_VERSION)
            self.check_format()
            self.execute("PRAGMA foreign_keys = ON")
        except BaseException:
            self.close()
            raise

    def _wait_when_busy(self, seconds: float) -> None:
        def try_again(attempts: int) -> bool:
            time.sleep(_POLL_SECONDS)
            return attempts * _POLL_SECONDS < seconds

        with self._statement:
            if sys.platform == "win32":
                # SQLite's own wait is for a lock to be granted, which Wine never does.
                self._connection.set_busy_handler(try_again)
            else:
                self._connection.set_busy_timeout(int(seconds * 1000))

    def format(self) -> int:
        """0 while the store is empty."""
        return int(self.value("PRAGMA user_version"))

    def check_format(self) -> None:
        if (found := self.format()) > FORMAT_VERSION:
            raise RefusedError(
                StoreCause.NEWER_FORMAT(path=str(self.path), found=found, known=FORMAT_VERSION)
            )

    def execute(self, sql: str, *parameters: Any) -> int:
        """Run statements to their end. Returns how many rows the last write changed."""
        with self._statement:
            self.rows(sql, *parameters)
            return self._connection.changes()

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._statement:
            self._connection.executemany(sql, rows).fetchall()

    def insert_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        """As `execute_many`, for a statement that ends in its row of values.

        Each statement lets go of the GIL, which is dear beside other threads, so one takes many.
        """
        whole = len(rows) - len(rows) % _ROWS_AT_ONCE
        longer = sql + f", {sql.rpartition('VALUES ')[2]}" * (_ROWS_AT_ONCE - 1) if whole else sql
        for start in range(0, whole, _ROWS_AT_ONCE):
            self.rows(longer, *chain.from_iterable(rows[start : start + _ROWS_AT_ONCE]))
        self.execute_many(sql, rows[whole:])

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        with self._statement:
            return self._connection.execute(sql, parameters).fetchall()

    def rows_among(self, sql: str, blobs: list[bytes], *parameters: Any) -> list[Any]:
        """`sql` ends with `IN ({})`. JSON, which `parameters.AMONG` uses, cannot hold blobs."""
        found = []
        for start in range(0, len(blobs), _BLOBS_PER_QUERY):
            some = blobs[start : start + _BLOBS_PER_QUERY]
            # Padding to a power of two keeps the number of distinct statements small.
            some += some[:1] * ((1 << (len(some) - 1).bit_length()) - len(some))
            found += self.rows(sql.format(",".join("?" * len(some))), *parameters, *some)
        return found

    def stream(self, sql: str, *parameters: Any) -> Iterator[Any]:
        """Rows one at a time, for a result that is too large to hold. Not beside other threads."""
        return self._connection.execute(sql, parameters)

    def pages(self, sql: str, after: int, *parameters: Any) -> Iterator[Any]:
        """Every row of a query for the page after an id. That id is its first column."""
        while page := self.rows(sql, after, *parameters):
            yield from page
            after = page[-1][0]

    def row(self, sql: str, *parameters: Any) -> Any:
        """The only row of a query, or None."""
        rows = self.rows(sql, *parameters)
        return rows[0] if rows else None

    def value(self, sql: str, *parameters: Any) -> Any:
        """The only value of a query, or None."""
        row = self.row(sql, *parameters)
        return row[0] if row else None

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *parameters)]

    def insert(self, sql: str, *parameters: Any) -> int:
        with self._statement:
            self.rows(sql, *parameters)
            return self._connection.last_insert_rowid()

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """A write transaction; inside another, it is part of that one.

        Every commit survives a crash of the process. A durable one also survives a power cut,
        and so does everything committed before it.
        """
        if self._is_in_transaction():
            yield
            return
        if durable != self._durable:
            self.rows(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._durable = durable
        self.rows("BEGIN IMMEDIATE")
        try:
            yield
            self.rows("COMMIT")
        finally:
            if self._is_in_transaction():
                self.rows("ROLLBACK")

    def _is_in_transaction(self) -> bool:
        with self._statement:
            return self._connection.in_transaction

    def size(self) -> int:
        return int(self.value("PRAGMA page_count") * self.value("PRAGMA page_size"))

    def faults(self) -> list[str]:
        """What SQLite finds wrong with its own file."""
        try:
            return [text for text in self.column("PRAGMA integrity_check(10)") if text != "ok"]
        except apsw.CorruptError as error:
            return [str(error)]

    def shrink(self) -> None:
        """Give free pages back to the file system, a few at a time so that writers go on."""
        for _ in range(0, self.value("PRAGMA freelist_count"), _PAGES_PER_SHRINK):
            self.execute(f"PRAGMA incremental_vacuum({_PAGES_PER_SHRINK})")
            self.give_way()

    def give_way(self) -> None:
        """Between slices of long work: let writers in, and keep the WAL small for a full disk."""
        self.checkpoint()
        time.sleep(_PAUSE_SECONDS)

    def checkpoint(self) -> None:
        """Copy the WAL into the database, without holding up any reader or writer."""
        self.row("PRAGMA wal_checkpoint(PASSIVE)")

    def empty_wal(self, wait: bool) -> None:
        """Move the WAL into the database and cut it off, with the old pages that it holds."""
        deadline = time.monotonic() + _BUSY_SECONDS
        # SQLite would keep every writer out for as long as it waited for a reader.
        self._wait_when_busy(0.02)
        try:
            self.checkpoint()
            while self.value("PRAGMA wal_checkpoint(TRUNCATE)") and wait:
                if time.monotonic() > deadline:
                    raise StoreError(StoreCause.WAL_IN_USE(path=str(self.path)))
                time.sleep(_RETRY_SECONDS)
        finally:
            self._wait_when_busy(_BUSY_SECONDS)

    @contextmanager
    def keeping(self) -> Iterator[None]:
        """Held, before any other lock, by whoever deletes, moves or checks objects."""
        with closing(FileLock(self.home / "run" / "upkeep.lock")) as lock, lock.held():
            yield

    def using_objects(self) -> AbstractContextManager[None]:
        """Keeps the collector from deleting anything, since a writer may reuse any object."""
        return self._collection_lock.held(shared=True)

    def excluding_users(self) -> AbstractContextManager[None]:
        """The collector's side of `using_objects`."""
        return self._collection_lock.held()

    def close(self) -> None:
        self._connection.close(True)
        self._collection_lock.close()


class WorkspaceQueries:
    """The base of each area's queries on one workspace."""

    def __init__(self, database: Database, workspace: int) -> None:
        self._database = database
        self._workspace = workspace
