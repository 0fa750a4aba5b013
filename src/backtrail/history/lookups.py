"""Short look-ups for blame, bisect and export, whose long work is done outside the lock."""

import os
from collections.abc import Sequence

from backtrail import os_path, paths
from backtrail.capture.reader import read_path
from backtrail.errors import NotFoundError, RefusedError
from backtrail.git.patches import TEXT_LIMIT
from backtrail.history.entries import time_at
from backtrail.history.ignore_rules import notice_new_rules
from backtrail.history.model import Edit, EditOrigin
from backtrail.platform.folders import FolderCursor
from backtrail.privacy.masker import Masker
from backtrail.record.observer import Observer
from backtrail.record.states import state_of
from backtrail.store.changes import Change, Standing
from backtrail.store.entries import Snapshot
from backtrail.store.history import HistoryQueries
from backtrail.store.nodes import Node, is_uncovered, same, why_uncovered
from backtrail.store.objects import digest_of
from backtrail.store.writer import Writer
from backtrail.text.causes.history import HistoryCause
from backtrail.text.causes.record import RecordCause

_LAST_SNAPSHOT = 2**62
_MOMENTS = {
    ("before", "entry"): RecordCause.BEFORE_ENTRY,
    ("after", "entry"): RecordCause.AFTER_ENTRY,
    ("before", "turn"): HistoryCause.BEFORE_TURN,
    ("after", "turn"): HistoryCause.AFTER_TURN,
    ("before", "step"): HistoryCause.BEFORE_STEP,
    ("after", "step"): HistoryCause.AFTER_STEP,
}


