"""Workspaces, settings, clearing a session and collecting garbage."""

from backtrail.hosts.plugins.menus import Flow
from backtrail.hosts.plugins.protocol import Choice, Line, Response
from backtrail.settings import Settings, SettingsFile
from backtrail.text.display import count, plain, size
from backtrail.ui.menus.dialogs import Menu, told
from backtrail.upkeep.config import change_setting, setting_named
from backtrail.upkeep.keeper import Keeper
from backtrail.upkeep.model import WorkspaceInfo

_WORKSPACES_LISTED = 90
_SETTINGS = {
    "keep_sessions": "Sessions kept per workspace",
    "delete_data_on_remove": "Delete data on remove",
    "follow_conversation": "Follow the conversation",
}


def _keeper(menu: Menu) -> Keeper:
    return Keeper(menu.workspace.places)


def _settings(menu: Menu) -> Settings:
    return SettingsFile(menu.workspace.places.settings).current()


def _standing(info: WorkspaceInfo) -> str:
    state = "missing" if info.missing else "recording" if info.recording else "paused"
    return f"{state}, {count(info.sessions, 'session')}"


def enable(menu: Menu) -> Response:
    return told(f"Recording is on in {plain(_keeper(menu).enable(menu.workspace.root).path)}.")


def workspaces(menu: Menu) -> Flow[Response | None]:
    keeper = _keeper(menu)
    here = keeper.workspace(menu.workspace.root)
    if (id := menu.take_number()) is not None:
        return (yield from _workspace(menu, keeper.workspace(id)))
    others = [info for info in keeper.workspaces(sizes=False) if info.id != here.id]
    known = {"here": here} | {str(info.id): info for info in others[:_WORKSPACES_LISTED]}
    choices = [
        Choice(word, plain(info.path) + "  ← current" * (info is here), _standing(info))
        for word, info in known.items()
    ]
    while word := (yield from menu.choose("Workspaces", choices)):
        if response := (yield from _workspace(menu, known[word])):
            return response
    return None


def _workspace(menu: Menu, info: WorkspaceInfo) -> Flow[Response | None]:
    keeper, path = _keeper(menu), plain(info.path)
    pause, resume = Choice("pause", "Pause", "keeps the history"), Choice("enable", "Enable")
    choices = [pause if info.recording else resume, Choice("remove", "Remove…")]
    # As an argument, asking for the state that it is in does no harm.
    choices += [resume if info.recording else pause] * bool(menu.words)
    word = yield from menu.choose(path, choices, [Line(_standing(info), "muted")])
    if word == "pause":
        keeper.pause(info.id)
        return told(f"Recording is paused in {path}. Its history is kept.")
    if word == "enable":
        keeper.enable(info.id)
        return told(f"Recording is on in {path}.")
    settings = _settings(menu)
    deleting = settings.delete_data_on_remove
    fate = "are deleted for good" if deleting else "are kept"
    body = f"Its history and memory {fate}. Its files are not touched."
    if word is None or not (yield from menu.confirm(f"Remove {path}?", "Remove", body)):
        return None
    keeper.remove(info.id, delete_data=deleting)
    again = "The next turn there records again, unless you pause it."
    return told(
        f"Removed {path}, and {'deleted' if deleting else 'kept'} its data.",
        again * (settings.auto_enable and not info.missing),
    )


def _shown(value: object) -> str:
    return ("on" if value else "off") if isinstance(value, bool) else str(value)


def settings(menu: Menu) -> Flow[Response | None]:
    current = _settings(menu)
    choices = [
        Choice(name, f"{label}: {_shown(getattr(current, name))}")
        for name, label in _SETTINGS.items()
    ]
    while name := (yield from menu.choose("Settings", choices)):
        now = getattr(current, name)
        others = (True, False) if isinstance(now, bool) else (5, 10, 20, 50)
        values = [
            Choice(_shown(value), _shown(value), "current" * (value == now))
            for value in dict.fromkeys((now, *others))
        ]
        body = [Line(setting_named(name).description, "muted")]
        if menu.words:
            text: str | None = menu.take_word()
        else:
            text = yield from menu.choose(_SETTINGS[name], values, body)
        if text is not None:
            change_setting(menu.workspace.places.settings, name, text)
            return told(f"{_SETTINGS[name]}: {_shown(getattr(_settings(menu), name))}.")
    return None


def clear(menu: Menu) -> Flow[Response | None]:
    body = "Its history and memory are deleted for good. Files are not touched."
    if not (yield from menu.confirm("Clear this session?", "Clear", body)):
        return None
    menu.require_idle()
    entries = _keeper(menu).clear(menu.workspace.root, menu.session)
    return told(f"Cleared this session: {count(entries, 'entry', 'entries')} deleted.")


def collect(menu: Menu) -> Response:
    done = _keeper(menu).collect()
    return told(
        f"Scanned {count(done.scanned, 'object')}: "
        f"{done.freed:,} freed ({size(done.freed_bytes)}), {done.live:,} live.",
        done.problem or "",
    )
