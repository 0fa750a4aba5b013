"""Runs scripts/demo on a terminal, and saves its recovery as the animation docs/recovery.svg."""

import os
import pty
import re
import subprocess
import termios
from contextlib import suppress
from html import escape
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

DEMO = Path(__file__).with_name("demo")
OUTPUT = Path(__file__).parents[1] / "docs" / "recovery.svg"
COLUMNS, COLUMN_WIDTH, LINE_HEIGHT, MARGIN = 104, 8.45, 19, 16
COMMAND_SECONDS, OUTPUT_SECONDS, LAST_SECONDS = 1.6, 0.7, 10
CONSOLE = Console(width=COLUMNS)


def run_demo() -> str:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, COLUMNS))
    environment = os.environ | {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8", "NO_COLOR": ""}
    output = b""
    with subprocess.Popen([DEMO], stdin=theirs, stdout=theirs, env=environment) as demo:
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 1 << 16):
                output += chunk
    if demo.returncode:
        raise SystemExit(output.decode())
    return output.decode().replace("\r\n", "\n")


def spans(line: Text) -> str:
    found = []
    for text, style, _ in line.render(CONSOLE):
        colour = style and style.color and style.color.get_truecolor(MONOKAI).hex
        fill = f' fill="{colour}"' if colour else ""
        bold = ' font-weight="bold"' if style and style.bold else ""
        dim = ' fill-opacity="0.65"' if style and style.dim else ""
        found.append(f"<tspan{fill}{bold}{dim}>{escape(text)}</tspan>")
    return "".join(found)


def animation(output: str) -> str:
    """Where nothing is animated, every line shows."""
    rows, frames, seconds, was_command = [], [], 0.0, False
    for line in Text.from_ansi(output).split():
        is_command = line.plain.startswith(("$", "("))
        if is_command or was_command:
            seconds += COMMAND_SECONDS if is_command else OUTPUT_SECONDS
            frames.append(seconds - COMMAND_SECONDS)
        if was_command := is_command:
            line.stylize("bold cyan")
        for part in line.wrap(CONSOLE, COLUMNS):
            y = MARGIN + LINE_HEIGHT * (len(rows) + 0.75)
            rows.append(f'<text x="{MARGIN}" y="{y}" class="f{len(frames)}">{spans(part)}</text>')
    total = seconds + LAST_SECONDS
    styles = [
        f"@keyframes f{n} {{ 0% {{ opacity: 0 }} {at / total:.1%}, 100% {{ opacity: 1 }} }}"
        f" .f{n} {{ animation: f{n} {total:.1f}s step-end infinite }}"
        for n, at in enumerate(frames, 1)
    ]
    width, height = 2 * MARGIN + COLUMNS * COLUMN_WIDTH, 2 * MARGIN + LINE_HEIGHT * len(rows)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height}"'
            ' xml:space="preserve" font-size="14" fill="#e6e6e6"'
            ' font-family="Menlo, DejaVu Sans Mono, Consolas, monospace">',
            "<style>@media (prefers-reduced-motion: no-preference) {",
            *styles,
            '}</style><rect width="100%" height="100%" rx="8" fill="#1c1c1c"/>',
            *rows,
            "</svg>\n",
        ]
    )


if __name__ == "__main__":
    # The scratch home is shown as `~`, and the columns stay aligned.
    shown = re.sub(r"/\S+/home(/\S+)", lambda path: f"~{path[1]}".ljust(len(path[0])), run_demo())
    shown = shown[shown.index("$ backtrail run") : shown.index("$ backtrail redo")]
    OUTPUT.write_text(animation(shown.rstrip()))
