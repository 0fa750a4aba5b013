"""History, redo and checkpoints: pick a point, see what would change, and confirm."""

from contextlib import suppress

from backtrail.errors import NotFoundError
from backtrail.hosts.conversation import notice_of, some
from backtrail.hosts.plugins.menus import Flow
from backtrail.hosts.plugins.protocol import Choice, Destination, Notification, Response
from backtrail.record.model import Entry, FileDiff
from backtrail.rewind.model import Follow, OnConflict, Plan, Redo, Restore, Result, Rollback
from backtrail.text.display import ago, count, one_line
from backtrail.text.plans import headline
from backtrail.ui.menus.dialogs import CANCEL, Menu, told
from backtrail.ui.menus.preview import at_stake, preview, totals

_LOOKED_AT = 300
_TURNS_LISTED = 90
_TURNS_A_PAGE = 10
_STUCK = Notification("The conversation could not be moved, and is where it was.", "warning")


def _turns(menu: Menu) -> list[Entry]:
    """The session's own and those that it inherited, newest first."""
    found: dict[int, Entry] = {}
    with suppress(NotFoundError):
        found = {e.id: e for e in menu.workspace.log(session=menu.session, limit=_LOOKED_AT)}
    for mark in menu.thread.marks()[-_LOOKED_AT:]:
        if mark.turn not in found:
            with suppress(NotFoundError):
                found[mark.turn] = menu.workspace.history.entry(mark.turn)
    return [found[id] for id in sorted(found, reverse=True) if found[id].kind == "turn"]


def undoable(menu: Menu) -> list[Entry]:
    return [turn for turn in _turns(menu) if (turn.pending if turn.undone else turn.files)]


def _prompt(turn: Entry, width: int = 50) -> str:
    return one_line(turn.text, width) or "(no prompt)"


def _summary(turn: Entry) -> str:
    if turn.undone:
        return f"{ago(turn.time)} · rolled back, except {some(turn.pending)}"
    paths = [file.path for file in turn.files]
    return f"{ago(turn.time)} · {one_line(some(paths), 50)}"


def history(menu: Menu) -> Flow[Response | None]:
    if (id := menu.take_number()) is not None:
        return (yield from _roll_back(menu, menu.workspace.history.entry(id)))
    turns = {str(turn.id): turn for turn in undoable(menu)[:_TURNS_LISTED]}
    if not turns:
        return told("No turn of this session has changes to take back.")
    choices = [Choice(id, f"{id}  {_prompt(turn)}", _summary(turn)) for id, turn in turns.items()]
    while word := (yield from menu.choose("Roll back to before which turn?", choices)):
        if response := (yield from _roll_back(menu, turns[word])):
            return response
    return None


def _roll_back(menu: Menu, turn: Entry) -> Flow[Response | None]:
    marks, rewinder = menu.thread.marks(), menu.workspace.rewinder
    key = next((mark.key for mark in marks if mark.turn == turn.id), None)
    if turn.session != menu.session and key is not None and not turn.undone:
        later = tuple(mark.turn for mark in marks if mark.turn >= turn.id)
        plan = rewinder.plan(Follow(leave=later, session=menu.session))
    else:
        plan = rewinder.plan(Rollback(entry=turn.id))
    can_move = key in menu.command.branch
    choices = _ways("Roll back", can_move)
    if len(plan.subjects) > 1:
        choices.append(Choice("only", f"Only turn {turn.id}…", "keeps the later turns"))
    is_inherited = isinstance(plan.request, Follow)
    title = f"Roll back turn {turn.id} and later turns" if is_inherited else headline(plan)
    word = yield from menu.choose(title, choices, preview(menu.workspace, plan))
    if word == "only":
        return (yield from _confirm(menu, rewinder.plan(Rollback(entry=turn.id, only=True))))
    if word is None or (result := (yield from _apply(menu, plan))) is None:
        return None
    response = Response(notices=[notice_of(result, _rewind_hint(menu, result, turn, True))])
    if can_move and word == "yes":
        menu.thread.note_place(result, menu.command.place)
        response.destination = Destination(key=key, otherwise=_STUCK)
    return response


def _ways(verb: str, can_move: bool) -> list[Choice]:
    if not can_move:
        return [CANCEL, Choice("yes", f"{verb} files and memory")]
    return [
        CANCEL,
        Choice("yes", f"{verb} files, memory and conversation"),
        Choice("files", "Files only", "the conversation stays, and the agent is told"),
    ]


