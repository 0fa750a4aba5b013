"""The one path for going back: safety snapshot, plan, journal, apply."""

import os
import time
from collections.abc import Callable, Collection, Container, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import get_args

from msgspec.structs import replace

from backtrail import paths
from backtrail.errors import DamagedObjectError, UsageError
from backtrail.history.history import History
from backtrail.record import summary
from backtrail.record.model import Session
from backtrail.record.observer import Observer
from backtrail.rewind.apply import CHANGED, MISSING, Action
from backtrail.rewind.journal import Journal, Journaller
from backtrail.rewind.model import (
    Follow,
    OnConflict,
    PathReason,
    Plan,
    PlannedFile,
    Redo,
    Request,
    Restore,
    Result,
    Subject,
)
from backtrail.rewind.plan import Outline, outline
from backtrail.rewind.select_restore import RestoreSelector
from backtrail.rewind.select_undo import UndoSelector
from backtrail.rewind.selection import Selection
from backtrail.rewind.snapshot_view import SnapshotView
from backtrail.store.entries import Snapshot
from backtrail.store.nodes import Kind, Node, bare, is_folder, same
from backtrail.store.parameters import storable
from backtrail.store.trees import Difference

_LIVE_SECONDS = 15 * 60
_MOST_REREAD = 200
"""Beyond this many paths, stamps will do for the preview. Applying reads each one regardless."""
_NEW_FOLDER = Node(Kind.FOLDER, 0o755)


@dataclass
class _Draft:
    selection: Selection
    safety: Snapshot
    present: SnapshotView
    folder_at: Callable[[bytes], Node]

    def outline(self, forced: Container[bytes] = (), without: Container[bytes] = ()) -> Outline:
        moves = {path: moves for path, moves in self.selection.moves.items() if path not in without}
        return outline(moves, self.present, forced, self.folder_at)

    def differences(self, targets: Mapping[bytes, Node | None]) -> list[Difference]:
        return [Difference(p, bare(self.present.find(p)), targets[p]) for p in sorted(targets)]


