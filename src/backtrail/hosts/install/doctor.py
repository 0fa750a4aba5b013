"""Finds out whether each host would record a turn in a folder, and when it last did."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from backtrail import os_path
from backtrail.errors import BacktrailError, RefusedError, explained
from backtrail.hosts.install.installation import Installation
from backtrail.hosts.install.installer import Installer
from backtrail.settings import Places, SettingsFile
from backtrail.store import sessions, workspaces
from backtrail.store.database import Database
from backtrail.store.roots import find_root
from backtrail.text.causes.hosts import HostsCause


class HostReport(Struct):
    name: str
    title: str
    present: bool
    reported: datetime | None
    """When its latest turn was recorded, in any workspace."""
    reported_here: datetime | None
    wired: bool = False
    problems: list[str] = []
    notes: list[str] = []


class Report(Struct):
    hosts: list[HostReport] = []
    problems: list[str] = []
    """With Backtrail's own settings and store, and with this workspace."""
    workspace: str | None = None
    """None in a folder that can have none, such as the home folder."""

    @property
    def is_healthy(self) -> bool:
        return not self.problems and not any(host.problems for host in self.hosts)


class _Activity(Struct):
    """Times by host."""

    turns: dict[str, float] = {}
    turns_here: dict[str, float] = {}


def check(places: Places, folder: Path, installations: Iterable[Installation]) -> Report:
    report, activity = Report(), _Activity()
    try:
        # With no state folder, nothing has been installed or recorded.
        if places.home.exists():
            _read_store(places, folder, report, activity)
    except BacktrailError as error:
        report.problems.append(error.message)
    folders = [Path(report.workspace), folder.resolve()] if report.workspace else []
    for installation in installations:
        installation.installer.project_folders = list(dict.fromkeys(folders))
        report.hosts.append(_check_host(installation, activity))
    return report


def _read_store(places: Places, folder: Path, report: Report, activity: _Activity) -> None:
    with explained(), closing(Database(places.home)) as database:
        activity.turns = sessions.latest_turns(database)
        state = None
        with suppress(RefusedError):
            root = find_root(database, folder, places.user_home)
            report.workspace = str(root)
            if known := workspaces.look_up(database, os_path.to_bytes(root)):
                id, state = known
                activity.turns_here = sessions.latest_turns(database, id)
    # Last, so that broken settings hide nothing else.
    settings = SettingsFile(places.settings).current()
    if report.workspace and not workspaces.is_recording(state or "default", settings):
        report.problems.append(HostsCause.NOT_RECORDING())


def _check_host(installation: Installation, activity: _Activity) -> HostReport:
    installer, name = installation.installer, installation.installer.name
    anywhere, here = (_moment(times.get(name)) for times in (activity.turns, activity.turns_here))
    report = HostReport(name, installer.title, installer.is_present(), anywhere, here)
    try:
        stale = installation.to_install()
        if stale and not installation.to_uninstall():
            return report
        report.problems += dict.fromkeys(_misdirections(installer) if stale else ())
        last_turn = 0 if report.problems else activity.turns.get(name, 0)
        broken = [e for e in stale if not installer.still_works(e.path, last_turn)]
        report.wired = not broken
        if broken:
            report.problems.append(HostsCause.OUTDATED(path=str(broken[0].path), name=name))
        elif stale:
            report.notes.append(HostsCause.OLDER_COPY(name=name))
        report.problems += installer.problems()
        report.notes += installer.notes()
    except BacktrailError as error:
        report.problems.append(error.message)
    for guest, title in installer.guests.items():
        if guest in activity.turns_here:
            report.notes.append(HostsCause.GUEST(guest=title, host=installer.title))
    return report


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def _misdirections(installer: Installer) -> Iterator[str]:
    """Where what is installed leads, if not to this Backtrail."""
    for target in installer.targets():
        if gone := [path for path in target.programs if not Path(path).exists()]:
            yield HostsCause.PROGRAM_GONE(path=gone[0])
        elif target.programs[0] != installer.python:
            yield HostsCause.OTHER_PYTHON(path=target.programs[0])
        if target.home != str(installer.places.home):
            yield HostsCause.OTHER_STORE(path=target.home)
