"""What sessions are called on the command line."""

from collections.abc import Iterable
from itertools import pairwise

from backtrail import os_path
from backtrail.api import Workspace
from backtrail.errors import UsageError
from backtrail.text.catalogue import _
from backtrail.text.display import listed

_LONGEST_WHOLE = 16
_SHORTEST_CUT = 8
_NAMED = 5


def short_names(workspace: Workspace) -> dict[str, str]:
    return shortened(session.name for session in workspace.history.sessions())


def shortened(sessions: Iterable[str]) -> dict[str, str]:
    """For each session, enough of its name to tell it from the others.

    A fixed length will not do: the ids of pi and Codex start with the time.
    """
    names = sorted(sessions)
    lengths = dict.fromkeys(names, _SHORTEST_CUT)
    for pair in pairwise(names):
        shared = len(os_path.commonprefix(pair))
        for name in pair:
            lengths[name] = max(lengths[name], shared + 1)
    return {name: name[: lengths[name]] if len(name) > _LONGEST_WHOLE else name for name in names}


def expanded(workspace: Workspace, given: str) -> str:
    """The session whose short name is `given`. Any other name stands for itself."""
    return next((name for name, short in short_names(workspace).items() if short == given), given)


def remembered(workspace: Workspace, given: str, *, by_host: bool = True) -> str:
    """As `expanded`, among memory's sessions. A host's name may stand for its latest one."""
    known = workspace.memory.sessions()
    short = shortened(session.name for session in known) | short_names(workspace)
    named = [name for name in short if given in (name, short[name])]
    hosted = [session.name for session in known if by_host and session.host == given]
    return next(iter(named or hosted), given)


def meant_by(workspace: Workspace, given: str) -> str:
    """As `expanded`, but a host's name stands for its only session, or its only live one."""
    known = workspace.history.sessions()
    hosted = [session.name for session in known if session.host == given]
    if not hosted or any(session.name.startswith(given) for session in known):
        return expanded(workspace, given)
    live = [session.name for session in workspace.rewinder.live_sessions() if session.host == given]
    if len(found := live or hosted) > 1:
        short = short_names(workspace)
        latest = listed(short[name] for name in found[:_NAMED])
        hint = _("Name one; the latest are {names}.").format(names=latest)
        raise UsageError(_("{host} has several sessions.").format(host=given), hint)
    return found[0]
