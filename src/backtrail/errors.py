"""Every failure that Backtrail reports: what went wrong, and what to do next."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

import apsw

from backtrail.text.message import hint_for


class BacktrailError(Exception):
    """A failure with a message for the user and, where one exists, a next step."""

    exit_code = 1

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint or hint_for(message)

    def __str__(self) -> str:
        return f"{self.message} {self.hint}".strip()


class UsageError(BacktrailError):
    """The request is incomplete or contradicts itself."""

    exit_code = 2


class NotFoundError(BacktrailError):
    """No such entry, step, session or file."""


class RefusedError(BacktrailError):
    """The folder, the settings or the store cannot be worked with. Nothing was changed."""


class PausedError(BacktrailError):
    """The user has recording off for this workspace."""


class StoreError(BacktrailError):
    """The store could not be read or written."""


class DamagedObjectError(StoreError):
    """Stored content is missing, or does not match its hash."""

    def __init__(
        self,
        message: str = "Stored content is missing or damaged.",
        hint: str = "`backtrail verify` names the entries that this affects.",
    ) -> None:
        super().__init__(message, hint)


class ServiceError(BacktrailError):
    """The background service went away in the middle of a request."""


_FREE_SPACE = "Free some space, or run `backtrail gc`."


@contextmanager
def explained() -> Iterator[None]:
    """Turn the failures of the disk and of SQLite into errors that name their cause."""
    try:
        yield
    except OSError as error:
        where = (
            f": {os.fsdecode(error.filename)}" if isinstance(error.filename, str | bytes) else ""
        )
        hint = _FREE_SPACE if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
        raise StoreError(f"{error.strerror or error}{where}.", hint) from error
    except (apsw.BindingsError, apsw.ConstraintError, apsw.MisuseError):
        raise
    except apsw.Error as error:
        hints = {
            apsw.SQLITE_FULL: _FREE_SPACE,
            apsw.SQLITE_IOERR: "Check that its disk has free space.",
            apsw.SQLITE_BUSY: "Another process is holding it; try again.",
            apsw.SQLITE_CORRUPT: (
                "Your files are not affected. `backtrail verify` says more; moving store.db* out "
                "of Backtrail's folder starts a new store."
            ),
            apsw.SQLITE_NOTADB: "Move store.db out of Backtrail's folder to start a new one.",
        }
        hint = hints.get(getattr(error, "result", 0), "")
        raise StoreError(f"The store cannot be used: {error}.", hint) from error
