"""Managing workspaces and the store, with the questions and reports that every interface shows."""

from pathlib import Path
from typing import Literal

from backtrail.settings import Places, SettingsFile
from backtrail.text.catalogue import _, counted
from backtrail.text.display import ago, entry_count, listed, padded, plain, size
from backtrail.upkeep.keeper import Keeper
from backtrail.upkeep.model import Collection, WorkspaceInfo

STATE_CELLS = 9


def workspaces_from(here: Path, keeper: Keeper, sizes: bool) -> list[WorkspaceInfo]:
    """Every workspace, and the one at `here` even if nothing is recorded in it yet."""
    known = keeper.workspaces(sizes=sizes)
    is_listed = any(is_at(info, here) for info in known)
    return known if is_listed else [keeper.workspace(here), *known]


def is_at(info: WorkspaceInfo, root: Path) -> bool:
    return info.path == str(root) and not info.missing


def state_of(info: WorkspaceInfo) -> tuple[str, Literal["success", "warning", "error"]]:
    if info.missing:
        return _("missing"), "error"
    return (_("recording"), "success") if info.recording else (_("paused"), "warning")


def holdings(info: WorkspaceInfo) -> str:
    sessions = counted("{count:,} session", "{count:,} sessions", info.sessions)
    return listed([sessions, entry_count(info.entries)])


def table_heading() -> str:
    figures = _columns(_("Sessions"), _("Entries"), _("Size"), _("Active"))
    return f"{padded(_('State'), STATE_CELLS)} {figures} {_('Path')}"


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
        "A moved folder is found again when Backtrail next runs in it. If it is not, run "
        "`backtrail workspace relink {id}` there."
    ).format(id=id)


def recording_report(info: WorkspaceInfo) -> str:
    """After enabling or pausing."""
    if info.recording:
        return _("Recording is on in {path}.").format(path=plain(info.path))
    return _("Recording is paused in {path}. Its history is kept.").format(path=plain(info.path))


class Removal:
    """What becomes of the data is settled once, so that what is done is what was asked."""

    def __init__(self, places: Places, info: WorkspaceInfo, delete_data: bool | None = None):
        settings = SettingsFile(places.settings).current()
        self._keeper, self._info = Keeper(places), info
        self._records_again = settings.auto_enable and not info.missing
        self.deletes_data = settings.delete_data_on_remove if delete_data is None else delete_data

    def question(self) -> str:
        return _("Remove {path}?").format(path=plain(self._info.path))

    def consequence(self) -> str:
        if self.deletes_data:
            fate = _("Its history ({holdings}) and memory are deleted for good.")
        else:
            fate = _("Its history ({holdings}) and memory are kept.")
        return f"{fate.format(holdings=holdings(self._info))} {_('Its files are not touched.')}"

    def carry_out(self) -> list[str]:
        """Returns the sentences of its report."""
        self._keeper.remove(self._info.id, delete_data=self.deletes_data)
        if self.deletes_data:
            done = _("Removed {path}, and deleted its data.")
        else:
            done = _("Removed {path}, and kept its data.")
        report = [done.format(path=plain(self._info.path))]
        if self._records_again:
            report.append(
                _("The next turn there records again, unless you run `backtrail workspace pause`.")
            )
        return report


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


def clearing_question(what: str) -> str:
    return _("Delete the history and memory of {what} for good?").format(what=plain(what))


def clearing_report(what: str, entries: int) -> str:
    done = _("Cleared {what}: {entries} deleted.")
    return done.format(what=plain(what), entries=entry_count(entries))
