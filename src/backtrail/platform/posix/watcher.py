"""A watcher on inotify, which macOS lacks."""

import errno
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from backtrail import paths
from backtrail.platform.changed_names import ChangedNames
from backtrail.platform.folders import open_folder

_PATH_MAX = 4096


class Watcher(ChangedNames):
    """Watches the folders that it is given, each by its workspace path."""

    def __init__(self, root: bytes) -> None:
        from inotify_simple import INotify, flags

        super().__init__()
        self._root = root
        self._inotify = INotify(nonblocking=True)
        # CLOSE_WRITE is the only trace that writing through a memory map leaves.
        self._mask = int(
            (flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO)
            | (flags.MODIFY | flags.CLOSE_WRITE | flags.ATTRIB)
            | (flags.ONLYDIR | flags.DONT_FOLLOW | flags.EXCL_UNLINK)
        )
        self._lost_track = int(flags.Q_OVERFLOW | flags.UNMOUNT)
        self._folders: dict[int, bytes] = {}
        self._watches: dict[bytes, int] = {}

    @classmethod
    def start(cls, root: bytes, scratch: Path) -> "Watcher | None":
        """A watcher, if this machine has one that delivers events."""
        if sys.platform != "linux":
            return None
        try:
            watcher = cls(root)
            if watcher._delivers(scratch):
                return watcher
        except OSError:
            return None
        watcher.close()
        return None

    def _delivers(self, scratch: Path) -> bool:
        # Some sandboxes accept watches and report nothing.
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            self._inotify.add_watch(folder, self._mask)
            Path(folder, "probe").touch()
            return any(event.name == "probe" for event in self._inotify.read(timeout=0))

    def watch(self, folder: bytes) -> None:
        """Call before listing `folder`, so that no change falls between the two."""
        if self.exhausted:
            return
        try:
            watch = self._add_watch(folder)
        except OSError as error:
            # Any other failure means a folder that is gone or unreadable, as the listing finds.
            if error.errno in (errno.ENOSPC, errno.ENOMEM):
                self.exhausted = True
            return
        if self._watches.get(folder, watch) != watch:
            self.forget(folder)
        self._folders[watch] = folder
        self._watches[folder] = watch

    def _add_watch(self, folder: bytes) -> int:
        path = os.path.join(self._root, folder)
        if len(path) < _PATH_MAX:
            return int(self._inotify.add_watch(path, self._mask))
        with open_folder(self._root, folder) as deep:
            return int(self._inotify.add_watch(deep.alias() + b"/.", self._mask))

    def forget(self, folder: bytes) -> None:
        watch = self._watches.pop(folder, None)
        # A moved folder keeps its watch, which may already be filed under the new path.
        if watch is not None and self._folders.get(watch) == folder:
            del self._folders[watch]
            with suppress(OSError):
                self._inotify.rm_watch(watch)

    def _read(self) -> None:
        if self._inotify.closed:
            return
        for event in self._inotify.read(timeout=0):
            folder, name = self._folders.get(event.wd), os.fsencode(event.name)
            if event.mask & self._lost_track:
                self._is_complete = False
            elif folder is not None and (name or folder):
                parent, name = (folder, name) if name else paths.split(folder)
                self._changed[parent].add(name)
                self._unpolled.add(paths.join(parent, name))

    def close(self) -> None:
        with self._reading:
            self._inotify.close()
