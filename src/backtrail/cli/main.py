"""The `backtrail` command: finds the subcommand, runs it, and turns failures into messages."""

import importlib
import io
import marshal
import os
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import click

from backtrail.api import Workspace
from backtrail.cli.app import App, Declined
from backtrail.cli.terminal import Perform, Terminal
from backtrail.display import plain
from backtrail.errors import BacktrailError, explained
from backtrail.service import wire
from backtrail.system.sockets import Channel

# Each command's module, in the order of `--help`. Only the one in use is imported.
_MODULES = {
    "run": "record",
    "save": "record",
    "log": "log",
    "diff": "diff",
    "show": "diff",
    "rollback": "rewind",
    "restore": "rewind",
    "redo": "rewind",
    "ui": "ui",
    "blame": "blame",
    "bisect": "bisect",
    "export": "export",
    "memory": "memory",
    "recall": "memory",
    "install": "install",
    "uninstall": "install",
    "doctor": "install",
    "hook": "hook",
    "mcp": "mcp",
    "workspace": "workspace",
    "gc": "upkeep",
    "verify": "upkeep",
    "purge": "upkeep",
    "clear": "upkeep",
    "status": "status",
    "stop": "status",
    "config": "config",
    "completion": "config",
    "finish-run": "record",
}
_HELP = ["-h", "--help"]


class _Commands(Mapping[str, click.Command]):
    def __getitem__(self, name: str) -> click.Command:
        module = importlib.import_module(f"backtrail.cli.{_MODULES[name]}")
        command: click.Command = getattr(module, name.replace("-", "_"))
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(_MODULES)

    def __len__(self) -> int:
        return len(_MODULES)


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrder,
    commands=_Commands(),
    invoke_without_command=True,
    context_settings={"help_option_names": _HELP},
)
@click.option("-C", "folder", metavar="DIR", help="Work as if started in DIR.")
@click.version_option(package_name="backtrail")
@click.pass_context
def backtrail(context: click.Context, folder: str | None) -> None:
    """Undo and memory for coding agents.

    Backtrail records what each turn does to your files, and takes back an agent's work while
    keeping yours.
    """
    app: App = context.obj
    if folder is not None:
        app.folder = os.path.join(app.folder, folder)
    if context.invoked_subcommand is None:
        if app.terminal.interactive:
            context.invoke(backtrail.commands["ui"])
        else:
            app.terminal.say(context.get_help())


def _run(arguments: list[str], app: App) -> int:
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
        with suppress(OSError), log.open("a") as file:
            traceback.print_exc(file=file)
        terminal.report(
            BacktrailError(f"Backtrail has a bug: {error!r}.", f"Details are in {log}.")
        )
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
        if wire.user_home(app.terminal.environment) != bytes(workspace.places.user_home):
            raise Declined
        code = _run(arguments, app)
    except Declined:
        channel.send(wire.DECLINED)
    else:
        channel.send(wire.DONE, b"%d" % code)
