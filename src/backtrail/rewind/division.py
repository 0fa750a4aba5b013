"""Works out each workspace's share of a rewind whose turns span several."""

import os
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from backtrail import os_path, paths
from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import NotFoundError, UsageError
from backtrail.git.worktrees import admin_folder
from backtrail.record.git_states import GitTracker
from backtrail.record.model import STANDING_SESSION, PathReason
from backtrail.rewind.model import Follow, HunkId, Redo, Request, Rollback, Subject
from backtrail.rewind.select_git import GitSelector
from backtrail.rewind.select_undo import UndoSelector
from backtrail.rewind.selection import Selection
from backtrail.store import workspaces
from backtrail.store.database import Database
from backtrail.store.entries import EntryRow
from backtrail.store.spans import EntryKey
from backtrail.store.trees import EMPTY
from backtrail.text.causes.rewind import RewindCause


class Share(Struct, frozen=True):
    workspace: int
    root: str
    """Empty for the workspace that was asked."""
    request: Request


class RewindDivision(Struct, frozen=True):
    request: Request
    """With its defaults settled."""
    shares: list[Share]
    """In the order in which they are to be applied."""
    subjects: dict[EntryKey, Subject]
    """What to call each entry. Those of one turn have the same."""
    missing: list[PathReason]
    remarks: list[str]


def spare_workspaces(workspace: OpenWorkspace, selection: Selection) -> None:
    """A folder that a turn made and then worked in stays, as its history is tied to that folder."""
    if any(map(os_path.isabs, selection.transitions)):
        for id in {key.workspace for key in workspace.spans.all_others()}:
            root = workspaces.path_of(workspace.database, id)
            is_at_stake = root in selection.transitions and not admin_folder(root)
            if is_at_stake and workspaces.is_in_place(workspace.database, id):
                del selection.transitions[root]


def relink_worktrees(database: Database, written: Iterable[bytes]) -> None:
    """A worktree that a rewind has made again gets its history back."""
    for top in (path[:-5] for path in written if path.endswith(b"/.git") and os_path.isabs(path)):
        old = workspaces.stranded_at(database, top) if admin_folder(top) else None
        if old and not workspaces.is_known(database, Path(os.fsdecode(top))):
            workspaces.hand_over(database, workspaces.register(database, top), old)


