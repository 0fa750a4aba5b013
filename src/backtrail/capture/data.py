"""Copies data: smallest first within the budget, and whatever a caller must have."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from backtrail import os_path, paths
from backtrail.capture import databases
from backtrail.capture.coverage import Verdict
from backtrail.capture.reader import read_all
from backtrail.capture.scanner import Read
from backtrail.platform.folders import FolderCursor, split_keeping_root
from backtrail.platform.stamps import read_stamp
from backtrail.privacy.private_paths import CapturedFile, Privacy
from backtrail.store import notices
from backtrail.store.copies import Copies, DataFile
from backtrail.store.data_files import Cutoff, DataFiles
from backtrail.store.fingerprints import describes, is_data
from backtrail.store.nodes import Kind, Node, is_folder, is_uncovered
from backtrail.store.objects import Objects
from backtrail.store.trees import Difference, Trees
from backtrail.store.writer import Writer
from backtrail.text.causes.store import StoreCause

_FILES_PER_COMMIT = 2_000
_BUDGET_DRIFT = 20
"""The cutoff is worked out again once this fraction of the budget has come or gone."""


class Quota(NamedTuple):
    """So many bytes in so many files."""

    size: int
    files: int

    def take(self, files: Iterable[DataFile]) -> list[DataFile]:
        """As many of `files` as fit, in their order."""
        chosen: list[DataFile] = []
        room = self.size
        for file in files:
            if len(chosen) < self.files and file.node.size <= room:
                chosen.append(file)
                room -= file.node.size
        return chosen


_NEW_DATA = Quota(64 << 20, 2_000)


class DataCopier:
    def __init__(
        self, root: bytes, workspace: int, objects: Objects, trees: Trees, privacy: Privacy
    ) -> None:
        self.copies = Copies(objects.database, workspace)
        self.files = DataFiles(objects.database, workspace)
        self.budget = 0
        self.version = 0
        """Raised whenever a data file comes, changes or goes."""
        self.changed: list[Node] | None = None
        """Data as it was and became since a caller emptied this. None if that is not known."""
        self.copied = 0
        """How many files this process has copied."""
        self._root = root
        self._workspace = workspace
        self._objects = objects
        self._trees = trees
        self._privacy = privacy
        self._cutoff: tuple[int, Cutoff] | None = None
        self._drift = 0
        self._caught_up: object = None
        self._lacked_room = False

    def follow(self, root: bytes, differences: Sequence[Difference] | None) -> None:
        """Keep the list of data files in step with a new head. None says that there was none."""
        if differences is None:
            self.forget()
            self.files.remove(b"", below=True)
            differences = [Difference(b"", Node(Kind.IGNORED), Node(Kind.FOLDER, digest=root))]
        arrived: list[tuple[bytes, Node]] = []
        for path, before, after in differences:
            self._drift += abs(_data_size(after) - _data_size(before))
            if of_data := [node for node in (before, after) if node and is_data(node)]:
                self.version += 1
                if self.changed is not None:
                    self.changed += of_data
            # A difference says nothing of what is below a folder that a rule hides or uncovers.
            if after and is_folder(after) and is_uncovered(before):
                arrived += (at for at in self._trees.walk(after.digest, path) if is_data(at[1]))
                self.forget()
            if after and is_data(after):
                arrived.append((path, after))
            elif is_data(before):
                self.files.remove(path)
            if is_folder(before) and is_uncovered(after):
                self.files.remove(path, below=True)
                self.forget()
        if arrived:
            self.files.put(
                (DataFile(path, node), databases.has_database_name(databases.main_file(path)))
                for path, node in arrived
                if node.kind is Kind.DATA
            )

    def forget(self) -> None:
        self.version += 1
        self._cutoff = self.changed = None

    def cutoff(self) -> Cutoff:
        stale = self._drift * _BUDGET_DRIFT > self.budget
        if self._cutoff is None or self._cutoff[0] != self.budget or stale:
            self._cutoff, self._drift = (self.budget, self.files.cutoff(self.budget)), 0
        return self._cutoff[1]

    def is_within_budget(self, file: DataFile) -> bool:
        return not os_path.isabs(file.path) and (file.node.size, file.path) < self.cutoff()

    def catch_up(self, until: float) -> None:
        """What a shell step waits for. The rest is held, and copied in the background."""
        self._lacked_room = False
        if self._caught_up != (self.version, self.budget) and self.files.uncopied(limit=1):
            self.copy_until(self.files.due(self.cutoff(), urgent=True), until)
            due = self.files.due(self.cutoff(), _NEW_DATA.files)
            self.copy_until(_NEW_DATA.take(due), until)
        self._caught_up = None if self._lacked_room else (self.version, self.budget)

    def copy_until(self, files: list[DataFile], until: float) -> None:
        """Stops between slices once that time has come."""
        while files and time.time() < until:
            count = len(_NEW_DATA.take(files[: _NEW_DATA.files])) or 1
            self.copy(files[:count])
            files = files[count:]

    def copy(self, files: Iterable[DataFile], *, rescued: bool = False) -> int:
        """Returns how many it copied: a file that is no longer as its node says is left out."""
        room = self._objects.room if rescued else self._objects.room_for_data
        return self._copy(self._fitting(list(files), room), rescued)

    def _copy(self, files: Iterable[DataFile], rescued: bool) -> int:
        ordered, done = sorted(files, key=lambda file: file.path), 0
        for start in range(0, len(ordered), _FILES_PER_COMMIT):
            with closing(Writer(self._objects)) as writer:
                read = list(self._read(ordered[start : start + _FILES_PER_COMMIT], writer))
                writer.flush()
            self.keep(read, rescued=rescued)
            done += len(read)
        return done

    def _fitting(self, files: list[DataFile], room_now: Callable[[], int]) -> list[DataFile]:
        """The smallest that the disk has room for."""
        if not files or sum(file.node.size for file in files) <= (room := room_now()):
            return files
        self._lacked_room = True
        database = self._objects.database
        stopped = StoreCause.DATA_STOPPED(path=str(database.home))
        notices.post_daily(database, self._workspace, stopped)
        return Quota(room, len(files)).take(sorted(files, key=lambda file: file.node.size))

    def copy_now(self, files: Sequence[DataFile]) -> None:
        """Whatever the budget and the room for source say. Beyond the budget, it is a rescue."""
        budgeted = [file for file in files if self.is_within_budget(file)]
        self._copy(self._fitting(budgeted, self._objects.room), rescued=False)
        self.copy((file for file in files if not self.is_within_budget(file)), rescued=True)

    def _read(self, files: list[DataFile], writer: Writer) -> Iterator[tuple[DataFile, Node]]:
        with FolderCursor(self._root) as cursor:
            stamps = ((file, cursor.stamp(file.path)) for file in files)
            current = [(f, stamp) for f, stamp in stamps if describes(f.node, read_stamp(stamp))]
            reads = [
                Read(*split_keeping_root(f.path), stamp, f.node.size, Verdict.DATA)
                for f, stamp in current
            ]
            limit = max((file.node.size for file in files), default=0)
            results = read_all(self._root, reads, writer, limit, None, self.copies.latest_at)
            for (file, stamp), (_, node) in zip(current, results, strict=True):
                if node and node.has_content and cursor.stamp(file.path) == stamp:
                    yield file, node

    def keep(self, copies: list[tuple[DataFile, Node]], *, rescued: bool = False) -> None:
        """Put on record content that is stored already."""
        self.copied += len(copies)
        if copies:
            with self._objects.database.transaction():
                self.copies.add(copies, rescued=rescued)
                self.files.set_copied(file for file, _ in copies)
                # A file outside the workspace counts only once a step changes it.
                self.note_private(copy for copy in copies if not os_path.isabs(copy[0].path))

    def note_private(self, copies: Iterable[tuple[DataFile, Node]]) -> None:
        captured = [
            CapturedFile(path, copy, node.ignored, node.ignored and bool(paths.split(path)[0]))
            for (path, node), copy in copies
        ]
        if captured:
            self._privacy.note_captured(captured, lambda _: False)


def _data_size(node: Node | None) -> int:
    return node.size if node and node.kind is Kind.DATA else 0
