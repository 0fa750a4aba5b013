"""Selects the recorded changes that a rollback, a redo or a move in a conversation reverses."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from backtrail import os_path, paths
from backtrail.capture.rebuildable import is_inside_dependencies
from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import NotFoundError, UsageError
from backtrail.record import summary
from backtrail.record.git_changes import nearest_top
from backtrail.record.origins import was_born_before
from backtrail.record.running_commands import running_commands
from backtrail.rewind import partial
from backtrail.rewind.model import Follow, Redo, Rollback
from backtrail.rewind.select_git import GitSelector
from backtrail.rewind.selection import Selection, Transition, joined
from backtrail.store.changes import Change, Standing
from backtrail.store.entries import EntryRow
from backtrail.store.nodes import Kind
from backtrail.store.rewinds import UndoneFlag
from backtrail.store.steps import Step
from backtrail.text.causes.rewind import RewindCause

_LONG_STEP_SECONDS = 10


class UndoSelector:
    def __init__(self, workspace: OpenWorkspace, git: GitSelector) -> None:
        self._workspace = workspace
        self._git = git

    def rollback(self, request: Rollback) -> Selection:
        workspace = self._workspace
        tops = set(map(self._workspace.locate, request.paths))
        if request.entry is not None:
            first = workspace.entries.get(request.entry)
        elif latest := self.latest_turn(request.session, request.asking_turn, tops):
            first = latest
        elif not tops and (busy := self._turn_with_running_command(request)):
            first = busy
        else:
            raise self._nothing_in_effect(request)
        if first.kind == "save":
            raise UsageError(RewindCause.IS_A_SAVE(entry=first.id))
        if request.session not in (None, first.session) and first.kind == "turn":
            raise UsageError(RewindCause.OTHER_SESSION(entry=first.id, session=first.session))
        later = []
        if first.kind == "turn" and not request.only and request.step is None:
            later = [t for t in workspace.entries.later_turns(first) if t.id != request.asking_turn]
        later = [turn for turn in later if not request.turns or turn.id in request.turns]
        later = [turn for turn in later if request.newest is None or turn.id <= request.newest]
        settled = replace(request, entry=first.id, newest=[first, *later][-1].id)
        selection = Selection(settled, "rollback", [], first.session, tops)
        if tops or request.exclude or request.keep or request.step is not None:
            changes = workspace.changes.of_entries(entry.id for entry in (first, *later))
            partial.narrow(selection, settled, changes, workspace)
        if tops:
            self._check_paths_changed(selection, [first, *later])
        in_git = self._git.of_entries([first.id, *(turn.id for turn in later if not turn.undone)])
        in_git = partial.in_git(selection, in_git, workspace)
        only = selection.takes_whole if selection.part.leaves_files else None
        selection.git = self._git.select(in_git, [], tops, request.files_only, only)
        self._undo(selection, [first, *later])
        return selection

    def _turn_with_running_command(self, request: Rollback) -> EntryRow | None:
        """It has changed nothing so far, but may be about to."""
        turn = self._workspace.entries.latest()
        is_meant = (
            turn and request.session in (None, turn.session) and turn.id != request.asking_turn
        )
        return turn if turn and is_meant and running_commands(self._workspace, [turn.id]) else None

    def _nothing_in_effect(self, request: Rollback) -> NotFoundError:
        entries = self._workspace.entries
        if pending := entries.pending(request.session):
            return NotFoundError(RewindCause.ONLY_SKIPPED_FILES(entry=pending[-1].id))
        if not entries.latest():
            return NotFoundError(RewindCause.NOTHING_RECORDED())
        if request.paths:
            return NotFoundError(RewindCause.NO_TURN_FOR_PATHS())
        if request.session and (turn := self.latest_turn(None, request.asking_turn)):
            return NotFoundError(RewindCause.ONLY_OTHER_SESSIONS(entry=turn.id))
        if request.session:
            return NotFoundError(RewindCause.NO_TURN_OF_SESSION(session=request.session))
        return NotFoundError(RewindCause.NO_TURN())

    def _check_paths_changed(self, selection: Selection, entries: list[EntryRow]) -> None:
        changes = self._workspace.changes.of_entries(entry.id for entry in entries)
        if not any(selection.includes(change.path) for change in changes):
            names = ", ".join(os.fsdecode(top) or "." for top in sorted(selection.tops)[:5])
            raise NotFoundError(RewindCause.PATHS_UNCHANGED(entry=entries[0].id, paths=names))

    def redo(self, request: Redo) -> Selection:
        rewind = (
            self._latest_rewind(request)
            if request.entry is None
            else self._workspace.entries.get(request.entry)
        )
        if rewind.kind not in ("rollback", "restore"):
            raise UsageError(RewindCause.NOT_A_REWIND(entry=rewind.id))
        selection = Selection(replace(request, entry=rewind.id), "redo", [], rewind.session)
        in_git = self._git.of_entries([rewind.id])
        selection.git = self._git.select(in_git, [], set(), request.files_only)
        self._undo(selection, [rewind])
        return selection

    def follow(self, request: Follow) -> Selection:
        leave, enter = (
            self._workspace.entries.turns_among(ids)
            for ids in (set(request.leave) - set(request.enter), request.enter)
        )
        leave = [turn for turn in leave if not turn.undone]
        enter = [turn for turn in enter if turn.undone]
        selection = Selection(request, "rollback" if leave else "redo", [], request.session)
        undo, again = (self._git.of_entries(turn.id for turn in turns) for turns in (leave, enter))
        selection.git = self._git.select(undo, again, set(), files_only=False)
        self._undo(selection, leave)
        changes = self._workspace.changes.of_entries((turn.id for turn in enter), undone=True)
        selection.follow_moves(changes, forward=True)
        self._add_transitions(selection, changes, enter, forward=True)
        selection.subjects += enter
        selection.flags += [UndoneFlag(turn.id, None, None, False) for turn in enter]
        return selection

    def latest_turn(
        self, session: str | None, aside: int | None = None, tops: set[bytes] | None = None
    ) -> EntryRow | None:
        """The latest turn that did anything, at `tops` if given, and is still in effect."""
        for turn in self._workspace.entries.turns_in_effect(session):
            if turn.id != aside and self.has_effect(turn, tops):
                return turn
        return None

    def has_effect(self, turn: EntryRow, tops: set[bytes] | None) -> bool:
        changes = self._workspace.changes.of_entries([turn.id], undone=False)
        if tops:
            changes = [change for change in changes if paths.is_within(change.path, tops)]
        return self._did_anything(turn, changes, whole=not tops)

    def _did_anything(self, turn: EntryRow, changes: list[Change], whole: bool) -> bool:
        """`whole` also counts what belongs to no path."""
        if any(summary.matters(d) or is_inside_dependencies(d.path) for d in summary.net(changes)):
            return True
        if whole and self._git.did_anything(turn.id):
            return True
        return whole and any(map(_unprotected_by, self._workspace.steps.of_entries([turn.id])))

    def _latest_rewind(self, request: Redo) -> EntryRow:
        for rewind in self._workspace.entries.redoable(request.session):
            if not self._workspace.rewinds.was_overtaken(rewind.id):
                return rewind
        raise NotFoundError(RewindCause.NO_REWIND())

    def _undo(self, selection: Selection, entries: list[EntryRow]) -> None:
        if not entries:
            return
        workspace, first = self._workspace, entries[0]
        selection.running = running_commands(workspace, (entry.id for entry in entries))
        in_effect = workspace.changes.of_entries((e.id for e in entries), undone=False)
        others = selection.part.other_steps
        selection.follow_moves((c for c in in_effect[::-1] if c.id not in others), forward=False)
        if selection.tops:
            firsts = {span.path: span.before for span in summary.net(in_effect)}
            selection.widen_to_whole_moves(firsts, workspace.copies)
        changes = [change for change in in_effect if selection.takes(change)]
        if not first.undone:
            # What an earlier rollback skipped is retried only when asked for, or when in the way.
            rolled_back = {entry.id for entry in entries if entry.undone}
            touched = {change.path for change in changes if change.entry not in rolled_back}
            changes = [change for change in changes if change.path in touched]
        with_changes = {change.entry for change in changes}
        unfinished = selection.part.in_git | {
            c.entry for c in in_effect if c.id in others or not selection.takes_whole(c.path)
        }
        whole = [
            entry
            for entry in entries
            if not entry.undone and entry.id not in unfinished
            if entry.id in with_changes or not selection.is_limited
        ]
        subjects = [entry for entry in entries if entry.id in with_changes or entry in whole]
        by_entry = defaultdict(list)
        for change in changes:
            by_entry[change.entry].append(change)
        active = [e for e in subjects if self._did_anything(e, by_entry[e.id], not selection.tops)]
        selection.subjects += active or subjects[:1] or [first]
        for step in [] if selection.tops else workspace.steps.of_entries(e.id for e in whole):
            selection.lost |= _unprotected_by(step)
        selection.flags += [UndoneFlag(entry.id, None, None, True) for entry in whole]
        if subjects and first.kind in ("rollback", "restore", "redo"):
            selection.flags += [
                mark
                for mark in workspace.rewinds.flags_before([first.id])
                if (selection.includes(mark.path) if mark.path else first in whole)
            ]
        selection.model_root = workspace.snapshots.root_of(first.before) if first.before else None
        changes = partial.with_earlier_parts(selection, changes, workspace)
        self._add_transitions(selection, changes[::-1], subjects, forward=False)
        self._note_what_stays(selection, subjects)

    def _add_transitions(
        self, selection: Selection, changes: list[Change], entries: list[EntryRow], forward: bool
    ) -> None:
        ids = {change.step for change in changes if change.step}
        steps: dict[int | None, Step] = {s.id: s for s in self._workspace.steps.with_ids(ids)}
        obstacle_to = self._git_obstacles(selection, entries, steps.values())
        changes = self._with_git(selection, changes)
        changes = changes if forward else self._with_old_arrivals(changes, steps)
        shared = self._workspace.changes.shared_among(changes)
        selection.changes += changes
        moved = set()
        for change in changes:
            path, step = change.path, steps.get(change.step)
            selection.flags.append(UndoneFlag(change.entry, change.id, path, not forward))
            if path in selection.git.accounted:
                continue
            if change.standing == Standing.ARRIVED and change.before is None:
                selection.kept[path] = RewindCause.ARRIVED()
            elif change.standing == Standing.FROM_GIT:
                selection.kept[path] = RewindCause.FROM_GIT()
            elif (path, change.snapshot) not in moved:
                # Overlapping steps each have a row for the one change.
                moved.add((path, change.snapshot))
                doubt = "" if os_path.isabs(path) else obstacle_to(path)
                doubt = doubt or _doubt_about(change, step, change.id in shared)
                selection.transitions[path].append(_transition(change, forward, doubt))
                if step and not forward and _is_long(step) and not step.names(path):
                    selection.unnamed.add(path)
        for path in _back_where_they_began(changes, forward):
            selection.transitions.pop(path, None)
            selection.kept.pop(path, None)

    def _with_old_arrivals(
        self, changes: list[Change], steps: dict[int | None, Step]
    ) -> list[Change]:
        """Format 1, whose nodes have no attributes, recorded a file that was moved in as new."""
        former = {change.before.digest for change in changes if change.before}
        return [
            change._replace(standing=Standing.ARRIVED)
            if (after := change.after)
            and after.kind is Kind.FILE
            and after.attributes is None
            and after.digest not in former
            and (step := steps.get(change.step))
            and change.before is None
            and was_born_before(os_path.join(self._workspace.root, change.path), step.started)
            else change
            for change in changes
        ]

    def _with_git(self, selection: Selection, changes: list[Change]) -> list[Change]:
        """What a checkout or pull brought in is the step's own, once HEAD goes back."""
        returning = selection.git.returning
        tops = {*self._workspace.coverage.tops(), *(top for top, _ in returning)}
        return [
            change._replace(standing=Standing.OWNED)
            if change.standing in (Standing.FROM_GIT, Standing.WITH_GIT)
            and (nearest_top(change.path, tops), change.step) in returning
            else change
            for change in changes
        ]

    def _git_obstacles(
        self, selection: Selection, entries: list[EntryRow], steps: Iterable[Step]
    ) -> Callable[[bytes], str]:
        """For a path, why the present state of its repository makes a change to it a conflict."""
        branch = next((e.branch for e in reversed(entries) if e.branch is not None), None)
        at_root = self._git_obstacle(selection, b"", branch)
        branches = {
            top: head.branch or b""
            for step in sorted(steps, key=lambda step: step.id)
            for top, head in step.nested_heads.items()
        }
        nested = {top: self._git_obstacle(selection, top, then) for top, then in branches.items()}
        if at_root or not any(nested.values()):
            return lambda _: at_root
        return lambda path: nested.get(nearest_top(path, nested), "")

    def _git_obstacle(self, selection: Selection, top: bytes, then: bytes | None) -> str:
        """`then` is the branch that the changes were made on, in the work tree at `top`."""
        repository = self._workspace.repository(top)
        head = repository.head()
        if head is None:
            return ""
        if (goal := selection.git.heads.get(top)) is not None:
            branch = goal.removeprefix(b"refs/heads/") if goal.startswith(b"refs/") else b""
            then = None if then == branch else then
        elif operation := repository.unfinished():
            return RewindCause.GIT_UNFINISHED(operation=operation)
        if then is None or then == (head.branch or b""):
            return ""
        was, now = (
            os.fsdecode(name) if name else RewindCause.DETACHED() for name in (then, head.branch)
        )
        return RewindCause.GIT_OTHER_BRANCH(then=was, now=now)

    def _note_what_stays(self, selection: Selection, entries: list[EntryRow]) -> None:
        workspace = self._workspace
        remarks = workspace.entries.remarks(entry.id for entry in entries)
        selection.remarks += dict.fromkeys(text for _, text in remarks)
        if not entries or entries[0].kind != "turn":
            return
        outside = workspace.entries.outside_after(entries[0].id)
        spans = [(entry.before or 0, entry.after or 0, entry.open) for entry in entries]
        changes = workspace.changes.of_entries((e.id for e in outside), undone=False)
        during = {
            snapshot
            for snapshot in {change.snapshot for change in changes}
            if any(
                start < snapshot and (snapshot <= end or running) for start, end, running in spans
            )
        }
        during_paths = {change.path for change in changes if change.snapshot in during}
        for span in summary.worth_listing(summary.net_covered(changes)):
            if selection.includes(span.path):
                is_during = span.path in during_paths
                reason = RewindCause.OUTSIDE_DURING if is_during else RewindCause.OUTSIDE_AFTER
                selection.kept.setdefault(span.path, reason())


