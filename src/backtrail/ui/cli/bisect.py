"""`bisect`."""

import os
import re
import shutil
import time

import click

from backtrail import os_path
from backtrail.errors import NotFoundError, UsageError
from backtrail.history.bisect.search import Bisection
from backtrail.history.model import Edit, EditOrigin
from backtrail.text.catalogue import N_, _
from backtrail.text.display import one_line, plain, some
from backtrail.text.entries import kind_name
from backtrail.text.message import translated
from backtrail.ui.cli.app import ENTRY, App, Bounded, json_option
from backtrail.ui.cli.bisect_runner import Run, Runner, open_runner
from backtrail.ui.cli.files import diffstat
from backtrail.ui.cli.styles import dim

_TAIL_LINES = 12
_FILES_SHOWN = 10
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_VERDICTS = {True: (N_("pass"), "green"), False: (N_("fail"), "red"), None: (N_("skip"), "yellow")}


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--good", type=ENTRY, metavar="N", help="CMD passes after entry N. Default: search.")
@click.option("--bad", type=ENTRY, metavar="N", help="CMD fails after entry N. Default: now.")
@click.option(
    "--timeout",
    cls=Bounded,
    type=click.FloatRange(0, 1e6, min_open=True),
    metavar="SECONDS",
    help="A run that takes longer fails.",
)
@click.option(
    "--unconfined", is_flag=True, help="Do not keep CMD away from the workspace's real files."
)
@json_option
@click.argument("command", nargs=-1, required=True, metavar="-- CMD...")
@click.pass_obj
def bisect(
    app: App,
    good: int | None,
    bad: int | None,
    timeout: float | None,
    unconfined: bool,
    as_json: bool,
    command: tuple[str, ...],
) -> None:
    """Find the turn and the step after which a command began to fail.

    It runs in a scratch copy. Exit code 0 passes, 125 skips the state, and any other fails.
    """
    app.run_in_client()
    if "/" not in command[0] and not shutil.which(command[0]):
        hint = _("For a shell line, use `backtrail bisect -- sh -c 'LINE'`.")
        raise UsageError(_("There is no command {name!r}.").format(name=command[0]), hint)
    workspace, terminal, lookups = app.workspace, app.terminal, app.workspace.lookups
    first = None if good is None else lookups.moment(good)
    present = lookups.present()
    last = present if bad is None else lookups.moment(bad)
    if first and first.id >= last.id:
        problem = _("No file changed between entry {entry} and the failing state.")
        raise UsageError(problem.format(entry=good))
    runs: list[Run] = []

    def check(root: bytes, snapshot: int | None) -> bool | None:
        started = time.monotonic()
        runs.append(run := runner.run(root, command, os_path.realpath(app.folder), timeout))
        name = _("now") if snapshot == present.id else snapshot and lookups.name_of(snapshot)
        word, colour = _VERDICTS[run.passed]
        took = _("{seconds:.1f} s").format(seconds=time.monotonic() - started)
        took = _("timed out") if run.status is None else took
        name = (
            translated(name) if name else _("with only some of the changes that were made at once")
        )
        terminal.aside(f"{click.style(_(word), fg=colour)}  {name}  {dim(took)}")
        return run.passed

    if terminal.shows_errors:
        terminal.aside(dim(_("Running it in a scratch copy of the workspace…")))
    with open_runner(workspace, present.root, unconfined) as runner:
        try:
            suspects = Bisection(lookups, workspace.history, check).run(last, first)
        except NotFoundError:
            _print_output(app, runs[:1])
            raise
        finally:
            _warn_of_dependencies(app, runner)
        if not suspects:
            raise NotFoundError(_("It began to fail in a part of the history that is not kept."))
        if as_json:
            terminal.json(_as_json(suspects, len(runs)))
        else:
            _print_output(app, [run for run in runs if run.passed is False][-1:])
            _print_finding(app, [edits[0].origin for edits in suspects])
        # Removing a large copy takes a while.
        terminal.flush()


def _warn_of_dependencies(app: App, runner: Runner) -> None:
    found = runner.sandbox.dependencies
    shared = _("Uncovered files too large to copy, which the command could only read: {paths}.")
    for paths, warning in (
        (found.missing, _("Uncovered files that could not be copied: {paths}.")),
        (found.shared - found.missing, shared),
    ):
        if paths:
            app.terminal.warn(warning.format(paths=some(sorted(map(os.fsdecode, paths)))))


def _print_output(app: App, runs: list[Run]) -> None:
    for run in runs:
        if lines := _COLOUR_CODE.sub("", run.output).rstrip().splitlines()[-_TAIL_LINES:]:
            app.terminal.aside("")
        for line in lines:
            app.terminal.aside(dim("│ " + plain(line, keep="\t")))


def _name(origin: EditOrigin) -> str:
    if origin.kind == "outside":
        name = _("entry {entry}, an edit made outside the agent")
    else:
        name = _("{kind} {entry}, step {step}") if origin.step else _("{kind} {entry}")
    return name.format(kind=kind_name(origin.kind), entry=origin.entry, step=origin.step)


def _print_finding(app: App, suspects: list[EditOrigin]) -> None:
    history, say, width = app.workspace.history, app.terminal.say, app.terminal.columns - 4
    say()
    if len(suspects) > 1:
        say(_("Some states could not be tested. It began to fail with one of these:"))
    for origin in suspects:
        lead = _name(origin)
        if len(suspects) == 1:
            lead = _("It began to fail with {what}.").format(what=lead)
        say(click.style(lead, bold=True))
        if origin.text:
            say("  " + one_line(f"{origin.host or kind_name(origin.kind)}: {origin.text}", width))
        for step in history.entry(origin.entry, steps=True).steps or ():
            if step.number == origin.step:
                say("  " + dim(one_line(f"{step.tool} {step.text}", width)))
        for line in diffstat(
            app.workspace, history.changes(origin.entry, origin.step), most=_FILES_SHOWN
        ):
            say(line)
    first = suspects[0]
    say()
    if first.from_git:
        say(_("A checkout or pull brought that in, and a rollback keeps git's changes."))
    elif first.kind == "turn":
        say(_("To undo it and its session's later turns (add --only to keep those):"))
    else:
        say(_("To undo it:"))
    say("  " + click.style(_remedy(first), bold=True))


def _remedy(origin: EditOrigin) -> str:
    if origin.from_git:
        return f"backtrail restore {origin.entry} --before --step {origin.step}"
    return f"backtrail rollback {origin.entry}"


def _as_json(suspects: list[list[Edit]], runs: int) -> dict[str, object]:
    first = suspects[0][0].origin
    return {
        **{name: getattr(first, name) for name in ("entry", "step", "kind", "host", "text")},
        "files": sorted({os.fsdecode(edit.path) for edit in suspects[0]}),
        "suspects": [{"entry": e.origin.entry, "step": e.origin.step} for e, *_ in suspects],
        "runs": runs,
        "command": _remedy(first),
    }
