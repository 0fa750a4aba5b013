"""`recover`."""

import shlex
from collections.abc import Callable

import click

from backtrail import api, os_path
from backtrail.platform.identity import deleted_working_folder
from backtrail.record.model import PathReason
from backtrail.text.catalogue import _, counted
from backtrail.text.display import ago, and_more, entry_count, plain, size, some
from backtrail.text.message import translated
from backtrail.ui import upkeep
from backtrail.ui.cli.app import PATH, App, json_option, yes_option
from backtrail.ui.cli.styles import dim
from backtrail.ui.cli.upkeep import keeper_of
from backtrail.upkeep.recovery import Recovery

_LOST_SHOWN = 20


@click.command()
@click.argument("path", required=False, type=PATH)
@click.option("--dry-run", is_flag=True, help="Say what would come back, and change nothing.")
@yes_option
@json_option
@click.pass_obj
def recover(app: App, path: str | None, dry_run: bool, yes: bool, as_json: bool) -> int:
    """Make a deleted or emptied project again, with its data, .git and history.

    Nothing that is there now is overwritten. With no PATH, list the projects that are missing.
    """
    app.run_in_client()
    terminal = app.terminal
    if path is None:
        _list(app, as_json)
        return 0
    if not os_path.isabs(app.folder) and (was := deleted_working_folder()):
        app.folder = os_path.join(was, app.folder)
    plan = api.plan_recovery(app.path(path))
    if not as_json or not (yes or dry_run):
        _preview(plan, terminal.aside if as_json else terminal.say)
    if dry_run:
        terminal.conclude(as_json, _as_json(plan), _("This was a dry run: nothing was changed."))
        return plan.exit_code
    if not (yes or terminal.agrees()):
        return 1
    done = api.recover(plan)
    if as_json:
        terminal.json(_as_json(done))
        return done.exit_code
    _print_lost([item for item in done.lost if item not in plan.lost], terminal.say)
    for item in done.failed[:_LOST_SHOWN]:
        unwritten = _("{path} could not be written: {reason}")
        terminal.say(plain(unwritten.format(path=item.path, reason=translated(item.reason))))
    if done.failed:
        said = _("Recovered {path} in part. There, `backtrail log PATH` offers what is missing.")
    elif done.lost:
        said = _("Recovered {path} in part: see what is lost above.")
    else:
        said = _("Recovered {path}.")
    terminal.say(said.format(path=plain(done.path)))
    if not os_path.isabs(terminal.cwd):
        command = f"cd {plain(shlex.quote(done.path))}"
        terminal.say(
            _("Your shell is in the deleted folder: run `{command}`.").format(command=command)
        )
    return done.exit_code


def _as_json(plan: Recovery) -> dict[str, object]:
    return {name: getattr(plan, name) for name in plan.__struct_fields__ if name != "sources"}


def _list(app: App, as_json: bool) -> None:
    found, terminal = keeper_of(app).recoverable(), app.terminal
    if as_json:
        terminal.json(found)
        return
    for info in found:
        facts = [_("deleted") if info.missing else _("emptied"), entry_count(info.entries)]
        facts += [ago(info.active)] if info.active else []
        terminal.say(f"{plain(info.path)}  {dim('  '.join(facts))}")
    if found:
        terminal.say(dim(_("`backtrail recover PATH` makes one again.")))
    else:
        terminal.say(_("No recorded project is missing or emptied."))


def _print_lost(lost: list[PathReason], say: Callable[[str], None]) -> None:
    if lost:
        say(click.style(_("Lost, and cannot come back:"), fg="red", bold=True))
    for item in lost[:_LOST_SHOWN]:
        say(f"  {plain(item.path)}  {dim(plain(translated(item.reason)))}")
    if len(lost) > _LOST_SHOWN:
        say(dim(f"  {and_more(len(lost) - _LOST_SHOWN)}"))


def _preview(plan: Recovery, say: Callable[[str], None]) -> None:
    _print_lost(plan.lost, say)
    coming = counted(
        "{count:,} file ({size}) comes back in {path}, with its timeline.",
        "{count:,} files ({size}) come back in {path}, with their timeline.",
        plan.files,
        size=size(plan.bytes),
        path=plain(plan.path),
    )
    if plan.files or not plan.repositories:
        say(coming)
    if whole := [path for path in plan.repositories if all(n.path != path for n in plan.lost)]:
        say(_("Git's history comes back in {paths}.").format(paths=plain(some(whole))))
    if plan.recorded:
        last = _("It was last recorded {when}. Any later change is not known.")
        say(dim(last.format(when=ago(plan.recorded))))
    if plan.kept and plan.files:
        say(_("There already, and left as they are: {paths}").format(paths=plain(some(plan.kept))))
    if plan.displaced:
        say(upkeep.displacement(plan.displaced))
    for remark in plan.remarks:
        say(plain(translated(remark)))
