"""Records each step in every workspace that it works in."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from backtrail import os_path
from backtrail.door import Call
from backtrail.errors import BacktrailError, PausedError
from backtrail.operations import RecorderOperations
from backtrail.record.model import STANDING_SESSION, Begun, Outcome, StepShare, ToolCall
from backtrail.spanning.peers import Peers
from backtrail.text.causes.record import RecordCause

FIRST_SNAPSHOT_SECONDS = 30
"""How long a writing tool waits for a workspace's first snapshot."""
_NAMED_ONLY_SECONDS = 1
"""The same, for a tool that can do without one, because it names what it writes."""


def patience(call: ToolCall, seconds: float = FIRST_SNAPSHOT_SECONDS) -> float:
    """It leaves time to capture what the call names."""
    return max(0, min(seconds, call.deadline - time.time() - 3)) if call.deadline else seconds


class SpanningRecorder(RecorderOperations):
    def __init__(self, send: Callable[[Call], Any], peers: Peers) -> None:
        super().__init__(send)
        self._peers = peers
        self._waited_in_vain: set[tuple[str, float]] = set()

    def begin_turn(self, prompt: str, session: str = STANDING_SESSION, host: str = "api") -> int:
        """Start a turn, and end the session's last one if its host never did."""
        turn = super().begin_turn(prompt, session, host)
        self._end_parts(interrupted=False)
        return turn

    def end_turn(
        self, session: str = STANDING_SESSION, turn: int | None = None, interrupted: bool = False
    ) -> None:
        """`interrupted` says that the steps still running have just been stopped."""
        super().end_turn(session, turn, interrupted)
        self._end_parts(interrupted)

    def end_session(self, session: str) -> None:
        """It may still be resumed."""
        super().end_session(session)
        self._end_parts(interrupted=False)

    def _end_parts(self, interrupted: bool) -> None:
        for root, session, turn in self.parts_left_open():
            # It is tried again at the next turn.
            with suppress(BacktrailError):
                self._peers.recorder(os.fsdecode(root)).end_turn(session, turn, interrupted)

    def begin_step(
        self, call: ToolCall, session: str = STANDING_SESSION, host: str = "api"
    ) -> Begun:
        """Call just before a tool that can write."""
        begun = super().begin_step(call, session, host)
        if not (begun.parts or begun.endangered):
            return begun
        warning, hazards, endangered = begun.warning, list(begun.hazards), list(begun.endangered)
        call = replace(call, cwd=os_path.join(self._peers.own_root, call.cwd), turn=None)
        for part in begun.parts:
            try:
                there = self._begin_part(call, session, host, part)
            except BacktrailError as error:
                cause = RecordCause.PART_UNPROTECTED(path=part.root, cause=str(error))
                warning = warning or ("" if isinstance(error, PausedError) else cause)
                continue
            warning = warning or there.warning
            hazards += [replace(h, path=os_path.join(part.root, h.path)) for h in there.hazards]
            endangered += there.endangered
        for root in endangered:
            # Its files are protected by name in any case.
            with suppress(BacktrailError):
                self._peers.recorder(root).observe()
        return replace(begun, warning=warning, hazards=hazards)

    def _begin_part(self, call: ToolCall, session: str, host: str, part: StepShare) -> Begun:
        recorder = self._peers.recorder(part.root)
        # A caller with no deadline can wait for the first snapshot to be taken in its own time.
        if call.deadline:
            recorder.start_session(session, host)
            names_all = part.confined or call.paths is not None
            seconds = _NAMED_ONLY_SECONDS if names_all else FIRST_SNAPSHOT_SECONDS
            until = time.monotonic() + patience(call, seconds)
            wait = part.root, seconds
            while wait not in self._waited_in_vain and recorder.is_taking_first_snapshot():
                if time.monotonic() > until:
                    self._waited_in_vain.add(wait)
                time.sleep(0.01)
        return recorder.begin_part(call, session, host, part)

    def end_step(
        self, key: str, outcome: Outcome | None = None, session: str = STANDING_SESSION
    ) -> None:
        """Call when the tool has run, failed or been denied. An unknown `key` is ignored."""
        if not (roots := self.end_step_if_alone(key, outcome, session)):
            return
        for root in roots:
            # A step that is left open ends with its turn.
            with suppress(BacktrailError):
                outcome = self._peers.recorder(root).end_part(key, outcome or Outcome(), session)
        super().end_step(key, outcome, session)
