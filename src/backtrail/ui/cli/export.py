"""`export`."""

import codecs

import click

from backtrail.history.export import Export
from backtrail.history.mbox import write_mailbox
from backtrail.history.patch_writer import write_patch
from backtrail.text.catalogue import _
from backtrail.text.display import and_more, plain
from backtrail.text.message import translated
from backtrail.ui.cli.app import ENTRY, App, TakesPaths

_NAMED = 10


@click.command(cls=TakesPaths)
@click.argument("start", type=ENTRY, metavar="N")
@click.argument("end", type=ENTRY, required=False, metavar="[M]")
@click.option("--mbox", is_flag=True, help="One commit for each turn, for `git am`.")
@click.pass_obj
def export(app: App, start: int, end: int | None, mbox: bool, paths: tuple[str, ...]) -> None:
    """Print a patch for `git apply`, from before entry N to after M.

    M defaults to N. Private files are never included.
    """
    # Encoding a large file in the service would slow the agent's hooks down.
    app.run_in_client()
    chosen, terminal = Export(app.workspace.lookups, start, end, paths), app.terminal
    if mbox:
        pieces = write_mailbox(chosen.reader, chosen.commits(), app.places.scratch)
    else:
        pieces = write_patch(chosen.reader, chosen.files())
    if terminal.shows:
        texts = codecs.iterdecode(pieces, "utf-8", "surrogateescape")
        pieces = (plain(text, keep="\n\t").encode() for text in texts)
    written = 0
    for piece in pieces:
        terminal.write(piece)
        written += len(piece)
    for file in chosen.left_out[:_NAMED]:
        line = _("Left out, as it is {cause}: {path}")
        terminal.aside(line.format(cause=translated(file.reason), path=plain(file.path)))
    if len(chosen.left_out) > _NAMED:
        terminal.aside(and_more(len(chosen.left_out) - _NAMED))
    if not written:
        terminal.aside(_("There is nothing to export."))
