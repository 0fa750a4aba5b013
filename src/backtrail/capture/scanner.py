"""Compares folders with the stat cache, and says what must be read and what is gone."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping

import msgspec

from backtrail import paths
from backtrail.capture import limits
from backtrail.capture.cache import Folder, StatCache, doubted, undoubted
from backtrail.capture.coverage import PRIVATE_FILE_BYTES, RULE_NAMES, Coverage, Scope, Verdict
from backtrail.capture.listing import DataListing
from backtrail.platform import failures
from backtrail.platform.folders import FolderCursor
from backtrail.platform.stamps import FileStatus, FileType, read_stamp
from backtrail.platform.watcher import Watcher
from backtrail.store.fingerprints import data_node, unread_node
from backtrail.store.nodes import Kind, Node, folder_node, is_closed
from backtrail.store.trees import EMPTY

_COUNT_AHEAD_AT = 120_000
_SECOND = 10**9
_TICK = _SECOND // 20


class Read(msgspec.Struct, gc=False):
    """A file or link whose content is wanted."""

    folder: bytes
    name: bytes
    stamp: bytes
    size: int
    verdict: Verdict


def uncovered(kind: Kind, stamp: bytes) -> Node:
    """A node that shows when an uncovered file changes, although not how."""
    return unread_node(kind, read_stamp(stamp))


def _is_unsettled(status: FileStatus, now: int) -> bool:
    """A file can change again within one tick of its clock, and keep its stamp."""
    # A whole-second time means a coarse clock, which FAT ticks every two seconds.
    tick = _TICK if status.changed % _SECOND else 2 * _SECOND
    return status.changed + tick >= now


def list_folder(
    cursor: FolderCursor, path: bytes, names: Collection[bytes] | None = None
) -> dict[bytes, bytes]:
    """The stamps of `names` in a folder, or of all that it holds."""
    return cursor.at(path).stamps(names)


def _is_unchanged(cursor: FolderCursor, path: bytes, folder: Folder) -> bool:
    """Spares the listing, and the making of stamps: a third of a scan's time."""
    if (checksums := folder.checksums) is None:
        return False
    known = folder.stamps.copy()
    return checksums == (cursor.at(path).checksum(known), _checksum_of(known))


def _checksum_of(stamps: dict[bytes, bytes]) -> int:
    """It differs once a stamp is doubted or updated."""
    return sum(map(hash, stamps.values()))


def _differing(stamps: dict[bytes, bytes], known: dict[bytes, bytes]) -> dict[bytes, bytes]:
    return {name: stamp for name, stamp in stamps.items() if known.get(name) != stamp}


def stale_names(root: bytes, top: Folder) -> Iterator[tuple[bytes, set[bytes]]]:
    """Each folder's names that differ from the cache. Changes nothing, so it needs no lock."""
    with FolderCursor(root) as cursor:
        for path, folder in top.walk():
            try:
                if _is_unchanged(cursor, path, folder):
                    continue
                stamps = list_folder(cursor, path)
            except OSError:
                continue
            if stamps != (known := folder.stamps.copy()):
                yield path, {name for name, _ in stamps.items() ^ known.items()}


def compare_path(root: bytes, top: Folder, path: bytes) -> tuple[bytes, int, int] | None:
    """The first name on `path` that is no cached folder, with its inode then and now, or 0.

    None for a folder, or if a folder or a rule on the way has changed.
    """
    folder, inner = top, b""
    with FolderCursor(root) as cursor:
        for name in path.split(b"/"):
            try:
                stamps = list_folder(cursor, inner, {name, *RULE_NAMES})
            except OSError:
                break
            known, inner = folder.stamps, paths.join(inner, name)
            if any(stamps.get(rule) != known.get(rule) for rule in RULE_NAMES):
                break
            if name not in folder.children:
                was, now = undoubted(known.get(name, b"")), stamps.get(name, b"")
                return inner, read_stamp(was).inode, read_stamp(now).inode
            if stamps.get(name) != known[name]:
                break
            folder = folder.children[name]
    return None


