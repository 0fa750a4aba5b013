"""`status` and `stop`."""

import click

from backtrail.service import client
from backtrail.text.catalogue import _, counted
from backtrail.text.display import ago, entry_count, one_line, padded, plain, size
from backtrail.text.entries import kind_name
from backtrail.text.message import with_hint
from backtrail.ui.cli.app import App, json_option
from backtrail.ui.cli.styles import dim


@click.command()
@json_option
@click.pass_obj
def status(app: App, as_json: bool) -> None:
    """Say whether this workspace is protected, and what is stored."""
    state, terminal = app.workspace.status(), app.terminal
    if as_json:
        terminal.json(state)
        return

    def row(name: str, value: str, colour: str | None = None) -> None:
        terminal.say(f"{dim(padded(name, 10))} {click.style(value, fg=colour)}")

    row(_("Workspace"), plain(state.workspace))
    if not state.recording:
        row(_("Recording"), _("off; `backtrail workspace enable` turns it on"), "yellow")
    elif state.problem:
        row(_("Recording"), plain(with_hint(state.problem)), "red")
    else:
        row(_("Recording"), _("on"), "green")
    running = _("running as process {pid}")
    if state.watching:
        running = _("running as process {pid}, watching for changes")
    row(_("Service"), running.format(pid=state.service) if state.service else _("off"))
    row(_("Timeline"), entry_count(state.entries))
    if latest := state.latest:
        text = one_line(latest.text, terminal.columns - 40)
        row(
            _("Latest"),
            f"{kind_name(latest.kind)} {latest.id}, {ago(latest.time)}  {text}".rstrip(),
        )
    if state.unprotected_files:
        unprotected = counted(
            "{count:,} file ({size}) has no copy; `backtrail coverage` says why",
            "{count:,} files ({size}) have no copy; `backtrail coverage` says why",
            state.unprotected_files,
            size=size(state.unprotected_bytes),
        )
        row(_("Coverage"), unprotected, "yellow")
    if state.data_problem and not state.problem:
        row(_("Data"), plain(with_hint(state.data_problem)), "yellow")
    if state.rescued_until:
        rescued = _("{size} beyond data_budget_mb; the oldest is kept until {time:%Y-%m-%d %H:%M}")
        until = state.rescued_until.astimezone()
        row(_("Rescued"), rescued.format(size=size(state.rescued_bytes), time=until))
    for entry in state.pending:
        retry = _("`backtrail rollback {entry}` retries skipped files").format(entry=entry)
        row(_("Pending"), retry, "yellow")
    for number, session in enumerate(state.sessions):
        described = f"{plain(session.name)}  {plain(session.host)}  {dim(ago(session.active))}"
        row("" if number else _("Sessions"), described)
    used, budget = size(state.store_bytes), size(state.store_budget_bytes)
    share = _("{used} of {budget}").format(used=used, budget=budget)
    row(_("Store"), f"{share}  {dim(plain(state.store))}")
    if state.warning:
        row("", plain(with_hint(state.warning)), "yellow")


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
        stopped = int(client.stop(client.address_of(app.root, app.places)))
    done = counted("Stopped {count} service.", "Stopped {count} services.", stopped)
    report = done if stopped else _("No service was running.")
    app.terminal.conclude(as_json, {"stopped": stopped}, report)
