"""`install`, `uninstall` and `doctor`."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import click

from backtrail.errors import NotFoundError, RefusedError
from backtrail.hosts import registry
from backtrail.hosts.install.doctor import HostReport, Report, check
from backtrail.hosts.install.installation import FileEdit, Installation
from backtrail.service import client
from backtrail.text.catalogue import N_, _
from backtrail.text.display import ago, from_home, padded, plain
from backtrail.text.message import translated, with_hint
from backtrail.ui.cli.app import App, json_option, yes_option
from backtrail.ui.cli.styles import dim
from backtrail.upkeep.keeper import Keeper

Plans = dict[Installation, list[FileEdit]]
hosts_argument = click.argument(
    "hosts", nargs=-1, type=click.Choice(registry.NAMES, case_sensitive=False), metavar="[HOST...]"
)
_dry_run_option = click.option(
    "--dry-run", is_flag=True, help=N_("Show every changed line, and stop.")
)


def _installations(app: App, names: Sequence[str]) -> list[Installation]:
    app.run_in_client()
    installers = (registry.installer(name, app.places, os.environ) for name in dict.fromkeys(names))
    return [Installation(installer) for installer in installers]


class _Report:
    """Says what happens as it does, or with --json once at the end."""

    def __init__(self, app: App, as_json: bool) -> None:
        self._terminal, self._as_json = app.terminal, as_json
        self.say = app.terminal.aside if as_json else app.terminal.say
        self.advice: dict[Installation, list[str]] = {}

    def advise(self, installation: Installation, lines: Iterable[str]) -> None:
        self.advice[installation] = list(dict.fromkeys(lines))
        for line in self.advice[installation]:
            self.say("  " + click.style(plain(translated(line)), fg="yellow"))

    def finish(self, plans: Plans, dry_run: bool) -> None:
        if dry_run:
            self.say(_("This was a dry run: nothing was changed."))
        if self._as_json:
            self._terminal.json([self._described(*plan) for plan in plans.items()])

    def _described(self, installation: Installation, changes: list[FileEdit]) -> dict[str, object]:
        return {
            "name": installation.installer.name,
            "files": [{"path": str(change.path), "change": _verb(change)} for change in changes],
            "advice": self.advice.get(installation, []),
        }


def _verb(change: FileEdit) -> str:
    if change.after is None:
        return N_("delete")
    return N_("create") if change.before is None else N_("edit")


def _plan(
    app: App,
    report: _Report,
    installations: list[Installation],
    changes_of: Callable[[Installation], list[FileEdit]],
    with_lines: bool,
) -> Plans:
    """Shows each host's changes. One whose configuration is unusable is reported and left out."""
    plans = {}
    for installation in installations:
        try:
            plans[installation] = changes = changes_of(installation)
        except RefusedError as error:
            app.terminal.report(error)
            continue
        if changes:
            report.say(click.style(installation.installer.title, bold=True))
        for change in changes:
            path = from_home(change.path, app.places.user_home)
            report.say(f"  {dim(padded(_(_verb(change)), 6))} {path}")
            for line in change.lines() if with_lines else ():
                colour = "green" if line.startswith("+") else "red"
                report.say("    " + click.style(plain(line, keep="\t"), fg=colour))
    return plans


