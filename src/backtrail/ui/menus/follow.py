"""Before files follow a conversation: asks, but only if someone else's work is at stake."""

from backtrail.hosts.conversation import Consent
from backtrail.hosts.plugins.menus import Caller, Flow
from backtrail.hosts.plugins.protocol import Choice, Notification, Response
from backtrail.rewind.model import Follow
from backtrail.ui.menus.dialogs import Menu, UnaskedError
from backtrail.ui.menus.preview import at_stake

_CHOICES = [
    Choice("skip", "Keep these files as they are, and move the rest"),
    Choice("stay", "Leave all files as they are"),
    Choice("force", "Overwrite these too", "redo brings them back"),
]
_LEFT = "The files were left as they are."


def ask_to_follow(caller: Caller, request: Follow, can_cancel: bool) -> Flow[Response]:
    menu = Menu(caller)
    plan = menu.workspace.rewinder.plan(request)
    if not plan.changes_timeline:
        return Response()
    doubtful = [file.path for file in plan.files if file.conflict or file.unnamed]
    word: str | None = "skip"
    if plan.needs_confirmation and not caller.busy:
        title = "Moving the files with the conversation would touch changes that may be yours"
        choices = _CHOICES + [Choice("cancel", "Cancel, and stay here")] * can_cancel
        try:
            word = yield from menu.choose(title, choices, at_stake(menu.workspace, plan))
        except UnaskedError:
            word = "skip"
    if word is None and can_cancel:
        return Response(cancel=True)
    if caller.busy:
        return Response(notices=[Notification(f"The agent is still working. {_LEFT}", "warning")])
    if word in (None, "stay"):
        return Response(notices=[Notification(_LEFT, "info")])
    force, spare = (doubtful, []) if word == "force" else ([], doubtful)
    consent = Consent(list(request.leave), list(request.enter), force, spare)
    return Response(consent=consent.sealed())
