"""Translates Codex CLI's hooks into the common events."""

import os
import re
from collections.abc import Iterator
from typing import Any

from backtrail.hosts import events
from backtrail.hosts.apply_patch import patched_paths
from backtrail.hosts.events import Event
from backtrail.hosts.hooks.adapter import HookAdapter, without
from backtrail.hosts.transcript import LAST_STEP_BYTES, dig, latest, record_at, time_of
from backtrail.memory.model import Abilities
from backtrail.record.model import Outcome
from backtrail.store.steps import Transcript

STEPS = "^(Bash|apply_patch|mcp__.*)$"
_START_MARGIN_SECONDS = 1.5
"""The duration that Codex logs leaves out a call's first moments."""
_COMPACTS_AT = 90 / 95
"""It compacts at 90% of the model's window, and reports 95% of that window."""


class CodexAdapter(HookAdapter):
    windows_shell = "powershell"

    abilities = Abilities(max_bytes=9_500, hides_tools=True)

    def events(self) -> Iterator[Event]:
        is_step = not self.is_own_tool and re.match(STEPS, self.tool)
        key = self.text("tool_use_id")
        yield from self._unreported_ends(key)
        match self.event:
            case "SessionStart":
                source = self.text("source")
                opening = record_at(self.transcript) if source == "fork" else {}
                yield events.SessionStarted(dig(opening, "payload", "forked_from_id"))
                if source == "compact":
                    yield events.Compacted()
                yield events.MessagesWanted(with_block=True)
            case "UserPromptSubmit" if not self.agent:
                self.state.running = ()
                yield events.TurnStarted(self.text("prompt"))
                yield from self._usage()
                yield events.MessagesWanted(self.text("prompt"), with_block=True)
            case "PreToolUse" if is_step:
                self.state.running += () if self.agent else (key,)
                yield self._step(key)
            case "PostToolUse" if is_step:
                self.state.running = without(self.state.running, key)
                yield events.StepEnded(key, _outcome(self._ending(key), self.text("tool_response")))
                if not self.agent:
                    yield from self._usage()
                    yield events.MessagesWanted(with_block=True)
            case "SubagentStart":
                yield events.AgentStarted(self.agent)
                yield events.BriefingWanted()
            case "Stop" | "Interrupt" if not self.agent:
                # A command that is still running has become a background task.
                yield events.TurnEnded(interrupted=True)
            case "SessionEnd":
                yield from self.end_session()

    def _step(self, key: str) -> Event:
        id = re.escape(key.encode())
        transcript = Transcript(
            os.fsencode(self.transcript),
            interrupted=b'"type":"turn_aborted"',
            denied=b'"id":"%s".*"status":"declined"' % id
            + b'|"call_id":"%s","output":"(apply_patch verification|exec_command) failed' % id,
        )
        command = "" if self.tool.startswith("mcp__") else self.text("tool_input", "command")
        if self.tool == "apply_patch":
            return self.step(key, transcript, patched_paths(command))
        return self.step(key, transcript, (), command)

    def _ending(self, key: str) -> dict[str, Any]:
        marks = '"type":"item_completed"', f'"id":"{key}"'
        return latest(
            self.transcript, *marks, until=b'"type":"task_started"', limit=LAST_STEP_BYTES
        )

    def _unreported_ends(self, own: str) -> Iterator[Event]:
        """A command that outlasts its call gets a PostToolUse only if the model asks after it."""
        for key in self.state.running if not self.agent else ():
            if key != own and (ending := self._ending(key)):
                self.state.running = without(self.state.running, key)
                yield events.StepEnded(key, _outcome(ending))

    def _usage(self) -> Iterator[Event]:
        record = latest(self.transcript, '"last_token_usage":', until=b'"type":"compacted"')
        info = dig(record, "payload", "info", kind=dict)
        tokens = dig(info, "last_token_usage", "total_tokens", kind=int)
        if tokens and (window := dig(info, "model_context_window", kind=int)):
            yield events.UsageReported(tokens, window, int(window * _COMPACTS_AT))

    def rewound(self) -> tuple[float, float] | None:
        """It goes on in a new transcript, whose first record says where it left the old one."""
        if self.agent or self.state.examined == self.transcript:
            return None
        old, self.state.examined = self.state.examined, self.transcript
        opening = record_at(self.transcript)
        cut = dig(opening, "payload", "history_base", "end_byte_offset", kind=int)
        since = time_of(record_at(old, cut)) if old and cut is not None else None
        return (since, self.request.sent) if since else None


def _outcome(ending: dict[str, Any], output: str = "") -> Outcome:
    item, ended = dig(ending, "payload", "item", kind=dict), time_of(ending)
    # A patch has no duration, and takes no time.
    seconds = sum(
        (dig(item, "duration", unit, kind=int) or 0) / per_second
        for unit, per_second in (("secs", 1), ("nanos", 1e9))
    )
    is_timed = dig(item, "duration", kind=dict) or dig(item, "type") == "FileChange"
    return Outcome(
        status=dig(item, "exit_code", kind=int),
        output=output or dig(item, "aggregated_output") or "",
        denied=dig(item, "status") == "declined",
        started=ended - seconds - _START_MARGIN_SECONDS if ended and is_timed else None,
    )


ADAPTER = CodexAdapter
