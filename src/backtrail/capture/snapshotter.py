"""Takes a workspace's snapshots, looking only at what may have changed."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import cached_property, partial
from itertools import chain, filterfalse

from msgspec.structs import replace

from backtrail import os_path, paths
from backtrail.capture.cache import CachedCursor, Folder, StatCache, doubted, undoubted
from backtrail.capture.coverage import RULE_NAMES, Coverage, Scope, Verdict
from backtrail.capture.earlier import EarlierCoverage
from backtrail.capture.limits import TooManyFilesError
from backtrail.capture.linked import leading_out
from backtrail.capture.listing import SLICE_NAMES, DataListing
from backtrail.capture.reader import read_all
from backtrail.capture.scanner import Read, ResumedScan, Scan, compare_path, stale_names
from backtrail.door import Progress
from backtrail.errors import DamagedObjectError
from backtrail.platform.folders import FolderCursor, stamp_below
from backtrail.platform.stamps import is_link, read_stamp
from backtrail.platform.volumes import is_local
from backtrail.platform.watcher import Watcher
from backtrail.privacy.names import has_secret_name
from backtrail.privacy.private_paths import CapturedFile, Privacy
from backtrail.settings import Places, Settings
from backtrail.store.nodes import Kind, Node, is_unwatched
from backtrail.store.objects import Objects
from backtrail.store.privacy import purged_paths
from backtrail.store.stat_caches import StatCaches
from backtrail.store.trees import EMPTY, Trees
from backtrail.store.writer import Writer

_REFUSAL_SECONDS = 60


class Snapshotter:
    """The caller keeps the collector out until the root that it was given is on record."""

    def __init__(
        self, root: bytes, workspace: int, places: Places, objects: Objects, trees: Trees
    ) -> None:
        self.root = root
        self.privacy = Privacy(objects.database, workspace)
        self.progress: Progress | None = None
        self.former: dict[bytes, bytes] = {}
        """What the latest `take` found changed or gone, with the stamps that it had before."""
        self.has_root = True
        """False once a turn has deleted the workspace's folder."""
        self.has_lost_events = False
        """Until the next scan of everything, the watcher is as good as none."""
        self._written: dict[bytes, tuple[bytes, Node]] = {}
        self._saved = StatCaches(objects.database, workspace)
        self._may_read: Callable[[bytes, Verdict], bool] | None = None
        self._workspace = workspace
        self._places = places
        self._objects = objects
        self._trees = trees
        self._settings = Settings()
        self._may_watch = False
        self._watcher: Watcher | None = None
        self._cache: StatCache | None = None
        self._coverage: Coverage | None = None
        self._doubted: dict[bytes, set[bytes]] = defaultdict(set)
        self._must_scan = True
        self.is_whole = False
        """The latest snapshot left out no change."""
        self.passed_over: list[bytes] = []
        """The data folders that have not been looked at since the saved cache was loaded."""
        self._links: list[bytes] | None = None
        self._listing = DataListing(self._last_node)
        self._tried_watcher = False
        self._refusal: tuple[float, TooManyFilesError] | None = None

    def configure(self, settings: Settings, may_watch: bool) -> None:
        may_watch = may_watch and settings.watch
        if settings is not self._settings or may_watch != self._may_watch:
            self._settings, self._may_watch = settings, may_watch
            self.reset()

    def reset(self) -> None:
        """Trust nothing in memory: the next snapshot starts from the saved cache."""
        if self._watcher:
            self._watcher.close()
        self._watcher = self._cache = self._coverage = self._refusal = self._links = None
        self._doubted.clear()
        self.passed_over = []
        self._listing = DataListing(self._last_node)
        self._must_scan, self._tried_watcher = True, False

    @property
    def watcher(self) -> Watcher | None:
        return self._watcher

    @property
    def watching(self) -> bool:
        return self._watcher is not None and not (self._watcher.exhausted or self.passed_over)

    @property
    def coverage(self) -> Coverage:
        if self._coverage is None:
            purged = frozenset(purged_paths(self._objects.database, self._workspace))
            earlier = EarlierCoverage(self._objects.database, self._workspace, self._trees)
            self._coverage = Coverage(self.root, self._places, self._settings, purged, earlier)
        return self._coverage

    @cached_property
    def is_local(self) -> bool:
        return is_local(self.root)

    def take(
        self, *, only_doubted: bool = False, last: bytes | None = None, list_until: float = 0
    ) -> bytes:
        """The root of a tree of the workspace as it is now, with all its source stored.

        `only_doubted` spares a scan to a caller that needs only the paths in doubt to be current.
        `last` is the tree that `former` is to describe. Data folders that were put off are listed
        until the time `list_until`.
        """
        if self._refusal and time.monotonic() < self._refusal[0]:
            raise self._refusal[1].with_traceback(None)
        self.former = {}
        if not self.has_root:
            return EMPTY
        try:
            try:
                return self._take(only_doubted, last, list_until)
            except DamagedObjectError:
                self.start_over()
                return self._take(only_doubted, last, list_until)
        except BaseException as error:
            self.reset()
            if isinstance(error, TooManyFilesError):
                self._refusal = (time.monotonic() + _REFUSAL_SECONDS, error)
            raise
        finally:
            self._written = {}

    def cursor(self) -> FolderCursor:
        """For questions about the latest snapshot's changes, straight after it."""
        cache = self._cache if self.is_whole else None
        return CachedCursor(self.root, cache.top) if cache else FolderCursor(self.root)

    def note_written(self, files: dict[bytes, tuple[bytes, Node]]) -> None:
        """Spare the next snapshot reading these stored files, while they have these stamps."""
        self._written = files

    def restrict_reading(self, may_read: Callable[[bytes, Verdict], bool] | None) -> None:
        """Have snapshots treat the files that this refuses as data. None lifts the restriction."""
        if may_read is not self._may_read:
            self._may_read, self._must_scan = may_read, True

    def start_over(self) -> None:
        """Make the next snapshot read every file, and so store again whatever was lost."""
        self.reset()
        self._trees.drop_cache()
        self._cache = StatCache(self.coverage.max_file_bytes)

    def _take(self, only_doubted: bool, last: bytes | None, list_until: float) -> bytes:
        if self.coverage.is_outdated():
            self._coverage, self._must_scan = None, True
        coverage = self.coverage
        coverage.outside_rules.clear()
        cache = self._loaded_cache()
        cached_root = cache.root
        # What is passed over stays as the cache has it, which must then be the latest tree.
        if only_doubted and cache.top.outer is None and cached_root == last != EMPTY:
            self._must_scan, self.passed_over = False, [b""]
        if self._may_watch and not self._tried_watcher and self.is_local:
            self._tried_watcher = True
            self._watcher = Watcher.start(self.root, self._places.scratch)
        self._drain()
        knows_changes = self.watching and not self.has_lost_events
        self._capture(everything=self._must_scan or not (knows_changes or only_doubted))
        self._must_scan, self.is_whole = False, knows_changes or not only_doubted
        if self._doubt_what_git_now_tracks():
            self._capture(everything=False)
        while self._listing.waiting and time.time() < list_until:
            self.doubt_paths(self._listing.next_slice())
            self._capture(everything=False, is_listing=True)
        if self.former and last and last != cached_root:
            # A process that was killed had not saved its cache, so these stamps are older still.
            for difference in self._trees.diff(cached_root, last):
                self.former.pop(difference.path, None)
        return cache.root

    def _loaded_cache(self) -> StatCache:
        if self._cache is None:
            self._cache = StatCache.load(self._saved, self.coverage.max_file_bytes)
        return self._cache

    def doubt_passed_over(self) -> None:
        """Have the next snapshot look at a slice of those folders."""
        room, top = SLICE_NAMES, self._loaded_cache().top
        for path in reversed(self.passed_over):
            room -= 1 + len(folder.stamps if (folder := top.descend(path)) else ())
            self.doubt_paths([path], by_stamp=True)
            if room <= 0:
                break

    def _drain(self) -> None:
        if self._watcher is None:
            return
        changed = self._watcher.drain()
        if changed is None:
            self.has_lost_events = True
            if self._watcher.exhausted:
                # Its watches are of no use now, and other programs may need them.
                self._watcher.close()
                self._watcher = None
            return
        self.doubt_names(changed.items())

    def _capture(self, everything: bool, is_listing: bool = False) -> None:
        cache, coverage = self._cache, self.coverage
        assert cache
        suspects, self._doubted = self._doubted, defaultdict(set)
        if not (everything or suspects or cache.top.outer is None):
            return
        scan = (ResumedScan if self.passed_over and not everything else Scan)(
            self.root, cache, coverage, self._listing, self._watcher, self.is_local, self._may_read
        )
        if self.passed_over:
            self._links = None
        if isinstance(scan, ResumedScan):
            passed = dict.fromkeys([*self.passed_over, *scan.resume(suspects)])
            self.passed_over = [p for p in passed if (f := cache.top.descend(p)) and not f.outer]
        elif everything:
            self.passed_over = []
            scan.everything()
            self.has_lost_events = False
        else:
            scan.only(suspects)
        with closing(Writer(self._objects)) as writer:
            cache.root = self._store(scan, cache.root, writer)
        self.former = scan.former | self.former
        # inotify reports only the name that was written to, not the file's other names.
        if not (everything or is_listing) and scan.saw_hard_link:
            self._capture(everything=True)

    def _store(self, scan: Scan, root: bytes, writer: Writer) -> bytes:
        """Read what the scan asks for, and return the tree that `root` becomes."""
        captured = []
        earlier = None if root == EMPTY else partial(self._trees.find, root)
        known, unknown = self._split_off_written(scan.reads)
        reading = read_all(
            self.root, unknown, writer, self.coverage.max_file_bytes, self.progress, earlier
        )
        for read, node in chain(known, reading):
            if read.name in RULE_NAMES or (node and node.kind is Kind.LINK):
                self._links = None
            if node is None or not node.has_content:
                node = self._try_again_later(read, node)
            else:
                path, ignored = paths.join(read.folder, read.name), read.verdict > Verdict.TRACKED
                # The others are of no concern in a first snapshot, which would list them all.
                if earlier or ignored or has_secret_name(read.name):
                    inherited = ignored and bool(self._scope_of(read.folder).inherited)
                    captured.append(CapturedFile(path, node, ignored, inherited))
            scan.edits[read.folder][read.name] = node
        edited = self._trees.edit(root, scan.edits, writer.put_tree)
        writer.flush()
        if not self._objects.in_memory:
            self.privacy.note_captured(captured, self.is_tracked, earlier)
            if earlier and any(read.name == b".gitignore" for read in scan.reads):
                self.privacy.note_ignored(self._is_ignored)
        return edited

    def _split_off_written(self, reads: list[Read]) -> tuple[list[tuple[Read, Node]], list[Read]]:
        if not self._written:
            return [], reads
        known, unknown = [], []
        for read in reads:
            stamp, node = self._written.get(paths.join(read.folder, read.name), (b"", None))
            if node and stamp == read.stamp:
                known.append((read, replace(node, ignored=read.verdict > Verdict.INCLUDED)))
            else:
                unknown.append(read)
        return known, unknown

    def _try_again_later(self, read: Read, node: Node | None) -> Node | None:
        """The file was not what the scan had seen, or could not be read."""
        self.doubt_names([(read.folder, [read.name])])
        return Node(Kind.UNSTABLE) if node and node.kind in (Kind.FOLDER, Kind.TOO_LARGE) else node

    def is_tracked(self, path: bytes) -> bool:
        return self.coverage.is_tracked(self._scope_of(paths.split(path)[0]), path)

    def _is_ignored(self, path: bytes) -> bool:
        return Verdict.TRACKED < self.verdict_on(path) < Verdict.REBUILDABLE

    def _scope_of(self, path: bytes) -> Scope:
        folder = self._cache.top.descend(path) if self._cache else None
        return folder.scope if folder and folder.scope else self.coverage.outermost

    def doubt_names(self, names: Iterable[tuple[bytes, Iterable[bytes]]]) -> None:
        """Have the next snapshot look at these names of these folders, whatever their stamps."""
        for path, in_folder in names:
            if self._cache and (folder := self._cache.top.descend(path)):
                for name in in_folder:
                    self._doubted[path].add(name)
                    if name in folder.stamps:
                        folder.stamps[name] = doubted(folder.stamps[name])

    def doubt_paths(self, suspects: Iterable[bytes], *, by_stamp: bool = False) -> None:
        """`by_stamp` leaves unread the files whose stamps have not changed."""
        for path in filterfalse(os_path.isabs, suspects) if self._cache else ():
            parent, name = paths.split(path)
            if self._cache and self._cache.top.descend(parent) is None:
                parent, name = self._cache.top.first_unknown(parent)
            if by_stamp:
                self._doubted[parent].add(name)
            else:
                self.doubt_names([(parent, [name])])

    def compare_path(self, path: bytes) -> tuple[bytes, int, int] | None:
        """As `scanner.compare_path`."""
        cache = self._loaded_cache()
        return None if cache.root == EMPTY else compare_path(self.root, cache.top, path)

    def doubt_watcher(self) -> None:
        """Have the next snapshot scan every folder."""
        self._must_scan = True

    def _doubt_what_git_now_tracks(self) -> bool:
        cache, coverage = self._cache, self.coverage
        assert cache
        stamps = coverage.index_stamps()
        if stamps == cache.index_stamps:
            return False
        earlier, cache.index_stamps = cache.index_stamps, stamps
        cache.unsaved.add(b"")
        changed = coverage.tracking_changed_since(earlier) if earlier else set()
        for path in changed or ():
            parent, name = paths.split(path)
            above = cache.top.descend(parent)
            if above and above.scope and name in above.verdicts:
                was_tracked = above.verdicts[name] is Verdict.TRACKED
                if coverage.is_tracked(above.scope, path) != was_tracked:
                    self.doubt_names([(parent, [name])])
        pending = [(b"", cache.top)] if changed is None else []
        while pending:
            path, folder = pending.pop()
            children = folder.children.copy()
            for name, verdict in folder.verdicts.items():
                if verdict < Verdict.EXCLUDED and folder.scope:
                    tracked = coverage.is_tracked(folder.scope, paths.join(path, name))
                    if tracked != (verdict is Verdict.TRACKED):
                        self.doubt_names([(path, [name])])
                    elif verdict is Verdict.DATA:
                        children.pop(name, None)
            pending += [(paths.join(path, name), child) for name, child in children.items()]
        return bool(self._doubted)

    def verdict_on(self, path: bytes) -> Verdict:
        """The verdict that `path` has, or would get if it were made."""
        coverage, folder = self.coverage, self._cache.top if self._cache else None
        scope, inner, verdict = coverage.outermost, b"", Verdict.COVERED
        for name in path.split(b"/"):
            if folder and folder.scope:
                scope = folder.scope
            else:
                scope = coverage.enter(scope, inner, verdict, _Existing(self.root, inner))
            inner = paths.join(inner, name)
            is_folder = inner != path or read_stamp(stamp_below(self.root, inner)).is_folder
            verdict = coverage.judge(scope, inner, name, is_folder)
            if verdict >= Verdict.REBUILDABLE:
                break
            folder = folder.children.get(name) if folder else None
        return verdict

    def looks_inside(self, folder: bytes) -> bool:
        """Whether snapshots show what is in a folder, or would if it were made."""
        verdict = self.verdict_on(folder)
        if verdict is Verdict.DATA and self._cache:
            return not is_unwatched(self._last_node(folder))
        return verdict < Verdict.REBUILDABLE

    def _last_node(self, path: bytes) -> Node | None:
        return self._trees.find(self._cache.root, path) if self._cache else None

    def put_off_large_folders(self) -> None:
        self._listing.put_off_large_folders()

    @property
    def has_folders_to_list(self) -> bool:
        return bool(self._listing.waiting)

    def unlisted_data(self) -> list[bytes]:
        return self._listing.unlisted(self._cache.top) if self._cache else []

    def too_large_data(self) -> list[bytes]:
        return self._listing.too_large(self._cache.top) if self._cache else []

    def outward_links(self) -> list[bytes]:
        """As `leading_out`, without those that stand for what is rebuildable or excluded."""
        if self._links is None and self._cache:
            links = (
                (folder.scope, paths.join(path, name), name)
                for path, folder in self._cache.top.walk()
                for name, stamp in folder.stamps.items()
                if is_link(undoubted(stamp))
            )
            verdicts = {
                path: self.coverage.judge(scope, path, name, True)
                for scope, path, name in links
                if scope
            }
            self._links = leading_out(
                self.root,
                (path for path, verdict in verdicts.items() if verdict is Verdict.DATA),
                (path for path, verdict in verdicts.items() if verdict < Verdict.DATA),
            )
        return self._links or []

    def unseen_changes(self) -> Iterator[tuple[bytes, set[bytes]]]:
        """What differs from the cache, for `doubt_names`. Run it without the lock."""
        top: Folder | None = self._cache.top if self._cache and self.watching else None
        return stale_names(self.root, top) if top else iter(())

    def has_saved_cache(self) -> bool:
        return self._saved.token() is not None

    def save_cache(self) -> None:
        if self._cache:
            self._cache.save(self._saved)


class _Existing:
    """The names in a folder, asked of the disk one at a time."""

    def __init__(self, root: bytes, folder: bytes) -> None:
        self._root, self._folder = root, folder

    def __contains__(self, name: object) -> bool:
        return isinstance(name, bytes) and bool(
            stamp_below(self._root, paths.join(self._folder, name))
        )
