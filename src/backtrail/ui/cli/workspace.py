"""`workspace`: list, enable, pause, remove and relink."""

import os

import click

from backtrail.errors import UsageError
from backtrail.settings import SettingsFile
from backtrail.text.display import ago, count, plain, size
from backtrail.ui.cli.app import PATH, App, is_id, json_option, yes_option
from backtrail.ui.cli.files import dim
from backtrail.ui.cli.upkeep import keeper_of
from backtrail.upkeep.model import WorkspaceInfo
from backtrail.upkeep.workspaces import Which

_COLOURS = {"recording": "green", "paused": "yellow", "missing": "red"}
which_argument = click.argument("which", metavar="[PATH|ID]", type=PATH, required=False)


def _resolve(app: App, which: str | None) -> Which:
    if which is None:
        return app.root
    number = which.removeprefix("#")
    if is_id(number):
        if os.path.isdir(app.path(which)):
            hint = f"Write './{which}' for the folder, or '#{number}' for the id."
            raise UsageError(f"{which} is both a folder and an id.", hint)
        return int(number)
    return os.path.normpath(app.path(which))


def _report(app: App, info: WorkspaceInfo, as_json: bool, line: str) -> None:
    if as_json:
        app.terminal.json(info)
    else:
        app.terminal.say(plain(line))


def _holdings(info: WorkspaceInfo) -> str:
    return f"{count(info.sessions, 'session')}, {count(info.entries, 'entry', 'entries')}"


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
        terminal.say("No workspace has been recorded yet.")
        return
    header = f"{'Id':>4}  {'State':<9} {'Sessions':>8} {'Entries':>8} {'Size':>8}  {'Active':<11}"
    terminal.say(dim(f"{header} Path"))
    for info in found:
        state = "missing" if info.missing else "recording" if info.recording else "paused"
        terminal.say(
            f"{info.id:>4}  {click.style(f'{state:<9}', fg=_COLOURS[state])} {info.sessions:>8,} "
            f"{info.entries:>8,} {size(info.size or 0):>8}  "
            f"{ago(info.active) if info.active else 'never':<11} {plain(info.path)}"
        )
    if any(info.missing for info in found):
        terminal.say(
            dim(
                "A moved folder is found again when Backtrail next runs in it. If it is not, run "
                "`backtrail workspace relink ID` there."
            )
        )


@workspace.command()
@which_argument
@json_option
@click.pass_obj
def enable(app: App, which: str | None, as_json: bool) -> None:
    """Start or resume recording."""
    info = keeper_of(app).enable(_resolve(app, which))
    _report(app, info, as_json, f"Recording is on in {info.path}.")


@workspace.command()
@which_argument
@json_option
@click.pass_obj
def pause(app: App, which: str | None, as_json: bool) -> None:
    """Stop recording, and keep the history."""
    info = keeper_of(app).pause(_resolve(app, which))
    _report(app, info, as_json, f"Recording is paused in {info.path}. Its history is kept.")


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
    info = keeper.recorded(named := _resolve(app, which))
    if not isinstance(named, int) and os.path.realpath(named) != info.path:
        raise UsageError(f"{which} is not a workspace, but a folder inside {info.path}.")
    settings = SettingsFile(app.places.settings).current()
    deleting = settings.delete_data_on_remove if delete_data is None else delete_data
    fate = "delete for good" if deleting else "keep"
    question = f"Remove {info.path}, and {fate} its history ({_holdings(info)}) and memory?"
    if not (yes or app.terminal.agrees("Removing a workspace", question)):
        return 1
    keeper.remove(info.id, delete_data=deleting)
    if as_json:
        app.terminal.json({"id": info.id, "path": info.path, "data_deleted": deleting})
        return 0
    outcome = "and deleted its data" if deleting else "and kept its data"
    app.terminal.say(f"Removed {plain(info.path)}, {outcome}.")
    if settings.auto_enable and not info.missing:
        hint = "The next turn there records again, unless you run `backtrail workspace pause`."
        app.terminal.say(dim(hint))
    return 0


@workspace.command()
@click.argument("old", metavar="[OLD_PATH|ID]", type=PATH, required=False)
@click.option("--force", is_flag=True, help="Take the history from a folder that still exists.")
@json_option
@click.pass_obj
def relink(app: App, old: str | None, force: bool, as_json: bool) -> None:
    """Give this folder the history that it had elsewhere.

    Renames are followed without this. It is for a move to another disk, or for a folder that was
    made anew at its old path, in which case it needs no argument.
    """
    keeper = keeper_of(app)
    info = keeper.relink(app.root, None if old is None else _resolve(app, old), force=force)
    _report(app, info, as_json, f"{info.path} has its history again: {_holdings(info)}.")
