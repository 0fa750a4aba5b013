"""Memory: list, search, show, correct, forget and pin. New text comes as the command's argument."""

from collections.abc import Sequence

from backtrail.api import Workspace
from backtrail.hosts.plugins.menus import Flow
from backtrail.hosts.plugins.protocol import Choice, Line, Response
from backtrail.memory.model import Match, MemoryItem
from backtrail.text.catalogue import _
from backtrail.text.display import and_more, one_line
from backtrail.ui import memory
from backtrail.ui.menus.dialogs import TypedMenu, UnaskedError, reply

_LISTED = 15
_LABEL_CELLS = 56
_LINES_SHOWN = 12


def browse(menu: TypedMenu) -> Flow[Response | None]:
    if (id := menu.take_number()) is not None:
        return (yield from _record(menu, id))
    items = memory.page(menu.workspace, _LISTED)
    actions = [Choice("search", _("Search…")), Choice("remember", _("Pin a rule…"))]
    while True:
        has_older = sum(item.kind != "pin" for item in items) == _LISTED and not menu.words
        older = [Choice("older", _("Older records"))] if has_older and menu.can_ask else []
        body = [] if items else [Line(_("Nothing is remembered."), "muted")]
        word = yield from menu.choose(_("Memory"), [*actions, *_listed(items), *older], body)
        if word is None:
            return None
        if word == "remember":
            return _remember(menu)
        if word == "older":
            items = memory.page(menu.workspace, _LISTED, items[-1].id)
        elif response := (
            yield from _search(menu) if word == "search" else _record(menu, int(word))
        ):
            return response


def without_dialogs(workspace: Workspace, name: str, line: str) -> str:
    """The outcome of `line`, which starts with "memory", or else the commands that lead on."""
    menu = TypedMenu(workspace, name, line)
    menu.take_word()
    try:
        next(browse(menu))
    except UnaskedError as unasked:
        return unasked.text
    except StopIteration as finished:
        for notice in (finished.value or Response()).notices:
            return notice.text
    return _("Nothing was changed.")


def _listed(items: Sequence[Match | MemoryItem]) -> list[Choice]:
    return [
        Choice(
            str(item.id), f"{item.id}  {one_line(item.text, _LABEL_CELLS)}", memory.standing(item)
        )
        for item in items
    ]


def _type(menu: TypedMenu, sentence: str, words: str) -> Response:
    return reply(sentence.format(command=f"{menu.name} memory {words}"))


def _remember(menu: TypedMenu) -> Response:
    everywhere = menu.words[:1] == ["--global"] and bool(menu.take_word())
    if text := menu.take_rest():
        return reply(memory.pin(menu.workspace, text, everywhere=everywhere))
    how = _("Type `{command} TEXT`. With --global before the text, it holds for all projects.")
    return _type(menu, how, "remember")


def _search(menu: TypedMenu) -> Flow[Response | None]:
    if not (query := menu.take_rest()):
        return _type(menu, _("Type `{command} WORDS`."), "search")
    if not (matches := menu.workspace.memory.recall(query, limit=_LISTED)):
        return reply(_("Nothing matches."))
    # Where matches are printed as commands, each opens by its id alone.
    menu.chosen = ["memory"]
    while word := (yield from menu.choose(one_line(query, _LABEL_CELLS), _listed(matches))):
        if response := (yield from _record(menu, int(word))):
            return response
    return None


def _record(menu: TypedMenu, id: int) -> Flow[Response | None]:
    item = menu.workspace.memory.show(id).item
    lines = [one_line(line) for line in item.text.split("\n") if line.strip()]
    body = [Line(line, "text") for line in lines[:_LINES_SHOWN]]
    if len(lines) > _LINES_SHOWN:
        body.append(Line(and_more(len(lines) - _LINES_SHOWN), "muted"))
    choices = [] if item.editable is None else [Choice("edit", _("Edit…"))]
    if item.editable and item.kind != "pin":
        choices.append(Choice("pin", _("Pin"), _("every session is told it")))
    choices.append(Choice("forget", _("Forget…")))
    match (yield from menu.choose(f"{id}  {memory.standing(item)}", choices, body)):
        case "edit" if text := menu.take_rest():
            return reply(memory.edit(menu.workspace, id, text))
        case "edit":
            return _type(menu, _("Type `{command} TEXT` to replace its words."), f"{id} edit")
        case "pin":
            return reply(memory.pin(menu.workspace, item.editable or ""))
        case "forget":
            question, consequence = memory.forgetting_question(id)
            if (yield from menu.confirm(question, _("Forget"), consequence)):
                return reply(memory.forget(menu.workspace, id))
    return None
