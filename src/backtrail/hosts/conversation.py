"""Ties a conversation's prompts to turns, so that files and memory can move with it."""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from backtrail.api import Workspace
from backtrail.hosts.plugins.protocol import Notification
from backtrail.rewind.model import Follow, Result
from backtrail.text.display import count, plain
from backtrail.text.plans import outcome

_MARKS = "marks"
_NAMES_TOLD = 3


class PromptTurn(NamedTuple):
    key: str | None
    """The host's key for the prompt. None until the host has given it."""
    turn: int
    number: int | None = None


class Consent(NamedTuple):
    """What the user has agreed to. It waits in the shim, so that it outlives the service."""

    leave: list[int]
    enter: list[int]
    force: list[str]
    """Conflicts to overwrite."""
    spare: list[str]
    """Files to leave, although they have no conflict."""

    def sealed(self) -> str:
        return json.dumps(self)

    @classmethod
    def opened(cls, sealed: str) -> "Consent":
        return cls(*json.loads(sealed))


class Conversation:
    """One session's prompts, with those that it inherited and those on abandoned branches."""

    def __init__(self, workspace: Workspace, session: str) -> None:
        self.workspace = workspace
        self.session = session

    def marks(self) -> list[PromptTurn]:
        return [
            PromptTurn(*mark) for mark in self.workspace.recorder.fact(self.session, _MARKS) or ()
        ]

    def _save(self, marks: Iterable[PromptTurn]) -> None:
        self.workspace.recorder.set_fact(self.session, _MARKS, list(marks))

    def add_turn(self, turn: int) -> None:
        self._save([*self.marks(), PromptTurn(None, turn)])

    def name_latest(self, key: str, number: int | None) -> None:
        marks = self.marks()
        if marks and marks[-1].key is None:
            self._save([*marks[:-1], PromptTurn(key, marks[-1].turn, number)])

    def extend_latest(self, turn: int) -> None:
        """A prompt's work goes on as a new turn after it has been rolled back halfway."""
        marks = self.marks()
        if marks and turn > marks[-1].turn:
            self._save([*marks, marks[-1]._replace(turn=turn)])

    def forget(self, key: str) -> None:
        """The host has deleted that message for good, and what was noted then goes with it."""
        marks = self.marks()
        if turns := [mark.turn for mark in marks if mark.key == key]:
            self._save(mark for mark in marks if mark.key != key)
            self.workspace.memory.forget_turns(self.session, turns)

    def inherit(self, parent: str, kept: Mapping[str, str]) -> None:
        """`kept` maps the parent's keys to those of the fork."""
        marks = [
            mark._replace(key=kept[mark.key])
            for mark in Conversation(self.workspace, parent).marks()
            if mark.key is not None and mark.key in kept
        ]
        self._save(marks)
        last_turn = max((mark.turn for mark in marks), default=0)
        self.workspace.memory.inherit(self.session, parent, last_turn=last_turn)

    def is_new(self) -> bool:
        return self.workspace.recorder.fact(self.session, _MARKS) is None

    def move(self, left: Iterable[str] | None, reached: Iterable[str]) -> Follow:
        """From one list of prompts, by default all of them, to another."""
        marks, new = self.marks(), set(reached)
        old = {mark.key for mark in marks} if left is None else set(left)
        leave, enter = (
            tuple(mark.turn for mark in marks if mark.key in keys)
            for keys in (old - new, new - old)
        )
        return Follow(leave=leave, enter=enter, session=self.session)

    def keys_from(self, cut: str | None) -> list[str]:
        """The prompts from the message `cut` on, in a host whose keys ascend."""
        keys = [mark.key for mark in self.marks() if mark.key]
        if cut in keys:
            return keys[keys.index(cut) :]
        return [key for key in keys if cut and key > cut]

    def follow(self, consent: Consent) -> Result:
        leave, enter = tuple(consent.leave), tuple(consent.enter)
        rewinder = self.workspace.rewinder
        plan = rewinder.plan(Follow(leave=leave, enter=enter, session=self.session))
        # What a plan does not list is skipped, and stays pending.
        spared = set(consent.spare)
        files = [file for file in plan.files if file.path not in spared]
        return rewinder.apply(replace(plan, files=files), "skip", consent.force)

    def note_place(self, result: Result, place: str | None) -> None:
        """Where the conversation was before it moved along, so that a redo can take it back."""
        if result.entry and place:
            self.workspace.recorder.set_fact(self.session, f"place {result.entry}", place)

    def place_before(self, entry: int) -> str | None:
        place: str | None = self.workspace.recorder.fact(self.session, f"place {entry}")
        return place


def some(paths: list[str]) -> str:
    rest = len(paths) - _NAMES_TOLD
    return plain(", ".join(paths[:_NAMES_TOLD])) + f" and {count(rest, 'other')}" * (rest > 0)


def notice_of(result: Result, *more: str) -> Notification:
    """In one line, since some hosts show no more."""
    told = [outcome(result)]
    if result.skipped:
        told.append(f"Kept as they are: {some([note.path for note in result.skipped])}.")
    if result.failed:
        told.append(f"Could not be written: {some([note.path for note in result.failed])}.")
    return Notification(
        " ".join([*told, *filter(None, more)]), "warning" if result.exit_code else "info"
    )
