"""The commands' first dialogs."""

from backtrail.hosts.shims.menus import going_back, managing
from backtrail.hosts.shims.menus.dialogs import Flow, UnaskedError, Visit, told
from backtrail.hosts.shims.protocol import Choice, Line, Response
from backtrail.text.display import count, plain

_SUBMENUS = {
    "history": going_back.history,
    "redo": going_back.redo,
    "workspaces": managing.workspaces,
    "settings": managing.settings,
    "clear": managing.clear,
}
_ACTIONS = {"enable": managing.enable, "gc": managing.collect}


def run_command(visit: Visit) -> Flow[Response]:
    menu = going_back.checkpoints if visit.command == "checkpoints" else _main
    try:
        return (yield from menu(visit)) or Response()
    except UnaskedError as unasked:
        return told(unasked.text)


def _choices(visit: Visit) -> list[Choice]:
    changes = count(len(going_back.undoable(visit)), "turn changed", "turns changed")
    can_enable = bool(visit.words) or not visit.workspace.recorder.is_recording()
    return [
        Choice("history", "History", f"{changes} files"),
        Choice("redo", "Redo", "take back the last rollback"),
        *[Choice("enable", "Enable this workspace")] * can_enable,
        Choice("workspaces", "Manage workspaces"),
        Choice("settings", "Settings"),
        Choice("clear", "Clear this session"),
        Choice("gc", "Collect garbage"),
    ]


def _main(visit: Visit) -> Flow[Response | None]:
    if visit.words and visit.words[0].isdigit():
        return (yield from going_back.history(visit))
    is_typed, body = bool(visit.words), [Line(plain(str(visit.workspace.root)), "muted")]
    while word := (yield from visit.choose("Backtrail", _choices(visit), body)):
        if word in _ACTIONS:
            return _ACTIONS[word](visit)
        # Esc leads back to this menu, if the user came through it.
        if (response := (yield from _SUBMENUS[word](visit))) or is_typed:
            return response
    return None
