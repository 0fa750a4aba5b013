"""Puts the help, and click's own messages, through the catalogue when they are shown.

Commands are declared in English. scripts/extract_messages.py reads their texts from them.
"""

from collections.abc import Iterable
from typing import Any

import click

from backtrail.text.catalogue import _, ngettext

CLICK_MODULES = (click.core, click.exceptions, click.formatting, click.parser, click.types)


class _Formatter(click.HelpFormatter):
    def write_text(self, text: str) -> None:
        super().write_text(_(text))

    def write_dl(self, rows: Iterable[tuple[str, str]], *sizes: Any, **named: Any) -> None:
        super().write_dl([(term, _(meaning)) for term, meaning in rows], *sizes, **named)


def translate_click() -> None:
    """Click asks gettext for the process's language, but ours belongs to the request."""
    click.Context.formatter_class = _Formatter
    for module in CLICK_MODULES:
        vars(module).update(_=_, ngettext=ngettext)
