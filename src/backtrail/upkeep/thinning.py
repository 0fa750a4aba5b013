"""Drops old versions of ignored files and data that nobody's turn changed, oldest first.

A dev server's log and database make such versions at every step. Data loses its copy. A small
ignored file is in the trees themselves, where its node becomes that of data without a copy.
"""

import os
import time
from collections import Counter, defaultdict
from contextlib import closing
from typing import NamedTuple

from msgspec.structs import replace

from backtrail import paths
from backtrail.store import references, workspaces
from backtrail.store.copies import Copies, DataFile
from backtrail.store.copy_retention import CopyRow
from backtrail.store.database import Database
from backtrail.store.nodes import Kind, Node
from backtrail.store.objects import Objects
from backtrail.store.trees import Trees
from backtrail.store.writer import Writer
from backtrail.text.causes.upkeep import UpkeepCause
from backtrail.upkeep.copy_needs import CopyNeeds
from backtrail.upkeep.mark import Marker
from backtrail.upkeep.retention import drop_entries, drop_snapshots

_PATHS_AT_ONCE = 50
"""Each is looked up in every snapshot."""
_WORTH_BYTES = 64_000
"""A file whose old versions take less, such as `.env`, keeps them."""
_OUTSIDE_ENTRIES_KEPT = 8
"""The latest ones show which files have another writer."""


class _Version(NamedTuple):
    workspace: int
    replaced: float
    path: bytes
    node: Node
    row: CopyRow | None


def thin(database: Database, excess: float) -> tuple[int, int]:
    """Free about `excess` bytes. Returns how many versions went, and how many entries."""
    thinners = {id: _Thinner(database, id) for id in workspaces.all_ids(database)}
    versions = [version for thinner in thinners.values() for version in thinner.old_versions()]
    versions.sort(key=lambda version: version.replaced, reverse=True)
    marker = Marker(database)
    for workspace in {version.workspace for version in versions}:
        marker.mark_present(workspace)
    marker.take_fresh_size()
    costs = [marker.size_of([version.node]) for version in versions]
    going: dict[int, list[_Version]] = defaultdict(list)
    while versions and excess > 0:
        going[versions[-1].workspace].append(versions.pop())
        excess -= costs.pop()
    dropped = sum(thinners[workspace].drop(some) for workspace, some in going.items())
    return dropped, sum(thinners[workspace].drop_flood() for workspace in going)


class _Thinner:
    def __init__(self, database: Database, workspace: int) -> None:
        self._database = database
        self._workspace = workspace
        self._objects = Objects(database)
        self._trees = Trees(self._objects)
        self._head = workspaces.head_of(database, workspace)
        self._needs = CopyNeeds(database, workspace)
        self._queries = self._needs.queries

    def old_versions(self) -> list[_Version]:
        needs, found = self._needs, self._old_versions_in_trees()
        for row in needs.copies():
            need = needs.of(row)
            if row.node and need and need.is_old_version and not row.rescued:
                found.append(_Version(self._workspace, need.replaced, row.path, row.node, row))
        return found

    def _old_versions_in_trees(self) -> list[_Version]:
        versions: dict[tuple[bytes, bytes], _Version] = {}
        needed: set[bytes] = set()
        deleted: dict[bytes, bytes] = {}
        for _, _, kind, at, path, before, after in self._queries.changes_after(0):
            deleted.pop(path, None)
            if kind != "outside":
                needed.update(node.digest for node in (before, after) if node and node.ignored)
            elif before and before.ignored and before.kind is Kind.FILE:
                versions[path, before.digest] = _Version(self._workspace, at, path, before, None)
                if after is None:
                    deleted[path] = before.digest
        needed.update(deleted.values())
        roots = self._queries.whole_roots()
        roots += references.present_roots(self._database, self._workspace)
        find = self._trees.find_intact
        for path in {path for path, _ in versions}:
            needed.update(node.digest for root in roots if (node := find(root, path)))
        found = [version for version in versions.values() if version.node.digest not in needed]
        sizes: Counter[bytes] = Counter()
        for version in found:
            sizes[version.path] += version.node.size
        largest = {path for path, size in sizes.most_common(_PATHS_AT_ONCE) if size > _WORTH_BYTES}
        return [version for version in found if version.path in largest]

    def drop(self, versions: list[_Version]) -> int:
        rows = [version.row for version in versions if version.row]
        dropped = self._needs.drop(rows, UpkeepCause.THINNED(), lambda need: need.is_old_version)
        if in_trees := [version for version in versions if version.row is None]:
            self._drop_from_trees(in_trees)
        return dropped + len(in_trees)

    def _drop_from_trees(self, versions: list[_Version]) -> None:
        # Not the digest itself, which would confirm a guess of a short secret.
        fingerprints = {(v.path, v.node.digest): os.urandom(32) for v in versions}

        def thinned(path: bytes, node: Node | None) -> Node | None:
            if node and node.kind is Kind.FILE and (new := fingerprints.get((path, node.digest))):
                return replace(node, kind=Kind.DATA, digest=new)
            return node

        find = self._trees.find_intact
        roots, thinned_paths = {}, {version.path for version in versions}
        with closing(Writer(self._objects)) as writer:
            for id, root in self._queries.older_snapshots(self._head):
                edits: dict[bytes, dict[bytes, Node | None]] = defaultdict(dict)
                for path in thinned_paths:
                    if (new := thinned(path, old := find(root, path))) is not old:
                        folder, name = paths.split(path)
                        edits[folder][name] = new
                if edits:
                    roots[id] = self._trees.edit(root, edits, writer.put_tree)
            writer.flush()
        changes = [
            c._replace(before=thinned(c.path, c.before), after=thinned(c.path, c.after))
            for c in self._queries.changes_after(0)
            if c.kind == "outside" and c.path in thinned_paths
        ]
        lost = [DataFile(v.path, thinned(v.path, v.node) or v.node) for v in versions]
        with workspaces.locked(self._database, self._workspace), self._database.transaction():
            self._queries.replace_nodes(roots, changes)
            copies = Copies(self._database, self._workspace)
            copies.note_lost((file, UpkeepCause.THINNED()) for file in lost)

    def drop_flood(self) -> int:
        """The outside entries that have nothing left to bring back."""
        copies, is_spent = Copies(self._database, self._workspace), dict[int, bool]()

        def is_thinned(node: Node | None) -> bool:
            return node is None or (
                node.kind is Kind.DATA and copies.why_missing(node) == UpkeepCause.THINNED()
            )

        for change in self._queries.changes_after(0):
            if change.kind == "outside" and is_spent.get(change.entry, True):
                is_spent[change.entry] = is_thinned(change.before) and is_thinned(change.after)
        going = [entry for entry in sorted(is_spent)[:-_OUTSIDE_ENTRIES_KEPT] if is_spent[entry]]
        dropped = drop_entries(self._database, self._workspace, going, judged=time.time())
        drop_snapshots(self._database, self._workspace)
        return dropped
