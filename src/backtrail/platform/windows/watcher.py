"""A watcher on `ReadDirectoryChangesW`, which reports on the whole tree, some time afterwards.

To know that it has heard of everything so far, it makes a file, the cookie, and waits to hear of
that. The cookie goes into `.git/objects/info` if it can, and Windows deletes it as it is closed.
"""

import msvcrt
import os
import re
import threading
from collections import defaultdict
from pathlib import Path

import pywintypes
import win32con
import win32event
import win32file
import winerror

from backtrail import os_path, paths
from backtrail.platform.changed_names import ChangedNames
from backtrail.platform.windows import calls
from backtrail.platform.windows.folders import FolderHandle

_BUFFER_BYTES = 1 << 20
_COOKIE = ".backtrail-tmp-cookie-"
_COOKIE_SECONDS = 2
_LIST_FOLDER = 1
_MODIFIED = 3
_CHANGES = (
    (win32con.FILE_NOTIFY_CHANGE_FILE_NAME | win32con.FILE_NOTIFY_CHANGE_DIR_NAME)
    | (win32con.FILE_NOTIFY_CHANGE_SIZE | win32con.FILE_NOTIFY_CHANGE_LAST_WRITE)
    | (win32con.FILE_NOTIFY_CHANGE_ATTRIBUTES | win32con.FILE_NOTIFY_CHANGE_SECURITY)
)
_SHORT_NAME = re.compile(r"~\d")


class Watcher(ChangedNames):
    """Passes on what happens in the folders that it is given, each by its workspace path."""

    reports_other_spellings = True

    def __init__(self, root: bytes) -> None:
        super().__init__()
        self._root = root
        self._folders: dict[str, set[bytes]] = defaultdict(set)
        self._stamps: dict[bytes, bytes] = {}
        self._modified_folders: set[bytes] = set()
        self._cookie, self._heard = "", threading.Event()
        self._stop = win32event.CreateEvent(None, True, False, None)
        self._started = threading.Event()
        # A request is cancelled when the thread that made it ends, so it needs one that stays.
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()
        self._started.wait()

    @classmethod
    def start(cls, root: bytes, scratch: Path) -> "Watcher | None":
        """A watcher, if this disk delivers events."""
        if (watcher := cls(root))._catch_up():
            return watcher
        watcher.close()
        return None

    def watch(self, folder: bytes) -> None:
        """Call before listing `folder`, so that no change falls between the two."""
        self._folders[os.fsdecode(folder).upper()].add(folder)
        if folder not in self._stamps:
            self._stamps[folder] = self._stamp_of(folder)

    def forget(self, folder: bytes) -> None:
        with self._reading:
            key = os.fsdecode(folder).upper()
            self._folders[key].discard(folder)
            self._stamps.pop(folder, None)
            if not self._folders[key]:
                del self._folders[key]

    def drain(self) -> dict[bytes, set[bytes]] | None:
        is_current = self._catch_up()
        self._note_changed_folders()
        changed = super().drain()
        return changed if is_current else None

    def _note_changed_folders(self) -> None:
        """A folder is "modified" with every name in it, and to doubt it is to scan all below it.

        They are compared only now: while one is open, those above it cannot be renamed.
        """
        with self._reading:
            for folder in self._modified_folders.intersection(self._stamps):
                if (stamp := self._stamp_of(folder)) != self._stamps[folder]:
                    self._stamps[folder] = stamp
                    parent, name = paths.split(folder)
                    self._changed[parent].add(name)
            self._modified_folders.clear()

    def _stamp_of(self, folder: bytes) -> bytes:
        parent, name = paths.split(folder)
        try:
            return FolderHandle(os_path.join(self._root, parent)).stamp(name)
        except OSError:
            return b""

    def _catch_up(self) -> bool:
        git = os_path.join(self._root, b".git/objects/info")
        folder = git if os_path.isdir(git) and os_path.realpath(git) == git else self._root
        self._cookie = _COOKIE + os.urandom(8).hex()
        self._heard.clear()
        if self.exhausted:
            return False
        path = os.path.join(os_path.native(folder), self._cookie)
        flags = win32con.FILE_FLAG_DELETE_ON_CLOSE | win32con.FILE_ATTRIBUTE_HIDDEN
        try:
            os.close(calls.open_descriptor(path, calls.WRITE, flags, how=calls.CREATE_NEW))
        except OSError:
            return False
        return self._heard.wait(_COOKIE_SECONDS)

    def _listen(self) -> None:
        flags = calls.NO_FOLLOW | win32con.FILE_FLAG_OVERLAPPED
        try:
            with calls.opened(os_path.native(self._root), _LIST_FOLDER, flags) as descriptor:
                self._follow(msvcrt.get_osfhandle(descriptor))
        except (OSError, pywintypes.error):
            # As when the root is deleted, which its handle must not hold up.
            return
        finally:
            self.exhausted = True
            self._started.set()
            self._heard.set()

    def _follow(self, root: int) -> None:
        buffer, pending = win32file.AllocateReadBuffer(_BUFFER_BYTES), pywintypes.OVERLAPPED()
        pending.hEvent = win32event.CreateEvent(None, True, False, None)
        while True:
            win32file.ReadDirectoryChangesW(root, buffer, True, _CHANGES, pending)
            self._started.set()
            events = [self._stop, pending.hEvent]
            if win32event.WaitForMultipleObjects(events, False, win32event.INFINITE) == 0:
                # The buffer must outlive the request.
                win32file.CancelIo(root)
                win32file.GetOverlappedResult(root, pending, True)
                return
            try:
                size = win32file.GetOverlappedResult(root, pending, True)
            except pywintypes.error as error:
                if error.winerror not in (winerror.ERROR_NOTIFY_ENUM_DIR, winerror.ERROR_MORE_DATA):
                    raise
                size = 0
            with self._reading:
                for action, path in win32file.FILE_NOTIFY_INFORMATION(buffer, size) if size else ():
                    self._note(action, path.replace("\\", "/"))
                if not size:
                    # The buffer overflowed, perhaps with the cookie in it.
                    self._is_complete = False
                    self._heard.set()

    def _note(self, action: int, path: str) -> None:
        folder, _, name = path.rpartition("/")
        if name.startswith(_COOKIE):
            if name == self._cookie:
                self._heard.set()
        elif folder.upper() not in self._folders:
            self._is_complete &= not _SHORT_NAME.search(folder)
        elif action == _MODIFIED and (folders := self._folders.get(path.upper())):
            self._modified_folders.update(folders)
        else:
            for known in tuple(self._folders[folder.upper()]):
                self._changed[known].add(os.fsencode(name))
                self._unpolled.add(paths.join(known, os.fsencode(name)))

    def _read(self) -> None:
        """The thread has done so."""

    def close(self) -> None:
        win32event.SetEvent(self._stop)
        self._thread.join()
