"""`gc`, `verify`, `purge` and `clear`."""

from itertools import groupby

import click

from backtrail.errors import UsageError
from backtrail.text.display import count, plain, size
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
    if as_json:
        terminal.json(done)
    else:
        if done.dropped_entries:
            terminal.say(f"Dropped {count(done.dropped_entries, 'old entry', 'old entries')}.")
        terminal.say(
            f"Scanned {count(done.scanned, 'object')}: "
            f"{done.freed:,} freed ({size(done.freed_bytes)}), {done.live:,} live."
        )
        terminal.say(f"The store takes {size(done.store_bytes)} of {size(done.budget_bytes)}.")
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
        app.terminal.say(f"Checked {count(found.objects, 'object')}: the store is intact.")
    else:
        for line in _damage(app, found):
            app.terminal.say(plain(line))
    return 0 if found.ok else 1


def _damage(app: App, found: Verification) -> list[str]:
    if found.database:
        return [
            "The store's database is damaged:",
            *(f"  {line}" for fault in found.database for line in fault.splitlines()),
            "Your files are not affected. To start a new store, run `backtrail stop --all` and "
            f"move store.db* out of {app.places.home}.",
        ]
    lines = [f"Checked {count(found.objects, 'object')}: {found.damaged:,} damaged or missing."]
    for workspace, group in groupby(found.affected, lambda affected: affected.workspace):
        entries = [f"  entry {affected.entry}: {', '.join(affected.paths)}" for affected in group]
        lines += [f"In {workspace}:", *_shortened(entries)]
    if not found.affected:
        lines.append("No entry is affected.")
    return [*lines, "The next snapshot (`backtrail save`) stores again what a workspace still has."]


def _shortened(lines: list[str]) -> list[str]:
    more = [f"  and {len(lines) - _LISTED:,} more, which --json lists"]
    return lines[:_LISTED] + (more if len(lines) > _LISTED else [])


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
            raise UsageError("--lift goes with neither --copies nor --dry-run.")
        keeper.unpurge(app.root, full)
        if as_json:
            terminal.json({"path": path})
        else:
            terminal.say(f"{plain(path)} will be captured again.")
        return 0
    if not (yes or dry_run):
        plan = keeper.purge(app.root, full, copies=copies, dry_run=True)
        terminal.require_interactive("Purging")
        terminal.aside(_describe(app, plan, "This removes"))
        if plan.remaining:
            terminal.aside("\n".join(["Other files have it too:", *_copies(app, plan.remaining)]))
            copies = terminal.confirm("Purge those as well?")
        if not terminal.agrees("Purging", "It cannot be taken back. Purge?"):
            return 1
    done = keeper.purge(app.root, full, copies=copies, dry_run=dry_run)
    if as_json:
        terminal.json(done)
    else:
        terminal.say(_describe(app, done, "This would remove" if dry_run else "Removed"))
        if not dry_run:
            terminal.say("It will not be captured again, so rollbacks leave it alone.")
    if done.remaining:
        terminal.warn("The same content stays in the store for other files:")
        terminal.aside("\n".join(_copies(app, done.remaining)))
        terminal.aside("Purge each of them too." if not dry_run else "--copies purges them too.")
    return 0


def _describe(app: App, purged: Purge, verb: str) -> str:
    line = f"{verb} {count(purged.versions, 'stored version')} of {plain(purged.path)}"
    if not purged.copies:
        return f"{line}."
    return "\n".join([f"{line}, and the same content under:", *_copies(app, purged.copies)])


def _copies(app: App, copies: list[Copy]) -> list[str]:
    here = str(app.root)
    names = [c.path if c.workspace == here else f"{c.workspace}/{c.path}" for c in copies]
    return _shortened([f"  {plain(name)}" for name in names])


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
        raise UsageError("Give either --session or --all.")
    name = None if everything else keeper.session(app.root, session)
    what = str(app.root) if name is None else f"session {name}"
    question = f"Delete the history and memory of {what} for good?"
    if not (yes or app.terminal.agrees("Clearing", question)):
        return 1
    entries = keeper.clear_all(app.root) if name is None else keeper.clear(app.root, name)
    if as_json:
        app.terminal.json({"session": name, "entries": entries})
    else:
        app.terminal.say(f"Cleared {plain(what)}: {count(entries, 'entry', 'entries')} deleted.")
    return 0
