"""History, redo and checkpoints: pick a point, see what would change, and confirm."""

from contextlib import suppress

from backtrail.errors import NotFoundError
from backtrail.hosts.plugins.menus import Flow
from backtrail.hosts.plugins.protocol import Choice, Destination, Notification, Response
from backtrail.record.model import Entry, FileDiff
from backtrail.rewind.model import Follow, OnConflict, Plan, Redo, Restore, Result, Rollback
from backtrail.text.catalogue import _, counted
from backtrail.text.display import ago, one_line, padded, some
from backtrail.text.entries import git_line
from backtrail.text.plans import result_line, stop_question
from backtrail.ui.menus.dialogs import Menu, UnaskedError, cancel, reply
from backtrail.ui.menus.preview import at_stake, preview, title_of, totals

_LOOKED_AT = 300
_TURNS_LISTED = 90
_TURNS_A_PAGE = 10


def _destination(key: str | None = None, place: str | None = None) -> Destination:
    stuck = _("The conversation could not be moved, and is where it was.")
    return Destination(key=key, place=place, otherwise=Notification(stuck, "warning"))


def _report(menu: Menu, result: Result, hint: str = "") -> Response:
    text = result_line(result, menu.workspace.root, hint)
    return Response(notices=[Notification(text, "warning" if result.exit_code else "info")])


def _turns(menu: Menu) -> list[Entry]:
    """The session's own and those that it inherited, newest first."""
    found: dict[int, Entry] = {}
    with suppress(NotFoundError):
        found = {e.id: e for e in menu.workspace.log(session=menu.session, limit=_LOOKED_AT)}
    for prompt in menu.conversation.prompts()[-_LOOKED_AT:]:
        if prompt.turn not in found:
            with suppress(NotFoundError):
                found[prompt.turn] = menu.workspace.history.entry(prompt.turn)
    return [found[id] for id in sorted(found, reverse=True) if found[id].kind == "turn"]


def undoable(menu: Menu) -> list[Entry]:
    """A turn that touched only what is not covered is listed too, so that its loss is seen."""
    return list(filter(_is_undoable, _turns(menu)))


def _is_undoable(turn: Entry) -> bool:
    return bool(turn.pending if turn.undone else turn.files or turn.uncovered or turn.git)


def _of_session_before(menu: Menu) -> list[Entry]:
    """After `/new` or `/clear`, the work that the user means is that of the session they left."""
    if any(turn.files for turn in _turns(menu)):
        return []
    entries = menu.workspace.log(limit=_LOOKED_AT)
    turns = [
        e for e in entries if e.kind == "turn" and e.host == menu.host.name and _is_undoable(e)
    ]
    return [turn for turn in turns if turn.session == turns[0].session]


def _prompt_of(turn: Entry, width: int = 50) -> str:
    return one_line(turn.text, width) or _("(no prompt)")


def _summary(turn: Entry) -> str:
    if turn.undone:
        what = _("rolled back, except {paths}").format(paths=some(turn.pending))
    else:
        what = one_line(
            some([file.path for file in turn.files or turn.uncovered]) or git_line(turn.git), 50
        )
    return f"{ago(turn.time)} · {what}"


def history(menu: Menu) -> Flow[Response | None]:
    if (id := menu.take_number()) is not None:
        return (yield from _roll_back(menu, menu.workspace.history.entry(id)))
    turns = {str(turn.id): turn for turn in undoable(menu)[:_TURNS_LISTED]}
    title = _("Roll back to before which turn?")
    if not turns:
        title = _("This session has nothing to take back. Roll back the session before it?")
        turns = {str(turn.id): turn for turn in _of_session_before(menu)[:_TURNS_LISTED]}
    if not turns:
        return reply(_("No turn of this session has changes to take back."))
    choices = [
        Choice(id, f"{id}  {_prompt_of(turn)}", _summary(turn)) for id, turn in turns.items()
    ]
    while word := (yield from menu.choose(title, choices)):
        if response := (yield from _roll_back(menu, turns[word])):
            return response
    return None


def _roll_back(menu: Menu, turn: Entry) -> Flow[Response | None]:
    prompts, rewinder = menu.conversation.prompts(), menu.workspace.rewinder
    key = next((prompt.key for prompt in prompts if prompt.turn == turn.id), None)
    if turn.session != menu.session and key is not None and not turn.undone:
        later = tuple(prompt.turn for prompt in prompts if prompt.turn >= turn.id)
        plan = rewinder.plan(Follow(leave=later, session=menu.session))
    else:
        plan = rewinder.plan(Rollback(entry=turn.id))
    can_move = key in menu.command.branch
    choices = _scope_choices(can_move)
    if len(plan.subjects) > 1:
        label = _("Only turn {turn}…").format(turn=turn.id)
        choices.append(Choice("only", label, _("keeps the later turns")))
    title = ""
    if isinstance(plan.request, Follow):
        title = _("Roll back turn {turn} and later turns").format(turn=turn.id)
    word = yield from menu.choose(title_of(plan, title), choices, preview(menu.workspace, plan))
    if word == "only":
        return (yield from _confirm(menu, rewinder.plan(Rollback(entry=turn.id, only=True))))
    if word is None or (result := (yield from _apply(menu, plan))) is None:
        return None
    response = _report(menu, result, _rewind_hint(menu, result, turn, before=True))
    if can_move and word == "yes":
        menu.conversation.note_place(result, menu.command.place)
        response.destination = _destination(key=key)
    return response