class Lookups:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._workspace = observer.workspace
        self._queries = HistoryQueries(observer.workspace.database, observer.workspace.id)

    def objects(self, digests: Sequence[bytes]) -> list[bytes]:
        return list(map(self._workspace.objects.get, digests))

    def with_copies(self, nodes: Sequence[Node]) -> list[Node]:
        """Each data file's node is replaced with its copy's, if it has one."""
        return [self._workspace.copies.resolve(node) or node for node in nodes]

    def present(self, look: bool = True) -> Snapshot:
        """The latest snapshot. With `look` it is taken now, and stored only if recording is on."""
        observer, workspace = self._observer, self._workspace
        if observer.head is None:
            raise NotFoundError(HistoryCause.NOTHING_RECORDED())
        is_fresh = look and workspace.state() != "removed"
        return observer.look() if is_fresh else observer.head

    def moment(self, entry: int, *, before: bool = False, step: int | None = None) -> Snapshot:
        return state_of(self._workspace, self._workspace.entries.get(entry), before, step)

    def entry_boundaries(self, start: int, end: int) -> list[int]:
        """The snapshots between two others at which an entry began or ended, oldest first."""
        return self._queries.entry_boundaries(start, end)

    def step_boundaries(self, start: int, end: int) -> list[int]:
        """The whole snapshots between two others at which a step began or ended."""
        steps = self._workspace.steps.overlapping(start, end)
        ends = {at for step in steps if not step.partial for at in (step.before, step.after)}
        return sorted(at for at in ends if at and start < at < end)

    def rewinds_since(self, snapshot: int) -> list[int]:
        """The snapshots that later rollbacks, restores and redos led to, newest first."""
        return [entry.after or 0 for entry in self._workspace.entries.rewinds_since(snapshot)]

    def name_of(self, snapshot: int) -> str:
        """Such as "after step 2 of turn 7"."""
        workspace = self._workspace
        for side in ("after", "before"):
            for entry in workspace.entries.bounded_by(snapshot, side):
                return _MOMENTS[side, "turn" if entry.kind == "turn" else "entry"](entry=entry.id)
            for step in workspace.steps.bounded_by(snapshot, side):
                return _MOMENTS[side, "step"](step=step.number, entry=step.entry)
        return HistoryCause.NOW()

    def root_of(self, snapshot: int) -> bytes:
        return self._workspace.snapshots.root_of(snapshot)

    def edits(self, start: int, end: int) -> list[Edit]:
        """What changed from one snapshot to a later one, in order."""
        return self._edits(self._workspace.changes.between(start, end))

    def _edits(self, changes: Sequence[Change]) -> list[Edit]:
        workspace = self._workspace
        # Commands that ran side by side each have a row for the same change.
        unique = list({(change.snapshot, change.path): change for change in changes}.values())
        entries = {e.id: e for e in workspace.entries.with_ids({c.entry for c in unique})}
        steps = {s.id: s for s in workspace.steps.with_ids({c.step for c in unique if c.step})}
        mask = self._workspace.privacy.text_masker()
        texts = {id: mask(entry.text) for id, entry in entries.items()}
        origins: dict[tuple[int, int | None, bool], EditOrigin] = {}

        def origin_of(change: Change) -> EditOrigin:
            from_git = change.standing == Standing.FROM_GIT
            key = change.entry, change.step, from_git
            if key not in origins:
                entry, step = entries[change.entry], steps.get(change.step or 0)
                origins[key] = EditOrigin(
                    entry.id,
                    entry.kind,
                    entry.session,
                    entry.host,
                    time_at(entry.time),
                    texts[entry.id],
                    step.number if step else None,
                    from_git,
                )
            return origins[key]

        return [Edit(c.path, c.before, c.after, origin_of(c)) for c in unique]

    def tree_with(self, root: bytes, edits: Sequence[Edit]) -> bytes:
        """`root` with only some edits. No snapshot refers to it, so collection frees it."""
        by_folder: dict[bytes, dict[bytes, Node | None]] = {}
        for edit in (edit for edit in edits if not os_path.isabs(edit.path)):
            folder, name = paths.split(edit.path)
            by_folder.setdefault(folder, {})[name] = edit.after
        writer = Writer(self._workspace.objects)
        result = self._workspace.trees.edit(root, by_folder, writer.put)
        writer.flush()
        return result

    def private_among(self, located: Sequence[bytes]) -> set[bytes]:
        return self._workspace.privacy.among(located)

    def masker(self) -> Masker:
        """Whoever prints what `objects` returns passes it through this."""
        return self._workspace.privacy.masker()

    def git_hash(self) -> str:
        """The hash by which the workspace's repository names its objects."""
        head = self._workspace.repository().head()
        return "sha256" if head and len(head.commit) == 64 else "sha1"

    def locate(self, path: str) -> bytes:
        return self._workspace.locate(path)

    def lineage(self, path: str, *, private: bool = False) -> tuple[list[Edit], Node]:
        """Every recorded edit of a text file, through renames, and the file as it is now."""
        workspace = self._workspace
        notice_new_rules(self._observer)
        located = workspace.locate(path)
        name, node = os.fsdecode(located) or ".", workspace.copies.resolve(self._node_now(located))
        if node is None:
            raise NotFoundError(HistoryCause.NO_FILE(path=name))
        if is_uncovered(node):
            raise NotFoundError(HistoryCause.IS_UNCOVERED(path=name, reason=why_uncovered(node)))
        if not node.has_content:
            raise NotFoundError(HistoryCause.IS_FOLDER(path=name))
        if (node.ignored or located in workspace.privacy) and not private:
            raise RefusedError(HistoryCause.IS_PRIVATE(path=name))
        if node.size > TEXT_LIMIT:
            raise RefusedError(HistoryCause.TOO_LARGE(path=name, limit=TEXT_LIMIT >> 20))
        edits = self._edits(self._changes_through_renames(located))
        resolve = workspace.copies.resolve
        return [Edit(e.path, resolve(e.before), resolve(e.after), e.origin) for e in edits], node

    def _node_now(self, path: bytes) -> Node | None:
        """A snapshot may mean a whole scan, so none is taken for a file that is as it was."""
        workspace = self._workspace
        known = workspace.trees.find(self.present(look=False).root, path)
        if known and known.has_content:
            with FolderCursor(workspace.root) as cursor:
                if same(known, read_path(cursor, path, digest_of, TEXT_LIMIT)):
                    return known
        return workspace.trees.find(self.present().root, path)

    def _changes_through_renames(self, path: bytes) -> list[Change]:
        """A rename is a step that creates the very content that it deletes elsewhere."""
        workspace, until = self._workspace, _LAST_SNAPSHOT
        found: list[Change] = []
        while changes := workspace.changes.of_path(path, until):
            for change in reversed(changes):
                if change.before is None and (source := self._renamed_from(change)):
                    path, until = source, change.snapshot
                    break
                found.append(change)
            else:
                break
        return found[::-1]

    def _renamed_from(self, creation: Change) -> bytes | None:
        node = creation.after
        if node is None or not node.has_content or not node.size:
            return None
        deleted = self._workspace.changes.deleting(creation.entry, creation.snapshot, node.digest)
        return deleted[0].path if deleted else None
