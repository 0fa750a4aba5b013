"""Selects the recorded changes that a rollback, a redo or a move in a conversation reverses."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import NotFoundError, UsageError
from backtrail.record import summary
from backtrail.record.git_changes import nearest_top
from backtrail.rewind.model import Follow, Redo, Rollback
from backtrail.rewind.plan import Transition, join_moves
from backtrail.rewind.selection import Selection
from backtrail.store.changes import Change, Standing
from backtrail.store.entries import EntryRow
from backtrail.store.nodes import Kind, why_uncovered
from backtrail.store.rewinds import UndoneFlag
from backtrail.store.steps import Step

_LONG_STEP_SECONDS = 10


class UndoSelector:
    def __init__(self, workspace: OpenWorkspace) -> None:
        self._workspace = workspace

    def rollback(self, request: Rollback) -> Selection:
        workspace = self._workspace
        tops = set(map(self._workspace.locate, request.paths))
        if request.entry is not None:
            first = workspace.entries.get(request.entry)
        elif latest := self.latest_turn(request.session, request.asking_turn, tops):
            first = latest
        else:
            raise self._nothing_in_effect(request)
        if first.kind == "save":
            hint = f"`backtrail restore {first.id}` goes back to it."
            raise UsageError(f"Entry {first.id} is a save, which changed nothing.", hint)
        if request.session not in (None, first.session) and first.kind == "turn":
            raise UsageError(f"Turn {first.id} belongs to session {first.session}.")
        later = []
        if first.kind == "turn" and not request.only:
            later = [t for t in workspace.entries.later_turns(first) if t.id != request.asking_turn]
        later = [turn for turn in later if request.newest is None or turn.id <= request.newest]
        settled = replace(request, entry=first.id, newest=[first, *later][-1].id)
        selection = Selection(settled, "rollback", [], first.session, tops)
        if tops:
            self._check_paths_changed(selection, [first, *later])
        self._undo(selection, [first, *later])
        return selection

    def _nothing_in_effect(self, request: Rollback) -> NotFoundError:
        whose = f" of session {request.session}" if request.session else ""
        what = "those paths" if request.paths else "files"
        hint = "`backtrail log` shows the history; `backtrail restore N` goes to any of it."
        if not self._workspace.entries.latest():
            hint = "Nothing is recorded yet. Try `backtrail run -- CMD`, or `backtrail install`."
        if pending := self._workspace.entries.pending(request.session):
            hint = f"`backtrail rollback {pending[-1].id}` retries the files that were skipped."
        return NotFoundError(f"No turn{whose} that changed {what} is still in effect.", hint)

    def _check_paths_changed(self, selection: Selection, entries: list[EntryRow]) -> None:
        changes = self._workspace.changes.of_entries(entry.id for entry in entries)
        if not any(selection.includes(change.path) for change in changes):
            names = ", ".join(os.fsdecode(top) or "any file" for top in sorted(selection.tops)[:5])
            raise NotFoundError(
                f"Entry {entries[0].id} did not change {names}.",
                "`backtrail log PATH` lists the entries that did.",
            )

    def redo(self, request: Redo) -> Selection:
        rewind = (
            self._latest_rewind(request)
            if request.entry is None
            else self._workspace.entries.get(request.entry)
        )
        selection = Selection(replace(request, entry=rewind.id), "redo", [], rewind.session)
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
        self._undo(selection, leave)
        changes = self._workspace.changes.of_entries((turn.id for turn in enter), undone=True)
        self._add_moves(selection, changes, enter, forward=True)
        selection.subjects += enter
        selection.marks += [UndoneFlag(turn.id, None, None, False) for turn in enter]
        return selection

    def latest_turn(
        self, session: str | None, aside: int | None = None, tops: set[bytes] | None = None
    ) -> EntryRow | None:
        """The latest turn that changed files and is still in effect."""
        within = Selection(Rollback(), "rollback", [], session, tops or set()).includes
        for turn in self._workspace.entries.turns_in_effect(session):
            changes = self._workspace.changes.of_entries([turn.id], undone=False)
            changes = [change for change in changes if within(change.path)]
            if turn.id != aside and (summary.net_covered(changes) or any(map(_is_a_loss, changes))):
                return turn
        return None

    def _latest_rewind(self, request: Redo) -> EntryRow:
        for rewind in self._workspace.entries.redoable(request.session):
            if not self._workspace.rewinds.was_overtaken(rewind.id):
                return rewind
        raise NotFoundError("There is no rollback or restore to take back.")

    def _undo(self, selection: Selection, entries: list[EntryRow]) -> None:
        if not entries:
            return
        workspace, first = self._workspace, entries[0]
        in_effect = workspace.changes.of_entries((e.id for e in entries), undone=False)
        changes = [change for change in in_effect if selection.includes(change.path)]
        if not first.undone:
            # What an earlier rollback skipped is retried only when asked for, or when in the way.
            rolled_back = {entry.id for entry in entries if entry.undone}
            touched = {change.path for change in changes if change.entry not in rolled_back}
            changes = [change for change in changes if change.path in touched]
        with_changes = {change.entry for change in changes}
        unfinished = {change.entry for change in in_effect if not selection.includes(change.path)}
        whole = [
            entry
            for entry in entries
            if not entry.undone
            and (not selection.tops or (entry.id in with_changes and entry.id not in unfinished))
        ]
        subjects = [entry for entry in entries if entry.id in with_changes or entry in whole]
        selection.subjects += subjects or [first]
        selection.marks += [UndoneFlag(entry.id, None, None, True) for entry in whole]
        if subjects and first.kind in ("rollback", "restore", "redo"):
            selection.marks += [
                mark
                for mark in workspace.rewinds.flags_before([first.id])
                if (selection.includes(mark.path) if mark.path else first in whole)
            ]
        selection.model_root = workspace.snapshots.root_of(first.before) if first.before else None
        self._add_moves(selection, changes[::-1], subjects, forward=False)
        self._note_what_stays(selection, subjects)

    def _add_moves(
        self, selection: Selection, changes: list[Change], entries: list[EntryRow], forward: bool
    ) -> None:
        ids = {change.step for change in changes if change.step}
        steps: dict[int | None, Step] = {s.id: s for s in self._workspace.steps.with_ids(ids)}
        obstacle_to = self._git_obstacles(entries, steps.values())
        shared = self._workspace.changes.shared_among(changes)
        moved = set()
        for change in changes:
            path, step = change.path, steps.get(change.step)
            selection.marks.append(UndoneFlag(change.entry, change.id, path, not forward))
            if change.standing == Standing.UNCOVERED:
                selection.uncovered[path] = why_uncovered(change.after, change.before)
            elif change.standing == Standing.FROM_GIT:
                selection.kept[path] = "brought in by git"
            elif (path, change.snapshot) not in moved:
                # Overlapping steps each have a row for the one change.
                moved.add((path, change.snapshot))
                doubt = obstacle_to(path) or _doubt_about(change, step, change.id in shared)
                selection.moves[path].append(_move(change, forward, doubt))
                if step and not forward and _is_long(step) and not step.names(path):
                    selection.unnamed.add(path)
        for path in _back_where_they_began(changes, forward):
            selection.moves.pop(path, None)
            selection.kept.pop(path, None)

    def _git_obstacles(
        self, entries: list[EntryRow], steps: Iterable[Step]
    ) -> Callable[[bytes], str]:
        """For a path, why the present state of its repository makes a change to it a conflict."""
        branch = next((e.branch for e in reversed(entries) if e.branch is not None), None)
        at_root = self._git_obstacle(b"", branch)
        branches = {
            top: head.branch or b""
            for step in sorted(steps, key=lambda step: step.id)
            for top, head in step.nested_heads.items()
        }
        nested = {top: self._git_obstacle(top, then) for top, then in branches.items()}
        if at_root or not any(nested.values()):
            return lambda _: at_root
        return lambda path: nested.get(nearest_top(path, nested), "")

    def _git_obstacle(self, top: bytes, then: bytes | None) -> str:
        """`then` is the branch that the changes were made on, in the work tree at `top`."""
        repository = self._workspace.snapshotter.coverage.repository(top)
        head = repository.head()
        if head is None:
            return ""
        if operation := repository.unfinished():
            return f"git is in the middle of a {operation}"
        if then is None or then == (head.branch or b""):
            return ""
        was, now = (
            os.fsdecode(name) if name else "a detached HEAD" for name in (then, head.branch)
        )
        return f"made on {was}, but git is now on {now}"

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
                reason = "during the turn" if span.path in during_paths else "after the turn"
                selection.kept.setdefault(span.path, f"changed outside {reason}")


def _move(change: Change, forward: bool, doubt: str = "") -> Transition:
    if forward:
        return Transition(change.before, change.after, doubt)
    return Transition(change.after, change.before, doubt)


def _back_where_they_began(changes: list[Change], forward: bool) -> list[bytes]:
    """After a merge and a reset that took it back, undoing the reset alone would be a change."""
    from_git = {change.path for change in changes if change.standing == Standing.FROM_GIT}
    moves = defaultdict(list)
    for change in changes:
        if change.path in from_git:
            moves[change.path].append(_move(change, forward))
    return [path for path, of_path in moves.items() if not join_moves(of_path)]


def _is_a_loss(change: Change) -> bool:
    """An uncovered change that the user would ask about. A new cache folder is not one."""
    kinds = {node.kind for node in (change.before, change.after) if node}
    return change.standing == Standing.UNCOVERED and (
        change.after is None or not kinds.isdisjoint((Kind.TOO_LARGE, Kind.UNREADABLE))
    )


def _is_long(step: Step) -> bool:
    return not step.edits and (step.ended or time.time()) - step.started > _LONG_STEP_SECONDS


def _doubt_about(change: Change, step: Step | None, shared: bool) -> str:
    if shared:
        return "uncertain: another turn's command ran at the same time"
    if step and step.ended is None:
        return "uncertain: its tool has not reported an end"
    if change.standing == Standing.UNCERTAIN:
        return "uncertain: it cannot be told apart from someone else's work"
    return ""
