"""The one path for going back: safety snapshot, plan, journal, apply."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext

from msgspec.structs import replace

from backtrail import paths
from backtrail.errors import NotFoundError
from backtrail.git.patches import TEXT_LIMIT
from backtrail.history.history import History
from backtrail.record.model import FileDiff, Session
from backtrail.record.observer import Observer
from backtrail.rewind.apply import CHANGED
from backtrail.rewind.consent import consent_to
from backtrail.rewind.division import Divider, RewindDivision, relink_worktrees, spare_workspaces
from backtrail.rewind.draft import Draft, path_reasons
from backtrail.rewind.follow_renames import follow_renames
from backtrail.rewind.hunks import HunkLister
from backtrail.rewind.journal import Journaller
from backtrail.rewind.model import (
    Follow,
    Hunk,
    OnConflict,
    Plan,
    Redo,
    Request,
    Restore,
    Result,
    Rollback,
)
from backtrail.rewind.moves import note_later_renames
from backtrail.rewind.net_work import net_work
from backtrail.rewind.outline import Outline
from backtrail.rewind.partial import skip_what_is_undone
from backtrail.rewind.renames import Renames
from backtrail.rewind.repository_in_use import spare_repository
from backtrail.rewind.select_git import GitSelector
from backtrail.rewind.select_restore import RestoreSelector
from backtrail.rewind.select_undo import UndoSelector
from backtrail.rewind.selection import Selection, Transition
from backtrail.rewind.snapshot_view import SnapshotView
from backtrail.store.entries import Snapshot
from backtrail.store.fingerprints import is_data
from backtrail.store.spans import EntryKey
from backtrail.store.trees import EMPTY
from backtrail.text.causes.rewind import RewindCause

_LIVE_SECONDS = 15 * 60
_MOST_REREAD = 200
"""Beyond this many paths, stamps will do for the preview. Applying reads each one regardless."""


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
        self._git = GitSelector(observer.workspace, observer.git)
        self._undoing = UndoSelector(observer.workspace, self._git)

    def live_sessions(self) -> list[Session]:
        """The sessions in use that have something to roll back. With several, ask which."""
        live = [
            session
            for session in self._history.sessions()
            if not session.ended and time.time() - session.active.timestamp() < _LIVE_SECONDS
        ]
        return [s for s in live if len(live) == 1 or self._undoing.latest_turn(s.name)]

    def divide(self, request: Request) -> RewindDivision | None:
        """Each workspace's share of `request`. None if it concerns this one alone."""
        if isinstance(request, Restore):
            return None
        divider = Divider(self._workspace)
        if not divider.related:
            return None
        if request.session is not None and not isinstance(request, Follow):
            request = replace(request, session=self._history.session(request.session).name)
        if self._workspace.steps.running():
            self._observer.look()
        return divider.divide(request)

    def tie(self, rewind: EntryKey, number: int) -> None:
        """Rewinds with the same `number` are one, which was asked for here."""
        with self._workspace.database.transaction(durable=True):
            self._workspace.spans.add(rewind, EntryKey(self._workspace.id, -number))

    def plan(self, request: Request) -> Plan:
        """What `request` would do now. It changes no file."""
        with self._previewing(request) as draft:
            return draft.plan(draft.outline())

    def hunks(self, request: Rollback, *, private: bool = False) -> list[Hunk]:
        """What `request` would undo, piece by piece. Put the ids of those to keep in `keep`.

        Unless `private` is set, private files are withheld and private values masked.
        """
        masker = None if private else self._workspace.privacy.masker()
        with self._previewing(request) as draft:
            lister = HunkLister(draft.selection, draft.present, draft.plan(draft.outline()), masker)
            return list(lister.hunks(Renames(self._workspace)))

    def whole_session(self, session: str) -> Rollback:
        """The request that would undo all of a session's work that is still in effect."""
        name = self._history.session(session).name
        turns = list(self._workspace.entries.turns_in_effect(name))
        turns += self._workspace.entries.pending(name)
        if not turns:
            raise NotFoundError(RewindCause.NO_TURN_OF_SESSION(session=name))
        return Rollback(entry=min(turn.id for turn in turns), session=name)

    def net_work(self, session: str, only: Sequence[str] = ()) -> list[FileDiff]:
        """What a session has changed and nobody has rolled back, without anyone else's edits."""
        name, workspace = self._history.session(session).name, self._workspace
        try:
            request = replace(self.whole_session(name), files_only=True)
        except NotFoundError:
            return []
        is_paused = not workspace.is_recording()
        selection = self._select(
            request, self._observer.look if is_paused else self._observer.observe
        )
        with closing(SnapshotView(workspace, EMPTY, None)) as view:
            return self._history.file_diffs(net_work(selection, view), only)

    @contextmanager
    def _previewing(self, request: Request) -> Iterator[Draft]:
        is_paused = not self._workspace.is_recording()
        with (
            self._drafting(request, only_looking=is_paused) as draft,
            self._workspace.storing_nothing() if is_paused else nullcontext(),
        ):
            yield draft

    def apply(
        self,
        what: Request | Plan,
        on_conflict: OnConflict = "abort",
        force: Collection[str] = (),
    ) -> Result:
        """Carry out a request, or exactly a plan: what has changed since that is never forced.

        `force` names single conflicts to force; `on_conflict` decides the others.
        """
        with self._drafting(what.request if isinstance(what, Plan) else what) as draft:
            unforced = draft.outline()
            renames = draft.selection.carried.items()
            consent = consent_to(draft.plan(unforced), what, on_conflict, force, renames)
            plan, stale, forced, aborts = consent
            if aborts:
                return Result(plan, aborted=True)
            # Forcing a file also forces the folders that it needs.
            forced |= {
                f for path in forced for f in paths.ancestors(path) if f in unforced.conflicts
            }
            final = (
                draft.outline(forced, dict.fromkeys(stale, CHANGED))
                if forced or stale
                else unforced
            )
            return self._carry_out(draft, plan, final)

    @contextmanager
    def _drafting(self, request: Request, only_looking: bool = False) -> Iterator[Draft]:
        workspace, observer = self._workspace, self._observer
        # The space kept free is there for this.
        workspace.objects.reserve = 0

        def look() -> Snapshot:
            if only_looking:
                return observer.look()
            snapshot = observer.observe()
            observer.git.observe()
            return snapshot

        selection = self._select(request, look)
        at_stake = selection.transitions
        spare_workspaces(workspace, selection)
        spare_repository(workspace, selection)
        # The watcher cannot see every write, so look at what is at stake again.
        workspace.snapshotter.doubt_paths(at_stake, by_stamp=len(at_stake) > _MOST_REREAD)
        safety = observer.look() if only_looking else observer.observe(only_doubted=True)
        with closing(SnapshotView(workspace, safety.root, selection.model_root)) as present:
            present.leave_out(selection.git.removed)
            if not only_looking:
                present.copy(p for p, steps in at_stake.items() if _must_be_read(p, steps, present))
            renames = Renames(workspace)
            follow_renames(selection, present, renames)
            skip_what_is_undone(selection, present)
            note_later_renames(selection, present, renames)
            yield Draft(selection, safety.id, present, workspace.privacy)

    def _select(self, request: Request, look: Callable[[], Snapshot]) -> Selection:
        if isinstance(request, Restore):
            selector = RestoreSelector(self._workspace, request)
            self._workspace.snapshotter.doubt_watcher()
            root, selection = look().root, selector.selection
            in_git = self._git.since(request.entry, request.before, request.step)
            selection.git = self._git.select(in_git, [], selection.tops, request.files_only)
            return selector.select(root)
        if isinstance(request, Follow):
            look()
            return self._undoing.follow(request)
        # Check the request before taking what may be a long snapshot.
        if request.entry is not None:
            self._workspace.entries.get(request.entry)
        if request.session is not None:
            request = replace(request, session=self._history.session(request.session).name)
        if self._observer.head or self._workspace.entries.latest():
            look()
        if isinstance(request, Redo):
            return self._undoing.redo(request)
        return self._undoing.rollback(request)

    def _carry_out(self, draft: Draft, plan: Plan, final: Outline) -> Result:
        skipped = final.conflicts | final.missing
        in_git = draft.selection.git.updates
        if not (final.targets or in_git) and (skipped or not plan.changes_timeline):
            return Result(plan, skipped=path_reasons(skipped))
        entry, problems = self._journaller.carry_out(draft.journal(final))
        done = {path: node for path, node in final.targets.items() if path not in problems}
        relink_worktrees(self._workspace.database, done)
        skipped |= {path: p.reason for path, p in problems.items() if not p.failed}
        skipped |= self._come_to_light(draft, entry)
        failed = {path: p.reason for path, p in problems.items() if p.failed}
        as_planned = not (plan.conflicts or skipped or failed)
        changed = plan.files if as_planned else draft.files(done, final)
        git = [] if any(paths.split(path)[1] == b".git" for path in problems) else plan.git
        return Result(plan, entry, False, changed, path_reasons(skipped), path_reasons(failed), git)

    def _come_to_light(self, draft: Draft, entry: int | None) -> dict[bytes, str]:
        """What the undone turns had changed in a folder that could not be read until now."""
        workspace, subjects = self._workspace, {e.id for e in draft.selection.subjects}
        since = workspace.changes.of_entries(subjects, undone=False) if entry else []
        return {
            c.path: RewindCause.WAS_CLOSED() for c in since if c.snapshot > draft.safety and c.step
        }


def _must_be_read(path: bytes, transitions: list[Transition], present: SnapshotView) -> bool:
    """Data that is not as it was left may yet have the same content, or be merged."""
    current, expected = present.find(path), present.resolve(transitions[0].source)
    if not (current and is_data(current) and expected and expected.has_content):
        return False
    return current.size == expected.size or current.size <= TEXT_LIMIT
