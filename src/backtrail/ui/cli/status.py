"""`status` and `stop`."""

import click

from backtrail.service import client, wire
from backtrail.text.display import ago, count, one_line, plain, size
from backtrail.ui.cli.app import App, json_option
from backtrail.ui.cli.files import dim


@click.command()
@json_option
@click.pass_obj
def status(app: App, as_json: bool) -> None:
    """Say whether this workspace is protected, and what is stored."""
    state, terminal = app.workspace.status(), app.terminal
    if as_json:
        terminal.json(state)
        return

    def row(name: str, value: str) -> None:
        terminal.say(f"{dim(f'{name:<10}')} {value}")

    row("Workspace", plain(state.workspace))
    if not state.recording:
        row(
            "Recording",
            click.style("off", fg="yellow") + "; `backtrail workspace enable` turns it on",
        )
    elif state.problem:
        row("Recording", click.style(plain(state.problem), fg="red"))
    else:
        row("Recording", click.style("on", fg="green"))
    how = ", watching for changes" if state.watching else ""
    row("Service", f"running as process {state.service}{how}" if state.service else "off")
    row("Timeline", count(state.entries, "entry", "entries"))
    if latest := state.latest:
        text = one_line(latest.text, terminal.columns - 40)
        row("Latest", f"{latest.kind} {latest.id}, {ago(latest.time)}  {text}".rstrip())
    for entry in state.pending:
        row(
            "Pending",
            click.style(f"`backtrail rollback {entry}` retries skipped files", fg="yellow"),
        )
    for number, session in enumerate(state.sessions):
        described = f"{plain(session.name)}  {plain(session.host)}  {dim(ago(session.active))}"
        row("" if number else "Sessions", described)
    used = f"{size(state.store_bytes)} of {size(state.store_budget_bytes)}"
    row("Store", f"{used}  {dim(plain(state.store))}")
    if state.warning:
        row("", click.style(plain(state.warning), fg="yellow"))


@click.command()
@click.option("--all", "everywhere", is_flag=True, help="Stop every workspace's service.")
@json_option
@click.pass_obj
def stop(app: App, everywhere: bool, as_json: bool) -> None:
    """Stop the background service. The next command starts it again."""
    app.run_in_client()
    if everywhere:
        stopped = client.stop_all(app.places)
    else:
        stopped = int(client.stop(wire.address(bytes(app.places.home), bytes(app.root))))
    if as_json:
        app.terminal.json({"stopped": stopped})
    else:
        app.terminal.say(
            f"Stopped {count(stopped, 'service')}." if stopped else "No service was running."
        )
