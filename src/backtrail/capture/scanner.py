"""Compares folders with the stat cache, and says what must be read and what is gone."""

import errno
import os
import sys
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

import msgspec

from backtrail import paths
from backtrail.capture.cache import DOUBT, Folder, StatCache
from backtrail.capture.coverage import PRIVATE_FILE_BYTES, RULE_NAMES, Coverage, Scope, Verdict
from backtrail.errors import RefusedError
from backtrail.platform import failures
from backtrail.platform.folders import FolderCursor
from backtrail.platform.stamps import FileType, read_stamp
from backtrail.platform.watcher import Watcher
from backtrail.store.nodes import Kind, Node, folder_node
from backtrail.store.trees import EMPTY

MAX_FILES = 1_000_000
_COUNT_AHEAD_AT = 120_000
_MAX_DEPTH = 150
_SECOND = 10**9


class TooManyFilesError(RefusedError):
    """The workspace is past the limit on files."""


class Read(msgspec.Struct, gc=False):
    """A file or link whose content is wanted."""

    folder: bytes
    name: bytes
    stamp: bytes
    size: int
    verdict: Verdict


def uncovered(kind: Kind, stamp: bytes) -> Node:
    """A node that shows when an uncovered file changes, although not how."""
    status = read_stamp(stamp)
    if not status.is_file:
        return Node(kind)
    return Node(kind, 0, status.size, status.modified.to_bytes(8, "little"))


def list_folder(
    cursor: FolderCursor, path: bytes, names: Collection[bytes] | None = None
) -> dict[bytes, bytes]:
    """The stamps of `names` in a folder, or of all that it holds."""
    return cursor.at(path).stamps(names)


def _differing(stamps: dict[bytes, bytes], known: dict[bytes, bytes]) -> dict[bytes, bytes]:
    return {name: stamp for name, stamp in stamps.items() if known.get(name) != stamp}


def stale_names(root: bytes, top: Folder) -> Iterator[tuple[bytes, set[bytes]]]:
    """Each folder's names that differ from the cache. Changes nothing, so it needs no lock."""
    with FolderCursor(root) as cursor:
        for path, folder in top.walk():
            try:
                stamps = list_folder(cursor, path)
            except OSError:
                continue
            if stamps != (known := folder.stamps.copy()):
                yield path, {name for name, _ in stamps.items() ^ known.items()}


