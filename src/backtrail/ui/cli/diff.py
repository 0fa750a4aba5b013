"""`diff` and `show`."""

import codecs
from collections.abc import Iterable, Iterator, Sequence

import click

from backtrail.api import Workspace
from backtrail.errors import UsageError
from backtrail.history import headers
from backtrail.history.patches import weight_of
from backtrail.history.reader import batches
from backtrail.record.model import FileDiff, Patch
from backtrail.text.catalogue import N_, _
from backtrail.text.display import plain
from backtrail.ui.cli import sessions
from backtrail.ui.cli.app import ENTRY, PATH, App, TakesPaths, json_option, private_option
from backtrail.ui.cli.files import diffstat
from backtrail.ui.cli.terminal import Terminal

_WITHHELD = {
    "binary": N_("Binary file"),
    "private": N_("Private file; --private shows it"),
    "too large": N_("Too large to compare by line"),
    "damaged": N_("Its content is missing from the store"),
}
_WITHOUT_HEADER = {
    None: N_("Folder, {change}: {path}"),
    "uncovered": N_("Not covered, {change}: {path}"),
    "data": N_("Data with no copy to compare, {change}: {path}"),
}
_CHANGES = {"added": N_("added"), "modified": N_("modified"), "deleted": N_("deleted")}
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command(cls=TakesPaths)
@click.argument("start", type=ENTRY, required=False, metavar="[N")
@click.argument("end", type=ENTRY, required=False, metavar="[M]]")
@click.option("--now", is_flag=True, help="Compare with the files as they are now.")
@click.option("--session", metavar="S", help="Show this session's net work, without anyone else's.")
@click.option("--stat", is_flag=True, help="Only list the files, with their line counts.")
@private_option
@json_option
@click.pass_obj
def diff(
    app: App,
    start: int | None,
    end: int | None,
    now: bool,
    session: str | None,
    stat: bool,
    private: bool,
    as_json: bool,
    paths: tuple[str, ...],
) -> None:
    """Show what changed from before entry N to after M.

    N defaults to the latest turn that changed files, and M to N.
    """
    if now and end is not None:
        raise UsageError(_("Give either a second entry or --now, not both."))
    workspace, terminal = app.workspace, app.terminal
    if session is not None:
        session = sessions.meant_by(workspace, session)
    files = workspace.diff(start, end, now=now, paths=paths, session=session)
    patches = _patches(workspace, files, private or terminal.shows or stat, hunks=not stat)
    if as_json:
        terminal.json([_as_json(file, patch, stat) for file, patch in patches])
    elif stat:
        for line in diffstat(workspace, files):
            terminal.say(line)
    else:
        for file, patch in patches:
            _print_patch(terminal, file, patch)
    if not files and terminal.shows and not as_json:
        terminal.say(_("No differences."))


def _patches(
    workspace: Workspace, files: Sequence[FileDiff], private: bool, hunks: bool
) -> Iterator[tuple[FileDiff, Patch]]:
    """A few at a time, so that memory stays flat and the agent's calls get their turn."""
    for batch in batches(files, weight_of):
        patches = workspace.history.patches(batch, private=private, hunks=hunks)
        yield from zip(batch, patches, strict=True)


def _as_json(file: FileDiff, patch: Patch, stat: bool) -> dict[str, object]:
    fields = {"path": file.path, "change": file.change, "private": file.private}
    fields |= {"added": patch.added, "removed": patch.removed, "withheld": patch.withheld}
    return fields if stat else fields | {"patch": patch.hunks.decode(errors="surrogateescape")}


def coloured(patch: Patch) -> Iterator[str]:
    for line in patch.hunks.decode(errors="surrogateescape").split("\n")[:-1]:
        text = plain(line.removesuffix("\r"), keep="\t")
        yield click.style(text, fg=_COLOURS[line[0]]) if line[:1] in _COLOURS else text


def _print_patch(terminal: Terminal, file: FileDiff, patch: Patch) -> None:
    if file.path.endswith("/") or patch.withheld in ("uncovered", "data"):
        what = _(_WITHOUT_HEADER.get(patch.withheld, _WITHOUT_HEADER[None]))
        label = what.format(change=_(_CHANGES[file.change]), path=plain(file.path))
        terminal.say(click.style(label, bold=True))
        return
    header = headers.header(file) + (headers.file_names(file) if patch.hunks else b"")
    if terminal.shows or terminal.colour:
        for line in header.decode(errors="surrogateescape").split("\n")[:-1]:
            terminal.say(click.style(plain(line, keep="\t"), bold=True))
        for line in coloured(patch):
            terminal.say(line)
    else:
        terminal.write(header + patch.hunks)
    if patch.withheld:
        terminal.say(f"({_(_WITHHELD[patch.withheld])})")


@click.command()
@click.argument("entry", type=ENTRY, metavar="N")
@click.argument("path", type=PATH)
@click.option("--before", is_flag=True, help="As it was before the entry, not after.")
@private_option
@json_option
@click.pass_obj
def show(app: App, entry: int, path: str, before: bool, private: bool, as_json: bool) -> None:
    """Print a file as it was after entry N."""
    history, terminal = app.workspace.history, app.terminal
    digests = history.chunks(
        entry, app.path(path), before=before, private=private or terminal.shows
    )
    chunks: Iterable[bytes] = map(history.chunk, digests)
    if not (private or terminal.shows):
        masker = app.workspace.lookups.masker()
        if masker and masker.holds(chunks):
            terminal.warn(_("Private values are masked. Add --private for the file as it was."))
        chunks = masker.stream(map(history.chunk, digests))
    if as_json:
        terminal.json({"path": path, "content": b"".join(chunks).decode(errors="surrogateescape")})
    elif terminal.shows:
        for text in codecs.iterdecode(chunks, "utf-8", "surrogateescape"):
            terminal.write(plain(text.replace("\r\n", "\n"), keep="\n\t").encode())
    else:
        for chunk in chunks:
            terminal.write(chunk)
