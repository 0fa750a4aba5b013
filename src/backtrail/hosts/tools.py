"""The model's tools for looking at turns and undoing them, the same in every host."""

import hashlib
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from backtrail import os_path
from backtrail.api import Workspace
from backtrail.errors import BacktrailError, RefusedError
from backtrail.hosts.conversation import Conversation
from backtrail.memory import tools as memory_tools
from backtrail.memory.model import ANY_HOST, Abilities, ToolResult
from backtrail.memory.tool_table import ToolTable
from backtrail.record.model import STANDING_SESSION, Entry, FileDiff
from backtrail.rewind.model import Plan, Redo, Rollback
from backtrail.store.sessions import SessionState
from backtrail.text import catalogue
from backtrail.text.display import ago, count, one_line, plain
from backtrail.text.plans import (
    Row,
    Section,
    headline,
    nothing_to_do,
    outcome,
    plan_sections,
    result_sections,
)

APPLY = "rollback_apply"
"""The one tool that changes files. No installer may approve it in advance."""
_FILES_SHOWN = 60
_FILES_NAMED = 5
_DIFF_CHARACTERS = 20_000
_VERBS = {"added": "bring back", "deleted": "delete", "modified": "rewrite"}

_Paths = Annotated[list[str], Meta(description="Only these files or folders.")]
_Id = Annotated[int, Meta(ge=0, lt=2**53)]


def _some(lines: Sequence[str], limit: int = _FILES_SHOWN) -> list[str]:
    rest = [f"and {count(len(lines) - limit, 'other')}"] if len(lines) > limit else []
    return [*lines[:limit], *rest]


def _section(title: str, lines: Sequence[str]) -> list[str]:
    return [title, *(f"  {line}" for line in _some(lines))]


def _laid_out(sections: Iterable[Section]) -> Iterator[str]:
    for section in sections:
        title = section.title or ("Files:" if section.files else "Notes:")
        yield from _section(title, [_row(row) for row in section.rows])
        if section.topic == "at stake":
            yield "  Ask the user about these before you go ahead."


def _row(row: Row) -> str:
    name = f"{_VERBS[row.file.change]} {row.name}" if row.file else row.name
    return f"{name}: {row.remark}" if row.remark else name


def _asking_turn(workspace: Workspace, session: str) -> int | None:
    latest = next(iter(Conversation(workspace, session).turns(limit=10)), None)
    return latest.id if latest and latest.running else None


class _Call(msgspec.Struct, forbid_unknown_fields=True):
    def run(self, workspace: Workspace, session: str) -> str:
        raise NotImplementedError


class _List(_Call):
    """List this project's timeline, newest first: each turn with its id, prompt and changed
    files, and the user's own changes, saves and rollbacks."""

    limit: Annotated[int, Meta(ge=1, le=100, description="How many entries. Default 15.")] = 15
    path: Annotated[str, Meta(description="Only entries that changed this file or folder.")] = ""

    def run(self, workspace: Workspace, session: str) -> str:
        entries = workspace.log(self.path or None, limit=self.limit)
        lines = [line for entry in entries for line in self._describe(entry, session)]
        return "\n".join(lines) or "Nothing has been recorded yet."

    def _describe(self, entry: Entry, session: str) -> Iterator[str]:
        facts = [f"{entry.id}: {entry.kind}", ago(entry.time)]
        if entry.session:
            other = plain(f"{entry.host or 'other'} session {entry.session[:8]}")
            facts.append("this session" if entry.session == session else other)
        undone = "rolled back" if entry.kind in ("turn", "outside") else "taken back"
        facts += compress((undone, "running"), (entry.undone, entry.running))
        yield ", ".join(facts) + (f': "{one_line(entry.text, 120)}"' if entry.text else "")
        if entry.git:
            yield "  git: " + ", ".join(_some([plain(change) for change in entry.git], 8))
        if entry.files:
            yield "  " + ", ".join(_some([f"{f.change} {plain(f.path)}" for f in entry.files], 8))


