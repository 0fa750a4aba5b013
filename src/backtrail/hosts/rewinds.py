"""Follows a host's own rewind: memory goes back, and the user hears of the files that did not."""

from backtrail.api import Workspace
from backtrail.rewind.model import Follow
from backtrail.text.display import count, plain

_NAMED = 5
_TURNS = 500


def follow(workspace: Workspace, session: str, since: float, before: float) -> list[str]:
    """The conversation has lost the turns that began in that span. Returns what to tell the user.

    Files are not moved: hosts offer to rewind the conversation alone, and do not say which the
    user chose.
    """
    if all(known.name != session for known in workspace.history.sessions()):
        return []
    turns = [
        entry
        for entry in workspace.log(session=session, limit=_TURNS)
        if entry.kind == "turn" and not entry.undone and since <= entry.time.timestamp() < before
    ]
    if not turns:
        return []
    ids = tuple(turn.id for turn in turns)
    workspace.memory.forget_turns(session, ids)
    left = [file.path for file in workspace.rewinder.plan(Follow(leave=ids, session=session)).files]
    if not left:
        return []
    names = ", ".join(map(plain, left[:_NAMED])) + ", …" * (len(left) > _NAMED)
    culprits = [t.id for t in turns if {file.path for file in t.files}.intersection(left)]
    commands = ", then ".join(f"`backtrail rollback {id} --only`" for id in culprits or ids)
    return [
        f"Backtrail: the rewind left changes in {count(len(left), 'file')} ({names}). "
        f"To undo them: {commands}."
    ]