def _scope_choices(can_move: bool, is_redo: bool = False) -> list[Choice]:
    if not can_move:
        label = _("Bring back files and memory") if is_redo else _("Roll back files and memory")
        return [cancel(), Choice("yes", label)]
    if is_redo:
        label = _("Bring back files, memory and conversation")
    else:
        label = _("Roll back files, memory and conversation")
    files_only = Choice(
        "files", _("Files only"), _("the conversation stays, and the agent is told")
    )
    return [cancel(), Choice("yes", label), files_only]


def _confirm(menu: Menu, plan: Plan) -> Flow[Response | None]:
    word = yield from menu.choose(
        title_of(plan), _scope_choices(can_move=False), preview(menu.workspace, plan)
    )
    result = (yield from _apply(menu, plan)) if word else None
    return _report(menu, result) if result else None


def _apply(menu: Menu, plan: Plan) -> Flow[Result | None]:
    on_conflict: OnConflict = "skip"
    if conflicts := plan.conflicts:
        keep = Choice("skip", _("Keep these and undo the rest"), _("they can be retried later"))
        choices = [keep, cancel()]
        if any(file.forceable for file in conflicts):
            choices.append(Choice("force", _("Force"), _("overwrites them; redo brings them back")))
        title = counted(
            "{count:,} file has a conflict", "{count:,} files have a conflict", len(conflicts)
        )
        word = yield from menu.choose(title, choices, at_stake(menu.workspace, plan))
        if word is None:
            return None
        on_conflict = "force" if word == "force" else "skip"
    menu.require_idle()
    if question := stop_question(plan):
        ways = [cancel(), Choice("stop", _("Stop")), Choice("leave", _("Leave running"))]
        # Where nobody can be asked, the result still says what runs.
        with suppress(UnaskedError):
            way = yield from menu.choose(question, ways, preview(menu.workspace, plan))
            if way is None:
                return None
            menu.require_idle()
            if way == "stop":
                menu.workspace.recorder.stop_commands(plan.running)
    return menu.workspace.rewinder.apply(plan, on_conflict)


def _rewind_hint(menu: Menu, result: Result, turn: Entry, before: bool) -> str:
    number = next(
        (prompt.number for prompt in menu.conversation.prompts() if prompt.turn == turn.id), None
    )
    if not (menu.host.rewind_hint and number and result.entry):
        return ""
    if before:
        hint = _("{how} just before its turn {number}, “{prompt}”.")
    else:
        hint = _("{how} the end of its turn {number}, “{prompt}”.")
    return hint.format(how=_(menu.host.rewind_hint), number=number, prompt=_prompt_of(turn, 40))


def _redo_plan(menu: Menu) -> Plan | None:
    """The rollback of a single inherited turn is filed under the session that it came from."""
    for session in dict.fromkeys([menu.session, *(turn.session for turn in _turns(menu))]):
        with suppress(NotFoundError):
            return menu.workspace.rewinder.plan(Redo(session=session))
    return None


def redo(menu: Menu) -> Flow[Response | None]:
    if (plan := _redo_plan(menu)) is None:
        return reply(_("This session has no rollback or restore to take back."))
    place = menu.conversation.place_before(plan.subjects[0].id) if plan.subjects else None
    choices = _scope_choices(bool(place), is_redo=True)
    word = yield from menu.choose(title_of(plan), choices, preview(menu.workspace, plan))
    if word is None or (result := (yield from _apply(menu, plan))) is None:
        return None
    response = _report(menu, result)
    if place and word == "yes":
        response.destination = _destination(place=place)
    return response


def _state_choice(menu: Menu, turn: Entry, before: bool) -> list[Choice]:
    """A choice, unless that state was never captured."""
    try:
        since = menu.workspace.history.diff(turn.id, now=True, from_after=not before)
    except NotFoundError:
        return []
    back = [FileDiff(file.path, file.after, file.before, file.private) for file in since]
    side, name = ("before", _("before")) if before else ("after", _("after"))
    when = turn.time.astimezone().strftime(_("%b %d %H:%M:%S"))
    label = f"{turn.id} {padded(name, 6)}  {when}  {_prompt_of(turn)}"
    detail = totals(menu.workspace, back) if back else _("as it is now")
    return [Choice(f"{side}-{turn.id}", label, detail)]


def checkpoints(menu: Menu) -> Flow[Response | None]:
    if (id := menu.take_number()) is not None:
        return (yield from _restore(menu, id, before=False))
    turns = _turns(menu)
    while turns:
        page, rest = turns[:_TURNS_A_PAGE], turns[_TURNS_A_PAGE:]
        choices = [
            c for turn in page for side in (False, True) for c in _state_choice(menu, turn, side)
        ]
        if rest:
            choices.append(Choice("older", _("Older…")))
        word = yield from menu.choose(_("Restore the files to which state?"), choices or [cancel()])
        if word is None:
            return None
        if word == "older":
            turns = rest
            continue
        side, number = word.split("-")
        if response := (yield from _restore(menu, int(number), side == "before")):
            return response
    return reply(_("This session has no checkpoints yet."))


def _restore(menu: Menu, id: int, before: bool) -> Flow[Response | None]:
    workspace = menu.workspace
    plan = workspace.rewinder.plan(Restore(entry=id, before=before, session=menu.session))
    choices = [
        cancel(),
        Choice("yes", _("Restore"), _("also undoes your own edits; redo takes it back")),
    ]
    word = yield from menu.choose(title_of(plan), choices, preview(workspace, plan))
    if word is None or (result := (yield from _apply(menu, plan))) is None:
        return None
    hint = _rewind_hint(menu, result, workspace.history.entry(id), before)
    return _report(menu, result, hint)
