"""Why a rewind cannot be made, and why a path is a conflict, is kept or is lost."""

from backtrail.text.catalogue import N_, Plural
from backtrail.text.message import Cause

_BROWSE = N_("`backtrail log` shows the history; `backtrail restore N` goes to any of it.")


class RewindCause(Cause):
    BAD_ON_CONFLICT = N_("on_conflict is abort, skip or force, not {value!r}.")
    IS_A_SAVE = (
        N_("Entry {entry} is a save, which changed nothing."),
        N_("`backtrail restore {entry}` goes back to it."),
    )
    OTHER_SESSION = N_("Turn {entry} belongs to session {session}.")
    NOTHING_RECORDED = (
        N_("No turn that changed files is still in effect."),
        N_("Nothing is recorded yet. Try `backtrail run -- CMD`, or `backtrail install`."),
    )
    ONLY_SKIPPED_FILES = (
        N_("No turn that changed files is still in effect."),
        N_("`backtrail rollback {entry}` retries the files that were skipped."),
    )
    NO_TURN = N_("No turn that changed files is still in effect."), _BROWSE
    NO_TURN_OF_SESSION = (
        N_("No turn of session {session} that changed files is still in effect."),
        _BROWSE,
    )
    ONLY_OTHER_SESSIONS = (
        N_(
            "No turn of this session that changed files is still in effect. "
            "The latest one is turn {entry}, of another session."
        ),
        N_("`backtrail rollback {entry}` undoes it."),
    )
    GIT_JUST_CHANGED = N_("git has changed there since the preview")
    WORKSPACE_GONE = N_("{path} is gone, so what was done there is not taken back.")
    WORKSPACE_DELETED = N_("the turn deleted it; `backtrail recover {quoted}` brings it back")
    NO_TURN_FOR_PATHS = N_("No turn that changed those paths is still in effect."), _BROWSE
    PATHS_UNCHANGED = (
        N_("Entry {entry} did not change {paths}."),
        N_("`backtrail log PATH` lists the entries that did."),
    )
    EXCEPTED_UNCHANGED = (
        N_("The turns did not change {path}, so it cannot be left out."),
        N_("`backtrail rollback --dry-run` lists the files that would change."),
    )
    NO_STEP = (
        N_("Entry {entry} has no step {step}."),
        N_("`backtrail log --steps` lists the steps."),
    )
    NO_REWIND = N_("There is no rollback or restore to take back.")
    NOT_A_REWIND = (
        N_("Entry {entry} is not a rollback or a restore, so there is nothing to redo."),
        N_("`backtrail log` lists the entries."),
    )
    NEVER_EXISTED = (
        N_("{path} exists neither now nor at entry {entry}."),
        N_("`backtrail log PATH` lists the entries that changed it."),
    )
    DELETED_BY_ENTRY = (
        N_("{path} exists neither now nor at entry {entry}."),
        N_("Entry {entry} deleted it: add --before to bring it back."),
    )
    INTERRUPTED_FINISHED = N_("An interrupted {kind} has now been finished, as entry {entry}.")
    INTERRUPTED_DROPPED = N_("An interrupted {kind} was dropped.")
    INTERRUPTED_LEFT = N_("{path} was left: {reason}.")

    DELETED_SINCE = N_("deleted since")
    CREATED_SINCE = N_("created again since")
    CHANGED_SINCE = N_("changed since")
    TOO_LARGE_TO_MERGE = N_("changed since, and too large to merge")
    BINARY = N_("a binary file, changed since")
    SAME_LINES = N_("the same or adjacent lines were edited since")
    WAS_CLOSED = N_("its change could not be seen until its folder was readable again")
    MOVED_SINCE = N_("moved to {path} since")
    MOVED_HERE_SINCE = N_("moved here from {path} since")
    MOVED_FROM_PENDING = N_("its content belongs at {path}, which stays as it is")
    MOVED_TO_PENDING = N_("its content is at {path}, which stays as it is")
    REPLACED_BY_ARRIVAL = N_("what is there now was moved in from elsewhere, and has no other copy")
    NOT_A_FOLDER = N_("{path} is no longer a folder")
    NOW_A_FOLDER = Plural(
        "now a folder that holds {count:,} other file",
        "now a folder that holds {count:,} other files",
    )
    DATABASE_SPLIT = N_("part of a database that cannot go back whole")
    DATABASE_OPEN = N_("a process has this database open")
    DATABASE_WRITTEN = N_("this database was written to since")
    GIT_UNFINISHED = N_("git is in the middle of a {operation}")
    GIT_OTHER_BRANCH = N_("made on {then}, but git is now on {now}")
    DETACHED = N_("a detached HEAD")
    UNCERTAIN_OVERLAP = N_("uncertain: another turn's command ran at the same time")
    UNCERTAIN_NO_END = N_("uncertain: its tool has not reported an end")
    UNCERTAIN = N_("uncertain: it cannot be told apart from someone else's work")

    GIT_STAYS_WITH_FILES = N_("Commits, branches and the stash stay, since some of the work does.")
    SAME_RENAME = N_("part of one rename with {path}, which stays")
    HOLDS_OTHERS = N_("a folder that holds other files")
    FROM_GIT = N_("brought in by git")
    OUTSIDE_DURING = N_("changed outside during the turn")
    OUTSIDE_AFTER = N_("changed outside after the turn")
    IGNORED_UNNAMED = N_("ignored; name it to restore it")
    ARRIVED = N_("older than the turn, which moved it here from an unknown place")
    ONLY_COPY = N_("it may be the only copy of {path}")
    TOO_LARGE_TO_KEEP = N_("too large to copy first, so it is not replaced or deleted")
    CANNOT_REPLACE = N_("it is {state} now, so it is not replaced")

    CHANGED_AFTER_MOVE = N_("it is moved back, but was changed in place and had no copy")
    UNPROTECTED = N_("whatever a command changed unseen, since it ran before its snapshot was done")
    UNLISTED = N_("whatever a command changed in it, since it ran before all of it was listed")
    NO_MANIFEST = N_("dependencies are not stored, and no lockfile says how to install them")
    REINSTALL = N_("Run `{command}` to bring {path} in line.")
    REBUILD = N_("{path} can be built again, so it was not stored. Build it again.")