class Scan:
    """One pass. It updates the cache as it goes, so the cache is void if the capture fails."""

    def __init__(
        self,
        root: bytes,
        cache: StatCache,
        coverage: Coverage,
        listing: DataListing,
        watcher: Watcher | None,
        trusted_clock: bool = True,
        may_read: Callable[[bytes, Verdict], bool] | None = None,
    ) -> None:
        """A file that `may_read` refuses is treated as data, until a later scan."""
        self.edits: dict[bytes, dict[bytes, Node | None]] = defaultdict(dict)
        self.reads: list[Read] = []
        self.former: dict[bytes, bytes] = {}
        """The stamps that names had before they changed or went."""
        self.saw_hard_link = False
        self._may_read = may_read
        self._unvisited: list[tuple[Folder, bytes, bytes]] = []
        self._root = root
        self._cursor = FolderCursor(root)
        self._cache = cache
        self._coverage = coverage
        self._listing = listing
        self._watcher = watcher
        self._listed: set[bytes] = set()
        self._names_seen = 0
        most = limits.MAX_FILES
        self._count_at = min(_COUNT_AHEAD_AT, most) if cache.root == EMPTY else most
        self._began = time.time_ns()
        self._now = self._began if trusted_clock else self._began - 60 * _SECOND
        self._settled_before = self._began - _TICK if trusted_clock else 0

    def everything(self) -> None:
        self._listing.forget()
        with self._cursor:
            self._visit(self._cache.top, b"", self._coverage.outermost, Verdict.COVERED)
            self._descend()

    def only(self, suspects: Mapping[bytes, Collection[bytes]]) -> None:
        """Look at the given names of the given folders, and at all that is below those names."""
        with self._cursor:
            self._only(suspects)

    def _only(self, suspects: Mapping[bytes, Collection[bytes]]) -> None:
        for path in sorted(suspects):
            folder = self._cache.top.descend(path)
            if folder is None or folder.outer is None or path in self._listed:
                continue
            names = suspects[path] if RULE_NAMES.isdisjoint(suspects[path]) else None
            try:
                self._visit(folder, path, *folder.outer, names)
            except OSError as error:
                if not path or not failures.is_out_of_reach(error):
                    raise
                parent, name = paths.split(path)
                if above := self._cache.top.descend(parent):
                    above.stamps[name] = doubted(above.stamps.get(name, b""))
                self._only({parent: [name]})
            self._descend()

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
            may_be_misspelled = self._watcher and self._watcher.reports_other_spellings
            if not may_be_misspelled or all(name in stamps or name in known for name in names):
                gone = [name for name in names if name in known and name not in stamps]
                self._update(folder, path, _differing(stamps, known), gone)
                return
        if self._watcher:
            self._watcher.watch(path)
        self._listed.add(path)
        # With a watcher, a scan follows a flood of changes, and would look at most folders twice.
        is_unchanged = not self._watcher and _is_unchanged(self._cursor, path, folder)
        stamps = known if is_unchanged else self._list(folder, path)
        changed, gone = {}, []
        if stamps is not known and stamps != known:
            changed = _differing(stamps, known)
            gone = [name for name in known if name not in stamps]
        if (
            folder.scope is None
            or folder.outer is None
            or (folder.outer[0] is not outer or folder.outer[1] is not verdict)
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
        self._unvisited += [(folder, path, name) for name in folder.children if name not in changed]

    def _list(self, folder: Folder, path: bytes) -> dict[bytes, bytes]:
        stamps, checksum = self._cursor.at(path).stamps_and_checksum(self._settled_before)
        folder.checksums = (checksum, _checksum_of(stamps)) if checksum else None
        self._names_seen += len(stamps)
        if self._names_seen > self._count_at:
            self._count_at = sys.maxsize
            limits.refuse_too_much_source(self._root, self._cursor, self._coverage)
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
        scope, stamps, coverage, edits = (
            folder.scope,
            folder.stamps,
            self._coverage,
            self.edits[path],
        )
        assert scope
        self._cache.unsaved.add(path)
        for name in gone:
            self._remove(folder, path, name)
        prefix = path + b"/" if path else b""
        for name, stamp in changed.items():
            status = read_stamp(stamp)
            is_folder = status.is_folder
            verdict = coverage.judge(scope, prefix + name, name, is_folder)
            if verdict:
                folder.verdicts[name] = verdict
            elif folder.verdicts:
                folder.verdicts.pop(name, None)
            if name in stamps:
                self.former[prefix + name] = undoubted(stamps[name])
            stamps[name] = stamp
            if is_folder and verdict < Verdict.REBUILDABLE:
                edits[name] = folder_node(status, verdict > Verdict.INCLUDED)
                self._unvisited.append((folder, path, name))
                continue
            if name in folder.children:
                self._drop_child(folder, path, name)
            self.saw_hard_link |= status.links > 1 and verdict < Verdict.REBUILDABLE
            is_ordinary = not verdict and status.is_file and status.size <= coverage.max_file_bytes
            if not is_ordinary and (node := self._left_out(verdict, status)):
                edits[name] = node
                continue
            look_again = _is_unsettled(status, self._now)
            is_data = not is_ordinary and self._is_data(verdict, status)
            is_refused = self._may_read is not None and not self._may_read(prefix + name, verdict)
            if is_data or is_refused:
                unsettled_at = self._began if look_again else 0
                edits[name] = data_node(status, verdict > Verdict.TRACKED, unsettled_at)
            else:
                self.reads.append(Read(path, name, stamp, status.size, verdict))
            if look_again or (is_refused and not is_data):
                stamps[name] = doubted(stamp)

    def _left_out(self, verdict: Verdict, status: FileStatus) -> Node | None:
        """The node of something that is neither read nor copied."""
        if verdict is Verdict.WORKTREE:
            return Node(Kind.WORKTREE)
        if verdict >= Verdict.REBUILDABLE:
            return unread_node(Kind[verdict.name], status)
        return Node(Kind.SPECIAL) if status.type is FileType.SPECIAL else None

    def _is_data(self, verdict: Verdict, status: FileStatus) -> bool:
        limit = self._coverage.max_file_bytes
        if verdict is Verdict.PRIVATE:
            limit = min(limit, PRIVATE_FILE_BYTES)
        return status.is_file and (verdict is Verdict.DATA or status.size > limit)

    def _descend(self) -> None:
        while self._unvisited:
            self._enter(*self._unvisited.pop())

    def _enter(self, parent: Folder, path: bytes, name: bytes) -> None:
        assert parent.scope
        inner = paths.join(path, name)
        is_new, verdict = name not in parent.children, parent.verdicts.get(name, Verdict.COVERED)
        folder = parent.children.setdefault(name, Folder()) if is_new else parent.children[name]
        try:
            if not (is_new and verdict is Verdict.DATA and self._leaves_unlisted(parent, inner)):
                self._visit(folder, inner, parent.scope, verdict)
        except OSError as error:
            if not failures.is_out_of_reach(error):
                raise
            self._cache.unsaved.add(path)
            if isinstance(error, FileNotFoundError):
                self._remove(parent, path, name)
            # A folder that only its own mode closes stands as it was last seen, with that mode.
            elif is_new or not is_closed(read_stamp(parent.stamps[name]).mode):
                self._drop_child(parent, path, name)
                parent.stamps[name] = doubted(parent.stamps[name])
                self.edits[path][name] = Node(Kind.UNREADABLE)

    def _leaves_unlisted(self, parent: Folder, inner: bytes) -> bool:
        assert parent.scope
        if kind := self._listing.obstacle(self._cursor, inner, not parent.scope.is_data):
            path, name = paths.split(inner)
            del parent.children[name]
            self.edits[path][name] = uncovered(kind, parent.stamps[name])
            if kind is Kind.UNLISTED:
                parent.stamps[name] = doubted(parent.stamps[name])
        return kind is not None

    def _remove(self, folder: Folder, path: bytes, name: bytes) -> None:
        self.former[paths.join(path, name)] = undoubted(folder.stamps.pop(name))
        folder.verdicts.pop(name, None)
        if name in folder.children:
            self._drop_child(folder, path, name)
        self.edits[path][name] = None

    def _drop_child(self, folder: Folder, path: bytes, name: bytes) -> None:
        for inner, dropped in folder.children.pop(name).walk(paths.join(path, name)):
            self.former |= {paths.join(inner, n): undoubted(s) for n, s in dropped.stamps.items()}
            self._cache.unsaved.add(inner)
            if self._watcher:
                self._watcher.forget(inner)


class ResumedScan(Scan):
    """After a restart: leaves the data folders that nobody asks about as the saved cache has them.

    A folder has no `outer` until this process has visited it.
    """

    def resume(self, suspects: Mapping[bytes, Collection[bytes]]) -> list[bytes]:
        """Looks at the source, once, and at `suspects`. Returns the folders that it passed over."""
        named = {paths.join(path, name) for path, names in suspects.items() for name in names}
        self._wanted = named.union(*map(paths.ancestors, named))
        self._passed_over: list[bytes] = []
        top = self._cache.top
        if top.outer is None:
            self.everything()
        with self._cursor:
            for path in sorted(self._wanted):
                above, name = paths.split(path)
                parent = top.descend(above)
                folder = parent.children.get(name) if parent else None
                if parent and parent.outer and folder and not folder.outer:
                    self._unvisited.append((parent, above, name))
                    self._descend()
            self._only(suspects)
        return self._passed_over

    def _enter(self, parent: Folder, path: bytes, name: bytes) -> None:
        folder, inner = parent.children.get(name), paths.join(path, name)
        is_data = parent.verdicts.get(name) is Verdict.DATA
        if is_data and folder and not folder.outer and inner not in self._wanted:
            self._passed_over.append(inner)
        else:
            super()._enter(parent, path, name)