class Rewinder:
    def __init__(
        self,
        observer: Observer,
        history: History,
        journaller: Journaller,
    ) -> None:
        self._observer = observer
        self._workspace = observer.workspace
        self._history = history
        self._journaller = journaller
        self._undoing = UndoSelector(observer.workspace)

    def live_sessions(self) -> list[Session]:
        """The sessions in use that have something to roll back. With several, ask which."""
        live = [
            session
            for session in self._history.sessions()
            if not session.ended and time.time() - session.active.timestamp() < _LIVE_SECONDS
        ]
        return [s for s in live if len(live) == 1 or self._undoing.latest_turn(s.name)]

    def plan(self, request: Request) -> Plan:
        """What `request` would do now. It changes no file."""
        with self._drafting(request) as draft:
            return self._describe(draft, draft.outline())

    def apply(
        self,
        what: Request | Plan,
        on_conflict: OnConflict = "abort",
        force: Collection[str] = (),
    ) -> Result:
        """Carry out a request, or exactly a plan: what has changed since that is never forced.

        `force` names single conflicts to force; `on_conflict` decides the others.
        """
        if on_conflict not in get_args(OnConflict):
            raise UsageError(f"on_conflict is abort, skip or force, not {on_conflict!r}.")
        with self._drafting(what.request if isinstance(what, Plan) else what) as draft:
            unforced = draft.outline()
            plan = self._describe(draft, unforced)
            stale = _stale_paths(what, plan) if isinstance(what, Plan) else set()
            if stale:
                files = [_as_stale(f) if _path_of(f) in stale else f for f in plan.files]
                plan = replace(plan, files=files)
            chosen = {os.fsencode(path.removesuffix("/")) for path in force}
            forced = {
                p for p in unforced.conflicts if on_conflict == "force" or p in chosen
            } - stale
            if on_conflict == "abort" and (stale or unforced.conflicts.keys() - forced):
                return Result(plan, aborted=True)
            # Forcing a file also forces the folders that it needs.
            forced |= {
                f for path in forced for f in paths.ancestors(path) if f in unforced.conflicts
            }
            final = draft.outline(forced, stale) if forced or stale else unforced
            final.conflicts |= dict.fromkeys(stale, CHANGED)
            return self._carry_out(draft, plan, final)

    @contextmanager
    def _drafting(self, request: Request) -> Iterator[_Draft]:
        workspace, observer = self._workspace, self._observer
        # The space kept free is there for this.
        workspace.objects.reserve = 0
        selection = self._select(request)
        # The watcher cannot see every write, so look at what is at stake again.
        workspace.snapshotter.doubt_paths(
            selection.moves, by_stamp=len(selection.moves) > _MOST_REREAD
        )
        safety = observer.look_again(selection.pins())

        def folder_at(path: bytes) -> Node:
            try:
                node = bare(workspace.trees.find(selection.model_root or b"", path))
            except DamagedObjectError:
                node = None
            return node if node and is_folder(node) else _NEW_FOLDER

        with closing(SnapshotView(workspace, safety.root)) as present:
            yield _Draft(selection, safety, present, folder_at)

    def _select(self, request: Request) -> Selection:
        if isinstance(request, Restore):
            restoring = RestoreSelector(self._observer, request)
            self._workspace.snapshotter.doubt_watcher()
            return restoring.select(self._observer.observe().root)
        if isinstance(request, Follow):
            self._observer.observe()
            return self._undoing.follow(request)
        # Check the request before taking what may be a long snapshot.
        if request.entry is not None:
            self._workspace.entries.get(request.entry)
        if request.session is not None:
            request = replace(request, session=self._history.session(request.session).name)
        if self._observer.head or self._workspace.entries.latest():
            self._observer.observe()
        if isinstance(request, Redo):
            return self._undoing.redo(request)
        return self._undoing.rollback(request)

    def _describe(self, draft: _Draft, unforced: Outline) -> Plan:
        selection, conflicts = draft.selection, unforced.conflicts
        forced = draft.outline(forced=conflicts) if conflicts else unforced
        targets = dict(unforced.targets)
        for path in conflicts:
            targets[path] = forced.targets.get(path, selection.moves[path][-1].target)
        files = self._files(draft, targets, unforced, stuck=forced.left_pending())
        kept = {p: why for p, why in selection.kept.items() if p not in targets}
        kept |= dict.fromkeys(unforced.occupied, "a folder that holds other files")
        return Plan(
            selection.request,
            selection.kind,
            [
                Subject(e.id, e.kind, self._workspace.privacy.mask(e.text))
                for e in selection.subjects
            ],
            files,
            _notes(dict.fromkeys(unforced.missing, MISSING)),
            _notes(selection.uncovered | unforced.uncovered),
            _notes(kept),
            selection.remarks,
            bool(files) or (bool(selection.marks) and selection.kind != "restore"),
        )

    def _files(
        self,
        draft: _Draft,
        targets: Mapping[bytes, Node | None],
        known: Outline,
        stuck: Container[bytes] = (),
    ) -> list[PlannedFile]:
        differences = draft.differences(targets)
        listed = {difference.path for difference in summary.worth_listing(differences)}
        private = self._workspace.privacy.among(targets)
        return [
            PlannedFile(
                summary.display_path(d),
                d.before,
                d.after,
                d.path in private,
                merged=d.path in known.merged,
                conflict=known.conflicts.get(d.path),
                forceable=d.path not in stuck,
                unnamed=d.path in draft.selection.unnamed,
            )
            for d in differences
            if d.path in listed or d.path in known.conflicts
        ]

    def _carry_out(self, draft: _Draft, plan: Plan, final: Outline) -> Result:
        selection, pending = draft.selection, final.left_pending()
        skipped = final.conflicts | dict.fromkeys(final.missing, MISSING)
        if not final.targets and (skipped or not plan.changes_timeline):
            return Result(plan, skipped=_notes(skipped))
        journal = Journal(
            selection.kind,
            selection.session,
            self._workspace.privacy.mask(storable(selection.request.reason)),
            draft.safety.id,
            [
                Action(*difference, _nearest_folder(difference.path, draft.present))
                for difference in draft.differences(final.targets)
            ],
            [mark for mark in selection.marks if mark.path not in pending],
            sorted(selection.pins()),
        )
        entry, problems = self._journaller.carry_out(journal)
        done = {path: node for path, node in final.targets.items() if path not in problems}
        skipped |= {
            path: problem.reason for path, problem in problems.items() if not problem.failed
        }
        failed = {path: problem.reason for path, problem in problems.items() if problem.failed}
        as_planned = not (plan.conflicts or skipped or failed)
        changed = plan.files if as_planned else self._files(draft, done, final)
        return Result(plan, entry, changed=changed, skipped=_notes(skipped), failed=_notes(failed))


def _notes(reasons: Mapping[bytes, str]) -> list[PathReason]:
    return [PathReason(os.fsdecode(path), reason) for path, reason in sorted(reasons.items())]


def _path_of(file: PlannedFile) -> bytes:
    return os.fsencode(file.path.removesuffix("/"))


def _as_stale(file: PlannedFile) -> PlannedFile:
    return replace(file, conflict=CHANGED, forceable=False)


def _stale_paths(shown: Plan, now: Plan) -> set[bytes]:
    before = {file.path: file for file in shown.files}
    return {
        _path_of(file)
        for file in now.files
        if (was := before.get(file.path)) is None
        or not (same(was.before, file.before) and same(was.after, file.after))
        or (file.conflict and was.conflict != file.conflict)
    }


def _nearest_folder(path: bytes, present: SnapshotView) -> bytes:
    return next((f for f in paths.ancestors(path) if is_folder(present.find(f))), b"")
