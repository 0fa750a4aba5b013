"""`recall`, `remember`, `handoff`, and the `memory` commands that work on single records."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import click

from backtrail.errors import RefusedError, UsageError
from backtrail.memory import export as exporting
from backtrail.memory.model import Excerpt, Match, MemoryItem
from backtrail.record.model import STANDING_SESSION
from backtrail.store.ledger import KINDS, RecordKind
from backtrail.text.catalogue import _, counted
from backtrail.text.display import ago, one_line, plain
from backtrail.ui.cli import sessions
from backtrail.ui.cli.app import PATH, App, Bounded, json_option
from backtrail.ui.cli.styles import dim
from backtrail.ui.cli.upkeep import keeper_of
from backtrail.ui.memory import KIND_NAMES

_ID = click.IntRange(1, 2**63 - 1)
_ID.name = "id"
_INPUT_BYTES = 1_000_000
_NEIGHBOUR_CELLS = 300
_PAGE = 1_000
_INDENT = " " * 8
_yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")


def shown(text: str) -> str:
    return plain(text.rstrip("\n"), keep="\n\t")


def _short_names(app: App) -> dict[str, str]:
    names = (session.name for session in app.workspace.memory.sessions())
    return sessions.shortened(names) | {STANDING_SESSION: ""}


def _header(item: Match | MemoryItem, short: Mapping[str, str]) -> str:
    pieces = [
        click.style(f"{item.id:>6}", bold=True),
        click.style(_(KIND_NAMES[item.kind]), fg="cyan"),
        _("all projects") if isinstance(item, MemoryItem) and item.everywhere else "",
        plain(short.get(item.session, item.session)),
        dim(_("turn {entry}").format(entry=item.entry)) if item.entry else "",
        dim(ago(item.time)),
        click.style(_("taken back"), fg="red") if item.undone else "",
    ]
    return "  ".join(filter(None, pieces))


def _in_full(item: Match | MemoryItem, short: Mapping[str, str]) -> str:
    """The bar keeps content from passing for a header."""
    lines = (f"{_INDENT}{dim('│')} {line}" for line in shown(item.text).split("\n"))
    return "\n".join([_header(item, short), *lines])


def _in_short(items: Iterable[MemoryItem], short: Mapping[str, str], cells: int) -> Iterator[str]:
    for item in items:
        yield f"{_header(item, short)}\n{_INDENT}{dim('│')} {one_line(item.text, cells)}"


def _with_turns(excerpt: Excerpt, short: Mapping[str, str]) -> str:
    before = "\n".join(_in_short(excerpt.before, short, _NEIGHBOUR_CELLS))
    after = "\n".join(_in_short(excerpt.after, short, _NEIGHBOUR_CELLS))
    return "\n\n".join(filter(None, [before, _in_full(excerpt.item, short), after]))


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", default=20, metavar="N", help="Show at most N matches. Default: 20.")
@click.option("--open", "opens", is_flag=True, help="Show the best match with the turns around it.")
@json_option
@click.pass_obj
def recall(app: App, query: tuple[str, ...], limit: int, opens: bool, as_json: bool) -> None:
    """Search all that was said, run and noted in the project. Exact matches come first."""
    memory, terminal = app.workspace.memory, app.terminal
    matches = memory.recall(" ".join(query), limit=limit)
    if opens and matches:
        excerpt = memory.show(matches[0].id)
        terminal.conclude(as_json, excerpt, _with_turns(excerpt, _short_names(app)))
        return
    short = _short_names(app)
    text = "\n".join(_in_full(match, short) for match in matches)
    terminal.conclude(as_json, matches, text or _("Nothing matches."))
    if matches and terminal.shows and not as_json:
        terminal.say(dim(_("`backtrail memory show ID` opens one, with the turns around it.")))


@click.command()
@click.argument("text", nargs=-1, required=True)
@click.option("--global", "everywhere", is_flag=True, help="For all projects.")
@click.option("--yes", "-y", is_flag=True, hidden=True, expose_value=False)
@json_option
@click.pass_obj
def remember(app: App, text: tuple[str, ...], everywhere: bool, as_json: bool) -> None:
    """Pin a standing rule. Every session of the project is told it, in every agent."""
    if everywhere:
        pin = keeper_of(app).remember_everywhere(" ".join(text))
        report = _("Pinned for all projects as record {id}: {text}")
    else:
        pin = app.workspace.memory.remember(" ".join(text))
        report = _("Pinned for this project as record {id}: {text}")
    app.terminal.conclude(as_json, pin, report.format(id=pin.id, text=one_line(pin.text)))


@click.command()
@click.option("--session", metavar="S", help="Default: the one that worked last.")
@json_option
@click.pass_obj
def handoff(app: App, session: str | None, as_json: bool) -> None:
    """Print where a session stands, for any agent or person to take over."""
    name = None if session is None else sessions.remembered(app.workspace, session)
    text = app.workspace.memory.handoff(name)
    app.terminal.conclude(as_json, {"text": text}, shown(text))


@click.command("list")
@click.option("--session", metavar="S", help="Only this session's records.")
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    type=click.Choice(KINDS),
    metavar="K",
    help="Only records of this kind, such as pin, prompt, reply or command. Repeatable.",
)
@click.option("--limit", default=50, metavar="N", help="Show at most N records. Default: 50.")
@click.option("--before", type=_ID, cls=Bounded, metavar="ID", help="Only those with a lower id.")
@json_option
@click.pass_obj
def list_records(
    app: App,
    session: str | None,
    kinds: Sequence[RecordKind],
    limit: int,
    before: int | None,
    as_json: bool,
) -> None:
    """List what is remembered: the pins, then the latest records."""
    memory = app.workspace.memory
    name = None if session is None else sessions.remembered(app.workspace, session)
    is_plain = not (kinds or name or before)
    pins = memory.items(kinds=["pin"], limit=_PAGE) if is_plain else []
    kinds = kinds or [kind for kind in KINDS if kind != "pin"]
    items = [*pins, *memory.items(session=name, kinds=kinds, before=before, limit=limit)][:limit]
    text = "\n".join(_in_short(items, _short_names(app), 88))
    app.terminal.conclude(as_json, items, text or _("Nothing is remembered."))


@click.command()
@click.argument("id", type=_ID)
@json_option
@click.pass_obj
def show(app: App, id: int, as_json: bool) -> None:
    """Print a record in full, with the turns around it."""
    excerpt = app.workspace.memory.show(id)
    app.terminal.conclude(as_json, excerpt, _with_turns(excerpt, _short_names(app)))


def _piped_text(app: App) -> str:
    data = b"" if app.terminal.interactive else app.terminal.read_input(_INPUT_BYTES)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise RefusedError(_("Standard input is not UTF-8 text, so nothing was saved.")) from error


@click.command()
@click.argument("id", type=_ID)
@click.argument("text", required=False)
@_yes_option
@json_option
@click.pass_obj
def edit(app: App, id: int, text: str | None, yes: bool, as_json: bool) -> int:
    """Correct a record's words.

    The new ones are TEXT, or standard input, or what you save in your editor.
    """
    if text is None:
        app.run_in_client()
    memory, terminal = app.workspace.memory, app.terminal
    item = memory.show(id).item
    if item.editable is None:
        memory.edit(id, "")  # It says why not.
    if text is None and not (text := _piped_text(app)):
        if not (terminal.interactive or {"VISUAL", "EDITOR"} & os.environ.keys()):
            raise UsageError(_("Give the new text as an argument, or on standard input."))
        text, yes = click.edit(item.editable, extension=".md", require_save=False), True
        if text is None or text.strip() == (item.editable or "").strip():
            terminal.aside(_("Nothing was changed."))
            return 1
    if not yes:
        terminal.require_interactive()
        terminal.aside(_in_full(item, _short_names(app)))
        if not terminal.agrees(_("Replace its text for good?")):
            return 1
    edited = memory.edit(id, text)
    terminal.conclude(as_json, edited, _("Saved record {id}.").format(id=edited.id))
    return 0


@click.command()
@click.argument("ids", type=_ID, nargs=-1, required=True, metavar="ID...")
@_yes_option
@json_option
@click.pass_obj
def forget(app: App, ids: tuple[int, ...], yes: bool, as_json: bool) -> int:
    """Delete records from memory and the log.

    Their turns can still be undone.
    """
    memory, terminal = app.workspace.memory, app.terminal
    items = [memory.show(id).item for id in dict.fromkeys(ids)]
    if not yes:
        terminal.require_interactive()
        terminal.aside("\n".join(_in_short(items, _short_names(app), 88)))
        question = counted(
            "Forget {count:,} record for good?", "Forget {count:,} records for good?", len(items)
        )
        if not terminal.agrees(question):
            return 1
    count = memory.forget(ids)
    report = counted("Forgot {count:,} record.", "Forgot {count:,} records.", count)
    terminal.conclude(as_json, {"forgotten": [item.id for item in items]}, report)
    return 0


@click.command()
@click.argument("folder", type=PATH, metavar="DIR")
@_yes_option
@json_option
@click.pass_obj
def export(app: App, folder: str, yes: bool, as_json: bool) -> int:
    """Write all of it to DIR, as Markdown and JSON lines."""
    app.run_in_client()
    memory, target = app.workspace.memory, Path(app.path(folder))
    items: list[MemoryItem] = []
    while page := memory.items(before=items[-1].id if items else None, limit=_PAGE):
        items += page
    files = exporting.files_of(items)
    if (taken := sum((target / name).exists() for name in files)) and not yes:
        question = counted("Replace {count:,} file there?", "Replace {count:,} files there?", taken)
        if not app.terminal.agrees(question):
            return 1
    exporting.write(target, files)
    report = counted(
        "Wrote {count:,} record to {folder}.",
        "Wrote {count:,} records to {folder}.",
        len(items),
        folder=plain(folder),
    )
    app.terminal.conclude(as_json, {"records": len(items), "files": sorted(files)}, report)
    return 0
