"""The result of reading a command line."""

import re
from dataclasses import dataclass, field
from typing import Literal

Language = Literal["bash", "powershell", "cmd"]
"""`bash` stands for any POSIX shell."""


def language_of(shell: str) -> Language:
    """For the name of a shell's program, or of a host's tool."""
    name = re.split(r"[/\\]", shell.lower())[-1].removesuffix(".exe")
    return "powershell" if name in ("powershell", "pwsh") else "cmd" if name == "cmd" else "bash"


@dataclass
class Effects:
    """Absolute paths, with the links among their folders resolved. They need not exist.

    In `overwritten` and `removed`, True is certain: if that command runs, what is there is
    destroyed. False is possible, as with an append, a filter or an unknown program.
    """

    named: list[str] = field(default_factory=list)
    """What a redirection, or an argument of a program that can write, may mean."""
    overwritten: dict[str, bool] = field(default_factory=dict)
    """Content may change in place. A folder stands for the files below it."""
    removed: dict[str, bool] = field(default_factory=dict)
    """The name may go or be replaced, with everything below it."""
    emptied: list[str] = field(default_factory=list)
    """Folders whose `*` is certain to be removed."""
    read: list[str] = field(default_factory=list)
    """The files and folders whose content it may print. "" is one that is unknown."""
    copied: list[str] = field(default_factory=list)
    """The files whose content it may copy."""
    cleaned: list[str] = field(default_factory=list)
    """Folders below which all that git does not track is certain to go, ignored or not."""
    devices: list[str] = field(default_factory=list)
    """Paths in /dev that are certain to be overwritten."""
    moves: list[tuple[str, str]] = field(default_factory=list)
    """Source and destination. Both are in `removed` too."""
    folders: list[str] = field(default_factory=list)
    """Where those of its programs run that may write what they do not name."""
    background: bool = False
    """It leaves something running."""
    complete: bool = True
    """False if some of it could not be parsed, or was past a limit."""
