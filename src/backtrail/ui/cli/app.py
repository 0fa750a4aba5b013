"""What every command is given, and the pieces that commands are declared with."""

import shlex
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from backtrail import api, os_path
from backtrail.errors import RefusedError, UsageError
from backtrail.platform.identity import deleted_working_folder
from backtrail.service.environment import find_places
from backtrail.settings import Places
from backtrail.text.catalogue import _
from backtrail.ui.cli.progress import ProgressBar
from backtrail.ui.cli.terminal import Terminal


class Declined(Exception):
    """The command has to run in the client's own process. Nothing has been done or printed."""


class App:
    def __init__(self, terminal: Terminal, served: api.Workspace | None = None) -> None:
        """`served` is the workspace of the service that the command runs in, if it does."""
        self.terminal = terminal
        self.folder = terminal.cwd
        self._served = served
        self._opened: api.Workspace | None = None
        self._progress = ProgressBar(terminal)

    def run_in_client(self) -> None:
        """Call first in a command that needs the client's process, terminal or environment."""
        if self._served:
            raise Declined

    @cached_property
    def places(self) -> Places:
        return self._served.places if self._served else find_places()

    @cached_property
    def root(self) -> Path:
        if not os_path.isabs(self.folder):
            raise self._deleted_folder_error()
        if self._served and self.folder == os_path.to_text(self._served.root):
            return self._served.root
        return api.workspace_root(self.folder, self.places)

    def _deleted_folder_error(self) -> RefusedError:
        was = deleted_working_folder()
        if was and os_path.isdir(was):
            hint = _("It has been made again: run `{command}`.")
            hint = hint.format(command=f"cd {shlex.quote(was)}")
        elif was and (root := api.missing_root(was, self.places)):
            hint = _("`{command}` makes the project again.")
            hint = hint.format(command=f"backtrail recover {shlex.quote(os_path.to_text(root))}")
        else:
            hint = _("Name another with -C. `backtrail recover` lists deleted projects.")
        return RefusedError(_("The current folder no longer exists."), hint)

    @property
    def workspace(self) -> api.Workspace:
        if self._opened is None:
            if self._served and self.root != self._served.root:
                raise Declined
            self._opened = self._served or api.open(self.root)
            if self.terminal.can_draw:
                self._opened.progress = self._progress
            for notice in self._opened.overview.notices():
                self.terminal.warn(notice)
        return self._opened

    def path(self, given: str) -> str:
        """A path from the command line, made absolute."""
        if not given:
            # An unset shell variable must not come to mean every file.
            raise UsageError(_("A path is empty."), _("Write . for the current folder."))
        if os_path.isabs(given):
            return given
        if os_path.isabs(self.folder):
            return os_path.join(os_path.realpath(self.folder), given)
        raise self._deleted_folder_error()

    def close(self) -> None:
        self._progress.clear()
        if self._opened and not self._served:
            self._opened.close()


class TakesPaths(click.Command):
    """A command that ends in `-- PATH...`, which it receives, made absolute, as `paths`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:cut])
        ctx.params["paths"] = tuple(map(ctx.obj.path, args[cut + 1 :])) if ctx.obj else ()
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- PATH...]"]


class Bounded(click.Option):
    """A number whose bounds only keep out nonsense, and are left out of the help."""

    def get_help_extra(self, ctx: click.Context) -> click.types.OptionHelpExtra:
        return {}


def is_id(text: str) -> bool:
    """Whether it is a number that SQLite can hold."""
    return text.isascii() and text.isdigit() and len(text) < 19


class _EntryId(click.ParamType):  # type: ignore[type-arg]
    name = "entry"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        text = str(value).removeprefix("#")
        if not is_id(text):
            takes_paths = ctx and isinstance(ctx.command, TakesPaths)
            hint = (
                _("Paths go after `--`.")
                if takes_paths
                else _("`backtrail log` lists the entries.")
            )
            problem = _("{value!r} is not an entry's id.").format(value=value)
            if takes_paths:
                hint += "\n" + _("`backtrail log PATH` shows how to bring back a deleted file.")
            raise click.UsageError(f"{problem} {hint}", ctx)
        return int(text)


ENTRY = _EntryId()
PATH = click.Path(readable=False)
json_option = click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
home_option = click.option(
    "--home", metavar="DIR", help="Backtrail's folder, in place of BACKTRAIL_HOME."
)
private_option = click.option(
    "--private", is_flag=True, help="Print private files even when not on a terminal."
)