def _transition(change: Change, forward: bool, doubt: str = "") -> Transition:
    if forward:
        return Transition(change.before, change.after, doubt, change)
    return Transition(change.after, change.before, doubt, change)


def _back_where_they_began(changes: list[Change], forward: bool) -> list[bytes]:
    """After a merge and a reset that took it back, undoing the reset alone would be a change."""
    from_git = {change.path for change in changes if change.standing == Standing.FROM_GIT}
    moves = defaultdict(list)
    for change in changes:
        if change.path in from_git:
            moves[change.path].append(_transition(change, forward))
    return [path for path, of_path in moves.items() if not joined(of_path)]


def _unprotected_by(step: Step) -> dict[bytes, str]:
    if step.late or (step.partial and not (step.edits or step.confined)):
        return {b".": RewindCause.UNPROTECTED()}
    return dict.fromkeys(step.unlisted, RewindCause.UNLISTED())


def _is_long(step: Step) -> bool:
    """Of a tool that keeps what no evidence speaks for or against."""
    is_unweighed = not step.edits and step.writer != "children"
    return is_unweighed and (step.ended or time.time()) - step.started > _LONG_STEP_SECONDS


def _doubt_about(change: Change, step: Step | None, shared: bool) -> str:
    if shared:
        return RewindCause.UNCERTAIN_OVERLAP()
    if step and step.ended is None:
        return RewindCause.UNCERTAIN_NO_END()
    if change.standing in (Standing.UNCERTAIN, Standing.WITH_GIT):
        return RewindCause.UNCERTAIN()
    if change.standing == Standing.ARRIVED:
        return RewindCause.REPLACED_BY_ARRIVAL()
    return ""
