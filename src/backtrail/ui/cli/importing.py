"""`import`."""

import os
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import click

from backtrail import os_path
from backtrail.errors import BacktrailError, RefusedError
from backtrail.hosts import registry
from backtrail.hosts.readers import importer
from backtrail.hosts.readers.importer import Found
from backtrail.text.catalogue import _, counted
from backtrail.text.display import plain
from backtrail.text.message import error_text
from backtrail.ui.cli.app import App, json_option, yes_option
from backtrail.ui.cli.install import hosts_argument
from backtrail.ui.cli.progress import ProgressBar
from backtrail.ui.cli.styles import dim


@click.command("import")
@hosts_argument
@click.option("--all", "everywhere", is_flag=True, help="Every project, not only this one.")
@click.option("--dry-run", is_flag=True, help="Show what was found, and change nothing.")
@yes_option
@json_option
@click.pass_obj
def import_(
    app: App, hosts: tuple[str, ...], everywhere: bool, dry_run: bool, yes: bool, as_json: bool
) -> int:
    """Read the agents' saved sessions of this project into its memory.

    HOST is one of {hosts}; by default, all. In a folder that can be no project, such as the home
    folder, it reads every project's. Nothing is added twice.
    """
    app.run_in_client()
    terminal, say = app.terminal, app.terminal.aside if as_json else app.terminal.say
    every = importer.find(dict.fromkeys(hosts or registry.NAMES), app.places, os.environ)
    found = placed = [one for one in every if one.root]
    if not everywhere and (root := _root(app)):
        found = importer.of_project(placed, root, app.places)
    elsewhere, homeless = len(placed) - len(found), len(every) - len(placed)
    _preview(app, found, elsewhere, homeless, say)
    if found and not dry_run and not (yes or terminal.agrees(_("Read them into memory?"))):
        return 1

    rows = {
        key: Counter(sessions=count, added=0, damaged=0, failed=0)
        for key, count in Counter((one.host, one.root) for one in found).items()
    }
    failures: dict[Path | None, str] = {}
    bar = ProgressBar(terminal, _("Reading sessions"))
    progress = bar if terminal.can_draw else lambda _done, _total: None
    try:
        for one, outcome in () if dry_run else importer.run(found, app.places, progress):
            if isinstance(outcome, BacktrailError):
                rows[one.host, one.root].update(failed=1)
                failures[one.root] = error_text(outcome)
            else:
                rows[one.host, one.root].update(added=outcome.added, damaged=outcome.damaged)
    finally:
        bar.clear()
    for path, cause in failures.items():
        terminal.warn(_("{path} was left out. {cause}").format(path=path, cause=cause))
    totals = {
        name: sum(row[name] for row in rows.values())
        for name in ("sessions", "added", "damaged", "failed")
    }
    if as_json:
        listed = [{"host": host, "root": str(top), **row} for (host, top), row in rows.items()]
        terminal.json(totals | {"found": listed, "elsewhere": elsewhere, "unplaced": homeless})
    elif dry_run:
        say(_("This was a dry run: nothing was changed."))
    elif totals["sessions"] > totals["failed"]:
        _report(totals["added"], totals["damaged"], say)
    return int(bool(failures))


def _root(app: App) -> Path | None:
    try:
        return app.root
    except RefusedError:
        if os_path.isabs(app.folder) and os_path.isdir(app.folder):
            return None
        raise


def _preview(
    app: App, found: list[Found], elsewhere: int, homeless: int, say: Callable[[str], None]
) -> None:
    for root in dict.fromkeys(one.root for one in found):
        say(click.style(plain(str(root)), bold=True))
        for host in registry.NAMES:
            if times := [one.time for one in found if (one.host, one.root) == (host, root)]:
                title = registry.installer(host, app.places, os.environ).title
                count = counted("{count:,} session", "{count:,} sessions", len(times))
                date = datetime.fromtimestamp(times[-1]).date().isoformat()
                say(f"  {title:<18}{count}  " + dim(_("the latest on {date}").format(date=date)))
    if not found:
        say(_("No saved sessions of this project were found."))
    if elsewhere:
        say(
            counted(
                "Another project has {count:,} session, which `backtrail import --all` reads too.",
                "Other projects have {count:,} sessions, which `backtrail import --all` reads too.",
                elsewhere,
            )
        )
    if homeless:
        say(
            counted(
                "{count:,} session is left out: it is unreadable, or its project is gone.",
                "{count:,} sessions are left out: they are unreadable, or their projects are gone.",
                homeless,
            )
        )


def _report(added: int, damaged: int, say: Callable[[str], None]) -> None:
    if added:
        say(
            counted(
                "Added {count:,} record, which `backtrail recall` now searches.",
                "Added {count:,} records, which `backtrail recall` now searches.",
                added,
            )
        )
    else:
        say(_("Nothing was added: memory had all of it already."))
    if damaged:
        say(counted("Skipped {count:,} damaged line.", "Skipped {count:,} damaged lines.", damaged))
