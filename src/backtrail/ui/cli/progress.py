"""A progress bar for work that turns out to be long."""

import io
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from backtrail.text.catalogue import _
from backtrail.ui.cli.terminal import Terminal

if TYPE_CHECKING:
    from rich.progress import Progress

_PATIENCE_SECONDS = 0.4
_REDRAW_SECONDS = 0.1


class _ToTerminal(io.StringIO):
    def __init__(self, terminal: Terminal) -> None:
        super().__init__()
        self._terminal = terminal

    def write(self, text: str) -> int:
        # A client that has gone must not make the snapshot fail.
        with suppress(OSError):
            self._terminal.draw(text)
        return len(text)


class ProgressBar:
    def __init__(self, terminal: Terminal, title: str = "") -> None:
        """With no title it counts a snapshot's bytes."""
        self._terminal = terminal
        self._title = title
        self._next_draw = time.monotonic() + _PATIENCE_SECONDS
        self._bar: Progress | None = None

    def __call__(self, done: int, total: int) -> None:
        if done >= total:
            self.clear()
        elif time.monotonic() >= self._next_draw:
            bar = self._bar = self._bar or self._start()
            bar.update(bar.task_ids[0], completed=done, total=total, refresh=True)
            self._next_draw = time.monotonic() + _REDRAW_SECONDS

    def _start(self) -> "Progress":
        from rich.console import Console
        from rich.progress import (
            BarColumn,
            DownloadColumn,
            MofNCompleteColumn,
            Progress,
            TimeRemainingColumn,
        )

        terminal = self._terminal
        console = Console(
            file=_ToTerminal(terminal),
            force_terminal=True,
            width=terminal.columns,
            no_color=bool(terminal.environment.get(b"NO_COLOR")),
            _environ={},
        )
        amount = MofNCompleteColumn() if self._title else DownloadColumn()
        bar = Progress(
            *(self._title or _("Taking a snapshot"), BarColumn(), amount, TimeRemainingColumn()),
            console=console,
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        bar.add_task("")
        bar.start()
        # An interrupted client could not put the cursor back.
        console.show_cursor(True)
        return bar

    def clear(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
