"""`log`."""

import os
import shlex
from functools import partial

import click

from backtrail import os_path
from backtrail.history.patches import QUICK_FILES, is_quick_to_count
from backtrail.record.model import STANDING_SESSION, Entry, FileChange
from backtrail.text.catalogue import _
from backtrail.text.display import ago, and_more, file_count, listed, one_line, plain, some
from backtrail.text.entries import git_line, kind_name, nothing_recorded, sample, undone_tag
from backtrail.text.message import translated
from backtrail.ui.cli import sessions
from backtrail.ui.cli.app import PATH, App, Bounded, json_option
from backtrail.ui.cli.files import letter, totals
from backtrail.ui.cli.styles import dim

_DEFAULT_LIMIT = 20
_FILES_SHOWN = 5
_COLOURS = {"turn": "cyan", "save": "green", "outside": "blue"}
_INDENT = " " * 6


@click.command()
@click.argument("path", required=False, type=PATH)
@click.option("--session", metavar="S", help="Only this session's entries. A host's name will do.")
@click.option("--all", "whole_project", is_flag=True, help="Every worktree of the repository.")
@click.option("--steps", is_flag=True, help="Show each turn's steps.")
@click.option(
    "-n",
    "--limit",
    cls=Bounded,
    type=click.IntRange(0, 10**9),
    metavar="N",
    help="Show N entries; 0 is all. Default: 20, or all with --json.",
)
@json_option
@click.pass_obj
def log(
    app: App,
    path: str | None,
    session: str | None,
    whole_project: bool,
    steps: bool,
    limit: int | None,
    as_json: bool,
) -> None:
    """List the timeline, newest first; with PATH, the entries that changed it.

    For a PATH that has been deleted, it also prints the command that brings it back.
    """
    workspace, say = app.workspace, app.terminal.say
    full = None if path is None else app.path(path)
    session = session and sessions.meant_by(workspace, session)
    read = partial(workspace.log, full, session=session, steps=steps, whole_project=whole_project)
    if as_json:
        app.terminal.json(read(limit=limit or None, elsewhere=True))
        return
    limit = _DEFAULT_LIMIT if limit is None else limit
    entries = read(limit=limit + 1 if limit else None, elsewhere=True)
    if not entries:
        unchanged = _("No entry changed {path}.").format(path=plain(path or ""))
        say(nothing_recorded() if path is None else unchanged)
    within = "" if full is None else os.fsdecode(workspace.lookups.locate(full))
    short = sessions.short_names(workspace) | {STANDING_SESSION: ""}
    for entry in entries[: limit or None]:
        _print_entry(
            app, entry, short.get(entry.session or "", ""), "" if entry.workspace else within
        )
    if limit and len(entries) > limit:
        say(dim(_("There are older entries: `backtrail log -n 0` lists them all.")))
    if any(entry.workspace for entry in entries):
        say(dim(_("An entry of another workspace has its id there: `backtrail -C FOLDER ...`.")))
    if path is not None:
        _offer_to_bring_back(app, path, within)
    elif any(file.change == "deleted" for entry in entries for file in entry.files):
        say(dim(_("`backtrail log PATH` shows how to bring back a deleted file.")))


def _offer_to_bring_back(app: App, path: str, within: str) -> None:
    """Whatever the filters show, the latest entry to touch a missing path is the one to undo."""
    if os_path.lexists(full := app.path(path)):
        return
    for entry in app.workspace.log(full, limit=_DEFAULT_LIMIT):
        files = _files_within(entry.files, within)
        # An entry that lists nothing there has made it and deleted it again.
        if files or not any(f"{u.path}/".startswith(f"{within}/") for u in entry.uncovered):
            # If its deletion is not recorded yet, the latest version is the one after.
            when = " --before" if any(file.change == "deleted" for file in files) else ""
            command = f"backtrail restore {entry.id}{when} -- {plain(shlex.quote(path))}"
            offer = _("To bring it back: {command}").format(command=click.style(command, bold=True))
            app.terminal.say(f"\n{offer}")
            return


def _files_within(files: list[FileChange], top: str) -> list[FileChange]:
    return [file for file in files if (file.path + "/").startswith(top + "/")] if top else files


def _print_entry(app: App, entry: Entry, session: str, within: str) -> None:
    say, width = app.terminal.say, app.terminal.columns - len(_INDENT)
    if not within and _is_routine(app, entry):
        names = some([file.path for file in entry.files])
        say(dim(f"{entry.id:>4}  {kind_name(entry.kind)}  {ago(entry.time)}  M {names}"))
        return
    pieces = [
        click.style(f"{entry.id:>4}", bold=True),
        click.style(kind_name(entry.kind), fg=_COLOURS.get(entry.kind, "magenta")),
        plain(" ".join(filter(None, [entry.host, session]))),
        dim(ago(entry.time)),
        _("in {path}").format(path=plain(entry.workspace)) if entry.workspace else "",
        _totals(app, entry),
        click.style(undone_tag(entry), fg="red") if undone_tag(entry) else "",
        click.style(_("running"), fg="yellow") if entry.running else "",
    ]
    say("  ".join(filter(None, pieces)))
    if entry.text:
        say(_INDENT + one_line(entry.text, width))
    for step in entry.steps or ():
        status = _(" (exit {status})").format(status=step.status) if step.status else ""
        what = one_line(f"{step.tool} {step.text}", width - 20)
        tag = "  " + _("rolled back") if step.undone and not entry.undone else ""
        name = _("step {number}").format(number=step.number)
        say(f"{_INDENT}{dim(name)} {what}{status}{click.style(tag, fg='red') if tag else ''}")
        _print_files(app, step.files, within, _INDENT + "  ")
    if not entry.steps:
        _print_files(app, entry.files, within, _INDENT)
    if entry.git:
        say(_INDENT + one_line(git_line(entry.git), width))
    if entry.pending:
        retry = _("{files} pending: `backtrail rollback {entry}` retries")
        retry = retry.format(files=file_count(len(entry.pending)), entry=entry.id)
        say(_INDENT + click.style(retry, fg="yellow"))
    if entry.uncovered:
        names = listed(file.path for file in entry.uncovered[:20])
        say(_INDENT + dim(one_line(_("not covered: {paths}").format(paths=names), width)))
    for remark in entry.remarks:
        say(_INDENT + dim(plain(translated(remark))))


def _is_routine(app: App, entry: Entry) -> bool:
    """Only ignored files were rewritten, as a dev server does to its log between any two turns."""
    has_more = entry.git or entry.uncovered or entry.remarks or entry.pending or undone_tag(entry)
    if entry.kind != "outside" or entry.workspace or has_more or len(entry.files) > _FILES_SHOWN:
        return False
    files = app.workspace.history.changes(entry.id)
    return bool(files) and all(file.private and file.change == "modified" for file in files)


def _totals(app: App, entry: Entry) -> str:
    if entry.workspace or not 0 < len(entry.files) <= QUICK_FILES:
        return file_count(len(entry.files)) if entry.files else ""
    files = app.workspace.history.changes(entry.id)
    return totals(app.workspace, files, None if is_quick_to_count(files) else [])


def _print_files(app: App, files: list[FileChange], within: str, indent: str) -> None:
    files = _files_within(files, within)
    for file in sample(files, _FILES_SHOWN):
        app.terminal.say(f"{indent}{letter(file.change)} {plain(file.path)}")
    if len(files) > _FILES_SHOWN:
        app.terminal.say(indent + dim(and_more(len(files) - _FILES_SHOWN)))
