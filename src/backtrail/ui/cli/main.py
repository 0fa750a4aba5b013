"""The `backtrail` command: finds the subcommand, runs it, and turns failures into messages."""

import io
import marshal
import os
import sys
import traceback
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import click

from backtrail import __version__, os_path
from backtrail.api import Workspace
from backtrail.door import acting_for
from backtrail.errors import BacktrailError, explained
from backtrail.platform.sockets import Channel
from backtrail.service import wire
from backtrail.settings import in_language
from backtrail.text.catalogue import _, locale_in
from backtrail.text.display import plain
from backtrail.ui.cli.app import App, Declined
from backtrail.ui.cli.commands import COMMANDS, InSections
from backtrail.ui.cli.help import translate_click
from backtrail.ui.cli.terminal import Perform, Terminal

_HELP = ["-h", "--help"]
translate_click()


@click.group(
    cls=InSections,
    commands=COMMANDS,
    epilog="`backtrail COMMAND --help` says more about each.",
    invoke_without_command=True,
    context_settings={"help_option_names": _HELP},
)
@click.option("-C", "folder", metavar="DIR", help="Work as if started in DIR.")
@click.version_option(__version__)
@click.pass_context
def backtrail(context: click.Context, folder: str | None) -> None:
    """Undo and memory for coding agents.

    Backtrail records what each turn does to your files, and takes back an agent's work while
    keeping yours.
    """
    app: App = context.obj
    if folder is not None:
        app.folder = os_path.join(app.folder, folder)
    if context.invoked_subcommand is None:
        if app.terminal.interactive:
            context.invoke(backtrail.commands["ui"])
        else:
            app.terminal.say(context.get_help())


def _run(arguments: list[str], app: App) -> int:
    with in_language(app.places, locale_in(app.terminal.environment)), acting_for(app.terminal.pid):
        return _run_reporting(arguments, app)


def _run_reporting(arguments: list[str], app: App) -> int:
    terminal = app.terminal
    try:
        with explained(), backtrail.make_context("backtrail", arguments, obj=app) as context:
            return int(backtrail.invoke(context) or 0)
    except click.exceptions.Exit as exit:
        return exit.exit_code
    except click.ClickException as error:
        error.show(message := io.StringIO())
        terminal.aside(plain(message.getvalue(), keep="\n"), end="")
        return error.exit_code
    except BacktrailError as error:
        if isinstance(error.__cause__, BrokenPipeError):
            raise error.__cause__ from None
        terminal.report(error)
        return error.exit_code
    except (Declined, EOFError):
        raise
    except Exception as error:
        log = app.places.home / "service.log"
        with suppress(OSError), log.open("a", encoding="utf-8", errors="backslashreplace") as file:
            traceback.print_exc(file=file)
        bug = _("Backtrail has a bug: {error!r}.").format(error=error)
        terminal.report(BacktrailError(bug, _("Details are in {path}.").format(path=log)))
        return 1
    finally:
        app.close()
        terminal.flush()


def run_here(arguments: list[str], facts: Mapping[str, Any], perform: Perform) -> int:
    code: int
    if instruction := os.environ.get("_BACKTRAIL_COMPLETE"):
        from click.shell_completion import shell_complete

        code = shell_complete(backtrail, {}, "backtrail", "_BACKTRAIL_COMPLETE", instruction)
    else:
        code = _run(arguments, App(Terminal(facts, perform)))
    if sys.stdout:
        sys.stdout.flush()
    return code


def report_stopped_service(facts: Mapping[str, Any], perform: Perform) -> int:
    app = App(Terminal(facts, perform))
    with in_language(app.places, locale_in(app.terminal.environment)):
        stopped = _("The service stopped before it answered. Nothing is lost; try again.")
        app.terminal.report(BacktrailError(stopped))
    return 1


def serve(workspace: Workspace, channel: Channel, payload: bytes) -> None:
    """Run a command that the launcher has forwarded."""
    arguments, facts = marshal.loads(payload)

    def perform(kind: bytes, data: bytes) -> bytes | None:
        channel.send(kind, data)
        return channel.receive()[1] if kind in (wire.READ_LINE, wire.READ_ALL) else None

    app = App(Terminal(facts, perform), workspace)
    own = arguments[: arguments.index("--")] if "--" in arguments else arguments
    try:
        # Click prints these straight to its own process's output.
        if {*_HELP, "--version"}.intersection(own):
            raise Declined
        if wire.user_home(app.terminal.environment) != os_path.to_bytes(workspace.places.user_home):
            raise Declined
        code = _run(arguments, app)
    except Declined:
        channel.send(wire.DECLINED)
    else:
        channel.send(wire.DONE, b"%d" % code)
