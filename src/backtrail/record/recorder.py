"""Records sessions, turns and steps as a host reports them."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from backtrail import os_path
from backtrail.capture import named
from backtrail.errors import NotFoundError, PausedError, RefusedError, UsageError
from backtrail.platform import file_clock
from backtrail.platform.folders import stamp_below
from backtrail.record import summary, transcripts
from backtrail.record.activity_log import activity_log
from backtrail.record.git_changes import nested_heads
from backtrail.record.git_states import concerns_git
from backtrail.record.hazards import hazards_of
from backtrail.record.later_work import settle_hooks
from backtrail.record.listener import Listener
from backtrail.record.model import (
    STANDING_SESSION,
    Begun,
    Outcome,
    RunningCommand,
    StepShare,
    ToolCall,
)
from backtrail.record.observer import Observer
from backtrail.record.protection import note_unwatched, protect, time_limits
from backtrail.record.running_commands import review_left_commands, stop_commands
from backtrail.record.targets import targets_of
from backtrail.store import workspaces
from backtrail.store.entries import Entries
from backtrail.store.parameters import storable
from backtrail.store.sessions import AnyState, SessionState
from backtrail.store.spans import EntryKey
from backtrail.store.steps import Step
from backtrail.text.causes.record import RecordCause

_TEXT_LIMIT = 4_000
"""Characters of a prompt or command that an entry keeps. The ledger has the whole prompt."""
_RUN = "run"
"""The host whose turns are one command each, and by default have that command as their text."""


class Recorder:
    def __init__(self, observer: Observer, listener: Listener, resident: bool) -> None:
        self._observer = observer
        self._workspace = observer.workspace
        self._database = observer.workspace.database
        self._listener = listener
        self._resident = resident
        self._turn_ended = False

    def is_recording(self) -> bool:
        return self._workspace.is_recording()

    def take_turn_ended(self) -> bool:
        """Whether a turn has ended since the last call."""
        ended, self._turn_ended = self._turn_ended, False
        return ended

    def _check_recording(self) -> None:
        if not self.is_recording():
            raise PausedError(RecordCause.PAUSED())
        if self._workspace.state() == "removed":
            workspaces.set_state(self._database, self._workspace.id, "default")

    def start_session(self, session: str, host: str, parent: str | None = None) -> None:
        """Note a session, new or resumed. `parent` is the session that it was forked from.

        In the service, this also starts the workspace's first snapshot in the background.
        """
        self._check_recording()
        with self._database.transaction():
            self._touch_session(session, host, parent)
        workspace = self._workspace
        if (
            self._resident
            and self._observer.head is None
            and not workspace.snapshotter.has_saved_cache()
        ):
            self._observer.first.start(
                Path(os.fsdecode(workspace.root)), workspace.places, workspace.settings
            )

    def _touch_session(self, session: str, host: str, parent: str | None = None) -> None:
        if not session or storable(session) != session:
            raise UsageError(RecordCause.BAD_SESSION_NAME())
        if self._workspace.sessions.touch(session, host, parent) and parent:
            self._listener.session_forked(session, parent)

    def end_session(self, session: str) -> None:
        """It may still be resumed."""
        self.end_turn(session)
        self._workspace.sessions.end(session)
        self._workspace.spans.end_session(session)

    def session_state(self, session: str, shape: type[AnyState]) -> AnyState:
        return self._workspace.sessions.state(session, shape)

    def save_session_state(self, session: str, state: SessionState) -> None:
        """It is kept for as long as the session's history. Unknown sessions keep none."""
        self._workspace.sessions.save_state(session, state)

    def save(self, text: str = "") -> int:
        """A checkpoint of the user's own, which retention never drops."""
        self._check_recording()
        if self._workspace.root == os_path.to_bytes(self._workspace.places.no_project):
            raise RefusedError(RecordCause.NOTHING_TO_SAVE())
        self._look_at_git()
        with self._observer.observing(durable=True, list_until=math.inf) as snapshot:
            return self._workspace.entries.add("save", self._clean(text), snapshot.id, snapshot.id)

    def _look_at_git(self) -> None:
        """So that the user's own commits are copied too."""
        self._observer.git.observe()
        self._observer.git.catch_up(self._resident)

    def delete_save(self, entry: int) -> None:
        kind = self._workspace.entries.get(entry).kind
        if kind != "save":
            raise NotFoundError(RecordCause.NOT_A_SAVE(entry=entry, kind=kind))
        self._workspace.entries.delete(entry)

    def _clean(self, text: str) -> str:
        """Masks well past the limit, so that a secret across it is still recognised."""
        return self._workspace.privacy.mask(storable(text[: _TEXT_LIMIT * 4]))[:_TEXT_LIMIT]

    @contextmanager
    def _at_boundary(self, durable: bool = True, may_narrow: bool = False) -> Iterator[int | None]:
        """A transaction, with a snapshot unless that would mean waiting for the first."""
        if self._observer.first.running:
            with self._observer.observing_named_paths(durable=durable):
                yield None
        else:
            is_narrow = may_narrow and self._resident and self._observer.narrow_to()
            with self._observer.observing(durable=durable, only_doubted=is_narrow) as snapshot:
                yield snapshot.id

    def begin_turn(self, prompt: str, session: str = STANDING_SESSION, host: str = "api") -> int:
        """Start a turn, and end the session's last one if its host never did."""
        self._check_recording()
        prompt = self._workspace.privacy.mask(storable(prompt))
        self._look_at_git()
        with self._at_boundary() as snapshot:
            self._touch_session(session, host)
            self._close_turns(session, None, snapshot, None)
            turn = self._workspace.entries.add(
                "turn", prompt[:_TEXT_LIMIT], snapshot, snapshot, session, host
            )
            if host != _RUN:
                self._listener.turn_begun(session, turn, prompt)
        return turn

    def end_turn(
        self, session: str = STANDING_SESSION, turn: int | None = None, interrupted: bool = False
    ) -> None:
        """`interrupted` says that the steps still running have just been stopped."""
        if self._workspace.entries.open_turns(session):
            with self._at_boundary() as snapshot:
                self._close_turns(session, turn, snapshot, time.time() if interrupted else None)
                if not self._workspace.steps.running():
                    # Or those that have ended would be suspected of the next deletion.
                    review_left_commands(self._workspace)
            self.release_files()

    def release_files(self) -> None:
        """Let go of held data unless a step runs, so that no disk stays busy between turns."""
        if not self._workspace.steps.running():
            self._workspace.held.release()
            self._observer.git.release()

    def _close_turns(
        self, session: str, only: int | None, snapshot: int | None, ended: float | None
    ) -> None:
        for turn in self._workspace.entries.open_turns(session):
            if only not in (None, turn.id):
                continue
            steps = [step for step in self._workspace.steps.running() if step.entry == turn.id]
            # Two commands can run side by side in one session.
            if only is None and turn.host == _RUN and steps:
                continue
            for step in steps:
                if not step.agent:
                    self._observer.closer.close(step, snapshot, Outcome(), ended)
            if turn.before is None and not self._workspace.steps.any_in(turn.id):
                self._workspace.entries.start_at(turn.id, snapshot)
            self._workspace.entries.close(turn.id)
            self._turn_ended = True

    def begin_step(
        self, call: ToolCall, session: str = STANDING_SESSION, host: str = "api"
    ) -> Begun:
        """Call just before a tool that can write. It does not wait for a first snapshot."""
        return self.begin_part(call, session, host, None)

    def begin_part(self, call: ToolCall, session: str, host: str, part: StepShare | None) -> Begun:
        """As `begin_step`. With a `part`, the session began in another workspace."""
        self._check_recording()
        workspace, observer = self._workspace, self._observer
        partial = observer.first.running
        list_until, until = time_limits(call)
        narrow = not partial and self._narrow_to(call, part)
        before = None if partial else observer.observe(only_doubted=narrow, list_until=list_until)
        command = self._clean(call.command)
        targets = targets_of(call, workspace, has_snapshot=not partial, part=part)
        step = Step(
            entry=0,
            session=session,
            tool=storable(call.tool),
            key=storable(call.key),
            agent=storable(call.agent),
            command=command,
            edits=call.paths is not None,
            confined=targets.confined,
            is_part=part is not None,
            ceded=tuple(targets.others),
            targets=frozenset(targets.named),
            written=frozenset(targets.written),
            writer=call.writer,
            has_hooks=call.has_hooks,
            tops=targets.tops,
            linked=frozenset(targets.linked),
            prints_private=targets.prints_private,
            seen=named.look_at(workspace, targets.tops),
            before=before.id if before else None,
            pid=call.pid,
            transcript=call.transcript,
            transcript_offset=transcripts.length_of(call.transcript),
            started=file_clock.now(),
            partial=partial,
            narrow=narrow,
            unlisted=tuple(workspace.snapshotter.unlisted_data() if list_until else ()),
            head_before=workspace.repository().head(),
            nested_heads=nested_heads(workspace) if call.paths is None else {},
        )
        if concerns_git(step):
            observer.git.observe()
            observer.unsynced |= observer.git.protect(self._resident)
        copied = workspace.data.copied
        protect(workspace, step, targets, until)
        hazards = hazards_of(workspace, before.root if before else None, step, targets)
        durable = partial or observer.unsynced or workspace.data.copied != copied
        with self._database.transaction(durable=durable):
            step.started = file_clock.now()
            step.late = call.deadline is not None and step.started > call.deadline
            self._touch_session(session, host)
            turn = self._part_of(part.lead, step, host) if part else call.turn
            step.entry = self._turn_for(step, turn, host)
            if host == _RUN and not part:
                self._settle_prompt(step)
            self._workspace.steps.add(step)
            if step.head_before:
                workspace.entries.set_branch(step.entry, step.head_before.branch)
            if warning := step.warning():
                workspace.entries.add_remark(step.entry, warning)
            note_unwatched(workspace, step, targets.unwatched_links)
        observer.unsynced = False
        observer.closer.watch(step)
        lead, roots = EntryKey(workspace.id, step.entry), {workspace.root, *targets.others}
        parts = [
            StepShare(os.fsdecode(root), lead, confined, tuple(roots - {root}))
            for root, confined in targets.others.items()
        ]
        endangered = list(map(os.fsdecode, targets.endangered))
        return Begun(step.entry, step.number, warning, hazards, parts, endangered)

    def _narrow_to(self, call: ToolCall, part: StepShare | None) -> bool:
        workspace = self._workspace
        if call.paths is None or not self._resident or workspace.snapshotter.watching:
            return False
        # They are worked out again after the snapshot, which may find new rules.
        named = targets_of(call, workspace, has_snapshot=True, part=part).named
        is_unclear = call.searches and not all(stamp_below(workspace.root, at) for at in named)
        return not is_unclear and self._observer.narrow_to(named)

    def _part_of(self, lead: EntryKey, step: Step, host: str) -> int:
        """The entry that holds what a turn of another workspace does here."""
        workspace = self._workspace
        entry = workspace.spans.part_of(lead)
        if entry is None or workspace.entries.get(entry).undone:
            text = self._clean(Entries(self._database, lead.workspace).get(lead.entry).text)
            entry = workspace.entries.add("turn", text, None, None, step.session, host)
            workspace.spans.add(EntryKey(workspace.id, entry), lead)
        return entry

    def end_part(self, key: str, outcome: Outcome, session: str) -> Outcome:
        """Returns `outcome` with this workspace's changes added, and its secrets masked."""
        if (step := self._open_step(session, key)) is None:
            return outcome
        self.end_step(key, outcome, session)
        workspace = self._workspace
        changes = summary.net_covered(workspace.changes.of_step(step.entry, step.id))
        files = summary.file_changes(summary.below(workspace.root, changes))
        output = workspace.privacy.masker().text(outcome.output)
        return replace(outcome, output=output, elsewhere=(*outcome.elsewhere, *files))

    def end_step_if_alone(self, key: str, outcome: Outcome | None, session: str) -> list[str]:
        """Otherwise returns the roots of the workspaces where its parts may have to end first."""
        if not (roots := self._workspace.spans.running_elsewhere()):
            self.end_step(key, outcome, session)
        return list(map(os.fsdecode, roots))

    def parts_left_open(self) -> list[tuple[bytes, str, int]]:
        return self._workspace.spans.left_open()

    def is_taking_first_snapshot(self) -> bool:
        return self._observer.first.running

    def observe(self) -> None:
        """Bring the record up to date, so that `recover` has the latest state."""
        self._check_recording()
        self._observer.observe()
        self._look_at_git()

    def _settle_prompt(self, step: Step) -> None:
        """Memory hears of a command only at its end, when it is known what it wrote."""
        prompt = self._workspace.entries.get(step.entry).text
        step.is_prompt = prompt == step.command
        if not step.is_prompt:
            self._listener.turn_begun(step.session, step.entry, prompt)

    def _turn_for(self, step: Step, wanted: int | None, host: str) -> int:
        workspace = self._workspace
        found = workspace.entries.turns_among([wanted]) if wanted else []
        turn = found[0] if found else workspace.entries.latest_turn(step.session)
        before = None if step.partial or step.late else step.before
        if turn is None or turn.undone:
            text = turn.text if turn else ""
            return workspace.entries.add("turn", text, before, before, step.session, host)
        # If nothing has happened since the prompt, start from here.
        is_first = before and not workspace.steps.any_in(turn.id)
        if is_first and (turn.before is None or workspace.entries.latest() == turn):
            workspace.entries.start_at(turn.id, before)
        return turn.id

    def end_step(
        self, key: str, outcome: Outcome | None = None, session: str = STANDING_SESSION
    ) -> None:
        """Call when the tool has run, failed or been denied. An unknown `key` is ignored."""
        if (step := self._open_step(session, key)) is None:
            return
        if step.command:
            # Whatever it left running is then either sampled, or over before the snapshot.
            activity_log(self._workspace).catch_up()
        # Nothing can be lost before the next tool runs, and the service syncs in the meantime.
        with self._at_boundary(step.partial or not self._resident, may_narrow=True) as snapshot:
            # The snapshot may have shown the step to be over already.
            if step := self._open_step(session, key, step.id):
                self._observer.closer.close(step, snapshot, outcome or Outcome(), time.time())
        if not self._resident:
            self._observer.git.catch_up(resident=False)
        if not self._resident or (outcome and outcome.denied):
            self.release_files()

    def end_hooks(self, session: str = STANDING_SESSION) -> None:
        """Call when the user's hooks on the steps that have ended are done too."""
        workspace = self._workspace
        steps = workspace.steps.of_entries(
            turn.id for turn in workspace.entries.open_turns(session)
        )
        if steps := [s for s in steps if s.has_hooks and s.after and not s.are_hooks_settled]:
            with self._at_boundary(not self._resident, may_narrow=True):
                settle_hooks(workspace, steps)

    def stop_commands(self, commands: list[RunningCommand]) -> None:
        """Stop those of a plan's `running` commands that the user has agreed to stop."""
        stop_commands(self._workspace, commands)

    def _open_step(self, session: str, key: str, id: int | None = None) -> Step | None:
        key = storable(key)
        for step in reversed(self._workspace.steps.running()):
            if (step.session, step.key) == (session, key) and id in (None, step.id):
                return step
        return None