class Scan:
    """One pass. It updates the cache as it goes, so the cache is void if the capture fails."""

    def __init__(
        self,
        root: bytes,
        cache: StatCache,
        coverage: Coverage,
        watcher: Watcher | None,
        trusted_clock: bool = True,
    ) -> None:
        self.edits: dict[bytes, dict[bytes, Node | None]] = defaultdict(dict)
        self.reads: list[Read] = []
        self._root = root
        self._cursor = FolderCursor(root)
        self._cache = cache
        self._coverage = coverage
        self._watcher = watcher
        self._listed: set[bytes] = set()
        self._names_seen = 0
        self._count_at = min(_COUNT_AHEAD_AT, MAX_FILES) if cache.root == EMPTY else MAX_FILES
        # A file can change again within one tick of its clock and keep its stamp.
        self._settled_before = time.time_ns() - (_SECOND // 20 if trusted_clock else 60 * _SECOND)

    def everything(self) -> None:
        with self._cursor:
            self._visit(self._cache.top, b"", self._coverage.outermost, Verdict.COVERED)

    def only(self, doubted: Mapping[bytes, Collection[bytes]]) -> None:
        """Look at the given names of the given folders, and at all that is below those names."""
        with self._cursor:
            self._only(doubted)

    def _only(self, doubted: Mapping[bytes, Collection[bytes]]) -> None:
        for path in sorted(doubted):
            folder = self._cache.top.descend(path)
            if folder is None or folder.outer is None or path in self._listed:
                continue
            names = doubted[path] if RULE_NAMES.isdisjoint(doubted[path]) else None
            try:
                self._visit(folder, path, *folder.outer, names)
            except OSError as error:
                if not path or not failures.is_out_of_reach(error):
                    raise
                parent, name = paths.split(path)
                if above := self._cache.top.descend(parent):
                    above.stamps[name] = DOUBT
                self._only({parent: [name]})

    def _visit(
        self,
        folder: Folder,
        path: bytes,
        outer: Scope,
        verdict: Verdict,
        names: Collection[bytes] | None = None,
    ) -> None:
        known = folder.stamps
        if names is not None:
            stamps = list_folder(self._cursor, path, names)
            gone = [name for name in names if name in known and name not in stamps]
            self._update(folder, path, _differing(stamps, known), gone)
            return
        if self._watcher:
            self._watcher.watch(path)
        stamps = self._list(path)
        changed, gone = {}, []
        if stamps != known:
            changed = _differing(stamps, known)
            gone = [name for name in known if name not in stamps]
        if (
            folder.scope is None
            or folder.outer is None
            or (folder.outer[0] is not outer or folder.outer[1] is not verdict or verdict)
            or not (RULE_NAMES.isdisjoint(changed) and RULE_NAMES.isdisjoint(gone))
        ):
            folder.outer = (outer, verdict)
            folder.scope = self._coverage.enter(outer, path, verdict, stamps)
        if folder.key != folder.scope.key:
            if known:
                changed |= self._judged_differently(folder, path, stamps)
            folder.key = folder.scope.key
            self._cache.unsaved.add(path)
        if changed or gone:
            self._update(folder, path, changed, gone)
        for name in [name for name in folder.children if name not in changed]:
            self._enter(folder, path, name)

    def _list(self, path: bytes) -> dict[bytes, bytes]:
        self._listed.add(path)
        stamps = list_folder(self._cursor, path)
        self._names_seen += len(stamps)
        if self._names_seen > self._count_at:
            self._count_at = sys.maxsize
            _refuse_too_many_files(self._root, self._cursor, self._coverage)
        return stamps

    def _judged_differently(
        self, folder: Folder, path: bytes, stamps: dict[bytes, bytes]
    ) -> dict[bytes, bytes]:
        assert folder.scope
        different = {}
        for name, stamp in stamps.items():
            is_folder = read_stamp(stamp).is_folder
            verdict = self._coverage.judge(folder.scope, paths.join(path, name), name, is_folder)
            if verdict != folder.verdicts.get(name, Verdict.COVERED):
                different[name] = stamp
        return different

    def _update(
        self, folder: Folder, path: bytes, changed: dict[bytes, bytes], gone: Collection[bytes]
    ) -> None:
        scope, coverage, edits = folder.scope, self._coverage, self.edits[path]
        assert scope
        self._cache.unsaved.add(path)
        for name in gone:
            self._remove(folder, path, name)
        prefix = path + b"/" if path else b""
        for name, stamp in changed.items():
            status = read_stamp(stamp)
            is_folder, size, changed_at = status.is_folder, status.size, status.changed
            verdict = coverage.judge(scope, prefix + name, name, is_folder)
            if verdict:
                folder.verdicts[name] = verdict
            elif folder.verdicts:
                folder.verdicts.pop(name, None)
            folder.stamps[name] = stamp
            if is_folder and verdict < Verdict.IGNORED:
                ignored = verdict > Verdict.INCLUDED
                edits[name] = folder_node(status, ignored)
                self._enter(folder, path, name)
                continue
            if name in folder.children:
                self._drop_child(folder, path, name)
            is_ordinary = not verdict and status.is_file and size <= coverage.max_file_bytes
            if not is_ordinary and (node := self._left_out(verdict, stamp)):
                edits[name] = node
                continue
            self.reads.append(Read(path, name, stamp, size, verdict))
            # A whole-second time means a coarse clock, which FAT ticks every two seconds.
            slack = 0 if changed_at % _SECOND else 2 * _SECOND
            if changed_at + slack >= self._settled_before:
                folder.stamps[name] = DOUBT

    def _left_out(self, verdict: Verdict, stamp: bytes) -> Node | None:
        """The node of something that is not to be read."""
        status = read_stamp(stamp)
        size = status.size
        if verdict is Verdict.EXCLUDED:
            return Node(Kind.EXCLUDED)
        if verdict >= Verdict.IGNORED or (verdict is Verdict.PRIVATE and size > PRIVATE_FILE_BYTES):
            return uncovered(Kind.IGNORED, stamp)
        if status.type not in (FileType.FILE, FileType.LINK):
            return Node(Kind.SPECIAL)
        return uncovered(Kind.TOO_LARGE, stamp) if size > self._coverage.max_file_bytes else None

    def _enter(self, parent: Folder, path: bytes, name: bytes) -> None:
        assert parent.scope
        inner = paths.join(path, name)
        folder = parent.children.get(name) or parent.children.setdefault(name, Folder())
        try:
            if inner.count(b"/") >= _MAX_DEPTH:
                raise OSError(errno.ENAMETOOLONG, "nested too deeply")
            self._visit(folder, inner, parent.scope, parent.verdicts.get(name, Verdict.COVERED))
        except OSError as error:
            if not failures.is_out_of_reach(error):
                raise
            self._cache.unsaved.add(path)
            if isinstance(error, FileNotFoundError):
                self._remove(parent, path, name)
            else:
                self._drop_child(parent, path, name)
                parent.stamps[name] = DOUBT
                self.edits[path][name] = Node(Kind.UNREADABLE)

    def _remove(self, folder: Folder, path: bytes, name: bytes) -> None:
        del folder.stamps[name]
        folder.verdicts.pop(name, None)
        if name in folder.children:
            self._drop_child(folder, path, name)
        self.edits[path][name] = None

    def _drop_child(self, folder: Folder, path: bytes, name: bytes) -> None:
        for inner, _ in folder.children.pop(name).walk(paths.join(path, name)):
            self._cache.unsaved.add(inner)
            if self._watcher:
                self._watcher.forget(inner)


def _refuse_too_many_files(root: bytes, cursor: FolderCursor, coverage: Coverage) -> None:
    """Count by listing alone, which is many times quicker than the scan that it may spare."""
    files = 0
    pending = [(b"", coverage.outermost, Verdict.COVERED)]
    while pending:
        path, outer, verdict = pending.pop()
        try:
            is_folder = cursor.at(path).names_by_type()
        except OSError:
            continue
        scope = coverage.enter(outer, path, verdict, is_folder)
        folders = [name for name, folder in is_folder.items() if folder]
        files += len(is_folder) - len(folders)
        if files > MAX_FILES:
            raise TooManyFilesError(
                f"{os.fsdecode(root)} holds more than {MAX_FILES:,} files.",
                "Work in a smaller folder, or list the bulky ones in .backtrailignore.",
            )
        for name in folders:
            inner = paths.join(path, name)
            if (verdict := coverage.judge(scope, inner, name, True)) < Verdict.IGNORED:
                pending.append((inner, scope, verdict))
