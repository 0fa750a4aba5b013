"""`rollback -p`: asks about each hunk, with git's keys. It all goes to standard error."""

from dataclasses import dataclass
from typing import cast

import click
from msgspec.structs import replace

from backtrail.rewind.model import Hunk, Rollback
from backtrail.text.catalogue import N_, _
from backtrail.text.display import plain
from backtrail.text.message import translated
from backtrail.text.plans import hunk_author, hunk_title
from backtrail.ui.cli.app import App
from backtrail.ui.cli.diff import coloured
from backtrail.ui.cli.styles import dim
from backtrail.ui.cli.terminal import Terminal

_KEYS = {
    "y": N_("undo this hunk"),
    "n": N_("keep this hunk"),
    "q": N_("keep this hunk and all that remain, and go on to the preview"),
    "a": N_("undo this hunk and the rest of this file"),
    "d": N_("keep this hunk and the rest of this file"),
    "s": N_("split this hunk into smaller ones"),
    "k": N_("go back to the previous hunk"),
    "p": N_("print this hunk again"),
    "?": N_("print this help"),
}
_MOST_SLIPS = 5
"""The end of input reads as empty answers."""


@dataclass
class _Choice:
    hunk: Hunk
    undo: bool = False


def choose_hunks(app: App, request: Rollback) -> Rollback | None:
    """The request with what the user keeps. None if they keep everything."""
    rewinder, terminal = app.workspace.rewinder, app.terminal
    request = cast(Rollback, rewinder.plan(request).request)
    choices = [_Choice(hunk) for hunk in rewinder.hunks(request, private=terminal.shows_errors)]
    at = 0
    while at < len(choices):
        hunk = choices[at].hunk
        key = _ask(terminal, hunk, at, len(choices))
        if key == "s":
            choices[at : at + 1] = map(_Choice, hunk.parts)
        elif key == "k":
            at -= 1
        else:
            rest = choices[at:] if key in "adq" else [choices[at]]
            decided = [c for c in rest if key == "q" or c.hunk.file.path == hunk.file.path]
            for choice in decided:
                choice.undo = key in "ya"
            at += len(decided)
    if choices and not any(choice.undo for choice in choices):
        return None
    terminal.aside("")
    return replace(request, keep=tuple(id for c in choices if not c.undo for id in c.hunk.ids))


def _show(terminal: Terminal, hunk: Hunk) -> None:
    lines = ["", click.style(hunk_title(hunk), bold=True), *coloured(hunk.patch)]
    lines.append(dim(hunk_author(hunk, terminal.columns - 1)))
    if hunk.conflict:
        conflict = _("Conflict: {cause}").format(cause=plain(translated(hunk.conflict)))
        lines.append(click.style(conflict, fg="red"))
    terminal.aside("\n".join(lines))


def _ask(terminal: Terminal, hunk: Hunk, at: int, count: int) -> str:
    keys = [key for key in _KEYS if (key != "s" or hunk.parts) and (key != "k" or at)]
    question = _("({number}/{count}) Undo this hunk [{keys}]?")
    question = question.format(number=at + 1, count=count, keys=",".join(keys))
    _show(terminal, hunk)
    slips = 0
    while slips < _MOST_SLIPS:
        key = terminal.ask(question)[:1]
        slips += not key
        if key == "p":
            _show(terminal, hunk)
        elif key in keys and key != "?":
            return key
        elif key:
            terminal.aside("\n".join(f"{key} - {_(_KEYS[key])}" for key in keys))
    return "q"
