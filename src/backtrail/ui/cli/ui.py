"""`ui`."""

import gc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import click

from backtrail import api
from backtrail.errors import UsageError
from backtrail.text.catalogue import _
from backtrail.ui.cli.app import App


@click.command()
@click.pass_obj
def ui(app: App) -> int:
    """Browse the timeline, and go back from there. A bare `backtrail` opens it too."""
    app.run_in_client()
    terminal = app.terminal
    # Textual draws on standard error.
    if (
        not (terminal.interactive and terminal.shows_errors)
        or terminal.environment.get(b"TERM") == b"dumb"
    ):
        raise UsageError(
            _("The browser needs a terminal."), _("`backtrail log` prints the timeline.")
        )
    # Loading Textual is most of the wait, so the service starts meanwhile and Python's GC is off.
    gc.disable()
    with ThreadPoolExecutor(1) as pool:
        opening = pool.submit(lambda: app.workspace)
        from backtrail.ui.tui.app import BacktrailApp
    gc.freeze()
    gc.enable()
    workspace = opening.result()
    workspace.progress = None
    with ExitStack() as opened:
        while other := (browser := BacktrailApp(workspace)).run():
            workspace = opened.enter_context(api.open(other))
    return browser.return_code or 0
