"""Finds out whether each host is wired up, and whether it has been heard from."""

from contextlib import closing
from datetime import UTC, datetime

from msgspec import Struct

from backtrail.errors import BacktrailError, explained
from backtrail.hosts import registry
from backtrail.hosts.install.installation import Installation
from backtrail.hosts.install.installer import Setup
from backtrail.settings import Places, SettingsFile
from backtrail.store.database import Database, store_path
from backtrail.store.sessions import last_active_by_host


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


def check(setup: Setup) -> Report:
    reported, problems = {}, []
    try:
        SettingsFile(setup.places.settings).current()
        reported = _last_reports(setup.places)
    except BacktrailError as error:
        problems.append(str(error))
    return Report([_check_host(n, setup, reported.get(n)) for n in registry.NAMES], problems)


def _last_reports(places: Places) -> dict[str, datetime]:
    if not store_path(places.home).exists():
        return {}
    with explained(), closing(Database(places.home)) as database:
        times = last_active_by_host(database)
    return {host: datetime.fromtimestamp(time, UTC) for host, time in times.items()}


def _check_host(name: str, setup: Setup, reported: datetime | None) -> HostReport:
    installer = registry.installer(name)
    installation = Installation(installer, setup)
    report = HostReport(name, installer.title, installer.is_present(setup), reported)
    try:
        stale = installation.to_install()
        report.wired = not stale
        if report.wired:
            report.problems = installer.problems(setup)
        elif installation.to_uninstall():
            report.problems = [f"Its wiring is incomplete or out of date, in {stale[0].path}."]
    except BacktrailError as error:
        report.problems = [error.message]
    return report
