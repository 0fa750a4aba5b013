"""Keeps the files in `.git` safe: copied within the data budget, and held open beyond it."""

import threading
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from backtrail import paths
from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import BacktrailError, explained
from backtrail.git.copies import GitCopies, is_object, key_of
from backtrail.git.questions import absent_among
from backtrail.git.state import object_ids
from backtrail.git.unpushed import save_unpushed
from backtrail.platform.holding import Holder
from backtrail.platform.running import lower_thread_priority
from backtrail.store.database import Database
from backtrail.store.git import NOW
from backtrail.store.git_files import GitFile
from backtrail.store.objects import Objects

if TYPE_CHECKING:
    from backtrail.record.git_states import GitTracker

_EFFORT_WITH_SERVICE = 4 << 20
_EFFORT_ALONE = 64 << 20
"""Bytes to copy before a step. The rest is held, and the service copies it in the background."""
_CHANGES_CHECKED = 100


class GitProtection:
    def __init__(self, workspace: OpenWorkspace) -> None:
        self.copies = GitCopies(workspace.root, workspace.id, workspace.objects)
        self._workspace = workspace
        self._thread = threading.Thread()
        self._copied_for: object = None
        self._packs_saved: list[GitFile] = []

    @cached_property
    def _holder(self) -> Holder:
        return self._workspace.make_holder("git")

    def note(self, folders: set[bytes], moment: int) -> None:
        for folder in folders:
            if folders.isdisjoint(paths.ancestors(folder)):
                self.copies.note(folder, moment)

    def catch_up(self, resident: bool) -> bool:
        """Whether anything was waiting to be copied."""
        effort = _EFFORT_WITH_SERVICE if resident else _EFFORT_ALONE
        return self.copies.catch_up(self._workspace.data.budget, effort)

    def protect(self, tracker: "GitTracker", resident: bool) -> bool:
        """Copy a little, and hold the rest. Whether anything may have been copied."""
        if not (waiting := self.copies.files.uncopied()):
            return False
        self._save_unpushed(tracker, waiting)
        copied = self.catch_up(resident)
        uncopied = sorted(self.copies.files.uncopied(), key=lambda file: -file.size)
        # On other file systems, a deleted file that is open leaves a hidden name in its folder.
        may_hold = self._workspace.snapshotter.is_local
        if uncopied and (not may_hold or self._holder.hold({key_of(f): f.path for f in uncopied})):
            copied |= self.copies.catch_up(self._workspace.data.budget)
        return copied

    def _save_unpushed(self, tracker: "GitTracker", uncopied: list[GitFile]) -> None:
        workspace, copies = self._workspace, self.copies
        budget = workspace.data.budget
        packs = [file for file in uncopied if file.path.endswith(b".pack")]
        if not budget or sum(pack.size for pack in packs) + copies.files.copied_bytes() <= budget:
            return
        moment = tracker.history.latest_moment()
        for top in tracker.history.sources() if self._packs_saved != packs else ():
            state = tracker.state_at(top, moment)
            common = {folder + b"/objects" for folder in state.folders[-1:]}
            if own := [pack for pack in packs if paths.is_within(pack.path, common)]:
                repository = tracker.repository(top)
                save_unpushed(repository, state, own, workspace.objects, copies, moment, budget)
        self._packs_saved = packs

    def release(self) -> None:
        self._holder.hold({})

    def rescue(self, tracker: "GitTracker", tops: Iterable[bytes], since: int) -> None:
        """Copy held files that are gone, unless git has only moved their objects elsewhere."""
        gone = self.copies.files.gone_uncopied(since)
        if not gone:
            return
        states = {top: tracker.state_at(top, NOW - 1) for top in tops}
        intact = {state.folders[-1]: top for top, state in states.items() if state.exists}
        wanted = [file for file in gone if not paths.is_within(file.path, intact)]
        for common, top in intact.items():
            objects = [f for f in gone if is_object(f.path) and paths.is_within(f.path, {common})]
            if objects and _has_pruned(tracker, top, since):
                wanted += objects
        room, chosen = self._workspace.held.room(), []
        for file in sorted(wanted, key=lambda file: file.size):
            room -= file.size
            chosen += [file] if room >= 0 else []
        # The step must still go on record. A rewind names what has no copy.
        with suppress(BacktrailError), explained():
            self.copies.copy(chosen, self._holder)

    def copy_in_background(self, moment: int) -> bool:
        """Whether that is under way. It has a connection of its own, so no step waits for it."""
        version = (moment, self._workspace.data.budget)
        if not self._thread.is_alive() and self._copied_for != version:
            self._copied_for = version
            if self._workspace.is_recording() and self.copies.files.uncopied():
                arguments = (self._workspace.places.home, self._workspace.objects.reserve)
                self._thread = threading.Thread(target=self._copy_all, args=arguments, daemon=True)
                self._thread.start()
        return self._thread.is_alive()

    def _copy_all(self, home: Path, reserve: int) -> None:
        lower_thread_priority()
        workspace = self._workspace
        with suppress(BacktrailError), explained(), closing(Database(home)) as database:
            objects = Objects(database)
            objects.reserve = reserve
            with database.using_objects():
                GitCopies(workspace.root, workspace.id, objects).catch_up(workspace.data.budget)


def _has_pruned(tracker: "GitTracker", top: bytes, since: int) -> bool:
    """Whether git lacks an object that a recent state leads to."""
    changes = [c for c in tracker.history.changes_from(0) if c.top == top][-_CHANGES_CHECKED:]
    moments = {since, *(moment for change in changes for moment in (change.before, change.after))}
    ids = {id for moment in moments for id in object_ids(tracker.state_at(top, moment))}
    try:
        return bool(absent_among(tracker.repository(top).git, ids))
    except BacktrailError:
        return True