@click.command()
@hosts_argument
@yes_option
@_dry_run_option
@json_option
@click.pass_obj
def install(app: App, hosts: tuple[str, ...], yes: bool, dry_run: bool, as_json: bool) -> int:
    """Wire Backtrail into coding agents; by default, all that are on this machine.

    HOST is one of {hosts}.
    """
    report, installations = _Report(app, as_json), _installations(app, hosts or registry.NAMES)
    installations = [each for each in installations if hosts or each.installer.is_present()]
    if not installations:
        hint = _("Name one: {names}.").format(names=", ".join(registry.NAMES))
        raise NotFoundError(_("No coding agent was found on this machine."), hint)
    plans = _plan(app, report, installations, Installation.to_install, dry_run)
    code = int(len(plans) < len(installations))
    if dry_run:
        report.finish(plans, dry_run)
        return code
    if any(plans.values()) and not (yes or app.terminal.agrees()):
        return 1
    for installation in plans:
        installer, title = installation.installer, installation.installer.title
        # Planned again, since a running host may have saved its settings while we asked.
        if changes := installation.to_install():
            installation.install(changes)
            report.say(_("{host} is wired up. Restart it if it is running.").format(host=title))
        else:
            report.say(_("{host} is already wired up.").format(host=title))
        report.advise(installation, [*installer.install().advice, *installer.problems()])
    if plans:
        report.say(_("In a project, `backtrail import` reads its earlier sessions into memory."))
    report.finish(plans, dry_run)
    return code


@click.command()
@hosts_argument
@click.option("--erase", is_flag=True, help=N_("Also erase all stored history and memory."))
@yes_option
@_dry_run_option
@json_option
@click.pass_obj
def uninstall(
    app: App, hosts: tuple[str, ...], erase: bool, yes: bool, dry_run: bool, as_json: bool
) -> int:
    """Take Backtrail out of coding agents; by default, all. History and memory stay.

    It asks first only with --erase.
    """
    report, installations = _Report(app, as_json), _installations(app, hosts or registry.NAMES)
    plans = _plan(app, report, installations, Installation.to_uninstall, dry_run)
    code = int(len(plans) < len(installations))
    if erase:
        erasing = _("Erase every workspace's history and memory in {folder}")
        report.say(erasing.format(folder=from_home(app.places.home, app.places.user_home)))
    if dry_run:
        report.finish(plans, dry_run)
        return code
    if erase and not (yes or app.terminal.agrees()):
        return 1
    for installation, changes in plans.items():
        installation.uninstall(installation.to_uninstall())
        if changes:
            removed = _("Removed from {host}. Restart it if it is running.")
            report.say(removed.format(host=installation.installer.title))
    if not any(plans.values()) and not code:
        report.say(_("There was nothing to remove."))
    if erase:
        client.stop_all(app.places)
        Keeper(app.places).erase()
        report.say(_("The stored history and memory are erased."))
    elif any(plans.values()):
        report.say(
            dim(_("History and memory are kept; `backtrail uninstall --erase` erases them."))
        )
    report.finish(plans, dry_run)
    return code


@click.command()
@json_option
@click.pass_obj
def doctor(app: App, as_json: bool) -> int:
    """Say for each coding agent whether it records here, and if not, what is in the way."""
    installations = _installations(app, registry.NAMES)
    report, terminal = check(app.places, Path(app.folder), installations), app.terminal
    if as_json:
        terminal.json(report)
        return int(not report.is_healthy)
    for problem in report.problems:
        terminal.say(click.style(plain(with_hint(problem)), fg="red"))
    for host in report.hosts:
        terminal.say(f"{host.title:<19} {_state(host, report)}")
        for problem in host.problems:
            terminal.say("  " + click.style(plain(translated(problem)), fg="red"))
        for note in host.notes:
            terminal.say("  " + click.style(plain(translated(note)), fg="yellow"))
    return int(not report.is_healthy)


def _state(host: HostReport, report: Report) -> str:
    if host.problems:
        return click.style(_("needs attention"), fg="red")
    if not host.wired:
        advice = _("not wired up; `backtrail install {name}`").format(name=host.name)
        return click.style(advice, fg="yellow") if host.present else dim(_("not found"))
    if report.problems:
        return click.style(_("wired up, but the above keeps it from recording here"), fg="red")
    if host.reported_here:
        state = _("wired up, last reported {ago}").format(ago=ago(host.reported_here))
    elif host.reported is None:
        state = _("wired up, has not reported yet")
    elif report.workspace:
        state = _("wired up, has not reported in this workspace, only in others")
    else:
        state = _("wired up, last reported {ago} in a workspace").format(ago=ago(host.reported))
    return click.style(state, fg="green")
