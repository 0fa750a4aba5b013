"""`workspace`: list, enable, pause, remove and relink."""

import click

from backtrail import os_path
from backtrail.errors import UsageError
from backtrail.text.catalogue import _
from backtrail.text.display import padded, plain
from backtrail.ui import upkeep
from backtrail.ui.cli.app import PATH, App, is_id, json_option, yes_option
from backtrail.ui.cli.styles import COLOURS, dim
from backtrail.ui.cli.upkeep import keeper_of
from backtrail.upkeep.workspaces import Which

which_argument = click.argument("which", metavar="[PATH|ID]", type=PATH, required=False)


def _resolve(app: App, which: str | None) -> Which:
    if which is None:
        return app.root
    number = which.removeprefix("#")
    if is_id(number):
        if os_path.isdir(app.path(which)):
            raise UsageError(
                _("{which} is both a folder and an id.").format(which=which),
                _("Write './{which}' for the folder, or '#{id}' for the id.").format(
                    which=which, id=number
                ),
            )
        return int(number)
    return os_path.normpath(app.path(which))


@click.group()
def workspace() -> None:
    """List the workspaces, and choose which are recorded.

    A workspace is the current one, or is named by its path or by its id in the list.
    """


@workspace.command("list")
@json_option
@click.pass_obj
def list_workspaces(app: App, as_json: bool) -> None:
    """Show each workspace's sessions and size."""
    found, terminal = keeper_of(app).workspaces(), app.terminal
    if as_json:
        terminal.json(found)
        return
    if not found:
        terminal.say(_("No workspace has been recorded yet."))
        return
    terminal.say(dim("  ".join([padded(_("Id"), 4, right=True), upkeep.table_heading()])))
    for info in found:
        word, tone = upkeep.state_of(info)
        state = click.style(padded(word, upkeep.STATE_CELLS), fg=COLOURS[tone])
        terminal.say(f"{info.id:>4}  {state} {upkeep.table_figures(info)} {plain(info.path)}")
    if any(info.missing for info in found):
        terminal.say(dim(upkeep.relink_hint("ID")))


@workspace.command()
@which_argument
@json_option
@click.pass_obj
def enable(app: App, which: str | None, as_json: bool) -> None:
    """Start or resume recording."""
    info = keeper_of(app).enable(_resolve(app, which))
    app.terminal.conclude(as_json, info, upkeep.recording_report(info))


@workspace.command()
@which_argument
@json_option
@click.pass_obj
def pause(app: App, which: str | None, as_json: bool) -> None:
    """Stop recording, and keep the history."""
    info = keeper_of(app).pause(_resolve(app, which))
    app.terminal.conclude(as_json, info, upkeep.recording_report(info))


@workspace.command()
@which_argument
@click.option(
    "--delete-data/--keep-data",
    default=None,
    help="What becomes of its history and memory. Default: delete_data_on_remove.",
)
@yes_option
@json_option
@click.pass_obj
def remove(app: App, which: str | None, delete_data: bool | None, yes: bool, as_json: bool) -> int:
    """Drop a workspace, and by default its history and memory. Its files are not touched."""
    keeper = keeper_of(app)
    removal = keeper.removal(_resolve(app, which), delete_data=delete_data)
    if not (yes or app.terminal.agrees(" ".join(upkeep.removal_question(removal)))):
        return 1
    info, report = removal.workspace, upkeep.remove(keeper, removal)
    app.terminal.conclude(
        as_json, {"id": info.id, "path": info.path, "data_deleted": removal.deletes_data}, report
    )
    return 0


@workspace.command()
@click.argument("old", metavar="[OLD_PATH|ID]", type=PATH, required=False)
@click.option("--force", is_flag=True, help="Take the history from a folder that still exists.")
@yes_option
@json_option
@click.pass_obj
def relink(app: App, old: str | None, force: bool, yes: bool, as_json: bool) -> int:
    """Give this folder the history that it had elsewhere.

    Renames are followed without this. It is for a move to another disk, or for a folder that was
    made anew at its old path, in which case it needs no argument. It asks first if this folder has
    a history of its own. To make a deleted project again, use `backtrail recover`.
    """
    keeper, source = keeper_of(app), None if old is None else _resolve(app, old)
    if not yes and (displaced := keeper.displaced(app.root, source, force=force)):
        app.terminal.aside(upkeep.displacement(displaced))
        app.terminal.aside(dim(_("`backtrail recover PATH` makes a deleted project again.")))
        if not app.terminal.agrees():
            return 1
    info = keeper.relink(app.root, source, force=force)
    done = _("{path} has its history again: {holdings}.")
    app.terminal.conclude(
        as_json, info, done.format(path=plain(info.path), holdings=upkeep.holdings(info))
    )
    return 0
