"""`run` and `save`."""

import os
import shlex

import click
from msgspec.structs import replace

from backtrail import os_path
from backtrail.errors import FileSystemError, PausedError, RefusedError, ServiceError, StoreError
from backtrail.hosts import guard
from backtrail.record.model import STANDING_SESSION, Outcome, ToolCall
from backtrail.text.catalogue import _
from backtrail.text.display import some
from backtrail.text.entries import git_line
from backtrail.text.message import error_text
from backtrail.ui.cli.app import ENTRY, App, json_option
from backtrail.ui.cli.files import totals
from backtrail.ui.cli.styles import dim

_HOST = "run"
_FAULTS = (FileSystemError, StoreError, ServiceError)


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--session",
    default=STANDING_SESSION,
    metavar="S",
    help="Default: one standing session per workspace.",
)
@click.option(
    "-m", "--message", metavar="TEXT", help="What to call the turn. Default: the command."
)
@click.argument("command", nargs=-1, required=True, metavar="-- CMD...")
@click.pass_obj
def run(app: App, session: str, message: str | None, command: tuple[str, ...]) -> None:
    """Record a command as one turn, and exit as it does."""
    line, afterwards = shlex.join(command), []
    folder = os_path.realpath(app.folder) if app.root else ""
    terminal = app.terminal
    variables = {os.fsdecode(key): os.fsdecode(text) for key, text in terminal.environment.items()}
    cwd = folder or terminal.cwd
    call = ToolCall(tool="shell", command=line, cwd=cwd, environment=variables, pid=terminal.pid)

    def means() -> guard.GuardAction:
        return "ask" if terminal.interactive else "refuse"

    try:
        is_guarded = app.workspace.recorder.is_recording()
    except _FAULTS:
        is_guarded = True
    on_wipes = guard.on_wipes(call, app.places, app.root, means) if is_guarded else None
    _obey(app, on_wipes)
    try:
        recorder = app.workspace.recorder
        turn = recorder.begin_turn(line if message is None else message, session, _HOST)
        call = replace(call, key=str(turn), turn=turn, writer="children")
        begun = recorder.begin_step(call, session, _HOST)
        ruling = None if on_wipes else guard.on_hazards(begun.hazards, app.places, means)
        if ruling and ruling.action == "ask":
            # Nothing stays open while the user thinks.
            recorder.end_step(call.key, Outcome(denied=True), session)
            recorder.end_turn(session, turn)
            _obey(app, ruling)
            begun = recorder.begin_step(call, session, _HOST)
        else:
            _obey(app, ruling)
        if begun.warning:
            terminal.warn(begun.warning)
        afterwards = [
            "-C",
            os_path.to_text(app.root),
            "finish-run",
            f"--session={session}",
            f"--turn={turn}",
        ]
    except (PausedError, *_FAULTS) as error:
        app.terminal.warn(
            _("This command runs unprotected. {cause}").format(cause=error_text(error))
        )
    app.terminal.run_afterwards(list(command), folder, afterwards)


def _obey(app: App, ruling: guard.Ruling | None) -> None:
    """Returns only if the command may run."""
    if ruling is None:
        return
    app.terminal.aside(ruling.text)
    if ruling.action == "refuse":
        raise RefusedError(_("The command was not run."), _("Run it at a terminal, to be asked."))
    if ruling.action == "ask" and not app.terminal.agrees(_("Run it anyway?")):
        raise click.exceptions.Exit(1)


@click.command(hidden=True)
@click.option("--session", required=True)
@click.option("--turn", type=int, required=True)
@click.option("--status", type=int, required=True)
@click.option("--output", required=True)
@click.pass_obj
def finish_run(app: App, session: str, turn: int, status: int, output: str) -> None:
    """The second half of `run`: a request of its own, as the command may outlast a service."""
    workspace = app.workspace
    workspace.recorder.end_step(str(turn), Outcome(status=status, output=output), session)
    workspace.recorder.end_turn(session, turn)
    if not workspace.root.exists():
        gone = _("The command deleted {path}. `backtrail recover {quoted}` makes it again.")
        app.terminal.warn(gone.format(path=workspace.root, quoted=shlex.quote(str(workspace.root))))
    elif app.terminal.shows_errors:
        entry = workspace.history.entry(turn)
        if entry.files:
            summary = totals(workspace, workspace.history.changes(turn))
            hint = dim(_("`backtrail rollback` undoes it."))
            recorded = _("Recorded turn {turn}: {totals}.").format(turn=turn, totals=summary)
            app.terminal.aside(f"{recorded} {hint}")
        if entry.git:
            app.terminal.aside(git_line(entry.git))
        if entry.uncovered:
            paths = some([file.path for file in entry.uncovered])
            app.terminal.aside(dim(_("Also touched, and not covered: {paths}").format(paths=paths)))


@click.command()
@click.option("-m", "--message", default="", metavar="TEXT", help="What to call the checkpoint.")
@click.option("--delete", type=ENTRY, metavar="N", help="Delete checkpoint N instead.")
@json_option
@click.pass_obj
def save(app: App, message: str, delete: int | None, as_json: bool) -> None:
    """Make a checkpoint of your own, which is kept until you delete it."""
    if delete is None:
        entry = app.workspace.save(message)
        said = _("Saved as entry {entry}. `backtrail restore {entry}` comes back to it.")
    else:
        app.workspace.recorder.delete_save(entry := delete)
        said = _("Deleted save {entry}.")
    app.terminal.conclude(as_json, {"id": entry}, said.format(entry=entry))
