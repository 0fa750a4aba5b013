"""Makes a plan's changes on disk, so that each file is wholly old or wholly new at every moment.

New content is first written beside its place and synced. Then, file by file, the old content is
read again, compared with the plan and with the store's copy, and renamed over.
"""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, nullcontext, suppress
from functools import cache, partial
from typing import NamedTuple

from backtrail import os_path, paths
from backtrail.capture.coverage import TEMPORARY_PREFIX
from backtrail.capture.reader import read_node
from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import DamagedObjectError
from backtrail.platform import failures
from backtrail.platform.folders import FolderHandle, open_folder, split_keeping_root
from backtrail.platform.names import check_name, folded
from backtrail.platform.stamps import read_stamp
from backtrail.platform.syncing import Releaser, Syncer
from backtrail.rewind import in_place
from backtrail.rewind.batches import Batch, in_batches
from backtrail.rewind.mover import Move, Mover
from backtrail.store import contents
from backtrail.store.nodes import Kind, Node, is_folder, same
from backtrail.store.objects import digest_of
from backtrail.text.causes.apply import ApplyCause

MISSING = ApplyCause.MISSING()
CHANGED = ApplyCause.CHANGED()
COLLIDES = ApplyCause.COLLIDES()
_MOST_SYNCED_SINGLY = 300


class Action(NamedTuple):
    path: bytes
    current: Node | None
    target: Node | None
    staging: bytes
    """The nearest folder above it that already exists."""
    in_place: bool = False
    """Write into the file instead of replacing it, so that its other names and writers see it."""
    linked_to: bytes | None = None
    """The absolute path of a file with the target's content, to make a hard link to."""


class Problem(NamedTuple):
    reason: str
    failed: bool = False
    """The disk refused, as opposed to Backtrail holding back."""


class _HeldBack(Exception):
    pass


