"""Works out how to make a deleted or emptied project again. The files come back by a restore."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import filterfalse, islice

from msgspec import Struct

from backtrail import os_path, paths
from backtrail.capture import databases, rebuildable
from backtrail.errors import DamagedObjectError, NotFoundError, RefusedError
from backtrail.paths import StrPath
from backtrail.platform.folders import FolderCursor
from backtrail.platform.stamps import read_stamp
from backtrail.record.model import PathReason
from backtrail.rewind.git_recovery import git_losses
from backtrail.rewind.rebuilding import how_to_rebuild
from backtrail.store import contents, references, retention, workspaces
from backtrail.store.copies import Copies
from backtrail.store.entries import Snapshot
from backtrail.store.nodes import Kind, Node, is_folder, why_uncovered
from backtrail.store.objects import Objects
from backtrail.store.rewinds import Rewinds
from backtrail.store.trees import Trees
from backtrail.text.causes.capture import CaptureCause
from backtrail.text.causes.store import StoreCause
from backtrail.text.causes.upkeep import UpkeepCause
from backtrail.upkeep.model import WorkspaceInfo
from backtrail.upkeep.open_store import OpenStore
from backtrail.upkeep.workspaces import describe

_LOOK_BACK = 200
"""How many snapshots are searched for the one before the project was emptied."""


class MissingFiles(Struct, frozen=True):
    """The missing files and folders that one snapshot has."""

    snapshot: int
    paths: list[str]


class Recovery(Struct, frozen=True):
    path: str
    workspace: int
    recorded: datetime | None
    """When Backtrail last worked in it. Later changes are not known."""
    files: int
    bytes: int
    lost: list[PathReason]
    kept: list[str]
    """Files that are there now, and stay as they are."""
    remarks: list[str]
    displaced: WorkspaceInfo | None
    """What has been recorded in a new folder at that path, which is set aside."""
    sources: list[MissingFiles]
    repositories: list[str]
    """The `.git` folders that are missing."""
    entries: list[int] = []
    """The restores that brought the files back, once that is done."""
    failed: list[PathReason] = []
    """The store has these, but they could not be written."""

    @property
    def exit_code(self) -> int:
        if self.failed:
            return 1
        return 3 if self.lost else 0


def recoverable(store: OpenStore) -> list[WorkspaceInfo]:
    """The workspaces that are missing or emptied, most recently active first."""
    database = store.database
    ids = [
        id for id in workspaces.known_ids(database) if _Project(store, id).states(is_named=False)
    ]
    ids = [id for id in ids if not workspaces.moved_to(database, id)]
    ids.sort(key=lambda id: retention.last_active(database, id), reverse=True)
    return [describe(store, id) for id in ids]


def recovery(store: OpenStore, path: StrPath) -> Recovery:
    """What recovering the project that `path` is, or was in, would do."""
    database, given = store.database, os.fsencode(os_path.realpath(path))
    root = workspaces.missing_root(database, given) or given
    if not (candidates := workspaces.recorded_at(database, root)):
        raise NotFoundError(UpkeepCause.NO_PROJECT_AT(path=os.fsdecode(root)))
    if os_path.lexists(root) and not os_path.isdir(root):
        raise RefusedError(UpkeepCause.IN_THE_WAY(path=os.fsdecode(root)))
    is_there = os_path.isdir(root)
    for workspace in candidates:
        if moved := workspaces.moved_to(database, workspace):
            raise RefusedError(StoreCause.MOVED(path=os.fsdecode(root), to=os.fsdecode(moved)))
        project = _Project(store, workspace)
        if states := project.states(is_named=True):
            here = next((id for id in candidates if workspaces.is_in_place(database, id)), None)
            displaced = describe(store, here) if here and here != workspace else None
            plan = project.plan(states, displaced if displaced and displaced.entries else None)
            if plan.sources or plan.repositories or project.is_interrupted() or not is_there:
                return plan
    if not is_there:
        raise NotFoundError(UpkeepCause.NO_FILES_KEPT(path=os.fsdecode(root)))
    is_linked = any(workspaces.is_in_place(database, id) for id in candidates)
    cause = UpkeepCause.NOT_EMPTIED if is_linked else UpkeepCause.MADE_ANEW
    raise RefusedError(cause(path=os.fsdecode(root)))


def make_folder(store: OpenStore, workspace: int) -> None:
    """Make the workspace's folder if it is missing, and give it the workspace's history."""
    database = store.database
    root = workspaces.path_of(database, workspace)
    os.makedirs(root, exist_ok=True)
    if (here := workspaces.register(database, root)) != workspace:
        workspaces.hand_over(database, here, workspace)


class _Project:
    def __init__(self, store: OpenStore, workspace: int) -> None:
        self._database = database = store.database
        self._workspace = workspace
        self._root = workspaces.path_of(database, workspace)
        self._objects = Objects(database)
        self._trees = Trees(self._objects)
        self._copies = Copies(database, workspace)

    def states(self, *, is_named: bool) -> list[Snapshot]:
        """Where missing files come from, newest first. Empty unless it was deleted or emptied.

        A project that the user names need only have lost half of what it had.
        """
        found = references.latest_states(self._database, self._workspace, _LOOK_BACK)
        if not found or workspaces.is_set_aside(self._database, self._workspace):
            return []
        head, *earlier = (Snapshot(*row) for row in found)
        is_in_place = workspaces.is_in_place(self._database, self._workspace)
        for most_left in (0, 0.5) if is_named and is_in_place else (0,):
            # The latest snapshot may have been taken after the project was emptied.
            whole = (s for s in earlier if self._is_gone(s.root, head.root, most_left))
            states = [head, *islice(whole, 1)]
            is_replaced = is_named and not is_in_place
            if is_replaced or not os_path.isdir(self._root):
                return states
            if any(self._is_gone(state.root, None, most_left) for state in states):
                return states
        return [head] if is_named and (self._lacks_git() or self.is_interrupted()) else []

    def is_interrupted(self) -> bool:
        """Opening the workspace finishes a restore that was cut short."""
        return Rewinds(self._database, self._workspace).journal() is not None

    def _lacks_git(self) -> bool:
        if os_path.lexists(os_path.join(self._root, b".git")):
            return False
        states = references.latest_states(self._database, self._workspace, _LOOK_BACK)
        with suppress(DamagedObjectError):
            return any(self._trees.find(root, b".git") for _, root in states)
        return False

    def _is_gone(self, root: bytes, later: bytes | None, most_left: float) -> bool:
        """From the tree `later`, or else from the disk. `rm -rf *` leaves the hidden names."""
        try:
            names = {
                n: node for n, node in self._trees.listing(root).items() if self._is_kept(node)
            }
            names = _visible(names) or names
            if later is None:
                left = [name for name in names if os_path.lexists(os_path.join(self._root, name))]
                now = _files_on_disk(self._root)
            else:
                left = [name for name in names if self._trees.find(later, name)]
                now = self._files_in(_visible(self._trees.listing(later)))
            if len(left) > len(names) * most_left:
                return False
            # Files that were moved into a new folder are not gone.
            had = sum(1 for _ in self._files_in(names))
            return had > 0 and sum(1 for _ in islice(now, had)) * 2 <= had
        except DamagedObjectError:
            return False

    def _is_kept(self, node: Node) -> bool:
        return node.captured or (node.kind is Kind.DATA and self._copies.has(node))

    def _files_in(self, names: dict[bytes, Node]) -> Iterator[bytes]:
        for name, top in names.items():
            inside = self._trees.walk(top.digest, name) if is_folder(top) else [(name, top)]
            yield from (
                path for path, node in inside if not is_folder(node) and self._is_kept(node)
            )

    def plan(self, states: list[Snapshot], displaced: WorkspaceInfo | None) -> Recovery:
        nodes: dict[bytes, Node] = {}
        kept: set[bytes] = set()
        sources = []
        with FolderCursor(self._root) as cursor:
            for state in states:
                tops = dict(self._missing(cursor, state.root, nodes, kept))
                nodes |= tops
                for top, node in tops.items():
                    nodes |= self._trees.walk(node.digest, top) if is_folder(node) else ()
                if wanted := [os.fsdecode(top) for top, n in tops.items() if self._is_kept(n)]:
                    sources.append(MissingFiles(state.id, sorted(wanted)))
        lost = {path: why for path, node in nodes.items() if (why := self._why_lost(path, node))}
        rebuilt = (path for path, node in nodes.items() if node.kind is Kind.REBUILDABLE)
        remarks, without_manifest = how_to_rebuild(
            filterfalse(rebuildable.comes_back_by_itself, rebuilt), {*nodes, *kept}.__contains__
        )
        lost |= without_manifest
        repositories = {path for path in nodes if paths.split(path)[1] == b".git"}
        repositories |= {b".git"} if self._lacks_git() else set()
        lost |= git_losses(self._database, self._workspace, repositories)
        files = [
            node
            for path, node in nodes.items()
            if (node.has_content or node.kind is Kind.DATA) and path not in lost
        ]
        active = retention.last_active(self._database, self._workspace)
        return Recovery(
            path=os.fsdecode(self._root),
            workspace=self._workspace,
            recorded=datetime.fromtimestamp(active, UTC) if active else None,
            files=len(files),
            bytes=sum(node.size for node in files),
            lost=[PathReason(os.fsdecode(path), why) for path, why in sorted(lost.items())],
            kept=sorted(map(os.fsdecode, kept)),
            remarks=remarks,
            displaced=displaced,
            sources=sources,
            repositories=sorted(map(os.fsdecode, repositories)),
        )

    def _missing(
        self, cursor: FolderCursor, root: bytes, planned: dict[bytes, Node], kept: set[bytes]
    ) -> Iterator[tuple[bytes, Node]]:
        """The outermost paths of a tree that are neither on disk nor `planned`."""
        pending = [(b"", root)]
        while pending:
            folder, tree = pending.pop()
            for name, node in self._trees.listing(tree).items():
                stamp = cursor.stamp(path := paths.join(folder, name))
                main = databases.main_file(path)
                if not stamp and path not in planned:
                    # An old journal would corrupt the database that is there now.
                    if main == path or not cursor.stamp(main):
                        yield path, node
                elif is_folder(node) and (
                    read_stamp(stamp).is_folder if stamp else is_folder(planned[path])
                ):
                    pending.append((path, node.digest))
                elif stamp and self._is_kept(node):
                    kept.add(path)

    def _why_lost(self, path: bytes, recorded: Node) -> str | None:
        node = self._copies.resolve(recorded) or recorded
        if node.has_content:
            return None if self._is_stored(node) else UpkeepCause.COPY_DAMAGED()
        if node.kind is Kind.DATA:
            return self._copies.why_missing(node) or CaptureCause.NO_COPY()
        if node.kind in (Kind.FOLDER, Kind.REBUILDABLE, Kind.SPECIAL):
            return None
        return None if paths.split(path)[1] == b".git" else why_uncovered(node)

    def _is_stored(self, node: Node) -> bool:
        try:
            digests = contents.chunk_digests(self._objects, node)
        except DamagedObjectError:
            return False
        return self._objects.present(digests).issuperset(digests)


def _visible(names: dict[bytes, Node]) -> dict[bytes, Node]:
    return {name: node for name, node in names.items() if not name.startswith(b".")}


def _files_on_disk(root: bytes) -> Iterator[bytes]:
    pending = [b""]
    with FolderCursor(root) as cursor:
        while pending:
            folder, names = pending.pop(), dict[bytes, bool]()
            with suppress(OSError):
                names = cursor.at(folder).names_by_type()
            for name, is_real_folder in names.items():
                if rebuildable.has_rebuildable_name(name) or (not folder and name[:1] == b"."):
                    continue
                if is_real_folder:
                    pending.append(paths.join(folder, name))
                else:
                    yield name
