"""Managing workspaces and the store, with the questions and reports that every interface shows."""

from pathlib import Path

from backtrail import os_path
from backtrail.text.catalogue import N_, _, counted
from backtrail.text.display import ago, entry_count, listed, padded, plain, size
from backtrail.text.message import with_hint
from backtrail.upkeep.keeper import Keeper
from backtrail.upkeep.model import Collection, Removal, WorkspaceInfo

STATE_CELLS = 9
_STATES = {
    "recording": (N_("recording"), "success"),
    "paused": (N_("paused"), "warning"),
    "missing": (N_("missing"), "error"),
}


def is_at(info: WorkspaceInfo, root: Path) -> bool:
    return info.path == os_path.to_text(root) and not info.missing


def state_of(info: WorkspaceInfo) -> tuple[str, str]:
    """Its word, and the tone to show that in."""
    word, tone = _STATES[info.state]
    return _(word), tone


def holdings(info: WorkspaceInfo) -> str:
    sessions = counted("{count:,} session", "{count:,} sessions", info.sessions)
    return listed([sessions, entry_count(info.entries)])


def table_heading() -> str:
    figures = _columns(_("Sessions"), _("Entries"), _("Size"), _("Active"))
    return " ".join([padded(_("State"), STATE_CELLS), figures, _("Path")])


def table_figures(info: WorkspaceInfo) -> str:
    """The columns between the state and the path."""
    stored = "" if info.size is None else size(info.size)
    active = ago(info.active) if info.active else _("never")
    return _columns(f"{info.sessions:,}", f"{info.entries:,}", stored, active)


def _columns(sessions: str, entries: str, stored: str, active: str) -> str:
    numbers = " ".join(padded(cell, 8, right=True) for cell in (sessions, entries, stored))
    return f"{numbers}  {padded(active, 11)}"


def relink_hint(id: int | str) -> str:
    return _(
        "`backtrail recover PATH` makes a deleted folder again. A moved one is found when "
        "Backtrail next runs in it; if it is not, run `backtrail workspace relink {id}` there."
    ).format(id=id)


def displacement(info: WorkspaceInfo) -> str:
    return _(
        "{path} has a history of its own ({holdings}). That is set aside as workspace {id}."
    ).format(path=plain(info.path), holdings=holdings(info), id=info.id)


def recording_report(info: WorkspaceInfo) -> str:
    """After enabling or pausing."""
    if info.recording:
        return _("Recording is on in {path}.").format(path=plain(info.path))
    return _("Recording is paused in {path}. Its history is kept.").format(path=plain(info.path))


def removal_question(removal: Removal) -> tuple[str, str]:
    """The question, and what a yes would mean."""
    info = removal.workspace
    if removal.deletes_data:
        fate = _("Its history ({holdings}) and memory are deleted for good.")
    else:
        fate = _("Its history ({holdings}) and memory are kept.")
    consequence = " ".join([fate.format(holdings=holdings(info)), _("Its files are not touched.")])
    return _("Remove {path}?").format(path=plain(info.path)), consequence


def remove(keeper: Keeper, removal: Removal) -> str:
    """Does what the question said, whatever the settings say by now, and returns the report."""
    keeper.remove(removal.workspace.id, delete_data=removal.deletes_data)
    if removal.deletes_data:
        done = _("Removed {path}, and deleted its data.")
    else:
        done = _("Removed {path}, and kept its data.")
    done = done.format(path=plain(removal.workspace.path))
    again = _("The next turn there records again, unless you run `backtrail workspace pause`.")
    return f"{done} {again}" if removal.records_again else done


def collection_report(done: Collection) -> list[str]:
    """Its sentences, without `done.problem`."""
    dropped = counted(
        "Dropped {count:,} old entry.", "Dropped {count:,} old entries.", done.dropped_entries
    )
    scanned = counted(
        "Scanned {count:,} object: {freed:,} freed ({size}), {live:,} live.",
        "Scanned {count:,} objects: {freed:,} freed ({size}), {live:,} live.",
        done.scanned,
        freed=done.freed,
        size=size(done.freed_bytes),
        live=done.live,
    )
    used, budget = size(done.store_bytes), size(done.budget_bytes)
    store = _("The store takes {used} of {budget}.").format(used=used, budget=budget)
    return [dropped, scanned, store] if done.dropped_entries else [scanned, store]


def collect(keeper: Keeper) -> str:
    """The whole report, as one paragraph."""
    done = keeper.collect()
    return " ".join([*collection_report(done), with_hint(done.problem or "")]).rstrip()


def clearing_question(what: str) -> str:
    return _("Delete the history and memory of {what} for good?").format(what=plain(what))


def clearing_report(what: str, entries: int) -> str:
    done = _("Cleared {what}: {entries} deleted.")
    return done.format(what=plain(what), entries=entry_count(entries))