class Applier:
    def __init__(
        self,
        workspace: OpenWorkspace,
        actions: Iterable[Action],
        token: str,
        moves: Iterable[Move] = (),
    ) -> None:
        self._workspace = workspace
        self._actions = sorted(actions)
        prefix = TEMPORARY_PREFIX + token.encode()
        self._temporary = {a.path: b"%s-%d" % (prefix, n) for n, a in enumerate(self._actions)}
        self._parents = {split_keeping_root(action.path)[0]: action for action in self._actions}
        self._moves = list(moves)
        self._arriving = {move.destination: move.inode for move in self._moves}
        vanishing = {action.path for action in self._actions if _needs_removal(action)}
        self._vacated = set(map(folded, vanishing))
        self._mover = Mover(self._moves, self._open, prefix, vanishing)
        self._problems: dict[bytes, Problem] = {}
        self._staged: dict[bytes, Action] = {}
        self._as_staged: dict[bytes, tuple[bytes, bytes | None]] = {}
        """Each new file's stamp and attributes."""
        self._written: dict[bytes, tuple[bytes, Node]] = {}
        self._refusals: dict[bytes, OSError] = {}
        """Of owners and attributes. The content goes back all the same."""
        self._first_names: dict[Node, bytes] = {}
        self._resuming = False
        self._checked = {b""}
        """Folders whose names are safe to write through."""
        wholesale = len(self._actions) > _MOST_SYNCED_SINGLY and workspace.snapshotter.is_local
        self._syncer: Syncer[Action] = Syncer(wholesale)
        self._releaser = Releaser(workspace.snapshotter.is_local)

    def resume(self) -> dict[bytes, Problem]:
        """Finish what a crash interrupted, at whichever point."""
        self._staged = {action.path: action for action in self._actions}
        self._discard_staged()
        self._resuming = True
        names = cache(self._names_in)
        self._actions = [action for action in self._actions if not self._is_done(action, names)]
        return self.run()

    def run(self) -> dict[bytes, Problem]:
        """The actions that were not carried out, and why."""
        actions = self._actions
        folders = [action for action in actions if is_folder(action.current)]
        try:
            self._each(self._open_up, folders)
            self._each_file(self._stage, [a for a in actions if a.target and a.target.has_content])
            self._wait_for_syncs()
            self._keep_content_that_has_nowhere_to_go()
            removals = list(filter(_needs_removal, reversed(actions)))
            new_folders = [action for action in actions if is_folder(action.target)]
            files = [a for a in actions if a.target and not is_folder(a.target)]
            self._each_file(self._remove, [a for a in removals if not is_folder(a.current)])
            if self._moves and not any(problem.failed for problem in self._problems.values()):
                self._make_folders_early(new_folders)
                self._mover.begin()
            self._each(self._remove, [a for a in removals if is_folder(a.current)])
            self._each(self._place, new_folders)
            self._finish_moves()
            self._each_file(self._place, [a for a in files if not _takes_vacant_name(a)])
            # In order, since two new names may be one where case is ignored.
            self._each(self._place, list(filter(_takes_vacant_name, files)))
        finally:
            self._discard_staged()
            self._releaser.release()
        self._set_folder_modes()
        self._sync_folders()
        for path, error in self._refusals.items():
            reason = ApplyCause.ATTRIBUTES_REFUSED(error=error.strerror)
            self._problems.setdefault(path, Problem(reason, failed=True))
            self._written.pop(path, None)
        self._workspace.snapshotter.note_written(self._written)
        return self._problems

    def _keep_content_that_has_nowhere_to_go(self) -> None:
        """Of a file that was renamed, one name must be left."""
        stuck = {
            a.target.digest: self._problems[a.path]
            for a in (self._actions if self._problems else ())
            if a.path in self._problems and a.target and a.target.has_content and a.target.size
        }
        for action in self._actions if stuck else ():
            if action.current and action.current.digest in stuck and action.target is None:
                self._problems.setdefault(action.path, stuck[action.current.digest])

    def _make_folders_early(self, new_folders: list[Action]) -> None:
        """So that most files can be moved straight to their place."""
        with closing(Batch(self._workspace)) as batch:
            for action in new_folders:
                with suppress(OSError, _HeldBack):
                    self._place(action, batch)

    def _finish_moves(self) -> None:
        for move, error in self._mover.finish().items():
            for path in (move.source, move.destination):
                self._note_failure(Action(path, None, None, b""), error)
        for path in (end for move in self._moves for end in (move.source, move.destination)):
            self._parents.setdefault(split_keeping_root(path)[0], Action(path, None, None, b""))

    def _safe(self, folder: bytes) -> bytes:
        # Outside the workspace, a repository that a turn deleted comes back whole.
        if folder not in self._checked and not os_path.isabs(folder):
            for name in folder.split(b"/"):
                check_name(name)
            self._checked.add(folder)
        return folder

    def _open(self, path: bytes) -> FolderHandle:
        return open_folder(self._workspace.root, self._safe(path))

    def _each_file(self, do: Callable[[Action, Batch], None], actions: list[Action]) -> None:
        """The names of one file go in order, and all the rest in batches."""
        self._each(do, list(filter(_shares_inode, actions)))
        # Once old files are freed elsewhere, threads that replace them only contend for the GIL.
        spread = do == self._stage or not self._releaser.is_enabled
        in_batches(partial(self._each, do), [a for a in actions if not _shares_inode(a)], spread)

    def _each(self, do: Callable[[Action, Batch], None], actions: Sequence[Action]) -> None:
        if not actions:
            return
        nodes = (node for action in actions for node in (action.current, action.target))
        with closing(Batch(self._workspace, nodes)) as batch:
            for action in actions:
                if action.path in self._problems:
                    continue
                try:
                    do(action, batch)
                except _HeldBack as held:
                    self._problems[action.path] = Problem(held.args[0])
                except DamagedObjectError:
                    self._problems[action.path] = Problem(MISSING)
                except OSError as error:
                    self._note_failure(action, error)

    def _note_failure(self, action: Action, error: OSError) -> None:
        if failures.is_gone(error) or failures.is_in_the_way(error):
            self._problems[action.path] = Problem(CHANGED)
            return
        problem = Problem(error.strerror or str(error), failed=True)
        self._problems[action.path] = problem
        if failures.is_disk_full(error) and action.path in self._staged:
            # Better no change than an arbitrary half of one.
            self._problems = {other.path: problem for other in self._actions} | self._problems

    def _open_up(self, action: Action, _batch: Batch) -> None:
        """A folder whose mode is changing anyway must not block what happens inside it."""
        assert action.current
        if action.current.mode & 0o700 != 0o700:
            with self._open(action.path) as folder:
                folder.set_mode(action.current.mode | 0o700)

    def _stage(self, action: Action, batch: Batch) -> None:
        target, name = action.target, self._temporary[action.path]
        assert target
        pieces = contents.pieces(batch.objects, target)
        if action.in_place:
            # Damage must show before the first byte is written.
            deque(pieces, maxlen=0)
            return
        self._staged[action.path] = action
        packed, current, refusal = _attributes_for(action), action.current, None
        folder = batch.cursor.at(self._safe(action.staging))
        like = split_keeping_root(action.path)[1] if current and current.has_content else None
        if target.kind is Kind.LINK:
            folder.create_link(name, b"".join(pieces))
            refusal = None if packed is None else folder.set_link_attributes(name, packed)
        elif target.links and self._stage_hard_link(action, target, folder):
            return
        else:
            if packed is None:
                file = folder.create_file(name, pieces, target.mode, like)
            else:
                file, refusal = folder.create_exact_file(name, pieces, target.mode, packed, like)
            try:
                self._as_staged[action.path] = file.inspect()
            finally:
                self._syncer.add(file, action)
        if target.links:
            self._first_names[target] = paths.join(action.staging, name)
        if refusal:
            self._refusals[action.path] = refusal

    def _stage_hard_link(self, action: Action, target: Node, folder: FolderHandle) -> bool:
        """False if there is nothing to link to, or the disk refuses. A copy is then made."""
        other, name = (
            action.linked_to or self._first_names.get(target),
            self._temporary[action.path],
        )
        if other is None:
            return False
        other_parent, other_name = split_keeping_root(other)
        with suppress(OSError), self._open(other_parent) as elsewhere:
            elsewhere.hard_link(other_name, folder, name)
            if same(read_node(name, folder, digest_of, target.size), target):
                return True
            folder.remove(name)
        return False

    def _write_in_place(self, folder: FolderHandle, action: Action, batch: Batch) -> None:
        name, current, target = split_keeping_root(action.path)[1], action.current, action.target
        assert current and target
        objects, keep = batch.objects, partial(batch.keep, current)
        found = read_node(name, folder, keep, max(current.size, target.size))
        # Another of its names may have come first.
        if same(found, target):
            return
        if not same(found, current):
            with folder.open_file(name) as file:
                if not (
                    self._resuming and in_place.is_half_written(file, objects, current, target)
                ):
                    raise _HeldBack(CHANGED)
        is_rewritten = found is None or found.digest != target.digest
        with (folder.open_for_writing if is_rewritten else folder.open_file)(name) as file:
            if is_rewritten:
                in_place.overwrite(file, objects, current, target)
            if refusal := file.set_attributes(target.mode, _attributes_for(action)):
                self._refusals[action.path] = refusal
            file.sync()

    def _wait_for_syncs(self) -> None:
        for action, error in self._syncer.wait():
            if action.path in self._staged:
                self._note_failure(action, error)

    def _remove(self, action: Action, batch: Batch) -> None:
        parent, name = _checked_split(action.path)
        folder = batch.cursor.at(self._safe(parent))
        if not (stamp := folder.stamp(name)):
            return
        # A run that was interrupted may have moved the right file here already.
        if self._arriving.get(action.path) == read_stamp(stamp).inode:
            return
        if is_folder(action.current):
            folder.remove_folder(name)
        # A run that was interrupted may have made the new folder already.
        elif not (is_folder(action.target) and read_stamp(stamp).is_folder):
            self._check(folder, name, action.current, batch)
            folder.remove(name)

    def _place(self, action: Action, batch: Batch) -> None:
        parent, name = _checked_split(action.path)
        if parent in self._problems and self._problems[parent] == Problem(COLLIDES):
            raise _HeldBack(COLLIDES)
        folder = batch.cursor.at(self._safe(parent))
        if is_folder(action.target):
            self._make_folder(folder, name)
            return
        if action.in_place:
            self._write_in_place(folder, action, batch)
            return
        is_beside = action.staging == parent
        with nullcontext(folder) if is_beside else self._open(action.staging) as staging:
            if _takes_vacant_name(action):
                self._check_vacant(folder, action.path)
            else:
                self._check(folder, name, action.current, batch)
            staging.replace(self._temporary[action.path], folder, name)
            # Renaming one name of a file onto another leaves both.
            if action.linked_to and staging.stamp(self._temporary[action.path]):
                return
        del self._staged[action.path]
        if action.path in self._as_staged:
            with suppress(OSError):
                self._note_written(action, folder.stamp(name))

    def _note_written(self, action: Action, stamp: bytes) -> None:
        """Spare the next snapshot reading a file, if any later write must change this stamp.

        That holds once the clock has ticked between writing and renaming it.
        """
        staged, attributes = self._as_staged.pop(action.path)
        was, now = read_stamp(staged), read_stamp(stamp)
        was.changed = now.changed
        if action.target and now == was and now.modified < now.changed and now.links == 1:
            node = Node(Kind.FILE, now.mode, now.size, action.target.digest, False, attributes)
            self._written[action.path] = stamp, node

    def _make_folder(self, parent: FolderHandle, name: bytes) -> None:
        try:
            parent.create_folder(name)
        except FileExistsError:
            if name not in parent.names():
                raise _HeldBack(COLLIDES) from None
            if not _is_real_folder(parent, name):
                raise

    def _check_vacant(self, folder: FolderHandle, path: bytes) -> None:
        name = split_keeping_root(path)[1]
        if not folder.stamp(name):
            return
        listed = folder.names()
        if name in listed:
            raise _HeldBack(CHANGED)
        # FUSE and network mounts go on answering for another spelling of what was just removed.
        if folded(path) not in self._vacated or folded(name) in map(folded, listed):
            raise _HeldBack(COLLIDES)

    def _check(
        self, folder: FolderHandle, name: bytes, expected: Node | None, batch: Batch
    ) -> None:
        """Hold back unless `name` is as planned, and the store has every byte of it.

        A write in the microseconds between this and the rename would still be lost: no system
        call replaces a file only if it is unchanged.
        """
        self._releaser.hold(folder, name)
        stamp = folder.stamp(name)
        assert expected
        found = read_node(name, folder, partial(batch.keep, expected), expected.size, stamp)
        if not same(found, expected) or folder.stamp(name) != stamp:
            raise _HeldBack(CHANGED)

    def _names_in(self, path: bytes) -> set[bytes]:
        with self._open(path) as folder:
            return set(folder.names())

    def _is_done(self, action: Action, names: Callable[[bytes], set[bytes]]) -> bool:
        parent, name = split_keeping_root(action.path)
        try:
            # Where case is ignored, another spelling would pass for this one.
            for above, part in map(
                split_keeping_root, (action.path, *paths.ancestors(action.path))
            ):
                if part not in names(above):
                    return action.target is None
            with self._open(parent) as folder:
                limit = action.target.size if action.target else 0
                return same(read_node(name, folder, digest_of, limit), action.target)
        except OSError as error:
            return action.target is None and failures.is_gone(error)

    def _discard_staged(self) -> None:
        for path, action in self._staged.items():
            with suppress(OSError), self._open(action.staging) as folder:
                folder.remove(self._temporary[path])
        self._staged.clear()

    def _set_folder_modes(self) -> None:
        for action in reversed(self._actions):
            node = action.current if action.path in self._problems else action.target
            if node and is_folder(node):
                try:
                    with self._open(action.path) as folder:
                        if refusal := folder.set_attributes(node.mode, node.attributes):
                            self._refusals[action.path] = refusal
                        else:
                            folder.set_mode(node.mode)
                except OSError as error:
                    if action.path not in self._problems:
                        self._note_failure(action, error)

    def _sync_folders(self) -> None:
        for parent, action in self._parents.items():
            with suppress(OSError):
                self._syncer.add(self._open(parent), action)
        self._wait_for_syncs()


def _attributes_for(action: Action) -> bytes | None:
    """A target whose attributes are unknown keeps those of the file that it replaces."""
    current, target = action.current, action.target
    assert target
    if target.attributes is None and current and current.kind is target.kind:
        return current.attributes
    return target.attributes


def _checked_split(path: bytes) -> tuple[bytes, bytes]:
    parent, name = split_keeping_root(path)
    return parent, name if os_path.anchor(path) else check_name(name)


def _is_real_folder(parent: FolderHandle, name: bytes) -> bool:
    return read_stamp(parent.stamp(name)).is_folder


def _needs_removal(action: Action) -> bool:
    """A rename replaces a file or link, but cannot turn one into a folder or back."""
    current, target = action.current, action.target
    return current is not None and (target is None or is_folder(current) != is_folder(target))


def _takes_vacant_name(action: Action) -> bool:
    """Of an action whose target is no folder."""
    return action.current is None or is_folder(action.current)


def _shares_inode(action: Action) -> bool:
    current, target = action.current, action.target
    return action.in_place or bool((current and current.links) or (target and target.links))
