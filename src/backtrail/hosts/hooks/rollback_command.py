"""Answers `/rollback` in the prompt's hook, so that it needs no model.

A hook can show text but cannot ask, so one command previews and a second one confirms.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from backtrail.api import Workspace
from backtrail.errors import BacktrailError
from backtrail.hosts.conversation import Conversation
from backtrail.hosts.hooks import memory_command
from backtrail.hosts.hooks.adapter import HookAdapter
from backtrail.hosts.tools import PreviewedPlan, fingerprint_of, outside_paths
from backtrail.rewind.model import OnConflict, Plan, Redo, Rollback
from backtrail.text.catalogue import _
from backtrail.text.display import ago, and_more, one_line, some
from backtrail.text.entries import sample, undone_tag
from backtrail.text.message import error_text
from backtrail.text.plans import Section, nothing_to_do, plan_sections, result_line, stop_question

_COMMAND = re.compile(
    r"(?P<name>[/$]rollback)(?:"
    r"\s+(?P<answer>yes|force)(?:\s+(?P<code>[0-9a-f]{4}))?"
    r"|\s+(?P<word>redo|history|stop)"
    r"|\s+(?P<turn>[0-9]{1,15})(?P<only>\s+only)?(?:\s+(?P<at_once>yes))?"
    r")?",
    re.IGNORECASE,
)
_ROWS_SHOWN = 12
_TURNS_LOOKED_AT = 100
_CODE_LENGTH = 4


class _Shown(PreviewedPlan, tag="shown"):
    """The plan that the user last saw. The model's previews are kept apart."""


def typed_in(adapter: HookAdapter) -> re.Match[str] | None:
    """None for any other prompt, for words that need a model, and for the user's own skill."""
    if adapter.event != adapter.prompt_event or adapter.agent:
        return None
    prompt = adapter.text("prompt").strip()
    typed = _COMMAND.fullmatch(prompt) or memory_command.COMMAND.fullmatch(prompt)
    return typed if typed and not _has_own_skill(adapter.transcript) else None


def _has_own_skill(transcript: str) -> bool:
    from backtrail.hosts.hooks.command_file import rollback_skill
    from backtrail.hosts.hooks.installer import is_ours

    # The host's folder lies above its transcripts.
    skills = map(rollback_skill, Path(transcript).parents[:5])
    skill = next(filter(Path.is_file, skills), None) if transcript else None
    return skill is not None and is_ours(skill) is False


class RollbackCommand:
    def __init__(self, workspace: Workspace, session: str, typed: re.Match[str]) -> None:
        self._workspace = workspace
        self._session = session
        self._typed = typed
        self._name = typed["name"].lower()

    def run(self) -> str:
        try:
            return "\n".join(self._lines())
        except BacktrailError as error:
            return error_text(error)

    def _lines(self) -> Iterable[str]:
        typed, rewinder = self._typed, self._workspace.rewinder
        word = (typed["word"] or typed["answer"] or "").lower()
        if word == "history":
            return self._history()
        shown = self._workspace.recorder.session_state(self._session, _Shown)
        self._workspace.recorder.save_session_state(self._session, _Shown())
        if word == "redo":
            plan = rewinder.plan(Redo(session=self._session))
        elif typed["turn"]:
            plan = rewinder.plan(Rollback(entry=int(typed["turn"]), only=bool(typed["only"])))
        elif word and shown.fingerprint:
            plan = rewinder.plan(shown.redo or shown.rollback)
        else:
            plan = rewinder.plan(Rollback(session=self._session))
        if word == "stop":
            self._workspace.recorder.stop_commands(plan.running)
            plan = rewinder.plan(plan.request)
        if not (typed["answer"] or typed["at_once"]):
            return self._preview(plan)
        if fingerprint_of(plan) != shown.fingerprint or (typed["code"] or "") != _code_for(plan):
            return [_("Nothing was changed. This is the plan as it is now."), *self._preview(plan)]
        return [self._apply(plan, "force" if word == "force" else "skip")]

    def _apply(self, plan: Plan, on_conflict: OnConflict) -> str:
        result = self._workspace.rewinder.apply(plan, on_conflict)
        can_redo = result.entry and plan.kind != "redo"
        hint = _("{command} takes this back.").format(command=f"{self._name} redo")
        return result_line(result, self._workspace.root, hint if can_redo else "")

    def _preview(self, plan: Plan) -> Iterator[str]:
        for section in plan_sections(plan, self._workspace.root):
            yield from _laid_out(section)
        if not plan.changes_timeline:
            yield nothing_to_do(plan)
            return
        self._workspace.recorder.save_session_state(self._session, _Shown.of(plan))
        yes, force = (f"{self._name} {word} {_code_for(plan)}".strip() for word in ("yes", "force"))
        yield ""
        if question := stop_question(plan):
            stop = f"{self._name} stop"
            yield _("{question} Send: {command}").format(question=question, command=stop)
        if not plan.conflicts:
            yield _("Nothing has changed yet. To go ahead, send: {command}").format(command=yes)
            return
        yield _("To keep these and undo the rest, send: {command}").format(command=yes)
        if any(file.forceable for file in plan.conflicts):
            yield _("To overwrite them too, send: {command}").format(command=force)

    def _history(self) -> list[str]:
        turns = Conversation(self._workspace, self._session).turns(_TURNS_LOOKED_AT)
        lines = []
        for turn in [turn for turn in turns if turn.files or turn.git][:_ROWS_SHOWN]:
            files = one_line(some([file.path for file in turn.files]), 40)
            facts = [one_line(turn.text, 40), files, undone_tag(turn) or ago(turn.time)]
            lines.append(f"{self._name} {turn.id}  {' · '.join(filter(None, facts))}")
        return lines or [_("No turn of this session has changes to take back.")]


def _code_for(plan: Plan) -> str:
    """A model can schedule prompts, so writing outside the project takes the preview's code."""
    return fingerprint_of(plan)[:_CODE_LENGTH] if outside_paths(plan) else ""


def _laid_out(section: Section) -> Iterator[str]:
    if section.title:
        yield section.title
    for name, remark, file in sample(section.rows, _ROWS_SHOWN, lambda row: row.name):
        letter = f"{file.change[0].upper()} " if file else ""
        yield f"  {letter}{name}  {one_line(remark, 100)}".rstrip()
    if len(section.rows) > _ROWS_SHOWN:
        yield f"  {and_more(len(section.rows) - _ROWS_SHOWN)}"
