"""Selects what must change for the workspace to be as it was at an earlier moment."""

import os
from collections import defaultdict

from backtrail import os_path, paths
from backtrail.capture import databases
from backtrail.capture.coverage import Verdict
from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import NotFoundError
from backtrail.platform.folders import stamp_below
from backtrail.record import summary
from backtrail.record.attribution import is_real
from backtrail.record.states import state_of
from backtrail.rewind.model import Restore
from backtrail.rewind.selection import Selection, Transition
from backtrail.store.changes import Change, Standing
from backtrail.store.nodes import Kind, Node, bare, is_unwatched, same, why_uncovered
from backtrail.store.rewinds import UndoneFlag
from backtrail.store.trees import Difference
from backtrail.text.causes.rewind import RewindCause


class RestoreSelector:
    def __init__(self, workspace: OpenWorkspace, request: Restore) -> None:
        self._workspace = workspace
        self._request = request
        self._entry = workspace.entries.get(request.entry)
        self._target = state_of(workspace, self._entry, request.before, request.step)
        tops = set(map(workspace.locate, request.paths))
        self.selection = Selection(request, "restore", [self._entry], request.session, tops)
        self.selection.model_root = self._target.root
        self._named = tops - {b""}

    def select(self, present: bytes) -> Selection:
        """`present` is the root of a snapshot taken just now."""
        workspace, selection = self._workspace, self.selection
        since = workspace.changes.between(self._target.id)
        found = self._differences(present, since)
        selection.follow_moves(since[::-1], forward=False)
        selection.widen_to_whole_moves({p: d.after for p, d in found.items()}, workspace.copies)
        found = {path: difference for path, difference in found.items() if selection.includes(path)}
        self._check_paths_exist(present, found)
        found = {path: d for path, d in found.items() if path not in selection.git.accounted}
        arrived = {c.path for c in since if c.standing == Standing.ARRIVED} - self._named
        wanted = self._wanted(present, found) - arrived
        for path, difference in found.items():
            if path in wanted:
                selection.transitions[path].append(
                    Transition(bare(difference.before), bare(difference.after))
                )
            elif path in arrived:
                selection.kept[path] = RewindCause.ARRIVED()
            elif any(map(is_unwatched, difference[1:])):
                if summary.matters(Difference(path, difference.after, difference.before)):
                    selection.uncovered[path] = why_uncovered(*difference[1:])
            elif not summary.is_plain_folder(difference):
                selection.kept[path] = RewindCause.IGNORED_UNNAMED()
        selection.flags += self._flags(since, left=found.keys() - wanted)
        return selection

    def _differences(self, present: bytes, since: list[Change]) -> dict[bytes, Difference]:
        """From now to then."""
        trees, resolve = self._workspace.trees, self._workspace.copies.resolve
        found = {d.path: d for d in trees.diff(present, self._target.root) if is_real(d)}
        for path, node in self._own_ignored_files().items():
            found[path] = Difference(path, trees.find(present, path), node)
        for path, before, after in summary.net(c for c in since if self._was_unseen(c.path)):
            found[path] = Difference(path, after, before)
        for path, node in self._made_and_deleted().items():
            found.setdefault(path, Difference(path, None, node))
        return {path: d for path, d in found.items() if not same(*map(resolve, d[1:]))}

    def _was_unseen(self, path: bytes) -> bool:
        """The snapshot does not hold it, so the changes to it are undone instead."""
        if os_path.isabs(path):
            return True
        then = self._workspace.trees.find(self._target.root, path)
        return then is not None and then.kind is Kind.UNLISTED

    def _made_and_deleted(self) -> dict[bytes, Node]:
        """The last versions of named paths that existed only during the entry, and are missing."""
        workspace, request = self._workspace, self._request
        missing = {p for p in self._named if not stamp_below(workspace.root, p)}
        if request.before or request.step is not None or not missing:
            return {}
        changes: dict[bytes, list[Change]] = defaultdict(list)
        for change in workspace.changes.of_entries([self._entry.id]):
            if paths.is_within(change.path, missing):
                changes[change.path].append(change)
        passing = {
            path: last
            for path, of_path in changes.items()
            if not (of_path[0].before or of_path[-1].after) and (last := of_path[-1].before)
        }
        tops = missing & passing.keys()
        return {path: node for path, node in passing.items() if paths.is_within(path, tops)}

    def _own_ignored_files(self) -> dict[bytes, Node | None]:
        """Format 1's snapshots lack most ignored files, but an entry's changes have its own."""
        if self._request.step is not None:
            return {}
        workspace, root = self._workspace, self._target.root
        spans = summary.net_covered(workspace.changes.of_entries([self._entry.id]))
        return {
            path: before if self._request.before else after
            for path, before, after in spans
            if (then := workspace.trees.find(root, path)) and then.kind is Kind.IGNORED
        }

    def _check_paths_exist(self, present: bytes, found: dict[bytes, Difference]) -> None:
        workspace, entry = self._workspace, self._entry
        for top in self._named - found.keys():
            if not (os_path.isabs(top) or workspace.trees.find(present, top)):
                before = None if self._request.before else entry.before
                existed = before and workspace.trees.find(workspace.snapshots.root_of(before), top)
                cause = RewindCause.DELETED_BY_ENTRY if existed else RewindCause.NEVER_EXISTED
                raise NotFoundError(cause(path=os.fsdecode(top), entry=entry.id))

    def _wanted(self, present: bytes, found: dict[bytes, Difference]) -> set[bytes]:
        wanted = {path for path, difference in found.items() if self._is_wanted(difference)}
        for source, destination in self.selection.destinations.items():
            if destination in wanted and source in found:
                wanted.update(at for at in (source, *paths.ancestors(source)) if at in found)
        for path, difference in found.items():
            main = databases.main_file(path)
            if main != path and (main in found or self._workspace.trees.find(present, main)):
                is_ignored = any(node and node.ignored for node in difference[1:])
                if main in wanted and not any(map(is_unwatched, difference[1:])):
                    wanted.add(path)
                elif is_ignored and path not in self._named:
                    wanted.discard(path)
        return wanted

    def _is_wanted(self, difference: Difference) -> bool:
        path, now, then = difference
        if now is None or os_path.isabs(path):
            return True
        if is_unwatched(now) or is_unwatched(then):
            return False
        # What counts is whether it was ignored then or, if it did not exist, whether it is now.
        return not (then or now).ignored or self._is_named(path)

    def _is_named(self, path: bytes) -> bool:
        """`src` does not name a server's database in it, but an ignored `data` names its files."""
        verdict_on = self._workspace.snapshotter.verdict_on
        return path in self._named or any(
            folder in self._named and verdict_on(folder) is Verdict.DATA
            for folder in paths.ancestors(path)
        )

    def _flags(self, since: list[Change], left: set[bytes]) -> list[UndoneFlag]:
        """Everything after the moment goes out of effect; what was in effect then comes back."""
        workspace, request, cut = self._workspace, self._request, self._target.id
        flags = workspace.rewinds.flags_before(e.id for e in workspace.entries.rewinds_since(cut))
        flags += [UndoneFlag(change.entry, change.id, change.path, True) for change in since]
        first = request.entry + (0 if request.before and request.step is None else 1)
        # An entry that began later may still have made changes before the moment.
        later = {entry.id for entry in workspace.entries.wholly_after(cut, first)}
        flags += [UndoneFlag(id, None, None, True) for id in sorted(later - {request.asking_turn})]
        return [
            flag
            for flag in flags
            if (
                self.selection.includes(flag.path) and flag.path not in left
                if flag.path
                else not self._named
            )
        ]
