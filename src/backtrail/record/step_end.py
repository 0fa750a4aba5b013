"""Ends a step: settles which of the changes filed under it are really its own."""

import time
from functools import partial
from itertools import islice

from backtrail import os_path, paths
from backtrail.capture.workspace import OpenWorkspace
from backtrail.platform.file_clock import CLOCK_SLACK
from backtrail.platform.process_activity import can_sample
from backtrail.record import summary
from backtrail.record.activity_log import activity_log
from backtrail.record.evidence import Evidence, Owner
from backtrail.record.filing import Filer
from backtrail.record.git_changes import GitWork
from backtrail.record.git_states import GitTracker, concerns_git
from backtrail.record.later_work import file_later_work
from backtrail.record.listener import Listener, StepReport
from backtrail.record.model import Outcome
from backtrail.record.running_commands import note_followed_commands
from backtrail.store.changes import Change, Standing
from backtrail.store.nodes import is_folder
from backtrail.store.steps import Step

_MOST_KEPT = 20


class StepCloser:
    def __init__(
        self, workspace: OpenWorkspace, listener: Listener, filer: Filer, git: GitTracker
    ) -> None:
        self._workspace = workspace
        self._listener = listener
        self._filer = filer
        self._git = git
        self._git_work = GitWork(workspace)
        self._log = activity_log(workspace)
        self.awaiting_hooks: set[bytes] = set()
        """The files that the user's hooks may rewrite, until the next step begins."""

    def watch(self, step: Step) -> None:
        """Gather evidence on a step that has just begun."""
        workspace = self._workspace
        self.awaiting_hooks.clear()
        if step.pid and step.writer != "anyone" and workspace.settings.watch and can_sample():
            self._log.begin(step.id, step.pid, step.started, workspace.snapshotter.watcher)

    def close(
        self, step: Step, snapshot: int | None, outcome: Outcome, ended: float | None
    ) -> None:
        """`ended` is None if the step's end cannot be learned."""
        workspace = self._workspace
        step.after, step.status = None if step.partial else snapshot, outcome.status
        step.ended = time.time() if ended is None else ended
        step.started = max(step.started, outcome.started or 0)
        step.head_after = self._workspace.repository().head()
        changes = self._changes_of(step)
        if changes:
            untimely = changes if outcome.denied else self._untimely(step, changes, outcome)
            self._disown(step, untimely, is_denied=outcome.denied)
            changes = self._weigh(step, self._changes_of(step))
            if ended is None or step.late or outcome.uncertain:
                workspace.changes.set_standing(changes, Standing.UNCERTAIN)
        self._log.end(step.id, step.ended, is_shared=outcome.uncertain or outcome.denied)
        note_followed_commands(workspace, step)
        if not outcome.denied:
            self._git_work.settle(step, [c for c in changes if not os_path.isabs(c.path)])
        if concerns_git(step):
            self._git.settle(step, outcome, ended, partial(self._is_others_git_change, step))
        self._mask_command(step)
        if step.has_hooks:
            self.awaiting_hooks.update(c.path for c in changes if not is_folder(c.after))
        if not step.edits:
            changed = {at for c in changes for at in (c.path, *paths.ancestors(c.path))}
            # A command that goes on in the background may yet write these.
            step.targets = (step.targets & changed).union(islice(step.written, _MOST_KEPT))
        step.tops, step.seen, step.transcript, step.written = {}, {}, None, frozenset()
        step.linked = frozenset()
        workspace.steps.save(step)
        if step.after:
            workspace.entries.extend_to(step.entry, step.after)
        if not (outcome.denied or step.is_part):
            files = [*summary.file_changes(summary.net_covered(changes)), *outcome.elsewhere]
            self._listener.step_ended(
                StepReport(
                    step.session,
                    step.entry,
                    step.tool,
                    step.command,
                    step.status,
                    outcome.output,
                    files,
                    step.prints_private,
                )
            )

    def _is_others_git_change(self, step: Step, at: float) -> bool:
        return Evidence(self._workspace, self._log, step, []).is_others_git_change(at)

    def _mask_command(self, step: Step) -> None:
        """Again, as the command may spell out a secret that it has only now put in a file."""
        step.command = self._workspace.privacy.mask(step.command)
        if step.is_prompt:
            self._workspace.entries.set_text(step.entry, step.command)
            self._listener.turn_begun(step.session, step.entry, step.command)

    def _changes_of(self, step: Step) -> list[Change]:
        return self._workspace.changes.of_step(step.entry, step.id)

    def _weigh(self, step: Step, changes: list[Change]) -> list[Change]:
        """Returns those that stay with the step."""
        owners = Evidence(self._workspace, self._log, step, changes).owners() if changes else {}
        uncertain = [change for change, owner in owners.items() if owner is Owner.UNCERTAIN]
        others = [change for change, owner in owners.items() if owner is Owner.OUTSIDE]
        self._workspace.changes.set_standing(uncertain, Standing.UNCERTAIN)
        self._disown(step, others)
        return self._changes_of(step) if uncertain or others else changes

    def _untimely(self, step: Step, changes: list[Change], outcome: Outcome) -> list[Change]:
        """The changes made while the step waited for permission, or after it was interrupted."""
        assert step.ended is not None
        untimely, uncertain, timely = [], [], set()
        for change in changes:
            if outcome.started and change.time < outcome.started - CLOCK_SLACK:
                untimely.append(change)
            elif change.time <= step.ended + CLOCK_SLACK:
                timely.add(change.path)
            elif change.after is None:
                # A deletion leaves no time of its own, only its folder's.
                uncertain += [] if step.names(change.path) else [change]
            elif (
                step.names(change.path)
                and change.path not in timely
                and not is_folder(change.after)
            ):
                uncertain.append(change)
            else:
                untimely.append(change)
        self._workspace.changes.set_standing(uncertain, Standing.UNCERTAIN)
        # A folder's time is that of the last thing put in it.
        needed = {folder for path in timely for folder in paths.ancestors(path)}
        return [c for c in untimely if not (c.path in needed and is_folder(c.after))]

    def _disown(self, step: Step, changes: list[Change], is_denied: bool = False) -> None:
        workspace = self._workspace
        if not changes:
            return
        shared = workspace.changes.shared_among(changes)
        alone = [
            change._replace(step=None, standing=Standing.OWNED)
            for change in changes
            if change.standing != Standing.UNCOVERED and change.id not in shared
            if not os_path.isabs(change.path)
        ]
        workspace.changes.delete(changes)
        if not (step.partial or is_denied):
            alone = file_later_work(workspace, alone, but=step)
        if alone and not step.partial:
            entry = self._filer.outside_entry(step.before, alone[-1].snapshot)
            workspace.changes.add(change._replace(entry=entry) for change in alone)
