"""The list of commands. A command's module is imported only when it is used."""

import importlib
import keyword
from collections.abc import Iterator, Mapping

import click

from backtrail.text.catalogue import _

# For each heading of `--help`: a command's name, its module and its summary.
SECTIONS = {
    "Set up": (
        ("install", "install", "Wire Backtrail into your coding agents"),
        ("uninstall", "install", "Take it out again"),
        ("doctor", "install", "Check that each agent is wired up"),
        ("status", "status", "Show what is recorded in this workspace"),
        ("coverage", "coverage", "Show what is protected, and what is not"),
        ("config", "config", "List or change the settings"),
        ("completion", "config", "Print a shell completion script"),
    ),
    "Go back": (
        ("rollback", "rewind", "Undo an agent's turns, and keep your own edits"),
        ("restore", "rewind", "Make the files exactly as they were at an entry"),
        ("redo", "rewind", "Take back the latest rollback or restore"),
        ("recover", "recover", "Make a deleted or emptied project again"),
    ),
    "Look at the history": (
        ("ui", "ui", "Browse the timeline (the default on a terminal)"),
        ("log", "log", "List the timeline, newest first"),
        ("diff", "diff", "Show what a turn changed"),
        ("show", "diff", "Print an earlier version of a file"),
        ("blame", "blame", "Show who wrote each line of a file"),
        ("bisect", "bisect", "Find the turn that broke a command"),
        ("export", "export", "Print turns as a patch for git"),
    ),
    "Record by hand": (
        ("run", "record", "Record any command as one turn"),
        ("save", "record", "Make a checkpoint of your own"),
    ),
    "Memory": (
        ("recall", "remembered", "Search all that was said, run and noted"),
        ("remember", "remembered", "Pin a standing rule for every session"),
        ("handoff", "remembered", "Print where a session stands"),
        ("memory", "memory", "List, correct, forget or export what is remembered"),
        ("import", "importing", "Read the agents' saved sessions into memory"),
    ),
    "Look after the store": (
        ("workspace", "workspace", "List, pause, enable, remove or relink workspaces"),
        ("gc", "upkeep", "Drop expired history, and free its space"),
        ("verify", "upkeep", "Check the store for damage"),
        ("purge", "upkeep", "Remove a file's content from all history"),
        ("clear", "upkeep", "Delete a session's history and memory"),
        ("stop", "status", "Stop the background service"),
    ),
    "For agents to call": (
        ("hook", "hook", "Take one event from a host"),
        ("mcp", "mcp", "Serve the memory and rollback tools over MCP"),
    ),
}
_ROWS = {name: (module, summary) for rows in SECTIONS.values() for name, module, summary in rows}
_ROWS["finish-run"] = ("record", "")
_OTHER_WORDS = {"undo": "rollback", "revert": "rollback", "history": "log", "search": "recall"}


class _Commands(Mapping[str, click.Command]):
    def __getitem__(self, name: str) -> click.Command:
        module_name, summary = _ROWS[name]
        module = importlib.import_module(f"backtrail.ui.cli.{module_name}")
        suffix = "_" if keyword.iskeyword(name) else ""
        command: click.Command = getattr(module, name.replace("-", "_") + suffix)
        command.short_help = summary
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(_ROWS)

    def __len__(self) -> int:
        return len(_ROWS)


COMMANDS = _Commands()


class InSections(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if (meant := _OTHER_WORDS.get(args[0])) and not ctx.resilient_parsing:
            problem = _("No such command {name!r}. Did you mean {meant!r}?")
            ctx.fail(problem.format(name=args[0], meant=meant))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _ROWS))
        for heading, rows in SECTIONS.items():
            with formatter.section(_(heading)):
                formatter.write_dl(
                    [(name.ljust(width), summary) for name, _module, summary in rows]
                )
