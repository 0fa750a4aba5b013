"""`rollback`, `restore` and `redo`."""

import shlex
from collections.abc import Callable
from typing import Any, TypedDict, TypeVar, Unpack

import click
from msgspec.structs import replace

from backtrail.errors import UsageError
from backtrail.rewind.model import OnConflict, Plan, Redo, Restore, Result, Rollback
from backtrail.text.catalogue import _
from backtrail.text.display import ago, listed, one_line, plain
from backtrail.text.plans import file_remark, running_section, stop_question
from backtrail.ui.cli import preview, sessions
from backtrail.ui.cli.app import ENTRY, App, TakesPaths, json_option, yes_option
from backtrail.ui.cli.hunks import choose_hunks
from backtrail.ui.cli.styles import dim

F = TypeVar("F", bound=Callable[..., Any])
_ANSWERS: dict[str, OnConflict] = {
    **dict.fromkeys(("k", "keep", "s", "skip"), "skip"),
    **dict.fromkeys(("f", "force"), "force"),
}


class _SharedOptions(TypedDict):
    yes: bool
    dry_run: bool
    on_conflict: OnConflict | None
    as_json: bool
    files_only: bool


def _shared_options(command: F) -> F:
    dry_run = click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing.")
    on_conflict = click.option(
        "--on-conflict",
        type=click.Choice(["abort", "skip", "force"]),
        help="What to do about conflicts. Default: ask on a terminal, else abort.",
    )
    files_only = click.option(
        "--files-only", is_flag=True, help="Leave git's branches, stash and index as they are."
    )
    return files_only(yes_option(dry_run(on_conflict(json_option(command)))))


@click.command(cls=TakesPaths)
@click.argument("entry", type=ENTRY, required=False, metavar="[N]")
@click.option("--only", is_flag=True, help="Undo N alone, and keep its session's later turns.")
@click.option(
    "--session", metavar="S", help="Take this session's latest turn. A host's name will do."
)
@click.option("--step", type=int, metavar="K", help="Undo only step K of the turn.")
@click.option(
    "--except", "exclude", multiple=True, metavar="PATH", help="Leave this file or folder as it is."
)
@click.option("-p", "--patch", is_flag=True, help="Ask about each hunk.")
@click.option(
    "-m", "--message", default="", metavar="WHY", help="The reason, which the agent will remember."
)
@click.option(
    "--stop-commands", is_flag=True, help="First stop the turns' commands that still run."
)
@_shared_options
@click.pass_obj
def rollback(
    app: App,
    entry: int | None,
    only: bool,
    session: str | None,
    step: int | None,
    exclude: tuple[str, ...],
    patch: bool,
    message: str,
    stop_commands: bool,
    paths: tuple[str, ...],
    **options: Unpack[_SharedOptions],
) -> int:
    """Undo turn N and its session's later turns, keeping your own edits.

    N defaults to the latest turn that did anything and is still in effect.
    """
    _require_a_way_to_ask(app, options["yes"], options["dry_run"])
    if patch:
        app.terminal.require_interactive(_("Leave paths out with --except instead."))
    if session is not None:
        session = sessions.meant_by(app.workspace, session)
    elif entry is None:
        session = _choose_session(app)
    request = Rollback(entry=entry, only=only, session=session, paths=paths, reason=message)
    request = replace(request, step=step, exclude=tuple(map(app.path, exclude)))
    if patch:
        if (chosen := choose_hunks(app, request)) is None:
            app.terminal.aside(_("Nothing was changed."))
            return 1
        request = chosen
    return _rewind(app, request, stop_commands=stop_commands, **options)


@click.command(cls=TakesPaths)
@click.argument("entry", type=ENTRY, metavar="N")
@click.option("--before", is_flag=True, help="As they were before it, not after.")
@click.option("--step", type=int, metavar="K", help="At step K of the turn.")
@_shared_options
@click.pass_obj
def restore(
    app: App,
    entry: int,
    before: bool,
    step: int | None,
    paths: tuple[str, ...],
    **options: Unpack[_SharedOptions],
) -> int:
    """Make the files as they were after entry N, whoever changed them."""
    return _rewind(app, Restore(entry=entry, before=before, step=step, paths=paths), **options)


@click.command()
@_shared_options
@click.pass_obj
def redo(app: App, **options: Unpack[_SharedOptions]) -> int:
    """Take back the latest rollback or restore, keeping later edits."""
    return _rewind(app, Redo(), **options)


def _require_a_way_to_ask(app: App, yes: bool, dry_run: bool) -> None:
    if not (yes or dry_run):
        app.terminal.require_interactive(_("Add --yes to go on, or --dry-run to see the plan."))


def _offer_to_stop_commands(app: App, plan: Plan, is_agreed: bool) -> None:
    if (question := stop_question(plan)) and not is_agreed:
        section = running_section(plan)
        for line in (section.title, *(f"  {row.name}  {dim(row.remark)}" for row in section.rows)):
            app.terminal.aside(line)
        is_agreed = app.terminal.confirm(question)
    if is_agreed:
        app.workspace.recorder.stop_commands(plan.running)


