"""`coverage`."""

import click

from backtrail.text.catalogue import N_, _
from backtrail.text.display import file_count, listed, padded, plain, size, some
from backtrail.ui.cli.app import PATH, App, json_option
from backtrail.ui.cli.styles import dim
from backtrail.upkeep.coverage import CoverageGroup, Treatment

_NAME_CELLS = 14
# Each has its name, its colour, and what it means.
_TREATMENTS: dict[Treatment, tuple[str, str | None, str]] = {
    "source": (N_("Source"), "green", N_("Captured around every step.")),
    "copied": (N_("Data, copied"), "green", N_("Watched, and copied again when it changes.")),
    "waiting": (
        N_("Data, waiting"),
        "green",
        N_("Copied in the background or before a step, and held open until then."),
    ),
    "git": (N_("Git"), "green", N_("Branches, tags, the stash and the index go back with a turn.")),
    "held": (
        N_("Data, held"),
        "yellow",
        N_(
            "No copy. It comes back if a step deletes it, but not if a program overwrites it "
            "unannounced, or if it is deleted between turns."
        ),
    ),
    "unheld": (N_("Not protected"), "red", N_("No copy, and it cannot be rescued if deleted.")),
    "unwatched": (N_("Not protected"), "red", N_("It holds too many files to watch.")),
    "linked": (
        N_("Data, linked"),
        "green",
        N_("What it leads to is copied or held open around every shell step."),
    ),
    "beyond_link": (
        N_("Not protected"),
        "red",
        N_("It leads to a network disk or too many files. Only named paths there are safe."),
    ),
    "unreadable": (
        N_("Not protected"),
        "red",
        N_("It cannot be read: check its permissions, and that it holds still."),
    ),
    "rebuildable": (
        N_("Rebuildable"),
        None,
        N_("Not stored. A line `!NAME` in .backtrailignore has it stored."),
    ),
    "excluded": (
        N_("Excluded"),
        None,
        N_("Never read, by .backtrailignore or the exclude setting."),
    ),
    "purged": (N_("Purged"), None, N_("Never read, until `backtrail purge --lift PATH`.")),
    "worktree": (
        N_("Worktrees"),
        None,
        N_("Each is a workspace of its own, with its own history."),
    ),
    "other": (
        N_("Not stored"),
        None,
        N_("Pipes, sockets, devices, and the folders of other version control systems."),
    ),
    "outside": (
        N_("Outside"),
        "yellow",
        N_("Not in this workspace. It is protected only in a step whose tool call names it."),
    ),
}
_REMEDIES = {
    "data_budget_mb": N_("Raise data_budget_mb with `backtrail config` to have it copied."),
    "store_budget_mb": N_("Raise store_budget_mb with `backtrail config` to have it copied."),
    "min_free_mb": N_("Free some disk space, or lower min_free_mb, to have it copied."),
    "rescue_disk_percent": N_("Free some disk space, or raise rescue_disk_percent."),
}


@click.command()
@click.argument("path", required=False, type=PATH)
@json_option
@click.pass_obj
def coverage(app: App, path: str | None, as_json: bool) -> None:
    """Show what is protected and how, what is not, and the setting that changes it."""
    report = app.workspace.coverage(None if path is None else app.path(path))
    terminal = app.terminal
    if as_json:
        terminal.json(report)
        return
    if not report.recording:
        off = _("Recording is off, so nothing is protected until `backtrail workspace enable`.")
        terminal.say(click.style(off, fg="yellow"))
    if not report.groups:
        terminal.say(_("The workspace has no files."))
    for group in report.groups:
        for line in _describe(group):
            terminal.say(line)


def _describe(group: CoverageGroup) -> list[str]:
    name, colour, meaning = _TREATMENTS[group.treatment]
    amount = listed([file_count(group.count), size(group.bytes)]) if group.bytes else ""
    heading = click.style(padded(_(name), _NAME_CELLS), fg=colour, bold=True)
    notes = [_(meaning), *([_(_REMEDIES[group.setting])] if group.setting in _REMEDIES else [])]
    return [
        " ".join([heading, "  ".join(filter(None, [amount, plain(some(group.paths))]))]),
        *(" " * (_NAME_CELLS + 1) + dim(note) for note in notes),
    ]
