"""`install`, `uninstall` and `doctor`."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import click

from backtrail.errors import NotFoundError, RefusedError
from backtrail.hosts import registry
from backtrail.hosts.install.doctor import check
from backtrail.hosts.install.installation import FileEdit, Installation
from backtrail.hosts.install.installer import Setup
from backtrail.service import client
from backtrail.text.display import ago, plain
from backtrail.ui.cli.app import App, json_option, yes_option
from backtrail.ui.cli.files import dim
from backtrail.upkeep.keeper import Keeper

Plans = dict[Installation, list[FileEdit]]
_hosts_argument = click.argument(
    "hosts", nargs=-1, type=click.Choice(registry.NAMES, case_sensitive=False), metavar="[HOST...]"
)
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show every changed line, and stop.")


def _setup(app: App) -> Setup:
    app.run_in_client()
    return Setup(app.places, os.environ)


def _installations(setup: Setup, names: Sequence[str]) -> list[Installation]:
    return [Installation(registry.installer(name), setup) for name in dict.fromkeys(names)]


def _short(app: App, path: Path) -> str:
    home = app.places.user_home
    return plain(f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path))


class _Report:
    """Says what happens as it does, or with --json once at the end."""

    def __init__(self, app: App, as_json: bool) -> None:
        self._terminal, self._as_json = app.terminal, as_json
        self.say = app.terminal.aside if as_json else app.terminal.say
        self.advice: dict[Installation, list[str]] = {}

    def advise(self, installation: Installation, lines: Iterable[str]) -> None:
        self.advice[installation] = list(dict.fromkeys(lines))
        for line in self.advice[installation]:
            self.say("  " + click.style(plain(line), fg="yellow"))

    def finish(self, plans: Plans, dry_run: bool) -> None:
        if dry_run:
            self.say("This was a dry run: nothing was changed.")
        if self._as_json:
            self._terminal.json(
                [
                    {
                        "name": installation.installer.name,
                        "files": [{"path": str(c.path), "change": _verb(c)} for c in changes],
                        "advice": self.advice.get(installation, []),
                    }
                    for installation, changes in plans.items()
                ]
            )


def _verb(change: FileEdit) -> str:
    return "delete" if change.after is None else "create" if change.before is None else "edit"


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
            report.say(f"  {dim(f'{_verb(change):<6}')} {_short(app, change.path)}")
            for line in change.lines() if with_lines else ():
                colour = "green" if line.startswith("+") else "red"
                report.say("    " + click.style(plain(line, keep="\t"), fg=colour))
    return plans


@click.command()
@_hosts_argument
@yes_option
@_dry_run_option
@json_option
@click.pass_obj
def install(app: App, hosts: tuple[str, ...], yes: bool, dry_run: bool, as_json: bool) -> int:
    """Wire Backtrail into coding agents; by default, all that are on this machine.

    HOST is claude, codex, gemini, opencode, pi or dsh.
    """
    setup, report = _setup(app), _Report(app, as_json)
    names = hosts or [name for name in registry.NAMES if registry.installer(name).is_present(setup)]
    if not names:
        raise NotFoundError(
            "No coding agent was found on this machine.", f"Name one: {', '.join(registry.NAMES)}."
        )
    installations = _installations(setup, names)
    plans = _plan(app, report, installations, Installation.to_install, dry_run)
    code = int(len(plans) < len(installations))
    if dry_run:
        report.finish(plans, dry_run)
        return code
    if any(plans.values()) and not (yes or app.terminal.agrees()):
        return 1
    for installation in plans:
        installer = installation.installer
        # Planned again, since a running host may have saved its settings while we asked.
        if changes := installation.to_install():
            installation.install(changes)
            report.say(f"{installer.title} is wired up. Restart it if it is running.")
        else:
            report.say(f"{installer.title} is already wired up.")
        report.advise(installation, [*installer.install(setup).advice, *installer.problems(setup)])
    report.finish(plans, dry_run)
    return code


@click.command()
@_hosts_argument
@click.option("--erase", is_flag=True, help="Also erase all stored history and memory.")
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
    setup, report = _setup(app), _Report(app, as_json)
    installations = _installations(setup, hosts or registry.NAMES)
    plans = _plan(app, report, installations, Installation.to_uninstall, dry_run)
    code = int(len(plans) < len(installations))
    if erase:
        report.say(f"Erase every workspace's history and memory in {_short(app, app.places.home)}")
    if dry_run:
        report.finish(plans, dry_run)
        return code
    if erase and not (yes or app.terminal.agrees()):
        return 1
    for installation, changes in plans.items():
        installer = installation.installer
        advice = installer.uninstall(setup).advice if changes else ()
        installation.uninstall(installation.to_uninstall())
        if changes:
            report.say(f"Removed from {installer.title}. Restart it if it is running.")
        report.advise(installation, advice)
    if not any(plans.values()) and not code:
        report.say("There was nothing to remove.")
    if erase:
        client.stop_all(app.places)
        Keeper(app.places).erase()
        report.say("The stored history and memory are erased.")
    elif any(plans.values()):
        report.say(dim("History and memory are kept; `backtrail uninstall --erase` erases them."))
    report.finish(plans, dry_run)
    return code


@click.command()
@json_option
@click.pass_obj
def doctor(app: App, as_json: bool) -> int:
    """Say for each coding agent whether it is wired up, and when it last reported."""
    report, terminal = check(_setup(app)), app.terminal
    if as_json:
        terminal.json(report)
        return int(not report.is_healthy)
    for problem in report.problems:
        terminal.say(click.style(plain(problem), fg="red"))
    for host in report.hosts:
        if host.wired:
            heard = (
                f"last reported {ago(host.reported)}" if host.reported else "has not reported yet"
            )
            state = click.style("wired up", fg="yellow" if host.problems else "green")
            state += f", {heard}"
        elif host.present:
            state = click.style("not wired up", fg="yellow") + f"; `backtrail install {host.name}`"
        else:
            state = dim("not found")
        terminal.say(f"{host.title:<17} {state}")
        for problem in host.problems:
            terminal.say("  " + click.style(plain(problem), fg="red"))
    return int(not report.is_healthy)
