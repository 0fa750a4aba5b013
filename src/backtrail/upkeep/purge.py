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

from backtrail import os_path, paths
from backtrail.errors import DamagedObjectError, NotFoundError, RefusedError, UsageError
from backtrail.git.rebuild import drop_copies
from backtrail.memory import upkeep as memory
from backtrail.paths import StrPath
from backtrail.privacy.index import masker_of
from backtrail.privacy.masker import Masker
from backtrail.privacy.private_paths import TELLTALE_BYTES, Privacy
from backtrail.privacy.quotes import quote_masker
from backtrail.store import contents, workspaces
from backtrail.store.copies import Copies
from backtrail.store.copy_retention import CopyRetention
from backtrail.store.data_files import DataFiles
from backtrail.store.database import Database
from backtrail.store.entries import Entries
from backtrail.store.nodes import Kind, Node, is_unwatched
from backtrail.store.objects import Objects, digest_of
from backtrail.store.privacy import add_private, latest_root, purged_paths
from backtrail.store.purging import ChangedPath, PurgeQueries
from backtrail.store.rewinds import Rewinds
from backtrail.store.steps import Step, Steps
from backtrail.store.trees import Fork, Leaf, Trees
from backtrail.store.user_paths import is_recorded, locate
from backtrail.store.writer import Writer
from backtrail.text.causes.privacy import PurgeCause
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
    store: OpenStore, which: Which, path: StrPath, *, copies: bool = False, dry_run: bool = False
) -> Purge:
    """Remove every version of a file or folder from the store, and never capture it again.

    `path` is absolute, or relative to the workspace. Its content also goes from the names it
    had earlier. With `copies`, so does every file with the same content, in any workspace.
    """
    database, workspace = store.database, find(store, which)
    with database.keeping():
        return _purge(database, workspace, locate(database, workspace, path), copies, dry_run)


def unpurge_path(store: OpenStore, which: Which, path: StrPath) -> None:
    """Capture a purged path again from now on."""
    database, workspace = store.database, find(store, which)
    top = locate(database, workspace, path)
    if top not in purged_paths(database, workspace):
        raise NotFoundError(PurgeCause.NOT_PURGED(path=os.fsdecode(top) or "."))
    with workspaces.locked(database, workspace), database.transaction(durable=True):
        PurgeQueries(database, workspace).remove_purged(top)
        workspaces.invalidate(database, workspace)


