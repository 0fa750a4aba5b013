"""Every failure that Backtrail reports: what went wrong, and what to do next."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

import apsw

from backtrail.text.catalogue import ENGLISH, using
from backtrail.text.causes.store import StoreCause
from backtrail.text.message import hint_for


class BacktrailError(Exception):
    """A failure with a message for the user and, where one exists, a next step."""

    exit_code = 1

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message = message
        # In English, like the message. Interfaces translate both when they show them.
        with using(ENGLISH):
            self.hint = hint or hint_for(message)

    def __str__(self) -> str:
        return f"{self.message} {self.hint}".strip()

    def __reduce__(self) -> tuple[object, ...]:
        # Without calling `__init__`, whose parameters differ between the subclasses.
        return BacktrailError.__new__, (type(self), *self.args), self.__dict__


class UsageError(BacktrailError):
    """The request is incomplete or contradicts itself."""

    exit_code = 2


class NotFoundError(BacktrailError):
    """No such entry, step, session or file."""


class RefusedError(BacktrailError):
    """The folder, the settings or the store cannot be worked with. Nothing was changed."""


class NotTheUserError(RefusedError):
    """Only the user may do this, and the caller is, or may be, an agent."""


class PausedError(BacktrailError):
    """The user has recording off for this workspace."""


class StoreError(BacktrailError):
    """The store could not be read or written."""


class DamagedObjectError(StoreError):
    """Stored content is missing, or does not match its hash."""

    def __init__(self) -> None:
        super().__init__(StoreCause.DAMAGED())


class FileSystemError(BacktrailError):
    """The system refused an operation on a file, in the workspace or elsewhere."""


class ServiceError(BacktrailError):
    """The background service went away in the middle of a request."""


_SQLITE_CAUSES: dict[type[apsw.Error], StoreCause] = {
    apsw.FullError: StoreCause.FULL,
    apsw.IOError: StoreCause.IOERR,
    apsw.BusyError: StoreCause.BUSY,
    apsw.CorruptError: StoreCause.CORRUPT,
    apsw.NotADBError: StoreCause.NOTADB,
}


@contextmanager
def explained() -> Iterator[None]:
    """Turn the failures of the disk and of SQLite into errors that name their cause."""
    try:
        yield
    except OSError as error:
        detail = str(error.strerror or error)
        message = StoreCause.SYSTEM(detail=detail)
        if isinstance(error.filename, str | bytes):
            message = StoreCause.SYSTEM_AT(detail=detail, path=os.fsdecode(error.filename))
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            message = StoreCause.DISK_FULL(failure=message)
        raise FileSystemError(message) from error
    except (apsw.BindingsError, apsw.ConstraintError, apsw.MisuseError):
        raise
    except apsw.Error as error:
        cause = _SQLITE_CAUSES.get(type(error), StoreCause.UNUSABLE)
        raise StoreError(cause(detail=str(error))) from error
