"""Ties a conversation's prompts to turns, so that files and memory can follow its rewinds."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from backtrail.api import Workspace
from backtrail.hosts.state import ConversationState, PromptTurn
from backtrail.memory.markup import escape
from backtrail.record.model import Entry
from backtrail.rewind.model import Follow, Plan, Result
from backtrail.text.catalogue import counted
from backtrail.text.display import one_line, some
from backtrail.text.plans import lost_line

_LEFT_BEHIND = (
    "Backtrail: the user rewound this conversation, but these files still have changes from the "
    "turns that are gone from it: {names}. Read them before you rely on them. Do not undo those "
    "changes unless the user asks."
)
_MAYBE_LEFT_BEHIND = (
    "Backtrail: ignore this unless the user has rewound this conversation to before one of these "
    "prompts. If so, its files still have its changes, so read them before you rely on them:"
)
_MOST_NAMED = 8
_MOST_SUSPECTED = 3


def _named(paths: list[str], most: int = _MOST_NAMED) -> str:
    names = [escape(one_line(path, 40)) for path in paths[:most]]
    rest = len(paths) - len(names)
    return ", ".join([*names, f"{rest} more"] if rest else names)


def _paths_in(plan: Plan) -> list[str]:
    return [file.path for file in plan.files] + [rename.path for rename in plan.renames]


class AgreedMove(NamedTuple):
    """What the user has agreed to. It waits in the plugin, so that it outlives the service."""

    leave: list[int]
    enter: list[int]
    force: list[str]
    """Conflicts to overwrite."""
    spare: list[str]
    """Files to leave, although they have no conflict."""

    def encode(self) -> str:
        return json.dumps(self)


class Conversation:
    """One session's prompts, with those that it inherited and those on abandoned branches."""

    def __init__(self, workspace: Workspace, session: str) -> None:
        self.workspace = workspace
        self.session = session

    def state(self) -> ConversationState:
        return self.workspace.recorder.session_state(self.session, ConversationState)

    def update(self, **fields: Any) -> None:
        self.workspace.recorder.save_session_state(self.session, replace(self.state(), **fields))

    def prompts(self) -> list[PromptTurn]:
        return self.state().prompts or []

    def turns(self, limit: int) -> list[Entry]:
        """Its own, among its latest `limit` entries. Newest first."""
        if all(known.name != self.session for known in self.workspace.history.sessions()):
            return []
        entries = self.workspace.log(session=self.session, limit=limit)
        return [entry for entry in entries if entry.kind == "turn"]

    def add_turn(self, turn: int) -> None:
        self.update(prompts=[*self.prompts(), PromptTurn(None, turn)])

    def name_latest(self, key: str, number: int | None) -> None:
        prompts = self.prompts()
        if prompts and prompts[-1].key is None:
            self.update(prompts=[*prompts[:-1], PromptTurn(key, prompts[-1].turn, number)])

    def extend_latest(self, turn: int) -> None:
        """A prompt's work goes on as a new turn after it has been rolled back halfway."""
        prompts = self.prompts()
        if prompts and turn > prompts[-1].turn:
            self.update(prompts=[*prompts, prompts[-1]._replace(turn=turn)])

    def forget(self, key: str) -> None:
        """The host has deleted that message for good, and what was noted then goes with it."""
        prompts = self.prompts()
        if turns := [prompt.turn for prompt in prompts if prompt.key == key]:
            self.update(prompts=[prompt for prompt in prompts if prompt.key != key])
            self.workspace.memory.forget_turns(self.session, turns)

    def forget_span(self, since: float, before: float) -> Follow:
        """The same for the turns that began in a span of time. Returns the matching move."""
        ids = tuple(
            turn.id
            for turn in self.turns(limit=500)
            if not turn.undone and since <= turn.time.timestamp() < before
        )
        if ids:
            self.workspace.memory.forget_turns(self.session, ids)
        return Follow(leave=ids, session=self.session)

    def inherit(self, parent: str, kept: Mapping[str, str]) -> None:
        """`kept` maps the parent's keys to those of the fork."""
        prompts = [
            prompt._replace(key=kept[prompt.key])
            for prompt in Conversation(self.workspace, parent).prompts()
            if prompt.key is not None and prompt.key in kept
        ]
        self.update(prompts=prompts)
        last_turn = max((prompt.turn for prompt in prompts), default=0)
        self.workspace.memory.inherit(self.session, parent, last_turn=last_turn)

    def move(self, left: Iterable[str] | None, reached: Iterable[str]) -> Follow:
        """From one list of prompts, by default all of them, to another."""
        prompts, new = self.prompts(), set(reached)
        old = {prompt.key for prompt in prompts} if left is None else set(left)
        leave, enter = (
            tuple(prompt.turn for prompt in prompts if prompt.key in keys)
            for keys in (old - new, new - old)
        )
        return Follow(leave=leave, enter=enter, session=self.session)

    def keys_from(self, cut: str | None) -> list[str]:
        """The prompts from the message `cut` on, in a host whose keys ascend."""
        keys = [prompt.key for prompt in self.prompts() if prompt.key]
        if cut in keys:
            return keys[keys.index(cut) :]
        return [key for key in keys if cut and key > cut]

    def follow(self, encoded_consent: str, place: str | None = None) -> Result:
        consent, rewinder = AgreedMove(*json.loads(encoded_consent)), self.workspace.rewinder
        leave, enter = tuple(consent.leave), tuple(consent.enter)
        plan = rewinder.plan(Follow(leave=leave, enter=enter, session=self.session))
        # What a plan does not list is skipped, and stays pending.
        spared = set(consent.spare)
        files = [file for file in plan.files if file.path not in spared]
        result = rewinder.apply(replace(plan, files=files), "skip", consent.force)
        self.note_place(result, place)
        return result

    def left_behind(self, move: Follow) -> list[str]:
        """For a rewind that the files do not follow: what is lost, and what is left."""
        if not move.leave:
            return []
        plan = self.workspace.rewinder.plan(move)
        left = _paths_in(plan)
        warnings = [f"Backtrail: {lost_line(plan)}"] if plan.lost else []
        if not left:
            return warnings
        self.update(unheard=_LEFT_BEHIND.format(names=_named(left)))
        turns = [self.workspace.history.entry(id) for id in sorted(move.leave, reverse=True)]
        ids = [turn.id for turn in turns if {file.path for file in turn.files}.intersection(left)]
        commands = "; ".join(f"backtrail rollback {id} --only" for id in ids or move.leave)
        warning = counted(
            "Backtrail: the rewind left changes in {count} file ({names}). To undo them: `{run}`.",
            "Backtrail: the rewind left changes in {count} files ({names}). To undo them: `{run}`.",
            len(left),
            names=some(left),
            run=commands,
        )
        return [*warnings, warning]

    def suspect_rewind(self) -> None:
        """Names what a rewind would have left of the latest turns that changed files."""
        changing = (turn for turn in self.turns(limit=100) if turn.files and not turn.undone)
        if not (turns := list(changing)[:_MOST_SUSPECTED]) or self.state().unheard:
            return
        move = Follow(leave=tuple(turn.id for turn in reversed(turns)), session=self.session)
        left = set(_paths_in(self.workspace.rewinder.plan(move)))
        lines = [
            f'- "{escape(one_line(turn.text, 30))}": {_named(paths, 2)}'
            for turn in turns
            if (paths := [file.path for file in turn.files if file.path in left])
        ]
        if lines:
            self.update(unheard="\n".join([_MAYBE_LEFT_BEHIND, *lines]))

    def take_unheard(self) -> str:
        if text := self.state().unheard:
            self.update(unheard="")
        return text

    def note_place(self, result: Result, place: str | None) -> None:
        """Where the conversation was before it moved along, so that a redo can take it back."""
        if result.entry and place:
            self.update(places=self.state().places | {result.entry: place})

    def place_before(self, entry: int) -> str | None:
        return self.state().places.get(entry)