def _confirm(menu: Menu, plan: Plan) -> Flow[Response | None]:
    word = yield from menu.choose(
        headline(plan), _ways("Roll back", False), preview(menu.workspace, plan)
    )
    result = (yield from _apply(menu, plan)) if word else None
    return Response(notices=[notice_of(result)]) if result else None


def _apply(menu: Menu, plan: Plan) -> Flow[Result | None]:
    on_conflict: OnConflict = "skip"
    if conflicts := plan.conflicts:
        choices = [CANCEL, Choice("skip", "Skip them", "they can be retried later")]
        if any(file.forceable for file in conflicts):
            choices.append(Choice("force", "Force", "overwrites them; redo brings them back"))
        title = f"{count(len(conflicts), 'file has', 'files have')} a conflict"
        word = yield from menu.choose(title, choices, at_stake(menu.workspace, plan))
        if word is None:
            return None
        on_conflict = "force" if word == "force" else "skip"
    menu.require_idle()
    return menu.workspace.rewinder.apply(plan, on_conflict)


def _rewind_hint(menu: Menu, result: Result, turn: Entry, before: bool) -> str:
    number = next((mark.number for mark in menu.thread.marks() if mark.turn == turn.id), None)
    if not (menu.host.rewind_hint and number and result.entry):
        return ""
    where = "just before" if before else "the end of"
    return f"{menu.host.rewind_hint} {where} its turn {number}, “{_prompt(turn, 40)}”."


def _redo_plan(menu: Menu) -> Plan | None:
    """The rollback of a single inherited turn is filed under the session that it came from."""
    for session in dict.fromkeys([menu.session, *(turn.session for turn in _turns(menu))]):
        with suppress(NotFoundError):
            return menu.workspace.rewinder.plan(Redo(session=session))
    return None


def redo(menu: Menu) -> Flow[Response | None]:
    if (plan := _redo_plan(menu)) is None:
        return told("This session has no rollback or restore to take back.")
    place = menu.thread.place_before(plan.subjects[0].id) if plan.subjects else None
    choices = _ways("Bring back", bool(place))
    word = yield from menu.choose(headline(plan), choices, preview(menu.workspace, plan))
    if word is None or (result := (yield from _apply(menu, plan))) is None:
        return None
    destination = Destination(place=place, otherwise=_STUCK) if place and word == "yes" else None
    return Response(notices=[notice_of(result)], destination=destination)


def _state(menu: Menu, turn: Entry, before: bool) -> list[Choice]:
    """A choice, unless that state was never captured."""
    try:
        since = menu.workspace.history.diff(turn.id, now=True, from_after=not before)
    except NotFoundError:
        return []
    back = [FileDiff(file.path, file.after, file.before, file.private) for file in since]
    side = "before" if before else "after"
    label = f"{turn.id} {side:<6}  {turn.time.astimezone():%b %d %H:%M:%S}  {_prompt(turn)}"
    detail = totals(menu.workspace, back) if back else "as it is now"
    return [Choice(f"{side}-{turn.id}", label, detail)]


def checkpoints(menu: Menu) -> Flow[Response | None]:
    if (id := menu.take_number()) is not None:
        return (yield from _restore(menu, id, before=False))
    turns = _turns(menu)
    while turns:
        page, rest = turns[:_TURNS_A_PAGE], turns[_TURNS_A_PAGE:]
        choices = [c for turn in page for side in (False, True) for c in _state(menu, turn, side)]
        choices += [Choice("older", "Older…")] * bool(rest)
        word = yield from menu.choose("Restore the files to which state?", choices or [CANCEL])
        if word is None:
            return None
        if word == "older":
            turns = rest
            continue
        side, _, number = word.partition("-")
        if response := (yield from _restore(menu, int(number), side == "before")):
            return response
    return told("This session has no checkpoints yet.")


def _restore(menu: Menu, id: int, before: bool) -> Flow[Response | None]:
    workspace = menu.workspace
    plan = workspace.rewinder.plan(Restore(entry=id, before=before, session=menu.session))
    choices = [CANCEL, Choice("yes", "Restore", "also undoes your own edits; redo takes it back")]
    word = yield from menu.choose(headline(plan), choices, preview(workspace, plan))
    if word is None or (result := (yield from _apply(menu, plan))) is None:
        return None
    hint = _rewind_hint(menu, result, workspace.history.entry(id), before)
    return Response(notices=[notice_of(result, hint)])
