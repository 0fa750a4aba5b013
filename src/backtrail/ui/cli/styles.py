"""The styles that all commands share."""

import click

COLOURS = {"success": "green", "warning": "yellow", "error": "red"}


def dim(text: str) -> str:
    return click.style(text, dim=True)
