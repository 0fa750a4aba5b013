"""What the command line, the terminal UI and the hosts' menus share of memory."""

from backtrail.api import Workspace
from backtrail.memory.model import Match, MemoryItem
from backtrail.store.ledger import KINDS, RecordKind
from backtrail.text.catalogue import N_, _
from backtrail.text.display import ago

_MOST_PINS = 1_000
KIND_NAMES: dict[RecordKind, str] = {
    "prompt": N_("prompt"),
    "answer": N_("answer"),
    "rejection": N_("rejection"),
    "reply": N_("reply"),
    "plan": N_("plan"),
    "todos": N_("to-dos"),
    "note": N_("note"),
    "command": N_("command"),
    "edit": N_("edit"),
    "attempt": N_("attempt"),
    "pin": N_("pin"),
}


def page(workspace: Workspace, limit: int, before: int | None = None) -> list[MemoryItem]:
    """The latest records below an id. With none given, all the pins come before them."""
    memory, others = workspace.memory, [kind for kind in KINDS if kind != "pin"]
    pins = [] if before else memory.items(kinds=["pin"], limit=_MOST_PINS)
    return [*pins, *memory.items(kinds=others, before=before, limit=limit)]


def standing(item: Match | MemoryItem) -> str:
    """Such as "reply · turn 4 · 2 min ago"."""
    pieces = [
        _(KIND_NAMES[item.kind]),
        _("all projects") if isinstance(item, MemoryItem) and item.everywhere else "",
        _("turn {entry}").format(entry=item.entry) if item.entry else "",
        ago(item.time),
        _("taken back") if item.undone else "",
    ]
    return " · ".join(filter(None, pieces))


def forgetting_question(id: int) -> tuple[str, str]:
    """And its consequence."""
    question = _("Forget record {id} for good?").format(id=id)
    return question, _("It leaves memory and the log. The files' history stays.")


def forget(workspace: Workspace, id: int) -> str:
    workspace.memory.forget([id])
    return _("Forgot record {id}.").format(id=id)


def edit(workspace: Workspace, id: int, text: str) -> str:
    return _("Saved record {id}.").format(id=workspace.memory.edit(id, text).id)


def pin(workspace: Workspace, text: str, *, everywhere: bool = False) -> str:
    id = workspace.memory.remember(text, everywhere=everywhere).id
    if everywhere:
        return _("Pinned for all projects as record {id}.").format(id=id)
    return _("Pinned for this project as record {id}.").format(id=id)
