"""What the plugins' server needs of the menus. They live in `ui.menus`, which is handed to it."""

from collections.abc import Generator, Hashable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from backtrail.api import Workspace
from backtrail.hosts.plugins.adapter import PluginAdapter
from backtrail.hosts.plugins.protocol import Command, MenuPage, Response
from backtrail.rewind.model import Follow

T = TypeVar("T")
Flow = Generator[MenuPage, int | None, T]
"""It is sent the index of each choice, or None for Esc."""


@dataclass
class Caller:
    """The session that opened a menu. Each answer brings `can_ask` and `busy` up to date."""

    workspace: Workspace
    host: PluginAdapter
    session: str
    can_ask: bool
    busy: bool


class Menus(Hashable, Protocol):
    def run_command(self, caller: Caller, command: Command) -> Flow[Response]: ...

    def ask_to_follow(
        self, caller: Caller, request: Follow, can_cancel: bool
    ) -> Flow[Response]: ...