class _Diff(_Call):
    """Show the lines that a turn changed, as a unified diff. Private files are only named."""

    turn: Annotated[
        _Id, Meta(description="An id from list_turns. Default: the latest that changed files.")
    ] = 0
    through: Annotated[_Id, Meta(description="A later id, to show all changes up to it.")] = 0
    paths: _Paths = []

    def run(self, workspace: Workspace, session: str) -> str:
        files = workspace.diff(self.turn or None, self.through or None, paths=self.paths)
        text = ""
        for number, file in enumerate(files):
            if len(text) >= _DIFF_CHARACTERS:
                rest = [plain(file.path) for file in files[number:]]
                return text + "\n".join(_section("Not shown; ask for them with `paths`:", rest))
            text += self._patch(workspace, file, _DIFF_CHARACTERS - len(text))
        return text or "No differences."

    def _patch(self, workspace: Workspace, file: FileDiff, room: int) -> str:
        [patch] = workspace.history.patches([file])
        withheld = f" (not shown: {patch.withheld})" if patch.withheld else ""
        hunks = patch.hunks.decode(errors="replace")
        cut = "\n[The rest of this file's diff is cut.]\n" if len(hunks) > room else ""
        return f"=== {plain(file.path)}, {file.change}{withheld}\n{hunks[:room]}{cut}"


def fingerprint_of(plan: Plan) -> str:
    shown = plan.kind, plan.subjects, plan.files, plan.renames, plan.lost, plan.git
    return hashlib.sha256(repr(shown).encode()).hexdigest()


def outside_paths(plan: Plan) -> list[str]:
    moved = (path for rename in plan.renames for path in (rename.path, rename.to))
    return [path for path in (*(file.path for file in plan.files), *moved) if os_path.isabs(path)]


def _names_in(plan: Plan) -> list[str]:
    """Those where someone else's work may be come first."""
    files = sorted(plan.files, key=lambda file: not (file.conflict or file.unnamed))
    return [*(r.path for r in plan.renames), *(file.path for file in files if not file.renamed)]


class PreviewedPlan(SessionState, tag="preview"):
    id: str | None = None
    fingerprint: str = ""
    redo: Redo | None = None
    rollback: Rollback = Rollback()

    @classmethod
    def of(cls, plan: Plan) -> Self:
        if isinstance(request := plan.request, Redo):
            return cls(fingerprint=fingerprint_of(plan), redo=request)
        assert isinstance(request, Rollback)
        return cls(fingerprint=fingerprint_of(plan), rollback=request)


class _Preview(_Call):
    """Plan the undoing of a turn and its session's later turns, including what shell commands
    did. The user's own edits are kept. It changes nothing: show the user the plan, then pass its
    id to rollback_apply. Use it only when the user asks to undo work."""

    turn: Annotated[
        _Id,
        Meta(
            description="An id from list_turns. Default: this session's latest that changed files."
        ),
    ] = 0
    only: Annotated[bool, Meta(description="Undo that turn alone, and keep later ones.")] = False
    paths: _Paths = []
    reason: Annotated[str, Meta(description="Why, in the user's words. It is remembered.")] = ""
    redo: Annotated[
        bool,
        Meta(description="Instead, take back a rollback: the latest, or the one with id `turn`."),
    ] = False

    def run(self, workspace: Workspace, session: str) -> str:
        plan = workspace.rewinder.plan(self._request(workspace, session))
        lines = list(_laid_out(plan_sections(plan, workspace.root)))
        if not plan.changes_timeline:
            return "\n".join([*lines, nothing_to_do(plan)])
        # The host shows this id when it asks the user for permission.
        lost = f", {len(plan.lost):,} lost for good" if plan.lost else ""
        size = count(len(plan.files) + len(plan.renames), "file")
        names = [one_line(name, 60) for name in _names_in(plan) if not os_path.isabs(name)]
        size += f" ({', '.join(_some(names, _FILES_NAMED))})" if names else ""
        if outside := outside_paths(plan):
            size += f", outside the project too ({', '.join(_some([*map(plain, outside)], 3))})"
        in_git = f", {count(len(plan.git), 'change')} in git" if plan.git else ""
        previewed = PreviewedPlan.of(plan)
        previewed.id = id = f"{headline(plan)}: {size}{in_git}{lost} [{previewed.fingerprint[:6]}]"
        workspace.recorder.save_session_state(session, previewed)
        return "\n".join([*lines, f'Nothing has been changed. To go ahead: {APPLY}(plan="{id}").'])

    def _request(self, workspace: Workspace, session: str) -> Rollback | Redo:
        # A client without hooks has no turns of its own.
        own = None if self.turn or session == STANDING_SESSION else session
        if not (own or self.turn or self.redo) and len(workspace.rewinder.live_sessions()) > 1:
            raise RefusedError("Several sessions are live.", "Pass a `turn` from list_turns.")
        if self.redo and (self.paths or self.only):
            raise RefusedError("A redo takes back a whole rollback.", "Omit `paths` and `only`.")
        if self.redo:
            return Redo(entry=self.turn or None, session=own, reason=self.reason)
        return Rollback(
            entry=self.turn or None,
            only=self.only,
            session=own,
            paths=tuple(self.paths),
            reason=self.reason,
            asking_turn=_asking_turn(workspace, session),
        )


