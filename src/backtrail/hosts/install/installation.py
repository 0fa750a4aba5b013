"""Writes what installers plan, and keeps what it takes to put each file back to the byte.

An installer removes its own entries, but cannot know whether an empty list, file or folder was
there before it. A receipt records that difference, and no more of the user's file.
"""

import difflib
import hashlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from backtrail.errors import RefusedError
from backtrail.hosts.install.installer import Contents, Installer, read_bytes, unusable
from backtrail.platform.files import is_read_only, make_private_folder, write_atomically
from backtrail.text.causes.hosts import HostsCause


class FileEdit(NamedTuple):
    path: Path
    before: bytes | None
    after: bytes | None

    def lines(self) -> list[str]:
        """The removed and added lines. Context is left out: these files hold tokens."""
        old, new = ((text or b"").decode(errors="replace").splitlines() for text in self[1:])
        lines = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]
        return [line for line in lines if not line.startswith("@")]


class _Repair(msgspec.Struct):
    """Turns the file that an uninstall leaves, known by its digest, into the original."""

    digest: str
    start: int
    end: int
    original: bytes


class _Receipt(msgspec.Struct):
    repairs: dict[str, _Repair] = {}
    folders: list[str] = []


def _digest(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()


def _shared_start(one: bytes, other: bytes) -> int:
    shortest = min(len(one), len(other))
    return next((at for at in range(shortest) if one[at] != other[at]), shortest)


def _repair(left: bytes | None, original: bytes) -> _Repair:
    text = left or b""
    start = _shared_start(text, original)
    tail = _shared_start(text[start:][::-1], original[start:][::-1])
    return _Repair(_digest(left), start, len(text) - tail, original[start : len(original) - tail])


def _changes(files: Contents) -> list[FileEdit]:
    found = (FileEdit(path, read_bytes(path), content) for path, content in files.items())
    return [change for change in found if change.before != change.after]


class Installation:
    """One host's configuration on this machine."""

    def __init__(self, installer: Installer) -> None:
        self.installer = installer
        self._receipt_path = installer.places.home / "receipts" / f"{installer.name}.json"
        self._receipt = _Receipt()
        with suppress(FileNotFoundError, msgspec.DecodeError):
            self._receipt = msgspec.json.decode(self._receipt_path.read_bytes(), type=_Receipt)

    def to_install(self) -> list[FileEdit]:
        return _changes(self.installer.install().files)

    def to_uninstall(self) -> list[FileEdit]:
        changes = _changes(self.installer.uninstall())
        return [change._replace(after=self._repaired(change)) for change in changes]

    def _repaired(self, change: FileEdit) -> bytes | None:
        repair, left = self._receipt.repairs.get(str(change.path)), change.after or b""
        if repair is None or repair.digest != _digest(change.after):
            return change.after
        return left[: repair.start] + repair.original + left[repair.end :]

    def install(self, changes: list[FileEdit]) -> None:
        receipt = self._receipt
        wired_before = {change.path for change in self.to_uninstall()}
        parents = {folder for change in changes for folder in change.path.parents}
        receipt.folders += [str(folder) for folder in parents if not folder.exists()]
        _apply(changes)
        left = self.installer.uninstall()
        for path, before, _ in changes:
            if path not in wired_before:
                receipt.repairs.pop(str(path), None)
                if before is not None and left.get(path, before) != before:
                    receipt.repairs[str(path)] = _repair(left[path], before)
        make_private_folder(self.installer.places.home)
        _write(self._receipt_path, msgspec.json.encode(receipt))

    def uninstall(self, changes: list[FileEdit]) -> None:
        _apply(changes)
        for folder in sorted(self._receipt.folders, reverse=True):
            with suppress(OSError):
                Path(folder).rmdir()
        self._receipt_path.unlink(missing_ok=True)


def _apply(changes: list[FileEdit]) -> None:
    """All of them, or none."""
    done: list[FileEdit] = []
    try:
        for change in changes:
            if read_bytes(change.path) != change.before:
                raise RefusedError(HostsCause.JUST_CHANGED(path=str(change.path)))
            try:
                _write(change.path, change.after)
            except OSError as error:
                raise unusable(change.path, error.strerror or str(error)) from error
            done.append(change)
    except BaseException:
        for change in reversed(done):
            _write(change.path, change.before)
        raise


def _write(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
    elif is_read_only(path):
        raise unusable(path, HostsCause.READ_ONLY())
    else:
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