class Divider:
    def __init__(self, workspace: OpenWorkspace) -> None:
        self._here = workspace
        self._view = cache(workspace.view_of)
        self._is_in_place = cache(lambda id: workspaces.is_in_place(workspace.database, id))
        self._spanning = workspace.spans.all_others()
        self._reaching = workspace.spans.reaching_into(workspace.root)
        self.related = {*self._spanning, *self._reaching}
        """The other workspaces' entries that concern this one."""

    def divide(self, request: Rollback | Redo | Follow) -> RewindDivision | None:
        if isinstance(request, Rollback):
            # Each workspace numbers its own steps.
            return self._rollback(request) if request.step is None else None
        return self._redo(request) if isinstance(request, Redo) else self._follow(request)

    def _row(self, key: EntryKey) -> EntryRow:
        return self._view(key.workspace).entries.get(key.entry)

    def _group(self, key: EntryKey) -> list[EntryKey]:
        return [key, *(other for _, other in self._view(key.workspace).spans.others([key.entry]))]

    def _newest_first(self, keys: Iterable[EntryKey]) -> list[tuple[EntryKey, EntryRow]]:
        rows = [
            (EntryKey(id, row.id), row)
            for id, entries in _by_workspace(keys).items()
            for row in self._view(id).entries.with_ids(entries)
        ]
        return sorted(rows, key=lambda pair: pair[1].time, reverse=True)

    def _named(self, entry: int, workspace: int | None) -> EntryKey:
        """With no history of its own, a folder takes the ids of the workspace that recorded it."""
        if workspace is None and not self._here.entries.latest():
            workspace = self._newest_first(self.related)[0][0].workspace
        return EntryKey(workspace or self._here.id, entry)

    def _lead(self, key: EntryKey) -> EntryKey:
        """Where a session's turns are in order. The standing one is another in each workspace."""
        lead = self._view(key.workspace).spans.lead_of(key.entry)
        is_own = self._row(key).session == STANDING_SESSION
        return lead if lead and not is_own and self._is_in_place(lead.workspace) else key

    def _rollback(self, request: Rollback) -> RewindDivision | None:
        here = self._here
        wanted = list(map(self._absolute, request.paths))
        asking = request.asking_turn and EntryKey(here.id, request.asking_turn)
        aside = self._group(asking) if asking else []
        if request.entry is not None:
            first = self._named(request.entry, request.workspace)
        elif latest := self._latest_turn(request.session, aside, wanted):
            first = latest
        else:
            others = request.session and not wanted and self._latest_turn(None, aside, [])
            for key in self._group(others) if others else ():
                if key.workspace == here.id:
                    raise NotFoundError(RewindCause.ONLY_OTHER_SESSIONS(entry=key.entry))
            return None
        if request.workspace is None:
            first = self._lead(first)
        row, turns = self._row(first), [first]
        if row.kind == "turn" and not request.only:
            later = self._view(first.workspace).entries.later_turns(row)
            turns += [EntryKey(first.workspace, t.id) for t in later]
            turns = [t for t in turns if t.entry <= (request.newest or t.entry)]
            turns = [t for t in turns if t == first or t not in aside]
        settled = replace(
            request, entry=first.entry, newest=turns[-1].entry, workspace=first.workspace
        )
        groups = list(map(self._group, turns))
        requests: dict[int, Request] = {}
        shares = _by_workspace(key for group in groups for key in group)
        excluded = list(map(self._absolute, request.exclude))
        for path in excluded:
            if not any(self._names(id, entries, [path]) for id, entries in shares.items()):
                raise NotFoundError(RewindCause.EXCEPTED_UNCHANGED(path=os.fsdecode(path)))
        for id, entries in shares.items():
            names = self._names(id, entries, wanted)
            if names or not wanted:
                requests[id] = Rollback(
                    entry=entries[0],
                    turns=tuple(entries),
                    session=request.session,
                    paths=tuple(os.fsdecode(name or b".") for name in names),
                    exclude=tuple(
                        os.fsdecode(n or b".") for n in self._names(id, entries, excluded)
                    ),
                    keep=tuple(self._hunks_in(id, shares, request.keep)),
                    reason=request.reason,
                    files_only=request.files_only,
                )
        if not requests:
            names_given = ", ".join(request.paths[:5])
            raise NotFoundError(RewindCause.PATHS_UNCHANGED(entry=first.entry, paths=names_given))
        return self._division(settled, groups, requests, forward=row.kind == "rollback")

    def _hunks_in(
        self, id: int, shares: dict[int, list[int]], hunks: tuple[HunkId, ...]
    ) -> Iterator[HunkId]:
        """Those that concern a workspace, under its names. A file is the innermost one's."""
        view, roots = self._view(id), {self._view(other).root for other in shares}
        changed = {change.path for change in view.changes.of_entries(shares[id] if hunks else ())}
        for hunk in hunks:
            path = os_path.join(self._here.root, os.fsencode(hunk.path)).rstrip(b"/")
            if path in changed:
                yield replace(hunk, path=os.fsdecode(path))
            elif next((f for f in paths.ancestors(path) if f in roots), None) == view.root:
                yield replace(hunk, path=os.fsdecode(path[len(view.root) + 1 :]))

    def _absolute(self, path: str) -> bytes:
        root = self._here.root
        try:
            return os_path.join(root, self._here.locate(path)).rstrip(b"/")
        except UsageError:
            return os_path.realpath(os_path.join(root, os.fsencode(path)))

    def _names(self, id: int, entries: list[int], wanted: list[bytes]) -> set[bytes]:
        """A workspace's names for the absolute paths where its `entries` changed anything."""
        view, names = self._view(id), set(wanted)
        for path in wanted:
            if path.startswith(view.root + b"/"):
                names.add(path[len(view.root) + 1 :])
            elif paths.is_within(view.root, {path}):
                names.add(b"")
        changes = view.changes.of_entries(entries) if wanted else []
        return {n for n in names if any(paths.is_within(c.path, {n}) for c in changes)}

    def _latest_turn(
        self, session: str | None, aside: list[EntryKey], wanted: list[bytes]
    ) -> EntryKey | None:
        here = self._here
        own = [EntryKey(here.id, turn.id) for turn in here.entries.turns_in_effect(session)]

        def latest(keys: Iterable[EntryKey]) -> EntryKey | None:
            for key, row in self._newest_first(keys):
                is_live = row.kind == "turn" and not row.undone and key not in aside
                if is_live and session in (None, row.session) and self._did(key, row, wanted):
                    return key
            return None

        found = latest([*own, *self.related])
        # Its session may have gone on elsewhere, and those turns would go with it.
        return found and (latest(self._later_than(found)) or found)

    def _later_than(self, key: EntryKey) -> Iterator[EntryKey]:
        lead = self._lead(key)
        for turn in self._view(lead.workspace).entries.later_turns(self._row(lead)):
            yield from self._group(EntryKey(lead.workspace, turn.id))

    def _did(self, key: EntryKey, turn: EntryRow, wanted: list[bytes]) -> bool:
        view = self._view(key.workspace)
        if not self._is_in_place(key.workspace):
            # It can never be undone, so it counts only until the rest of its turn has been.
            lead = view.spans.lead_of(key.entry)
            if lead is None or not self._is_in_place(lead.workspace) or self._row(lead).undone:
                return False
        names = self._names(key.workspace, [key.entry], wanted)
        if wanted and not names:
            return False
        # A step that still runs there may have changed files that are not on record yet.
        is_running = view is not self._here and any(
            step.entry == turn.id for step in view.steps.running()
        )
        selector = UndoSelector(view, GitSelector(view, GitTracker(view)))
        return is_running or selector.has_effect(turn, names)

    def _redo(self, request: Redo) -> RewindDivision | None:
        if request.entry is not None:
            rewind = self._named(request.entry, request.workspace)
        else:
            own = [EntryKey(self._here.id, row.id) for row in self._here.entries.redoable(None)]
            redoable = (
                key
                for key, row in self._newest_first([*own, *self.related])
                if row.kind in ("rollback", "restore") and not row.undone
                if request.session in (None, row.session) and self._is_in_place(key.workspace)
                if not self._view(key.workspace).rewinds.was_overtaken(key.entry)
            )
            if (latest := next(redoable, None)) is None:
                return None
            rewind = latest
        group = self._group(rewind)
        requests: dict[int, Request] = {
            key.workspace: replace(request, entry=key.entry, workspace=None) for key in group
        }
        settled = replace(request, entry=rewind.entry, workspace=rewind.workspace)
        return self._division(settled, [group], requests, forward=True)

    def _follow(self, request: Follow) -> RewindDivision | None:
        leave, enter = (
            [
                self._group(EntryKey(self._here.id, t.id))
                for t in self._here.entries.turns_among(ids)
            ]
            for ids in (request.leave, request.enter)
        )
        left, entered = (_by_workspace(k for group in gs for k in group) for gs in (leave, enter))
        requests: dict[int, Request] = {
            id: replace(request, leave=tuple(left.get(id, ())), enter=tuple(entered.get(id, ())))
            for id in left | entered
        }
        return self._division(request, leave + enter, requests, forward=not leave)

    def _division(
        self,
        request: Request,
        groups: list[list[EntryKey]],
        requests: dict[int, Request],
        forward: bool,
    ) -> RewindDivision | None:
        here = self._here.id
        if all(key.workspace == here for group in groups for key in group):
            return None
        subjects: dict[EntryKey, Subject] = {}
        for group in groups:
            shown = next((key for key in group if key.workspace == here), group[0])
            row, view = self._row(shown), self._view(shown.workspace)
            subject = Subject(row.id, row.kind, view.privacy.mask(row.text), self._root(view.id))
            subjects |= dict.fromkeys(group, subject)
        entries = _by_workspace(subjects)
        # A folder is recorded by name before it becomes a workspace, never after.
        ids = sorted(requests, key=lambda id: self._names_outside(id, entries[id]) != forward)
        shares = [Share(id, self._root(id), requests[id]) for id in ids if self._is_in_place(id)]
        missing, remarks = [], list[str]()
        for view in (self._view(id) for id in ids if not self._is_in_place(id)):
            path = os.fsdecode(view.root)
            if self._deleted_itself(view, entries[view.id]):
                reason = RewindCause.WORKSPACE_DELETED(quoted=shlex.quote(path))
                missing.append(PathReason(path, reason))
            elif view.changes.of_entries(entries[view.id], undone=False):
                remarks.append(RewindCause.WORKSPACE_GONE(path=path))
        return RewindDivision(request, shares, subjects, missing, remarks)

    def _root(self, id: int) -> str:
        return "" if id == self._here.id else os.fsdecode(self._view(id).root)

    def _names_outside(self, id: int, entries: list[int]) -> bool:
        return any(os_path.isabs(c.path) for c in self._view(id).changes.of_entries(entries))

    def _deleted_itself(self, view: OpenWorkspace, entries: list[int]) -> bool:
        after = view.entries.get(entries[-1]).after
        with suppress(NotFoundError):
            return after is not None and view.snapshots.root_of(after) == EMPTY
        return False


def _by_workspace(keys: Iterable[EntryKey]) -> dict[int, list[int]]:
    entries = defaultdict(list)
    for key in sorted(set(keys)):
        entries[key.workspace].append(key.entry)
    return dict(entries)
