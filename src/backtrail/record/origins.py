"""Recognises moves by the identity of the file, and not by its name or content."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from backtrail import os_path, paths
from backtrail.capture.snapshotter import Snapshotter
from backtrail.git.repository import is_pointer
from backtrail.platform.file_clock import CLOCK_TICK
from backtrail.platform.folders import FolderCursor
from backtrail.platform.identity import INHERITS_BIRTH_TIME, birth_time
from backtrail.platform.stamps import FileStatus, read_stamp
from backtrail.store.fingerprints import identity_at, identity_of, is_data, status_of, unread_node
from backtrail.store.nodes import Kind, Node, is_folder, is_unwatched
from backtrail.store.trees import Difference

_SECOND = 10**9
_TICK = int(CLOCK_TICK * _SECOND)


@dataclass
class Origins:
    moved: dict[bytes, bytes] = field(default_factory=dict)
    """For each path that a file was moved to, where it was before."""
    unknown: set[bytes] = field(default_factory=set)
    """Paths with a file that is older than the steps, and was in no place that we looked at."""
    implied: list[Difference] = field(default_factory=list)
    """What a moved folder took out of an uncovered place, or into one."""


def find_origins(
    snapshotter: Snapshotter, differences: Sequence[Difference], since: float
) -> Origins:
    """Of the snapshot that was just taken. The steps began at `since`."""
    finder = _Finder(snapshotter.root, differences, snapshotter.former, int(since * _SECOND))
    with snapshotter.cursor() as cursor:
        for difference in differences:
            if difference.after and (stamp := cursor.stamp(difference.path)):
                finder.consider(difference, read_stamp(stamp))
    return finder.origins


def was_born_before(full: bytes, moment: float) -> bool:
    return _is_before(birth_time(full), int(moment * _SECOND))


def _is_before(born: int, moment: int) -> bool:
    # A whole-second time means a coarse clock, which FAT ticks every two seconds.
    return 0 < born < moment - (_TICK if born % _SECOND else 2 * _SECOND)


class _Finder:
    def __init__(
        self,
        root: bytes,
        differences: Sequence[Difference],
        former: Mapping[bytes, bytes],
        since: int,
    ) -> None:
        self.origins = Origins()
        self._root = root
        self._since = since
        self._before = {d.path: d.before for d in differences if d.before}
        self._statuses = {
            path: status
            for path, node in self._before.items()
            if (status := _former_status(node, former.get(path)))
        }
        self._by_inode = {status.inode: path for path, status in self._statuses.items()}
        self._by_time = {
            (status.size, status.modified): path
            for path, status in self._statuses.items()
            if status.size and not self._before[path].captured
        }
        self._digests = {node.digest for node in self._before.values() if node.has_content}
        self._opened: dict[bytes, tuple[bytes, Kind]] = {}
        """Folders that were uncovered until they were moved, with their old paths and kinds."""
        self._from_git: set[bytes] = set()
        """What a `.git` was renamed to counts as new, since git's own plan makes that again."""

    def consider(self, difference: Difference, status: FileStatus) -> None:
        path, before, after = difference
        assert after
        parent, name = paths.split(path)
        was = self._statuses.get(path)
        if was and was.inode == status.inode:
            return
        if parent in self._from_git:
            self._from_git.add(path)
        elif parent in self._opened:
            folder, kind = self._opened[parent]
            self._imply(paths.join(folder, name), kind, path, after, status)
        elif (origin := self._origin_of(path, status)) is not None:
            old = self._before[origin]
            if is_folder(old) and is_unwatched(after):
                self._follow_files(origin, path, after.kind)
            elif not is_folder(after):
                self.origins.moved[path] = origin
            # A pointer in its place may lead to the moved repository, which is then in use.
            elif paths.split(origin)[1] == b".git" and not is_pointer(
                os_path.join(self._root, origin)
            ):
                self._from_git.add(path)
            elif is_unwatched(old):
                self._opened[path] = origin, old.kind
                self.origins.implied.append(Difference(origin, after, None))
        elif (
            # With a second name, or with content that has just left another path, it is no loss.
            not (status.is_folder or status.links > 1 or after.digest in self._digests)
            and (before is None or was)
            and self._is_older(path, status, is_successor=was is not None)
        ):
            self.origins.unknown.add(path)

    def _follow_files(self, origin: bytes, path: bytes, kind: Kind) -> None:
        """The files in a folder that was moved to where no snapshot looks."""
        with FolderCursor(self._root) as cursor:
            for old, node in self._before.items():
                is_file = is_data(node) or (node.has_content and kind is Kind.REBUILDABLE)
                if is_file and old in self._statuses and old.startswith(origin + b"/"):
                    status = read_stamp(cursor.stamp(new := path + old[len(origin) :]))
                    if identity_at(status) == identity_at(self._statuses[old]):
                        self.origins.moved[new] = old
                        self.origins.implied.append(
                            Difference(new, None, unread_node(kind, status))
                        )

    def _origin_of(self, path: bytes, status: FileStatus) -> bytes | None:
        if (origin := self._by_inode.get(status.inode)) is not None:
            was = self._statuses[origin]
            # File systems hand a deleted file's inode to the next new one.
            born = birth_time(os_path.join(self._root, path))
            if born and was.changed:
                if born <= was.changed:
                    return origin
            elif born or status.is_folder:
                return origin if born and self._is_older(path, status) else None
            elif (was.size, was.modified) == (status.size, status.modified):
                return origin
        # A move between file systems makes a new file, and keeps only these.
        origin = self._by_time.get((status.size, status.modified))
        return None if origin == path else origin

    def _is_older(self, path: bytes, status: FileStatus, is_successor: bool = False) -> bool:
        born = birth_time(os_path.join(self._root, path)) or status.modified
        if is_successor and INHERITS_BIRTH_TIME:
            born = max(born, status.modified)
        return _is_before(born, self._since)

    def _imply(
        self, origin: bytes, kind: Kind, path: bytes, node: Node, status: FileStatus
    ) -> None:
        if not self._is_older(path, status) and (status.is_file or birth_time(self._root)):
            return
        if is_folder(node):
            self._opened[path] = origin, kind
        else:
            self.origins.moved[path] = origin
            if status.changed >= self._since - _TICK:
                # It was changed as well as moved, and its old content was never read.
                node = unread_node(kind, FileStatus(status.type, status.mode, status.inode))
        self.origins.implied.append(Difference(origin, node, None))


def _former_status(node: Node, stamp: bytes | None) -> FileStatus | None:
    if identity_of(node):
        inode, modified, changed = status_of(node)
        return FileStatus(
            read_stamp(stamp or b"").type, node.mode, inode, node.size, modified, changed
        )
    return read_stamp(stamp) if stamp else None
