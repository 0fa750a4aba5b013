"""The user's terminal, which may be at the far end of a socket."""

import json
import marshal
import os
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

import click
import msgspec

from backtrail.errors import BacktrailError, UsageError
from backtrail.service import wire
from backtrail.text.catalogue import _
from backtrail.text.display import plain
from backtrail.text.message import error_hint, in_english, translated, with_hint

Perform = Callable[[bytes, bytes], bytes | None]
_BUFFER_BYTES = 64 * 1024


class Terminal:
    def __init__(self, facts: Mapping[str, Any], perform: Perform) -> None:
        """`facts` are what the launcher found out about its process."""
        self.cwd = os.fsdecode(facts["cwd"])
        self.pid: int = facts["pid"]
        self.environment: Mapping[bytes, bytes] = facts["environment"]
        reads, self.shows, self.shows_errors = facts["terminals"]
        self.interactive: bool = reads and (self.shows or self.shows_errors)
        self.columns: int = max(facts["columns"] or 100, 40)
        self._perform = perform
        self._pending: list[bytes] = []
        self._pending_bytes = 0

    def _has_colour(self, on_terminal: bool) -> bool:
        if self.environment.get(b"NO_COLOR"):
            return False
        capable = on_terminal and self.environment.get(b"TERM") != b"dumb"
        return capable or bool(self.environment.get(b"FORCE_COLOR"))

    @property
    def colour(self) -> bool:
        return self._has_colour(self.shows)

    @property
    def can_draw(self) -> bool:
        return bool(self.shows_errors) and self.environment.get(b"TERM") != b"dumb"

    def write(self, data: bytes) -> None:
        self._pending.append(data)
        self._pending_bytes += len(data)
        if self._pending_bytes > _BUFFER_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._pending:
            data, self._pending, self._pending_bytes = b"".join(self._pending), [], 0
            self._perform(wire.STDOUT, data)

    def say(self, line: str = "") -> None:
        """Print a line, which may be styled. Users' text must have been through `plain`."""
        self.write(_encode(line, self.colour) + b"\n")

    def json(self, value: object) -> None:
        # The standard encoder, because only it writes surrogate escapes.
        indent = 2 if self.shows else None
        self.write(
            json.dumps(msgspec.to_builtins(value, enc_hook=in_english), indent=indent).encode()
            + b"\n"
        )

    def conclude(self, as_json: bool, value: object, text: str) -> None:
        """A command's whole report: `value` with --json, and otherwise `text`."""
        if as_json:
            self.json(value)
        else:
            self.say(text)

    def aside(self, text: str, end: str = "\n") -> None:
        """Print to standard error."""
        self.flush()
        self._perform(wire.STDERR, _encode(text + end, self._has_colour(self.shows_errors)))

    def draw(self, text: str) -> None:
        """Send our own control sequences to standard error."""
        self._perform(wire.STDERR, text.encode())

    def warn(self, text: str) -> None:
        self.aside(click.style(_("Warning: "), fg="yellow", bold=True) + plain(with_hint(text)))

    def report(self, error: BacktrailError) -> None:
        self.aside(
            click.style(_("Error: "), fg="red", bold=True) + plain(translated(error.message))
        )
        if hint := error_hint(error):
            self.aside(plain(hint))

    def ask(self, question: str) -> str:
        if self.shows:
            self.write(_encode(click.style(question, bold=True) + " ", self.colour))
            self.flush()
        else:
            self.aside(question, end=" ")
        answer = (self._perform(wire.READ_LINE, b"") or b"").decode(errors="replace")
        # An input method may give the wide form of a letter or digit.
        return unicodedata.normalize("NFKC", answer).strip().lower()

    def require_interactive(self, hint: str = "") -> None:
        if not self.interactive:
            raise UsageError(
                _("This command asks first, and there is no terminal."),
                hint or _("Add --yes to go on."),
            )

    def confirm(self, question: str) -> bool:
        return self.ask(f"{question} [y/N]") in ("y", "yes", "是")

    def agrees(self, question: str = "") -> bool:
        """Ask, and say that nothing was changed if the answer is no."""
        self.require_interactive()
        if not (confirmed := self.confirm(plain(question) or _("Go ahead?"))):
            self.aside(_("Nothing was changed."))
        return confirmed

    def read_input(self, limit: int) -> bytes:
        """Standard input, up to `limit` bytes."""
        self.flush()
        return self._perform(wire.READ_ALL, b"%d" % limit) or b""

    def run_afterwards(self, command: list[str], folder: str, then: list[str]) -> None:
        """Have the launcher go on to run `command`, and then `backtrail THEN --status=N`."""
        self._perform(wire.RUN_CHILD, marshal.dumps((command, folder, then)))


def _encode(text: str, colour: bool) -> bytes:
    return (text if colour else click.unstyle(text)).encode(errors="backslashreplace")
