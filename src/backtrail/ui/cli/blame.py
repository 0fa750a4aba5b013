"""`blame`."""

import click

from backtrail.history import blame as blaming
from backtrail.history.model import EditOrigin
from backtrail.text.catalogue import ENGLISH, _, using
from backtrail.text.display import ago, cells, one_line, padded, plain
from backtrail.ui.cli.app import PATH, App, json_option, private_option
from backtrail.ui.cli.styles import dim

_COLOURS = ("cyan", "green", "magenta", "yellow")


@click.command()
@click.argument("path", type=PATH)
@private_option
@json_option
@click.pass_obj
def blame(app: App, path: str, private: bool, as_json: bool) -> None:
    """Show who wrote each line of a file: which turn, or you."""
    terminal = app.terminal
    lines = blaming.blame(app.workspace.lookups, app.path(path), private=private or terminal.shows)
    if as_json:
        with using(ENGLISH):
            terminal.json([_as_json(number, line) for number, line in enumerate(lines, 1)])
        return
    prompt_cells = min(max(terminal.columns // 5, 12), 32) if terminal.shows else 40
    origins = {line.origin for line in lines}
    id_cells = max((len(str(origin.entry)) for origin in origins if origin), default=0)
    labels = {origin: _label(origin, id_cells, prompt_cells) for origin in origins}
    label_cells, digits = max(map(cells, labels.values()), default=0), len(str(len(lines)))

    def margin(origin: EditOrigin | None) -> str:
        label = padded(labels[origin], label_cells)
        if origin is None:
            return dim(label)
        colour = "blue" if origin.kind == "outside" else _COLOURS[origin.entry % len(_COLOURS)]
        return click.style(label, fg=colour)

    style = str if terminal.colour else click.unstyle
    margins, gutter = (
        {origin: style(margin(origin)) for origin in origins},
        style(dim(f"{{:>{digits}}} │")),
    )
    for number, (content, origin) in enumerate(lines, 1):
        # Expanded here, as a terminal would count from the margin.
        text = plain(content.removesuffix(b"\r").decode(errors="surrogateescape").expandtabs())
        terminal.write(f"{margins[origin]} {gutter.format(number)} {text}\n".encode())
    turns = {origin.entry: origin for origin in origins if origin and origin.text}
    if terminal.shows and turns:
        terminal.say()
        for entry, origin in sorted(turns.items()):
            lead = f"{entry:>{id_cells}} {_author(origin)}, {ago(origin.time)}:"
            terminal.say(
                f"{dim(lead)} {one_line(origin.text, max(terminal.columns - cells(lead) - 1, 20))}"
            )


def _author(origin: EditOrigin | None) -> str:
    if origin is None:
        return _("before recording")
    if origin.from_git:
        return "git"
    return _("you") if origin.kind == "outside" else plain(origin.host or "")


def _label(origin: EditOrigin | None, id_cells: int, prompt_cells: int) -> str:
    if origin is None:
        return _author(origin)
    return f"{origin.entry:>{id_cells}} {_author(origin)} {one_line(origin.text, prompt_cells)}"


def _as_json(number: int, line: blaming.BlamedLine) -> dict[str, object]:
    fields = ("entry", "step", "kind", "session", "host", "time", "text")
    return {
        "line": number,
        "content": line.content.decode(errors="surrogateescape"),
        "author": _author(line.origin),
        **{name: getattr(line.origin, name, None) for name in fields},
    }
