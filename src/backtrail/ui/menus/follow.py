"""Before files follow a conversation: asks, but only if someone else's work is at stake."""

from backtrail.hosts.conversation import AgreedMove
from backtrail.hosts.plugins.menus import Caller, Flow
from backtrail.hosts.plugins.protocol import Choice, Notification, Response
from backtrail.rewind.model import Follow
from backtrail.text.catalogue import _
from backtrail.text.plans import lost_line
from backtrail.ui.menus.dialogs import Menu, UnaskedError
from backtrail.ui.menus.preview import at_stake


def _choices(can_cancel: bool) -> list[Choice]:
    choices = [
        Choice("skip", _("Keep these and move the rest")),
        Choice("stay", _("Leave all files as they are")),
        Choice("force", _("Overwrite these too"), _("redo brings them back")),
    ]
    return [*choices, Choice("cancel", _("Cancel, and stay here"))] if can_cancel else choices


def ask_to_follow(caller: Caller, request: Follow, can_cancel: bool) -> Flow[Response]:
    menu = Menu(caller)
    plan = menu.workspace.rewinder.plan(request)
    if not plan.changes_timeline:
        lost = lost_line(plan)
        return Response(notices=[Notification(lost, "warning")] if lost else [])
    doubtful = [file.path for file in plan.files if file.conflict or file.unnamed]
    word: str | None = "skip"
    if plan.needs_confirmation and not caller.busy:
        title = _("Moving the files with the conversation would touch changes that may be yours")
        try:
            word = yield from menu.choose(
                title, _choices(can_cancel), at_stake(menu.workspace, plan)
            )
        except UnaskedError:
            word = "skip"
    if word is None and can_cancel:
        return Response(cancel=True)
    if caller.busy or word in (None, "stay"):
        working = _("The agent is still working.") if caller.busy else ""
        text = " ".join(filter(None, [lost_line(plan), working, _("No file was changed.")]))
        return Response(notices=[Notification(text, "warning" if working or plan.lost else "info")])
    force, spare = (doubtful, []) if word == "force" else ([], doubtful)
    consent = AgreedMove(list(request.leave), list(request.enter), force, spare)
    return Response(consent=consent.encode())
