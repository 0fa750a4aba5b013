"""Keeps the user's own commands apart from the agent's shell steps that they overlap.

A step is cut where the overlap begins and ends. In between, the files that the user's command
names are outside changes, and any other change is uncertain.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from backtrail import os_path
from backtrail.hosts.events import Event, StepEnded, StepStarted
from backtrail.hosts.guard import GuardAction
from backtrail.privacy.redaction import redact
from backtrail.record.model import Outcome, ToolCall
from backtrail.shell.effects import effects_of


def claim_of(key: str, line: str, cwd: str, root: Path, home: Path) -> ToolCall:
    """A step that owns what the user's command names. `pytest src` does not name all of `src`."""
    effects = effects_of(redact(line), cwd, os_path.to_text(home))
    named = [path for path in effects.named if effects.removed.get(path) or not os_path.isdir(path)]
    inside = tuple(path for path in named if root in Path(os_path.realpath(path)).parents)
    return ToolCall(tool="your command", key=key, paths=inside)


@dataclass
class Overlap:
    """What is running in one session. Each method yields the events that follow from a change."""

    _steps: dict[str, ToolCall] = field(default_factory=dict)
    _claims: dict[str, ToolCall] = field(default_factory=dict)

    def begin_step(self, call: ToolCall, means: GuardAction) -> Iterator[Event]:
        yield StepStarted(call, lambda: means)
        if call.paths is None:
            if not self._steps:
                yield from map(StepStarted, self._claims.values())
            self._steps[call.key] = call

    def end_step(self, key: str, outcome: Outcome) -> Iterator[Event]:
        if self._steps.pop(key, None) and self._claims:
            outcome = replace(outcome, uncertain=True)
            if not self._steps:
                yield from map(_disowned, self._claims)
        yield StepEnded(key, outcome)

    def begin_command(self, claim: ToolCall) -> Iterator[Event]:
        if not self._claims:
            yield from self._cut(Outcome())
        self._claims[claim.key] = claim
        if self._steps:
            yield StepStarted(claim)

    def end_command(self, key: str) -> Iterator[Event]:
        if self._claims.pop(key, None) and self._steps:
            yield _disowned(key)
            if not self._claims:
                yield from self._cut(Outcome(uncertain=True))

    def end_turn(self) -> None:
        self._steps.clear()

    def _cut(self, outcome: Outcome) -> Iterator[Event]:
        for key, call in self._steps.items():
            yield StepEnded(key, outcome)
            yield StepStarted(replace(call, deadline=None))


def _disowned(key: str) -> Event:
    """What a denied step holds becomes an outside change."""
    return StepEnded(key, Outcome(denied=True))
