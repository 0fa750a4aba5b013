"""What can go wrong on the way to an operation."""

from backtrail.text.catalogue import N_
from backtrail.text.message import Cause

_TRY_AGAIN = N_("Nothing is lost. Try again, or set BACKTRAIL_SERVICE=off to work without it.")


class EngineCause(Cause):
    EARLIER_HISTORY = N_(
        "An earlier folder at this path has a history. `backtrail recover .` brings it back with "
        "its files, and `backtrail workspace relink` without them."
    )
    REPLACED = (
        N_("The workspace {path} has been moved, deleted or replaced."),
        N_(
            "`backtrail recover` makes a deleted project again. If it was made anew, "
            "`backtrail workspace relink` there brings back its history."
        ),
    )
    JUST_REMOVED = N_("The workspace {path} has just been removed.")
    NO_ANSWER = N_("The service for {path} stopped before it answered."), _TRY_AGAIN
    CONFLICTS = N_("Conflicts in {names}."), N_('Pass on_conflict="skip" or "force".')
