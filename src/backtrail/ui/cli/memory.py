"""`memory write`, `memory read`, `memory preview` and `recall`."""

from collections.abc import Callable
from typing import Any

import click

from backtrail.api import Workspace
from backtrail.errors import RefusedError
from backtrail.memory.model import NOTE_LIMIT, note_too_long
from backtrail.record.model import STANDING_SESSION
from backtrail.text.catalogue import _, counted
from backtrail.text.display import ago, plain
from backtrail.text.message import translated
from backtrail.ui.cli import sessions
from backtrail.ui.cli.app import PATH, App, json_option
from backtrail.ui.cli.files import dim

_NOTE_BYTES = 4 * NOTE_LIMIT + 16
"""More than the longest note can take in UTF-8."""
_session_option: Callable[[Any], Any] = click.option(
    "--session", default=STANDING_SESSION, metavar="S", help="Default: the one that `run` uses."
)


def _session_named(
    app: App, given: str, look_up: Callable[[Workspace, str], str] = sessions.expanded
) -> str:
    """A session may have notes and no turns, so a name with notes is taken as it is."""
    return given if app.workspace.memory.generations(given) else look_up(app.workspace, given)


def _shown(text: str) -> str:
    return plain(text.rstrip("\n"), keep="\n\t")


@click.group()
def memory() -> None:
    """Write and read the agent's notes, and see what it would be told."""


def _read_note(app: App, file: str) -> str:
    if file == "-":
        if app.terminal.interactive:
            app.terminal.aside(_("Type the note, then Ctrl-D."))
        name, data = _("Standard input"), app.terminal.read_input(_NOTE_BYTES)
    else:
        # A path such as /dev/stdin or /dev/fd/63 means something else in the service.
        if app.path(file).startswith(("/dev/", "/proc/")):
            app.run_in_client()
        with open(app.path(file), "rb") as source:
            name, data = file, source.read(_NOTE_BYTES)
    if len(data) >= _NOTE_BYTES:
        raise note_too_long()
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = _("{name} is not UTF-8 text (line {line}), so the note was not saved.")
        raise RefusedError(
            problem.format(name=name, line=line),
            _("Save it as UTF-8 and try again."),
        ) from error


@memory.command()
@click.argument("file", default="-", type=PATH)
@_session_option
@click.option("--topic", metavar="T", help="The task in one line. Default: the last note's.")
@click.option(
    "--keyword",
    "keywords",
    multiple=True,
    metavar="K",
    help="A word that makes a prompt related. Repeatable. Default: the last note's.",
)
@json_option
@click.pass_obj
def write(
    app: App, file: str, session: str, topic: str | None, keywords: tuple[str, ...], as_json: bool
) -> None:
    """Save a note in Markdown, from FILE or standard input."""
    # Opened first: a command that has read its input can no longer be handed back to the client.
    part, session = app.workspace.memory, _session_named(app, session)
    note = part.write(
        _read_note(app, file), session=session, topic=topic, keywords=keywords or None
    )
    saved = counted(
        "Saved generation {generation} for session {session}: {count:,} character.",
        "Saved generation {generation} for session {session}: {count:,} characters.",
        len(note.text),
        generation=note.generation,
        session=plain(session),
    )
    app.terminal.conclude(as_json, note, saved)


@memory.command()
@_session_option
@click.option("--generation", type=int, metavar="G", help="An older or rolled-back note.")
@click.option("--grep", metavar="TEXT", help="Only the lines that contain TEXT.")
@json_option
@click.pass_obj
def read(app: App, session: str, generation: int | None, grep: str | None, as_json: bool) -> None:
    """Print a session's current note."""
    part, terminal = app.workspace.memory, app.terminal
    session = _session_named(app, session, sessions.meant_by)
    found: object
    if grep is None:
        found = note = part.read(session=session, generation=generation)
        text = note.text
    else:
        found = lines = part.grep(grep, session=session, generation=generation)
        text = "\n".join(lines)
    if as_json:
        terminal.json(found)
    elif text:
        terminal.say(_shown(text))
    else:
        terminal.aside(_("No line of the note contains that."))


@memory.command()
@_session_option
@click.option("--prompt", default="", metavar="TEXT", help="A prompt, which may earn a card.")
@json_option
@click.pass_obj
def preview(app: App, session: str, prompt: str, as_json: bool) -> None:
    """Show what a session is told after a compaction, and why."""
    found = app.workspace.memory.preview(session=_session_named(app, session), prompt=prompt)
    if as_json:
        app.terminal.json(found)
        return
    app.terminal.say(f"{click.style(found.tier, bold=True)}: {plain(translated(found.reason))}")
    if found.text:
        app.terminal.say("\n" + _shown(found.text))


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", default=20, metavar="N", help="Show at most N matches. Default: 20.")
@json_option
@click.pass_obj
def recall(app: App, query: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Search past prompts, commands, output and notes. Exact matches come first."""
    matches, say = app.workspace.memory.recall(" ".join(query), limit=limit), app.terminal.say
    if as_json:
        app.terminal.json(matches)
        return
    if not matches:
        say(_("Nothing matches."))
    short = sessions.short_names(app.workspace) | {STANDING_SESSION: ""}
    for match in matches:
        pieces = [
            click.style(f"{match.entry or '':>4}", bold=True),
            click.style(_(match.kind), fg="cyan"),
            plain(short.get(match.session, match.session)),
            dim(ago(match.time)),
            click.style(_("taken back"), fg="red") if match.undone else "",
        ]
        say("  ".join(filter(None, pieces)))
        for line in _shown(match.text).split("\n"):
            say(" " * 6 + line)
