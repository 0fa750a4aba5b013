"""`config` and `completion`."""

import click
import msgspec
from click.shell_completion import get_completion_class

from backtrail.settings import SettingsFile
from backtrail.text.catalogue import _
from backtrail.text.display import plain
from backtrail.ui.cli.app import App, json_option
from backtrail.ui.cli.styles import dim
from backtrail.upkeep.config import all_settings, as_toml, change_setting, setting_named


def _complete_key(_context: click.Context, _key: click.Parameter, start: str) -> list[str]:
    return [name for name in all_settings() if name.startswith(start)]


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("key", required=False, metavar="[KEY", shell_complete=_complete_key)
@click.argument("value", required=False, metavar="[VALUE]]")
@json_option
@click.pass_obj
def config(app: App, key: str | None, value: str | None, as_json: bool) -> None:
    """List the settings, or show or change one. They apply to every workspace."""
    app.run_in_client()
    path, terminal = app.places.settings, app.terminal
    if key is not None and value is not None:
        change_setting(path, key, value)
    values = msgspec.structs.asdict(SettingsFile(path).current())
    if key is not None:
        name = setting_named(key).name
        if as_json:
            terminal.json(values[name])
        else:
            terminal.say(("" if value is None else f"{name} = ") + plain(as_toml(values[name])))
    elif as_json:
        terminal.json(values)
    else:
        terminal.say(dim(f"# {plain(str(path))}"))
        for name, setting in all_settings().items():
            assignment = f"{name} = {plain(as_toml(values[name]))}"
            terminal.say(f"{assignment:<30} {dim('# ' + _(setting.description))}")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a completion script.

    Add `eval "$(backtrail completion bash)"` to your shell's start-up file; in fish,
    `backtrail completion fish | source`.
    """
    context.obj.run_in_client()
    completer = get_completion_class(shell)
    assert completer
    script = completer(context.find_root().command, {}, "backtrail", "_BACKTRAIL_COMPLETE")
    context.obj.terminal.say(script.source())