def _purge(database: Database, workspace: int, path: bytes, copies: bool, dry_run: bool) -> Purge:
    if not path:
        raise UsageError(PurgeCause.WHOLE_WORKSPACE())
    name = os.fsdecode(path)
    history = _History(database, workspace)
    versions = history.versions_within(path)
    exists = os_path.lexists(os_path.join(workspaces.path_of(database, workspace), path))
    if not (versions or exists or is_recorded(database, workspace, path)):
        raise NotFoundError(PurgeCause.UNKNOWN_PATH(path=name))
    telltales = {node.digest for node in versions if node.size >= TELLTALE_BYTES}
    texts = list(history.texts_of(versions))
    values = masker_of(texts)
    quoting = history.versions_holding(values, aside=path)
    if copies:
        telltales.update(digest for _, digest in quoting)
    exposed = {held for held, digest in quoting if digest not in telltales}
    going: list[Copy] = []
    remaining: list[Copy] = []
    plans = []
    for id in workspaces.all_ids(database) if telltales else [workspace]:
        other = history if id == workspace else _History(database, id)
        plan = other.plan(telltales, path if id == workspace else None, copies)
        if id == workspace:
            plan.remaining.update(exposed - plan.tops)
        root = os.fsdecode(workspaces.path_of(database, id))
        going += [Copy(root, os.fsdecode(held)) for held in plan.copies]
        remaining += [Copy(root, os.fsdecode(held)) for held in plan.remaining]
        if plan.tops or plan.copies:
            plans.append((other, plan))
    if not dry_run:
        # Once the values are forgotten, nothing would mask them in these files.
        add_private(database, workspace, ((held, b"") for held in exposed))
        quotes = quote_masker(text for _, text in texts)
        for other, plan in plans:
            other.strip(plan, lambda text: values.text(quotes(text)))
        with database.excluding_users():
            clear_scratch(database, older_than=time.time() + 1)
        sweep(database, thorough=True)
    return Purge(name, len(versions), sorted(going), sorted(remaining))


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
        self._queries = PurgeQueries(database, workspace)
        self._copies = Copies(database, workspace)
        self._copy_rows = CopyRetention(database, workspace)

    def _content_of(self, node: Node | None) -> Node | None:
        """Without its mode, so that equal contents are equal."""
        node = self._copies.resolve(node)
        return Node(Kind.FILE, 0, node.size, node.digest) if node and node.has_content else None

    def _files(self, roots: Collection[bytes], in_changes: bool) -> dict[bytes, set[Node]]:
        found: dict[bytes, set[Node]] = defaultdict(set)

        def note(path: bytes, node: Node) -> Node:
            if file := self._content_of(node):
                found[path].add(file)
            return node

        rewriter = _Rewriter(self._trees, note, digest_of)
        for root in roots:
            rewriter.rewrite(root)
        for _, path, *nodes in self._queries.changes() if in_changes else ():
            for node in filter(None, nodes):
                note(path, node)
        return found

    @cached_property
    def _all_files(self) -> dict[bytes, set[Node]]:
        files = self._files(self._queries.roots(), in_changes=True)
        for path, node in self._queries.private_sources():
            files[path].add(node)
        for row in self._copy_rows.all():
            if file := self._content_of(row.node):
                files[row.path].add(file)
        return files

    def versions_within(self, top: bytes) -> dict[Node, bytes]:
        """Each with a path that had it."""
        files = self._all_files.items()
        return {n: path for path, nodes in files if paths.is_within(path, {top}) for n in nodes}

    def versions_holding(self, values: Masker, aside: bytes) -> set[tuple[bytes, bytes]]:
        """The paths and digests of the changed files outside `aside` that have one of `values`."""
        found = set()
        for path, nodes in self._files((), in_changes=bool(values)).items():
            for node in () if paths.is_within(path, {aside}) else nodes:
                with suppress(DamagedObjectError):
                    if values.holds(contents.pieces(self._objects, node)):
                        found.add((path, node.digest))
        return found

    def plan(self, digests: set[bytes], named: bytes | None, copies: bool) -> _Plan:
        """`named` is the path to purge, if it is in this workspace."""
        tops = {named} if named else set()
        holders = _holders(self._all_files, digests, tops)
        if not holders or not (named or copies):
            return _Plan(tops, set(), set(), set(holders))
        latest = [latest_root(self._database, self._workspace)]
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

    def texts_of(self, versions: dict[Node, bytes]) -> Iterator[tuple[bytes, bytes]]:
        room = _QUOTABLE_BYTES
        for node in sorted(versions, key=lambda node: node.size):
            if (room := room - node.size) < 0:
                return
            with suppress(DamagedObjectError):
                yield versions[node], contents.read(self._objects, node)

    def strip(self, plan: _Plan, mask: Callable[[str], str]) -> None:
        database, workspace, tops = self._database, self._workspace, plan.tops

        def rule(path: bytes, node: Node) -> Node:
            is_copy = (file := self._content_of(node)) and file.digest in plan.digests
            return _NOT_CAPTURED if is_copy or paths.is_within(path, tops) else node

        with workspaces.locked(database, workspace):
            if Rewinds(database, workspace).journal() is not None:
                root = os.fsdecode(workspaces.path_of(database, workspace))
                raise RefusedError(PurgeCause.REWIND_UNFINISHED(root=root))
            self._queries.add_purged(tops)
            # A first snapshot runs without the workspace's lock, and under the old rules.
            with database.excluding_users():
                # The stat cache would never look again at an unchanged file that lost its content.
                (workspaces.invalidate if plan.copies else workspaces.reload)(database, workspace)
            # Quotes go first: should this be interrupted, a second purge still finds the content.
            self._mask_timeline(mask, tops)
            for path in tops or [min(plan.copies)]:
                memory.purge_path(database, workspace, path, mask)
            self._rewrite(rule, plan)

    def _rewrite(self, rule: Rule, plan: _Plan) -> None:
        queries, writer = self._queries, Writer(self._objects)
        rewriter = _Rewriter(self._trees, rule, writer.put)
        roots = {root: rewriter.rewrite(root) for root in queries.roots()}
        writer.flush()
        changes: list[ChangedPath] = []
        moves, data_files = queries.moves(), DataFiles(self._database, self._workspace)
        for id, path, *old in queries.changes():
            before, after = (rule(path, n) if n and not is_unwatched(n) else n for n in old)
            if (top := _outermost(path, plan.tops)) != path:
                changes.append((id, top, _NOT_CAPTURED, _NOT_CAPTURED))
            elif [before, after] != old or (id in moves and paths.is_within(moves[id], plan.tops)):
                changes.append((id, path, before, after))
        with self._database.transaction(durable=True):
            queries.replace_roots(roots)
            queries.uncover_changes(changes)
            self._copy_rows.delete(
                row
                for row in self._copy_rows.all()
                if paths.is_within(row.path, plan.tops)
                or (row.node and row.node.digest in plan.digests)
            )
            for top in plan.tops:
                data_files.remove(top, below=True)
            drop_copies(self._database, self._workspace)
            # A file that was moved out of a purged path had its copy under that path.
            self._copy_rows.set_uncopied(plan.remaining)
            queries.forget_private(plan.tops, plan.digests)

    def _mask_timeline(self, mask: Callable[[str], str], tops: set[bytes]) -> None:
        """The command that wrote a file often spells out its content."""
        database = self._database
        entries, steps = Entries(database, self._workspace), Steps(database, self._workspace)
        texts = [(entry, mask(entry.text)) for entry in entries.all()]
        cleaned = [(step, _cleaned(step, mask, tops)) for step in steps.all()]
        folders = [os.fsdecode(top) + "/" for top in tops]
        with database.transaction():
            for entry, text in texts:
                if text != entry.text:
                    entries.set_text(entry.id, text)
            for step, clean in cleaned:
                if clean != step:
                    steps.save(clean)
            self._queries.delete_texts(
                lambda text: mask(text) != text or any(folder in text for folder in folders)
            )


def _outermost(path: bytes, tops: set[bytes]) -> bytes:
    """The names inside a purged folder go too, and the folder stands in for them."""
    return min((folder for folder in paths.ancestors(path) if folder in tops), default=path)


def _cleaned(step: Step, mask: Callable[[str], str], tops: set[bytes]) -> Step:
    targets = frozenset(_outermost(path, tops) for path in step.targets)
    seen = {path: node for path, node in step.seen.items() if not paths.is_within(path, tops)}
    return replace(step, command=mask(step.command), targets=targets, seen=seen)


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
        node = node if is_unwatched(node) else self._rule(path, node)
        if node.kind is Kind.FOLDER:
            return replace(node, digest=self.rewrite(node.digest, path))
        return node