def _command_for(plan: Plan) -> str:
    """`backtrail redo` takes no id, but a rewind can be rolled back by its own."""
    request, words = plan.request, ["backtrail", "rollback"]
    assert isinstance(request, Rollback | Redo)
    entry = request.entry
    if request.workspace:
        entry, folder = plan.subjects[0].id, plan.subjects[0].workspace
        words[1:1] = ["-C", folder] if folder else []
    words += [str(entry)] if entry else []
    if isinstance(request, Rollback):
        words += ["--only"] if request.only else []
        words += ["--", *request.paths] if request.paths else []
    return plain(shlex.join(words))


class _Apply(_Call):
    """Change the files exactly as the latest rollback_preview said. It can be taken back."""

    plan: Annotated[str, Meta(description="The plan's id, as rollback_preview gave it.")]
    on_conflict: Annotated[
        Literal["abort", "skip", "force"],
        Meta(description="As the user chose. Default: abort, which changes nothing."),
    ] = "abort"

    def run(self, workspace: Workspace, session: str, is_approved: bool = False) -> str:
        plan = self._previewed_plan(workspace, session)
        if (outside := outside_paths(plan)) and not is_approved:
            raise RefusedError(
                "Nothing was changed, as only the user can apply a plan that writes outside the "
                f"project: {', '.join(_some([*map(plain, outside)], 8))}.",
                f"Ask them to run `{_command_for(plan)}` in their own terminal, and do not run it "
                "yourself. To undo only the project's files, preview again with `paths`.",
            )
        result = workspace.rewinder.apply(plan, self.on_conflict)
        if result.aborted:
            raise RefusedError(outcome(result), "Ask the user whether to skip or force them.")
        workspace.recorder.save_session_state(session, PreviewedPlan())
        text = "\n".join([outcome(result), *_laid_out(result_sections(result))])
        if result.failed or result.plan.lost:
            raise BacktrailError(text, "The work was not fully undone. Tell the user that first.")
        return text

    def _previewed_plan(self, workspace: Workspace, session: str) -> Plan:
        again = "Nothing was changed. Call rollback_preview, and show the user its plan."
        shown = workspace.recorder.session_state(session, PreviewedPlan)
        if shown.id != self.plan:
            raise RefusedError("That is not the id of this session's latest preview.", again)
        # The user's "yes" may have begun another turn.
        rollback = replace(shown.rollback, asking_turn=_asking_turn(workspace, session))
        plan = workspace.rewinder.plan(shown.redo or rollback)
        if fingerprint_of(plan) != shown.fingerprint:
            raise RefusedError("Files have changed since the preview.", again)
        return plan


_TABLE = ToolTable[_Call](
    {"list_turns": _List, "diff_turns": _Diff, "rollback_preview": _Preview, APPLY: _Apply},
    writing=(_Apply,),
)
TOOLS = [*memory_tools.TOOLS, *_TABLE.tools]


def run(
    workspace: Workspace,
    name: str,
    arguments: Mapping[str, Any],
    session: str,
    abilities: Abilities = ANY_HOST,
    *,
    is_approved: bool = False,
) -> ToolResult:
    """Check and run a call of one of `TOOLS`, for a session that has been started.

    `is_approved` says that the user was asked about this call. A host's rules may skip that.
    """
    if all(tool.name != name for tool in _TABLE.tools):
        return workspace.memory.run_tool(name, arguments, session, abilities)

    def carry_out(call: _Call) -> str:
        if isinstance(call, _Apply):
            return call.run(workspace, session, is_approved)
        return call.run(workspace, session)

    with catalogue.using(catalogue.ENGLISH):
        result = _TABLE.run(name, arguments, carry_out)
    # Whatever a tool has read, and files' names too.
    return replace(result, text=workspace.lookups.masker().text(result.text))
