"""Workspaces, settings, clearing a session and collecting garbage."""

from backtrail.hosts.plugins.menus import Flow
from backtrail.hosts.plugins.protocol import Choice, Line, Response
from backtrail.settings import Settings, SettingsFile
from backtrail.text.catalogue import N_, _
from backtrail.text.display import listed, plain
from backtrail.ui import upkeep
from backtrail.ui.menus.dialogs import Menu, reply
from backtrail.upkeep.config import change_setting, setting_named
from backtrail.upkeep.model import WorkspaceInfo

_WORKSPACES_LISTED = 90
_SETTINGS = {
    "keep_sessions": N_("Sessions kept per workspace"),
    "delete_data_on_remove": N_("Delete data on remove"),
    "follow_conversation": N_("Follow the conversation"),
}


def _settings(menu: Menu) -> Settings:
    return SettingsFile(menu.workspace.places.settings).current()


def _standing(info: WorkspaceInfo) -> str:
    return listed([upkeep.state_of(info)[0], upkeep.holdings(info)])


def enable(menu: Menu) -> Response:
    return reply(upkeep.recording_report(menu.workspace.keeper.enable(menu.workspace.root)))


def workspaces(menu: Menu) -> Flow[Response | None]:
    keeper, root = menu.workspace.keeper, menu.workspace.root
    if (id := menu.take_number()) is not None:
        return (yield from _workspace(menu, keeper.workspace(id)))
    found = keeper.workspaces(sizes=False, current=root)
    here, *others = sorted(found, key=lambda info: not upkeep.is_at(info, root))
    known = {"here": here} | {str(info.id): info for info in others[:_WORKSPACES_LISTED]}
    current = _("{path}  ← current").format(path=plain(here.path))
    choices = [
        Choice(word, current if info is here else plain(info.path), _standing(info))
        for word, info in known.items()
    ]
    while word := (yield from menu.choose(_("Workspaces"), choices)):
        if response := (yield from _workspace(menu, known[word])):
            return response
    return None


def _workspace(menu: Menu, info: WorkspaceInfo) -> Flow[Response | None]:
    pause = Choice("pause", _("Pause"), _("keeps the history"))
    resume = Choice("enable", _("Enable"))
    choices = [pause if info.recording else resume, Choice("remove", _("Remove…"))]
    if menu.words:
        # As an argument, asking for the state that it is in does no harm.
        choices.append(resume if info.recording else pause)
    word = yield from menu.choose(plain(info.path), choices, [Line(_standing(info), "muted")])
    keeper = menu.workspace.keeper
    if word in ("pause", "enable"):
        change = keeper.pause if word == "pause" else keeper.enable
        return reply(upkeep.recording_report(change(info.id)))
    if word is None:
        return None
    removal = keeper.removal(info.id)
    question, consequence = upkeep.removal_question(removal)
    agreed = yield from menu.confirm(question, _("Remove"), consequence)
    return reply(upkeep.remove(keeper, removal)) if agreed else None


def _value_choice(value: object, detail: str = "") -> Choice:
    if isinstance(value, bool):
        return Choice("on", _("on"), detail) if value else Choice("off", _("off"), detail)
    return Choice(str(value), str(value), detail)


def _setting_line(menu: Menu, name: str) -> str:
    return f"{_(_SETTINGS[name])}: {_value_choice(getattr(_settings(menu), name)).label}"


def settings(menu: Menu) -> Flow[Response | None]:
    choices = [Choice(name, _setting_line(menu, name)) for name in _SETTINGS]
    while name := (yield from menu.choose(_("Settings"), choices)):
        now = getattr(_settings(menu), name)
        usual = (True, False) if isinstance(now, bool) else (5, 10, 20, 50)
        values = [_value_choice(now, _("current")), *(_value_choice(v) for v in usual if v != now)]
        body = [Line(_(setting_named(name).description), "muted")]
        if menu.words:
            text: str | None = menu.take_word()
        else:
            text = yield from menu.choose(_(_SETTINGS[name]), values, body)
        if text is not None:
            change_setting(menu.workspace.places.settings, name, text)
            return reply(f"{_setting_line(menu, name)}.")
    return None


def clear(menu: Menu) -> Flow[Response | None]:
    question = upkeep.clearing_question(_("this session"))
    if not (yield from menu.confirm(question, _("Clear"), _("Files are not touched."))):
        return None
    menu.require_idle()
    entries = menu.workspace.keeper.clear(menu.workspace.root, menu.session)
    return reply(upkeep.clearing_report(_("this session"), entries))


def collect(menu: Menu) -> Response:
    return reply(upkeep.collect(menu.workspace.keeper))
