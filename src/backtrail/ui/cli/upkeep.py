"""`gc`, `verify`, `purge` and `clear`."""

from itertools import groupby

import click

from backtrail import os_path
from backtrail.errors import UsageError
from backtrail.text.catalogue import _, counted
from backtrail.text.display import listed, plain
from backtrail.ui import upkeep
from backtrail.ui.cli.app import PATH, App, json_option, yes_option
from backtrail.upkeep.keeper import Keeper
from backtrail.upkeep.model import Copy, Purge, Verification

_LISTED = 20


def keeper_of(app: App) -> Keeper:
    # In a service, long work would compete with the agent's snapshots for one interpreter.
    app.run_in_client()
    return Keeper(app.places)


@click.command()
@json_option
@click.pass_obj
def gc(app: App, as_json: bool) -> None:
    """Drop history that retention has run out on, and give its space back."""
    done, terminal = keeper_of(app).collect(), app.terminal
    terminal.conclude(as_json, done, "\n".join(upkeep.collection_report(done)))
    if done.problem:
        terminal.warn(done.problem)


@click.command()
@json_option
@click.pass_obj
def verify(app: App, as_json: bool) -> int:
    """Check all stored content, and name the entries that any damage affects."""
    found = keeper_of(app).verify()
    if as_json:
        app.terminal.json(found)
    elif found.ok:
        app.terminal.say(
            counted(
                "Checked {count:,} object: the store is intact.",
                "Checked {count:,} objects: the store is intact.",
                found.objects,
            )
        )
    else:
        for line in _damage(app, found):
            app.terminal.say(plain(line))
    return 0 if found.ok else 1


def _damage(app: App, found: Verification) -> list[str]:
    if found.database:
        remedy = _(
            "Your files are not affected. To start a new store, run `backtrail stop --all` and "
            "move store.db* out of {home}."
        )
        faults = [f"  {line}" for fault in found.database for line in fault.splitlines()]
        return [_("The store's database is damaged:"), *faults, remedy.format(home=app.places.home)]
    checked = counted(
        "Checked {count:,} object: {damaged:,} damaged or missing.",
        "Checked {count:,} objects: {damaged:,} damaged or missing.",
        found.objects,
        damaged=found.damaged,
    )
    lines, row = [checked], _("entry {entry}: {paths}")
    for workspace, group in groupby(found.affected, lambda affected: affected.workspace):
        entries = [row.format(entry=one.entry, paths=listed(one.paths)) for one in group]
        lines += [_("In {workspace}:").format(workspace=workspace), *_indented(entries)]
    if not found.affected:
        lines.append(_("No entry is affected."))
    lines.append(_("The next snapshot (`backtrail save`) stores again what a workspace still has."))
    return lines


def _indented(lines: list[str]) -> list[str]:
    more = _("and {count:,} more, which --json lists").format(count=len(lines) - _LISTED)
    return [f"  {line}" for line in ([*lines[:_LISTED], more] if len(lines) > _LISTED else lines)]


@click.command()
@click.argument("path", type=PATH)
@click.option("--copies", is_flag=True, help="Also purge every file with the same content.")
@click.option("--lift", is_flag=True, help="Capture a purged path again from now on.")
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
@yes_option
@json_option
@click.pass_obj
def purge(
    app: App, path: str, copies: bool, lift: bool, dry_run: bool, yes: bool, as_json: bool
) -> int:
    """Remove a file's or folder's content from all history, and stop capturing it.

    The file itself is not touched.
    """
    keeper, terminal, full = keeper_of(app), app.terminal, app.path(path)
    if lift:
        if copies or dry_run:
            raise UsageError(_("--lift goes with neither --copies nor --dry-run."))
        keeper.unpurge(app.root, full)
        terminal.conclude(
            as_json, {"path": path}, _("{path} will be captured again.").format(path=plain(path))
        )
        return 0
    if not (yes or dry_run):
        plan = keeper.purge(app.root, full, copies=copies, dry_run=True)
        terminal.require_interactive()
        terminal.aside(_describe(app, plan, _("This removes {versions} of {path}.")))
        if plan.remaining:
            terminal.aside(
                "\n".join([_("Other files have it too:"), *_copies(app, plan.remaining)])
            )
            copies = terminal.confirm(_("Purge those as well?"))
        if not terminal.agrees(_("It cannot be taken back. Purge?")):
            return 1
    done = keeper.purge(app.root, full, copies=copies, dry_run=dry_run)
    if as_json:
        terminal.json(done)
    elif dry_run:
        terminal.say(_describe(app, done, _("This would remove {versions} of {path}.")))
    else:
        terminal.say(_describe(app, done, _("Removed {versions} of {path}.")))
        terminal.say(_("It will not be captured again, so rollbacks leave it alone."))
    if done.remaining:
        terminal.warn(_("The same content stays in the store for other files:"))
        terminal.aside("\n".join(_copies(app, done.remaining)))
        terminal.aside(
            _("Purge each of them too.") if not dry_run else _("--copies purges them too.")
        )
    return 0


def _describe(app: App, purged: Purge, sentence: str) -> str:
    count = purged.versions
    versions = counted("{count:,} stored version", "{count:,} stored versions", count)
    lines = [sentence.format(versions=versions, path=plain(purged.path))]
    if purged.copies:
        lines += [_("That includes the same content under:"), *_copies(app, purged.copies)]
    return "\n".join(lines)


def _copies(app: App, copies: list[Copy]) -> list[str]:
    here = os_path.to_text(app.root)
    names = [c.path if c.workspace == here else f"{c.workspace}/{c.path}" for c in copies]
    return _indented([plain(name) for name in names])


@click.command()
@click.option("--session", metavar="S", help="Default: the only one, or the one that `run` uses.")
@click.option("--all", "everything", is_flag=True, help="Every entry here, saves included.")
@yes_option
@json_option
@click.pass_obj
def clear(app: App, session: str | None, everything: bool, yes: bool, as_json: bool) -> int:
    """Delete one session's history and memory. Files are not touched."""
    keeper = keeper_of(app)
    if everything and session is not None:
        raise UsageError(_("Give either --session or --all."))
    name = None if everything else keeper.session(app.root, session)
    what = os_path.to_text(app.root) if name is None else _("session {name}").format(name=name)
    if not (yes or app.terminal.agrees(upkeep.clearing_question(what))):
        return 1
    entries = keeper.clear_all(app.root) if name is None else keeper.clear(app.root, name)
    app.terminal.conclude(
        as_json, {"session": name, "entries": entries}, upkeep.clearing_report(what, entries)
    )
    return 0
