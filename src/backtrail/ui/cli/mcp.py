"""`mcp`."""

import click

from backtrail.record.model import STANDING_SESSION
from backtrail.service.environment import find_places
from backtrail.ui.cli.app import App, home_option


@click.command()
@click.option(
    "--session", default=STANDING_SESSION, metavar="S", help="The session of calls that name none."
)
@click.option("--host", default="mcp", metavar="NAME", help="The client's name in the timeline.")
@home_option
@click.pass_obj
def mcp(app: App, session: str, host: str, home: str | None) -> None:
    """Serve the memory and rollback tools to an MCP client, on standard input and output."""
    app.run_in_client()
    # Completion loads every command, and the SDK is slow to import.
    from backtrail.ui.mcp import ToolServer

    ToolServer(find_places(home), app.folder, host, session).run()
