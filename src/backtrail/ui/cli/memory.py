"""`memory`, with its commands for notes: `write`, `read` and `preview`."""

from collections.abc import Callable
from typing import Any

import click

from backtrail.api import Workspace
from backtrail.errors import RefusedError
from backtrail.memory.model import NOTE_LIMIT, note_too_long
from backtrail.record.model import STANDING_SESSION
from backtrail.text.catalogue import _, counted
from backtrail.text.display import plain
from backtrail.text.message import translated
from backtrail.ui.cli import remembered, sessions
from backtrail.ui.cli.app import PATH, App, json_option

_NOTE_BYTES = 4 * NOTE_LIMIT + 16
"""More than the longest note can take in UTF-8."""
_session_option: Callable[[Any], Any] = click.option(
    "--session", default=STANDING_SESSION, metavar="S", help="Default: the one that `run` uses."
)


def _session_named(
    app: App, given: str, look_up: Callable[[Workspace, str], str] = sessions.expanded
) -> str:
    """A session may have notes and no turns, so a name with notes is taken as it is."""
    if app.workspace.memory.generations(given):
        return given
    return sessions.remembered(app.workspace, look_up(app.workspace, given), by_host=False)


@click.group()
def memory() -> None:
    """See, correct and forget what is remembered, and write or read the agent's notes."""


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
@click.option("--session", metavar="S", help="Default: the one with the latest note.")
@click.option("--generation", type=int, metavar="G", help="An older or rolled-back note.")
@click.option("--grep", metavar="TEXT", help="Only the lines that contain TEXT.")
@json_option
@click.pass_obj
def read(
    app: App, session: str | None, generation: int | None, grep: str | None, as_json: bool
) -> None:
    """Print the latest note, or a session's current one."""
    part, terminal = app.workspace.memory, app.terminal
    if session is None:
        # A rolled-back note of the standing session is still read by its generation.
        by_number = generation is not None and part.generations()
        session = STANDING_SESSION if by_number else part.latest_note().session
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
        terminal.say(remembered.shown(text))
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
        app.terminal.say("\n" + remembered.shown(found.text))


memory.add_command(remembered.list_records)
memory.add_command(remembered.show)
memory.add_command(remembered.edit)
memory.add_command(remembered.forget)
memory.add_command(remembered.export)
