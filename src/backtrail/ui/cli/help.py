"""Puts the help, and click's own messages, through the catalogue when they are shown.

Commands are declared in English. scripts/extract_messages.py reads their texts from them.
"""

from collections.abc import Iterable
from typing import Any

import click

from backtrail.hosts import registry
from backtrail.text.catalogue import _, ngettext
from backtrail.text.display import cells, listed, wrapped

CLICK_MODULES = (click.core, click.exceptions, click.formatting, click.parser, click.types)


def with_hosts(text: str) -> str:
    return text.replace("{hosts}", listed(registry.NAMES))


class _Formatter(click.HelpFormatter):
    def write_text(self, text: str) -> None:
        super().write_text(with_hosts(_(text)))

    def write_dl(self, rows: Iterable[tuple[str, str]], *sizes: Any, **named: Any) -> None:
        super().write_dl([(term, _(meaning)) for term, meaning in rows], *sizes, **named)


def _wrap_text(
    text: str,
    width: int = 78,
    initial_indent: str = "",
    subsequent_indent: str = "",
    preserve_paragraphs: bool = False,
) -> str:
    """Click's own counts characters, and breaks lines only at spaces."""
    if (initial_indent + text).isascii():
        return click.wrap_text(text, width, initial_indent, subsequent_indent, preserve_paragraphs)
    paragraphs = (
        f"\n{subsequent_indent}".join(wrapped(paragraph, width - len(subsequent_indent)))
        for paragraph in text.split("\n\n")
    )
    return initial_indent + f"\n\n{subsequent_indent}".join(paragraphs)


def translate_click() -> None:
    """Click asks gettext for the process's language, but ours belongs to the request."""
    click.Context.formatter_class = _Formatter
    for module in CLICK_MODULES:
        vars(module).update(_=_, ngettext=ngettext)
    vars(click.formatting).update(wrap_text=_wrap_text, term_len=cells)
