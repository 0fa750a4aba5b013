"""Checks every object against its hash, and finds the entries that damage reaches."""

import os
from collections import defaultdict
from itertools import groupby, islice
from operator import itemgetter

from backtrail import paths
from backtrail.errors import DamagedObjectError
from backtrail.store import contents, references, retention, workspaces
from backtrail.store.copies import Copies
from backtrail.store.database import Database
from backtrail.store.nodes import Kind, Node, unpack_node
from backtrail.store.objects import Objects, digest_of
from backtrail.store.trees import Trees
from backtrail.text.causes.upkeep import UpkeepCause
from backtrail.upkeep.copy_needs import CopyNeeds
from backtrail.upkeep.mark import Marker
from backtrail.upkeep.model import Affected, Verification
from backtrail.upkeep.open_store import OpenStore

_PATHS_NAMED = 10


def verify(store: OpenStore) -> Verification:
    """Check every object. Damaged ones are stored again by the next snapshot that has them."""
    with store.database.keeping():
        return _verify(store.database)


def _verify(database: Database) -> Verification:
    if faults := database.faults():
        # Writing to a broken database could only make it worse.
        return Verification(False, 0, 0, [], faults)
    objects = Objects(database)
    checked, corrupt = _check_objects(objects)
    # Writers reuse any object that is listed, so a corrupt one must not stay so.
    objects.forget(corrupt)
    marker = Marker(database)
    marker.catch_up()
    lost = marker.live - objects.present(marker.fresh)
    affected = []
    if lost:
        for workspace in workspaces.all_ids(database):
            search = _Search(objects, Copies(database, workspace), lost)
            affected += _affected_in(database, workspace, search)
            _drop_damaged_present(database, workspace, search)
            with workspaces.locked(database, workspace):
                workspaces.invalidate(database, workspace)
    damaged = len(lost.union(digest for digest, _ in corrupt))
    return Verification(not damaged, checked, damaged, affected, [])


def _check_objects(objects: Objects) -> tuple[int, list[tuple[bytes, int]]]:
    """How many there are, and the bad ones with their packs."""
    rows = sorted(objects.members())
    corrupt = []
    for pack, members in groupby(rows, itemgetter(0)):
        try:
            data = memoryview(objects.unpack(pack))
        except DamagedObjectError:
            corrupt += [(digest, pack) for _, digest, _, _ in members]
            continue
        for _, digest, start, size in members:
            if digest_of(data[start : start + size]) != digest:
                corrupt.append((digest, pack))
    return len(rows), corrupt


def _drop_damaged_present(database: Database, workspace: int, search: "_Search") -> None:
    """Data that seemed to have a copy is then held, and copied again."""
    needs = CopyNeeds(database, workspace)
    present = (row for row in needs.copies() if (need := needs.of(row)) and need.present)
    damaged = [row for row in present if row.node and search.is_lost(row.node)]
    needs.drop(damaged, UpkeepCause.COPY_DAMAGED(), lambda need: need.present)


def _affected_in(database: Database, workspace: int, search: "_Search") -> list[Affected]:
    found: dict[int, list[bytes]] = defaultdict(list)
    for entry, path, before, after in references.workspace_changes(database, workspace):
        if any(node and search.is_lost(node) for node in map(unpack_node, (before, after))):
            found[entry].append(path)
    for entry in retention.entry_ids(database, workspace):
        for root in references.entry_roots(database, workspace, entry):
            found[entry] += search.lost_below(root)
    name = os.fsdecode(workspaces.path_of(database, workspace))
    return [
        Affected(name, entry, [os.fsdecode(p) or "." for p in islice(unique, _PATHS_NAMED)])
        for entry, lost in sorted(found.items())
        if (unique := dict.fromkeys(lost))
    ]


class _Search:
    def __init__(self, objects: Objects, copies: Copies, lost: set[bytes]) -> None:
        self._copies = copies
        self._objects = objects
        self._trees = Trees(objects)
        self._lost = lost
        self._below: dict[bytes, list[bytes]] = {}

    def is_lost(self, node: Node) -> bool:
        node = self._copies.resolve(node) or node
        try:
            return node.has_content and not self._lost.isdisjoint(
                contents.chunk_digests(self._objects, node)
            )
        except DamagedObjectError:
            return True

    def lost_below(self, tree: bytes) -> list[bytes]:
        """The first few paths. An empty one is the folder's own listing."""
        if tree not in self._below:
            self._below[tree] = self._look(tree)[:_PATHS_NAMED]
        return self._below[tree]

    def _look(self, tree: bytes) -> list[bytes]:
        try:
            part = self._trees.load(tree)
        except DamagedObjectError:
            return [b""]
        if isinstance(part, list):
            return [path for bucket, _ in part for path in self.lost_below(bucket)]
        found = []
        for name, node in part.items():
            if node.kind is Kind.FOLDER:
                found += [paths.join(name, inner) for inner in self.lost_below(node.digest)]
            elif self.is_lost(node):
                found.append(name)
        return found
