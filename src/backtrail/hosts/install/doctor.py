"""Finds out whether each host is wired up, and whether it has been heard from."""

from collections.abc import Iterable
from contextlib import closing
from datetime import UTC, datetime

from msgspec import Struct

from backtrail.errors import BacktrailError, explained
from backtrail.hosts.install.installation import Installation
from backtrail.settings import Places, SettingsFile
from backtrail.store.database import Database, store_path
from backtrail.store.sessions import last_active_by_host
from backtrail.text.causes.hosts import HostsCause


class HostReport(Struct):
    name: str
    title: str
    present: bool
    reported: datetime | None
    wired: bool = False
    problems: list[str] = []


class Report(Struct):
    hosts: list[HostReport]
    problems: list[str]
    """With Backtrail's own settings and store."""

    @property
    def is_healthy(self) -> bool:
        return not self.problems and not any(host.problems for host in self.hosts)


def check(places: Places, installations: Iterable[Installation]) -> Report:
    reported, problems = {}, []
    try:
        SettingsFile(places.settings).current()
        reported = _last_reports(places)
    except BacktrailError as error:
        problems.append(str(error))
    return Report([_check_host(each, reported) for each in installations], problems)


def _last_reports(places: Places) -> dict[str, datetime]:
    if not store_path(places.home).exists():
        return {}
    with explained(), closing(Database(places.home)) as database:
        times = last_active_by_host(database)
    return {host: datetime.fromtimestamp(time, UTC) for host, time in times.items()}


def _check_host(installation: Installation, reported: dict[str, datetime]) -> HostReport:
    installer, name = installation.installer, installation.installer.name
    report = HostReport(name, installer.title, installer.is_present(), reported.get(name))
    try:
        stale = installation.to_install()
        report.wired = not stale
        if report.wired:
            report.problems = list(installer.problems())
        elif installation.to_uninstall():
            report.problems = [HostsCause.OUTDATED(path=str(stale[0].path))]
    except BacktrailError as error:
        report.problems = [error.message]
    return report
