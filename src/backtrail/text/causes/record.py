"""What can go wrong, or needs saying, while turns are recorded."""

import os
from collections.abc import Sequence

from backtrail.text.catalogue import N_
from backtrail.text.message import Cause

_PATHS_NAMED = 3


def first_paths(paths: Sequence[bytes]) -> str:
    """As a cause's argument, which is kept as it is whatever the language."""
    more = ["…"] if len(paths) > _PATHS_NAMED else []
    return ", ".join([*map(os.fsdecode, paths[:_PATHS_NAMED]), *more])


class RecordCause(Cause):
    NO_ENTRY = N_("There is no entry {entry}."), N_("`backtrail log` lists the entries.")
    NO_STEP = N_("Entry {entry} has no step {step}."), N_("`backtrail log --steps` lists them.")
    NO_SNAPSHOT = (
        N_("There is no whole snapshot from {moment}."),
        N_("`backtrail rollback {entry}` undoes what was recorded of it."),
    )
    BEFORE_ENTRY = N_("before entry {entry}")
    AFTER_ENTRY = N_("after entry {entry}")
    BEFORE_STEP = N_("before step {step} of entry {entry}")
    AFTER_STEP = N_("after step {step} of entry {entry}")
    SNAPSHOT_DROPPED = N_("Part of the history has just been dropped."), N_("Try again.")
    NOTHING_TO_SAVE = (
        N_("Backtrail takes no snapshots of your home folder, or of a folder that holds it."),
        N_("Change to a project folder, or name one with -C."),
    )
    PART_UNPROTECTED = N_("What this step does in {path} is not recorded. {cause}")
    NOT_A_SAVE = N_("Entry {entry} is not a save, but of the kind {kind}.")
    BAD_SESSION_NAME = N_("A session's name must be text, and not empty.")
    PAUSED = (
        N_("Recording is off in this workspace."),
        N_("`backtrail workspace enable` turns it on."),
    )
    HEAD_DAMAGED = (
        N_("The last snapshot is damaged, so the changes since then were not recorded."),
        N_("Run `backtrail verify`."),
    )
    PARTIAL_STEP = N_(
        "The first snapshot was not ready, so only the files that the tool named were protected."
    )
    LATE_STEP = N_("A tool ran before its snapshot was done, so this turn is not fully protected.")
    DATA_NOT_READY = N_(
        "The files in {paths} were not all listed in time, so a command ran without their"
        " protection. Everything else is protected."
    )
    NOT_WATCHED = N_(
        "{path} holds more than {limit:,} names, so it is not watched. What a program changes in"
        " it is neither seen nor undone."
    )
    LINKS_NOT_WATCHED = N_(
        "What lies behind these links is not watched, so what a program changes there is neither"
        " seen nor undone: {paths}"
    )
    FOLDERS_UNPROTECTED = N_("Nothing in {paths} has a copy; `backtrail coverage` says why")
    TAKEN_OUT_OF_COVERAGE = N_(
        "{path} became excluded in this turn. What happened to it after that is not undone."
    )
    HAZARD_HOME = N_("it holds your home folder")
    HAZARD_DISK = N_("it is the root of a disk")
    HAZARD_DEVICE = N_("it is a disk")
    HAZARD_ABOVE = N_("it is a folder above the workspace")
    HAZARD_STORE = N_("it is Backtrail's own store, which every rollback needs")
    HAZARD_EXCLUDED = N_("it is excluded, so it is never copied")
    HAZARD_UNREADABLE = N_("it cannot be read")
    HAZARD_TOO_MANY = N_("it holds too many files to copy")
    HAZARD_UNLISTED = N_("its files have not been listed yet")
    HAZARD_OVERWRITTEN = N_("it would be overwritten in place, and is too large to copy first")
    HAZARD_UNHELD = N_("it is too large to copy first, and cannot be held open")
    HAZARD_NO_ROOM = N_("it is too large for the disk space that a rescue may take")
