"""The commands' first dialogs."""

from backtrail.hosts.plugins.menus import Caller, Flow
from backtrail.hosts.plugins.protocol import Choice, Command, Line, Response
from backtrail.text.catalogue import _, counted
from backtrail.text.display import plain
from backtrail.ui.menus import memory, rewind, upkeep
from backtrail.ui.menus.dialogs import Menu, UnaskedError, reply

_SUBMENUS = {
    "history": rewind.history,
    "redo": rewind.redo,
    "memory": memory.browse,
    "workspaces": upkeep.workspaces,
    "settings": upkeep.settings,
    "clear": upkeep.clear,
}
_ACTIONS = {"enable": upkeep.enable, "gc": upkeep.collect}


def run_command(caller: Caller, command: Command) -> Flow[Response]:
    first = rewind.checkpoints if command.name == "checkpoints" else _main
    left = reply(_("Nothing was changed.")) if caller.host.needs_result else Response()
    try:
        return (yield from first(Menu(caller, command))) or left
    except UnaskedError as unasked:
        return reply(unasked.text)


def _choices(menu: Menu) -> list[Choice]:
    turns = len(rewind.undoable(menu))
    changes = counted("{count:,} turn changed files", "{count:,} turns changed files", turns)
    can_enable = menu.words or not menu.workspace.recorder.is_recording()
    return [
        Choice("history", _("History"), changes),
        Choice("redo", _("Redo"), _("take back the last rollback")),
        *([Choice("enable", _("Enable this workspace"))] if can_enable else []),
        Choice("memory", _("Memory"), _("see, correct, forget or pin")),
        Choice("workspaces", _("Manage workspaces")),
        Choice("settings", _("Settings")),
        Choice("clear", _("Clear this session")),
        Choice("gc", _("Collect garbage")),
    ]


def _main(menu: Menu) -> Flow[Response | None]:
    if menu.words and menu.words[0].isdigit():
        return (yield from rewind.history(menu))
    is_typed, body = bool(menu.words), [Line(plain(str(menu.workspace.root)), "muted")]
    while word := (yield from menu.choose("Backtrail", _choices(menu), body)):
        if word in _ACTIONS:
            return _ACTIONS[word](menu)
        # Esc leads back to this menu, if the user came through it.
        if (response := (yield from _SUBMENUS[word](menu))) or is_typed:
            return response
    return None
