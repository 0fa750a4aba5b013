"""Answers `/rollback memory` in the prompt's hook, with the plugins' menu as commands to type.

A model can schedule prompts, so to change the user's records takes a code that only the user sees.
"""

import re
import secrets
from collections.abc import Callable

from backtrail.api import Workspace
from backtrail.door import THE_USER, UNKNOWN_CALLER, acting_for
from backtrail.errors import BacktrailError, NotTheUserError
from backtrail.store.sessions import SessionState
from backtrail.text.catalogue import _
from backtrail.text.message import error_text

MemoryMenu = Callable[[Workspace, str, str], str]
"""Runs the menu for a command's name and arguments. It lives in `ui`, which hands it down."""

COMMAND = re.compile(
    r"(?P<name>[/$]rollback)\s+(?:(?P<code>[0-9a-f]{4})\s+)?"
    r"(?P<line>memory(?P<words>\s+(?:[0-9]+|search|remember)(?:\s.*)?)?)",
    re.IGNORECASE | re.DOTALL,
)


class _Code(SessionState, tag="memory code"):
    code: str = ""


def run(menu: MemoryMenu, workspace: Workspace, session: str, typed: re.Match[str]) -> str:
    if not (code := workspace.recorder.session_state(session, _Code).code):
        workspace.recorder.save_session_state(session, _Code(code := secrets.token_hex(2)))
    name, line = typed["name"].lower(), typed["line"]
    with_code = f"{name} {code}"
    try:
        with acting_for(THE_USER if typed["code"] == code else UNKNOWN_CALLER):
            return menu(workspace, with_code if typed["words"] else name, line)
    except NotTheUserError:
        how = _("Nothing has changed yet. To go ahead, send: {command}")
        return how.format(command=f"{with_code} {line}")
    except BacktrailError as error:
        return error_text(error)
