"""Rewrites the generated parts of docs/commands.md from the commands and settings themselves."""

import inspect
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from backtrail.ui.cli.commands import COMMANDS, SECTIONS
from backtrail.ui.cli.help import with_hosts
from backtrail.ui.cli.main import backtrail
from backtrail.upkeep.config import all_settings, as_toml

PAGE = Path(__file__).parent.parent / "docs" / "commands.md"
_PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join([f"| {' | '.join(headings)} |", "|" + "---|" * len(headings), *lines])


def _describe(name: str, command: click.Command, parent: click.Context) -> Iterator[str]:
    context = click.Context(command, parent, info_name=name)
    paragraphs = with_hosts(inspect.cleandoc(command.help or "")).split("\n\n")
    text = "\n\n".join(part.replace("\n", " ") for part in paragraphs)
    yield f"### {context.command_path.removeprefix('backtrail ')}"
    if isinstance(command, click.Group):
        yield text
        for child_name, child in command.commands.items():
            yield from _describe(child_name, child, context)
        return
    yield f"```\n{context.command_path} {' '.join(command.collect_usage_pieces(context))}\n```"
    yield text
    options = [param for param in command.params if isinstance(param, click.Option)]
    if records := [record for option in options if (record := option.get_help_record(context))]:
        yield _table(("Option", "Meaning"), ((f"`{flags}`", what) for flags, what in records))


def _overview() -> str:
    rows = (
        ("" if number else heading, f"[`{name}`](#{name})", summary)
        for heading, commands in SECTIONS.items()
        for number, (name, _, summary) in enumerate(commands)
    )
    return _table(("Group", "Command", "What it does"), rows)


def _reference() -> str:
    root = click.Context(backtrail, info_name="backtrail")
    names = [name for commands in SECTIONS.values() for name, _, _ in commands]
    return "\n\n".join(part for name in names for part in _describe(name, COMMANDS[name], root))


def _settings() -> str:
    rows = (
        (f"`{setting.name}`", f"`{as_toml(setting.default)}`", setting.description)
        for setting in all_settings().values()
    )
    return _table(("Setting", "Default", "Meaning"), rows)


def refreshed(page: str) -> str:
    parts = {"overview": _overview, "reference": _reference, "settings": _settings}
    return _PART.sub(lambda found: f"{found[1]}\n{parts[found[2]]()}\n\n{found[3]}", page)


if __name__ == "__main__":
    PAGE.write_text(refreshed(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
