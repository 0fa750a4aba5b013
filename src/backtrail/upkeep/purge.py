"""Takes a file's content out of all history. Where it was, old snapshots say "not captured"."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from backtrail import paths
from backtrail.errors import DamagedObjectError, NotFoundError, RefusedError, UsageError
from backtrail.memory import upkeep as memory
from backtrail.privacy.private_paths import TELLTALE_BYTES, Privacy
from backtrail.store import contents, workspaces
from backtrail.store.changes import Standing
from backtrail.store.database import Database
from backtrail.store.entries import Entries, Snapshots
from backtrail.store.nodes import Kind, Node, pack_node, unpack_node
from backtrail.store.objects import Objects, digest_of
from backtrail.store.steps import Steps
from backtrail.store.trees import Fork, Leaf, Trees
from backtrail.store.writer import Writer
from backtrail.upkeep.collection import clear_scratch
from backtrail.upkeep.model import Copy, Purge
from backtrail.upkeep.open_store import OpenStore
from backtrail.upkeep.sweep import sweep
from backtrail.upkeep.workspaces import Which, find

_NOT_CAPTURED = Node(Kind.EXCLUDED)
_QUOTABLE_BYTES = 32 << 20
"""How much of the purged text is looked for in prompts, commands and notes."""

Rule = Callable[[bytes, Node], Node]
"""Takes a path and what was captured there, and returns what is to stand there."""


class _Plan(NamedTuple):
    """What a purge does in one workspace."""

    tops: set[bytes]
    """Paths that lose every version, and are never captured again."""
    digests: set[bytes]
    """Contents that go under any name."""
    copies: set[bytes]
    remaining: set[bytes]


def purge_path(
    store: OpenStore,
    which: Which,
    path: str | os.PathLike[str],
    *,
    copies: bool = False,
    dry_run: bool = False,
) -> Purge:
    """Remove every version of a file or folder from the store, and never capture it again.

    `path` is absolute, or relative to the workspace. Its content also goes from the names it
    had earlier. With `copies`, so does every file with the same content, in any workspace.
    """
    database, workspace = store.database, find(store, which)
    with database.keeping():
        return purge(database, workspace, _locate(database, workspace, path), copies, dry_run)


def unpurge_path(store: OpenStore, which: Which, path: str | os.PathLike[str]) -> None:
    """Capture a purged path again from now on."""
    database, workspace = store.database, find(store, which)
    unpurge(database, workspace, _locate(database, workspace, path))


def _locate(database: Database, workspace: int, path: str | os.PathLike[str]) -> bytes:
    root = workspaces.path_of(database, workspace)
    if "\0" in os.fspath(path):
        raise UsageError("A path cannot contain a null character.")
    full = os.path.normpath(os.path.join(root, os.fsencode(path)))
    if (located := paths.relative(root, full)) is None and full.startswith(root + b"/"):
        # A folder of then is a link to elsewhere by now.
        located = full[len(root) + 1 :]
    if located is None:
        raise UsageError(f"{os.fspath(path)} is outside the workspace {os.fsdecode(root)}.")
    return located


def purge(database: Database, workspace: int, path: bytes, copies: bool, dry_run: bool) -> Purge:
    if not path:
        hint = "`backtrail workspace remove` deletes a whole workspace's data."
        raise UsageError("Name a file or folder inside the workspace.", hint)
    name = os.fsdecode(path)
    history = _History(database, workspace)
    versions = history.versions_within(path)
    exists = os.path.lexists(os.path.join(workspaces.path_of(database, workspace), path))
    if not (versions or exists or path in _purged_paths(database, workspace)):
        raise NotFoundError(f"{name} is neither in the workspace nor in its history.")
    telltales = {node.digest for node in versions if node.size >= TELLTALE_BYTES}
    going: list[Copy] = []
    remaining: list[Copy] = []
    plans = []
    for id in database.column("SELECT id FROM workspaces") if telltales else [workspace]:
        other = history if id == workspace else _History(database, id)
        plan = other.plan(telltales, path if id == workspace else None, copies)
        root = os.fsdecode(workspaces.path_of(database, id))
        going += [Copy(root, os.fsdecode(held)) for held in plan.copies]
        remaining += [Copy(root, os.fsdecode(held)) for held in plan.remaining]
        if plan.tops or plan.copies:
            plans.append((other, plan))
    if not dry_run:
        texts = list(history.texts_of(versions))
        for other, plan in plans:
            other.strip(plan, texts)
        with database.excluding_users():
            clear_scratch(database, older_than=time.time() + 1)
        sweep(database, thorough=True)
    return Purge(name, len(versions), sorted(going), sorted(remaining))


def unpurge(database: Database, workspace: int, path: bytes) -> None:
    if path not in _purged_paths(database, workspace):
        raise NotFoundError(f"{os.fsdecode(path) or '.'} has not been purged.")
    with workspaces.locked(database, workspace), database.transaction(durable=True):
        query = "DELETE FROM purged_paths WHERE workspace = ? AND path = ?"
        database.execute(query, workspace, path)
        workspaces.invalidate(database, workspace)


def _purged_paths(database: Database, workspace: int) -> list[bytes]:
    return database.column("SELECT path FROM purged_paths WHERE workspace = ?", workspace)


def _holders(
    files: dict[bytes, set[Node]], digests: set[bytes], aside: set[bytes]
) -> dict[bytes, set[bytes]]:
    """Which of `digests` each path outside `aside` has."""
    return {
        path: held
        for path, nodes in files.items()
        if (held := {node.digest for node in nodes} & digests) and not paths.is_within(path, aside)
    }


class _History:
    """All that one workspace has stored."""

    def __init__(self, database: Database, workspace: int) -> None:
        self._database = database
        self._workspace = workspace
        self._objects = Objects(database)
        self._trees = Trees(self._objects)

    def _snapshots(self) -> list[tuple[int, bytes]]:
        query = "SELECT id, root FROM snapshots WHERE workspace = ?"
        return self._database.rows(query, self._workspace)

    def _cached_roots(self) -> list[bytes]:
        return self._database.column("SELECT root FROM caches WHERE workspace = ?", self._workspace)

    def _changes(self) -> Iterator[tuple[int, bytes, Node | None, Node | None]]:
        query = "SELECT id, path, before, after FROM changes WHERE workspace = ?"
        for id, path, before, after in self._database.rows(query, self._workspace):
            yield id, path, unpack_node(before), unpack_node(after)

    def _files(self, roots: Collection[bytes], in_changes: bool) -> dict[bytes, set[Node]]:
        found: dict[bytes, set[Node]] = defaultdict(set)

        def note(path: bytes, node: Node) -> Node:
            if node.has_content:
                found[path].add(Node(Kind.FILE, 0, node.size, node.digest))
            return node

        rewriter = _Rewriter(self._trees, note, digest_of)
        for root in roots:
            rewriter.rewrite(root)
        for _, path, *nodes in self._changes() if in_changes else ():
            for node in filter(None, nodes):
                note(path, node)
        return found

    @cached_property
    def _all_files(self) -> dict[bytes, set[Node]]:
        roots = [*self._cached_roots(), *(root for _, root in self._snapshots())]
        return self._files(roots, in_changes=True)

    def versions_within(self, top: bytes) -> set[Node]:
        files = self._all_files.items()
        return {node for path, nodes in files if paths.is_within(path, {top}) for node in nodes}

    def plan(self, digests: set[bytes], named: bytes | None, copies: bool) -> _Plan:
        """`named` is the path to purge, if it is in this workspace."""
        tops = {named} if named else set()
        holders = _holders(self._all_files, digests, tops)
        if not holders or not (named or copies):
            return _Plan(tops, set(), set(), set(holders))
        latest = self._database.column(
            "SELECT coalesce((SELECT root FROM snapshots WHERE id = head),"
            " (SELECT root FROM caches WHERE workspace = ?1), x'') FROM workspaces WHERE id = ?1",
            self._workspace,
        )
        # A file that holds the content now would only be captured again. A private one is a copy
        # of a secret; any other may be the template that the purged file began as.
        current = _holders(self._files(latest, in_changes=False), digests, tops)
        private = Privacy(self._database, self._workspace)
        tops |= {path for path in current if copies or path in private}
        staying = {digest for path, held in current.items() if path not in tops for digest in held}
        return _Plan(
            tops,
            digests - staying,
            {path for path, held in holders.items() if path in tops or held - staying},
            {path for path, held in holders.items() if path not in tops and held & staying},
        )

    def texts_of(self, versions: Collection[Node]) -> Iterator[bytes]:
        room = _QUOTABLE_BYTES
        for node in sorted(versions, key=lambda node: node.size):
            if (room := room - node.size) < 0:
                return
            with suppress(DamagedObjectError):
                if not contents.is_binary(data := contents.read(self._objects, node)):
                    yield data

    def strip(self, plan: _Plan, texts: list[bytes]) -> None:
        database, workspace, tops = self._database, self._workspace, plan.tops

        def rule(path: bytes, node: Node) -> Node:
            is_copy = node.has_content and node.digest in plan.digests
            return _NOT_CAPTURED if is_copy or paths.is_within(path, tops) else node

        with workspaces.locked(database, workspace):
            if database.value("SELECT 1 FROM journals WHERE workspace = ?", workspace):
                root = os.fsdecode(workspaces.path_of(database, workspace))
                raise RefusedError(
                    f"An interrupted rewind in {root} may still need this content.",
                    "Run `backtrail status` there to finish it, then purge again.",
                )
            with database.transaction(durable=True):
                query = "INSERT OR IGNORE INTO purged_paths VALUES (?, ?)"
                database.execute_many(query, ((workspace, top) for top in tops))
            # A first snapshot runs without the workspace's lock, and under the old rules.
            with database.excluding_users():
                # The stat cache would never look again at an unchanged file that lost its content.
                (workspaces.invalidate if plan.copies else workspaces.reload)(database, workspace)
            # Quotes go first: should this be interrupted, a second purge still finds the content.
            self._mask_timeline(memory.masker(texts))
            for path in tops or [min(plan.copies)]:
                memory.purge_path(database, workspace, path, texts)
            self._rewrite(rule)

    def _rewrite(self, rule: Rule) -> None:
        database, writer = self._database, Writer(self._objects)
        rewriter = _Rewriter(self._trees, rule, writer.put)
        roots = [(rewriter.rewrite(root), id) for id, root in self._snapshots()]
        cached = [(rewriter.rewrite(root), self._workspace, root) for root in self._cached_roots()]
        writer.flush()
        changes = []
        for id, path, *old in self._changes():
            new = [rule(path, node) if node and node.captured else node for node in old]
            if new != old:
                changes.append((*map(pack_node, new), Standing.UNCOVERED, id))
        with database.transaction(durable=True):
            database.execute_many("UPDATE snapshots SET root = ? WHERE id = ?", roots)
            query = "UPDATE caches SET root = ? WHERE workspace = ? AND root = ?"
            database.execute_many(query, cached)
            query = "UPDATE changes SET before = ?, after = ?, standing = ? WHERE id = ?"
            database.execute_many(query, changes)
            # Engines remember the latest snapshot's root for as long as its id stays the same.
            query = "SELECT root FROM workspaces w JOIN snapshots s ON s.id = head WHERE w.id = ?"
            if (root := database.value(query, self._workspace)) is not None:
                head = Snapshots(database, self._workspace).add(root)
                query = "UPDATE workspaces SET head = ? WHERE id = ?"
                database.execute(query, head, self._workspace)

    def _mask_timeline(self, mask: Callable[[str], str]) -> None:
        """The command that wrote a file often spells out its content."""
        database = self._database
        entries, steps = Entries(database, self._workspace), Steps(database, self._workspace)
        texts = [(entry, mask(entry.text)) for entry in entries.all()]
        commands = [(step, mask(step.command)) for step in steps.all()]
        query = "SELECT session, name, value FROM session_facts WHERE workspace = ?"
        facts = [
            (self._workspace, session, name)
            for session, name, value in database.rows(query, self._workspace)
            if mask(value.decode()) != value.decode()
        ]
        with database.transaction():
            for entry, text in texts:
                if text != entry.text:
                    entries.set_text(entry.id, text)
            for step, command in commands:
                if command != step.command:
                    steps.save(replace(step, command=command))
            query = "DELETE FROM session_facts WHERE workspace = ? AND session = ? AND name = ?"
            database.execute_many(query, facts)


class _Rewriter:
    """Applies a rule to whole trees, visiting what they share once. Names never change."""

    def __init__(self, trees: Trees, rule: Rule, put: contents.Put) -> None:
        self._trees = trees
        self._rule = rule
        self._put = put
        self._done: dict[tuple[bytes, bytes], bytes] = {}

    def rewrite(self, tree: bytes, folder: bytes = b"") -> bytes:
        if (tree, folder) not in self._done:
            self._done[tree, folder] = self._rewrite_part(tree, folder)
        return self._done[tree, folder]

    def _rewrite_part(self, tree: bytes, folder: bytes) -> bytes:
        try:
            old = self._trees.load(tree)
        except DamagedObjectError:
            # Nothing can be reached through it, so the sweep takes what was below.
            return tree
        new: Leaf | Fork
        if isinstance(old, list):
            new = [(self.rewrite(bucket, folder), names) for bucket, names in old]
        else:
            new = {name: self._node(paths.join(folder, name), node) for name, node in old.items()}
        return tree if new == old else self._put(msgspec.msgpack.encode(new))

    def _node(self, path: bytes, node: Node) -> Node:
        node = self._rule(path, node) if node.captured else node
        if node.kind is Kind.FOLDER:
            return replace(node, digest=self.rewrite(node.digest, path))
        return node
