"""Updates text/locales/*.po from the source, and lists the messages that lack a translation."""

import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import click
from babel.messages import Catalog
from babel.messages.extract import extract_from_dir, extract_from_file
from babel.messages.pofile import read_po, write_po

import backtrail
from backtrail.hosts.plugins.installer import plugin_messages
from backtrail.memory.model import RecordKind
from backtrail.text.catalogue import LOCALES
from backtrail.ui.cli import main
from backtrail.ui.cli.commands import SECTIONS
from backtrail.ui.cli.help import CLICK_MODULES
from backtrail.upkeep.config import all_settings

SOURCE = Path(backtrail.__file__).parent
KEYWORDS = {"_": None, "N_": None, "ngettext": (1, 2), "counted": (1, 2), "Plural": (1, 2)}


def _help_texts(command: click.Command) -> Iterator[str | None]:
    """As `ui.cli.help` gets them from click."""
    yield inspect.cleandoc(command.help or "")
    yield command.epilog
    yield from (
        getattr(param, "help", None) for param in command.get_params(click.Context(command))
    )
    for child in command.commands.values() if isinstance(command, click.Group) else ():
        if not child.hidden:
            yield child.get_short_help_str(sys.maxsize)
            yield from _help_texts(child)


def template() -> Catalog:
    catalog = Catalog(project="Backtrail", header_comment="# Backtrail's words for people.")
    for path, line, message, *_ in extract_from_dir(SOURCE, keywords=KEYWORDS):
        catalog.add(message, locations=[(path, line)])
    for module in CLICK_MODULES:
        for _line, message, *_ in extract_from_file("python", inspect.getfile(module)):
            catalog.add(message, auto_comments=["click's own"])
    declared = {
        "help": [*SECTIONS, *_help_texts(main.backtrail)],
        "a plugin's own": plugin_messages(),
        "a setting": [setting.description for setting in all_settings().values()],
        "a kind of record in memory": get_args(RecordKind),
    }
    for comment, texts in declared.items():
        for text in filter(None, texts):
            catalog.add(text, auto_comments=[comment])
    return catalog


def updated(path: Path) -> Catalog:
    """The translations in `path` of the messages that the source has now."""
    with path.open("rb") as file:
        catalog = read_po(file)
    catalog.update(template(), no_fuzzy_matching=True, update_creation_date=False)
    return catalog


def missing(catalog: Catalog) -> list[str]:
    forms = ((m, m.string if m.pluralizable else [m.string]) for m in catalog if m.id)
    return [m.id[0] if m.pluralizable else m.id for m, texts in forms if m.fuzzy or not all(texts)]


if __name__ == "__main__":
    lacking = []
    for path in sorted(LOCALES.glob("*.po")):
        catalog = updated(path)
        with path.open("wb") as file:
            write_po(file, catalog, width=100, include_lineno=False, ignore_obsolete=True)
        lacking += [f"{path.name}: {text!r}" for text in missing(catalog)]
    sys.exit("\n".join(lacking) or None)