def _choose_session(app: App) -> str | None:
    live, terminal = app.workspace.rewinder.live_sessions(), app.terminal
    if len(live) < 2:
        return None
    short = sessions.short_names(app.workspace)
    if not terminal.interactive:
        names = listed(f"{short[session.name]} ({session.host})" for session in live)
        raise UsageError(
            _("Several sessions are live: {names}.").format(names=names),
            _("Choose one with --session."),
        )
    terminal.aside(_("Several sessions are live:"))
    for number, session in enumerate(live, 1):
        who = plain(f"{session.host} {short[session.name]}")
        text = one_line(_latest_work(app, session.name), terminal.columns - 40)
        terminal.aside(f"  {number}. {who}  {dim(ago(session.active))}  {text}")
    choices = {str(number): session.name for number, session in enumerate(live, 1)}
    answer = terminal.ask(_("Roll back which? [1-{last}]").format(last=len(live)))
    if answer not in choices:
        raise UsageError(_("No session was chosen, and nothing was changed."))
    return choices[answer]


def _latest_work(app: App, session: str) -> str:
    """The prompt of the turn that a rollback would start from, if that is a recent one."""
    recent = app.workspace.log(session=session, limit=20)
    return next(
        (
            e.text
            for e in recent
            if e.kind == "turn" and (e.files or e.uncovered or e.git) and not e.undone
        ),
        "",
    )


def _rewind(
    app: App,
    request: Rollback | Restore | Redo,
    yes: bool,
    dry_run: bool,
    on_conflict: OnConflict | None,
    as_json: bool,
    files_only: bool,
    stop_commands: bool = False,
) -> int:
    _require_a_way_to_ask(app, yes, dry_run)
    request = replace(request, files_only=files_only)
    terminal, rewinder = app.terminal, app.workspace.rewinder

    def show(plan: Plan) -> None:
        if not as_json or (terminal.interactive and not dry_run and not yes):
            for line in preview.preview(app.workspace, plan, terminal.columns, whole=dry_run):
                (terminal.aside if as_json else terminal.say)(line)

    if dry_run:
        show(dry := rewinder.plan(request))
        if as_json:
            terminal.json(preview.plan_as_json(dry))
        else:
            terminal.say(_("This was a dry run: nothing was changed."))
        stuck = [f for f in dry.conflicts if on_conflict != "force" or not f.forceable]
        return Result(dry, aborted=bool(stuck), skipped=dry.missing).exit_code
    plan = rewinder.plan(request) if stop_commands or not yes else None
    what = plan.request if plan else request
    if plan and plan.running and isinstance(request, Rollback):
        _offer_to_stop_commands(app, plan, is_agreed=stop_commands)
        plan = None
    result = rewinder.apply(what, on_conflict or "abort") if yes else None
    plan = result.plan if result else plan or rewinder.plan(what)
    show(plan)
    if result is None or (result.aborted and on_conflict is None and terminal.interactive):
        choice = _decide(app, plan, on_conflict)
        if choice is None:
            (terminal.aside if as_json else terminal.say)(_("Nothing was changed."))
            return Result(plan, aborted=True).exit_code if plan.conflicts else 1
        result = rewinder.apply(plan, choice)
    _report(app, result, plan, as_json)
    return result.exit_code


def _decide(app: App, plan: Plan, on_conflict: OnConflict | None) -> OnConflict | None:
    """None if the user cancels."""
    if plan.conflicts and on_conflict is None:
        question = _("[k]eep these and undo the rest, [f]orce them, or [C]ancel?")
        return _ANSWERS.get(app.terminal.ask(question))
    changes_nothing = not plan.changes_timeline or (plan.conflicts and on_conflict == "abort")
    if changes_nothing or app.terminal.confirm(_("Go ahead?")):
        return on_conflict or "abort"
    return None


def _report(app: App, result: Result, shown: Plan, as_json: bool) -> None:
    terminal = app.terminal
    if as_json:
        terminal.json(preview.result_as_json(result))
        return
    if result.aborted:
        for file in result.plan.conflicts:
            if file not in shown.conflicts:
                terminal.say(f"{plain(file.path)}: {file_remark(file)}")
    for line in preview.summary(app.workspace, result, terminal.columns):
        terminal.say(line)
    if result.aborted and result.plan.conflicts:
        terminal.say(
            dim(_("--on-conflict skip keeps these and undoes the rest; force overwrites them."))
        )
    elif result.entry and result.plan.kind != "redo":
        terminal.say(dim(_("`backtrail redo` takes this back.")))
    if result.entry and (result.skipped or result.failed) and result.plan.kind != "restore":
        elsewhere = result.plan.subjects[0].workspace
        folder = f" -C {plain(shlex.quote(elsewhere))}" if elsewhere else ""
        retry = _("`backtrail{folder} rollback {arguments}` retries the rest.")
        terminal.say(dim(retry.format(folder=folder, arguments=_retry_arguments(result.plan))))


def _retry_arguments(plan: Plan) -> str:
    """They keep the limits, so that a retry undoes no more than was asked for."""
    request = plan.request if isinstance(plan.request, Rollback) else Rollback()
    only = ["--only"] if request.only else []
    only += ["--files-only"] if request.files_only else []
    only += [] if request.step is None else ["--step", str(request.step)]
    only += [word for path in request.exclude for word in ("--except", path)]
    only += ["-p"] if request.keep else []
    paths = ["--", *request.paths] if request.paths else []
    return plain(shlex.join([str(plan.subjects[0].id), *only, *paths]))
